"""Reading and writing tables, bags, surveys and maps."""

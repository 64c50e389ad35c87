"""The `landmark2vec` command."""

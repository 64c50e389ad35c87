"""From driver messages to readings and scans; shared by the collector and the bag reader."""

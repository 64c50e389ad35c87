"""From a survey to a map of its landmarks."""

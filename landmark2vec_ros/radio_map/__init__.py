"""What each place reads, learned from a survey, for single fixes and tracking alike."""

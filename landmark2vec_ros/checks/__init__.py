"""Screening a survey before the fit, and judging the fit without the truth."""

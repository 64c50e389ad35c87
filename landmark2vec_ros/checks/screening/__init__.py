"""What is done to a survey before the fit: dropping what is no evidence, and refusing what holds none."""

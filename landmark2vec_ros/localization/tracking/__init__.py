"""Position and heading from odometry and readings, by a bank of Kalman filters."""

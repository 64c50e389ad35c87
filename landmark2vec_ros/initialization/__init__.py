"""Starts for the smoother: growth along odometry, loop closure, and layouts from readings alone."""

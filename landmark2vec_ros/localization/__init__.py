"""From a map and readings to the robot's position."""

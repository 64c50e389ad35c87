"""Mapping from signal strength alone, with the position of each scan integrated out."""

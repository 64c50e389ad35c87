"""Limits of size, set above what real sites bring. Input past them is refused at once."""

MAX_ID_BYTES = 64  # of UTF-8: the width of the id field in `landmark_measurements`
MAX_SCAN_READINGS = 4096
MAX_MAP_LANDMARKS = 10_000  # after short-lived ids have been left out
MAX_JSON_DEPTH = 32

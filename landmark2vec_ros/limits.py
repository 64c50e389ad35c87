"""Limits of size, set above what real sites bring. Input past them is refused at once."""

MAX_ID_BYTES = 64  # of UTF-8: the width of the id field in `landmark_measurements`
MAX_SCAN_READINGS = 4096
MAX_MAP_LANDMARKS = 10_000  # after short-lived ids have been left out
MAX_JSON_DEPTH = 32
MAX_FRAMES = 1024  # of TF; past it, the frame that has been silent longest is forgotten
MAX_JSON_BYTES = 4 * 2**20
MAX_UNSAVED_READINGS = 100_000  # that wait in memory while the survey cannot be written
MAX_RANGE = 1000.0  # m; a longer range is a code or in another unit
MAX_SENSORS = 32  # names in one table or source, and that a localizer tells apart beside the map's own

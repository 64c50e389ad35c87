"""Passing over scans that have nothing new to say."""

from __future__ import annotations

import math

from ...bridge import Pose
from ...survey import Scan
from .odometry_log import step_between
from .prediction import TURN_LENGTH

LEAST_TRAVEL = 0.05  # m
AT_REST = 0.001  # m; the same, while the pose is in doubt and each scan narrows it
LEAST_WAIT = 0.25  # s


class Novelty:
    """Compares each scan with the last one that was used."""

    def __init__(self) -> None:
        self._last: tuple[float, Pose, set[str], bytes] | None = None  # stamp, odometry, ids and values

    def admits(self, scan: Scan, odometry: Pose, at_ease: bool) -> bool:
        """Whether to use a scan. The tracker is `at_ease` if nothing speaks against its pose.

        A cached one, which repeats its values although the robot has moved, never is. Nor is one of the same
        landmarks from all but the same place and time, which has the same errors.
        """
        ids, values = set(scan.ids), scan.value.tobytes()
        if self._last is not None:
            stamp, then, last_ids, last_values = self._last
            forward, left, turn = step_between(then, odometry)
            near = math.hypot(forward, left) + TURN_LENGTH * abs(turn) < (LEAST_TRAVEL if at_ease else AT_REST)
            cached = len(ids) > 2 and values == last_values and odometry != then
            if cached or (near and abs(scan.stamp - stamp) < LEAST_WAIT and ids <= last_ids):
                return False
        self._last = scan.stamp, odometry, ids, values
        return True

"""The tracker."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats
from ...landmark_map import LandmarkMap
from ...survey import Scan
from ..fix import Fix
from .odometry_log import OdometryLog


class Tracker:
    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._log = OdometryLog()
        self.suspects: list[str] = []

    def add_odometry(self, t: float, x: float, y: float, yaw: float) -> None:
        self._log.add(t, (x, y, yaw))

    def odometry_at(self, t: float) -> Floats | None:
        return np.array(self._log.at(t)) if self._log.times else None

    def covers(self, t: float) -> bool:
        return False

    def update(self, scan: Scan) -> Fix:
        raise NotImplementedError

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        pass

    def reset(self) -> None:
        pass

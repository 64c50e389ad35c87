"""Keeping odometry continuous when its driver restarts."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np

from .arrays import Floats
from .geometry import between, compose

Pose: TypeAlias = tuple[float, float, float]  # x, y, yaw

ORIGIN = 0.1  # m and rad; odometry that has restarted comes back this near zero
LEAP = 0.5  # m or rad more than the robot's speed explains
TELEPORT, TELEPORT_SPEED = 5.0, 100.0  # m and m/s; a step past both is no motion, wherever it lands


class Bridge:
    """Carries one drive's odometry across restarts, over which the robot is taken to have stood still."""

    def __init__(self) -> None:
        self.restarts = 0
        self.rise = 0.0  # m to add to a reported z
        self._last: tuple[float, float, float, float, float] | None = None  # t, x, y, yaw, z as reported
        self._speed = self._turn_rate = 0.0
        self._origin: Floats = np.zeros(3)  # the odometry's present frame in its first

    def carry(self, t: float, x: float, y: float, yaw: float, z: float = 0.0) -> Pose:
        """A finite reported pose, later than the last, in the frame that the odometry began with."""
        last, self._last = self._last, (t, x, y, yaw, z)
        if last is not None:
            elapsed, across, climb = t - last[0], math.hypot(x - last[1], y - last[2]), z - last[4]
            step = math.hypot(across, climb)
            leap = step if abs(z) < ORIGIN else across  # a lift moves straight up from the origin
            swing = abs(math.remainder(yaw - last[3], math.tau))
            if (leap > LEAP or swing > LEAP) and self._is_restart(
                elapsed, leap, swing, max(math.hypot(x, y), abs(yaw))
            ):
                end = compose(self._origin, np.array(last[1:4]))
                self._origin = compose(end, between(np.array([x, y, yaw]), np.zeros(3)))
                self.rise -= climb
                self.restarts += 1
            else:
                self._speed, self._turn_rate = step / elapsed, swing / elapsed
        if self.restarts:
            x, y, yaw = compose(self._origin, np.array([x, y, yaw])).tolist()
        return x, y, yaw

    def reported(self, pose: Pose) -> Pose:
        """A carried pose in the odometry's present frame: the inverse of `carry`."""
        x, y, yaw = between(self._origin, np.array(pose)).tolist() if self.restarts else pose
        return x, y, yaw

    def _is_restart(self, elapsed: float, step: float, swing: float, from_zero: float) -> bool:
        leapt = step > LEAP + 2 * self._speed * elapsed or swing > LEAP + 2 * self._turn_rate * elapsed
        return from_zero == 0 or (leapt and from_zero < ORIGIN) or step > max(TELEPORT, TELEPORT_SPEED * elapsed)

"""How odometry errs, for mapping, tracking and simulating."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats

LONGEST_STEP = 10.0  # s; a longer one is a pause in the recording, during which nothing drifts


@dataclass(frozen=True)
class MotionModel:
    """Odometry's bias and random walk. A step is (..., 3): forward, left and turn, as `geometry.between` gives."""

    scale: float = 1.0  # map metres per odometry metre
    turn_scale: float = 1.0
    drift: float = 0.0  # rad to add per odometry metre
    drift_rate: float = 0.0  # rad to add per second
    slip: float = 0.0  # rad from the direction that odometry moves in to the true one, as a skewed sensor sees it
    forward_noise: float = 0.05  # m per √m
    side_noise: float = 0.05  # m per √m
    yaw_noise: float = 0.03  # rad per √m
    turn_noise: float = 0.05  # rad per √rad
    idle_noise: float = 0.002  # m and rad per √s

    def corrected(self, forward: Any, left: Any, turn: Any, seconds: Any) -> tuple[Any, Any, Any]:
        """The parts of measured steps, numbers or arrays, with the bias taken out."""
        cos, sin, length = (
            self.scale * math.cos(self.slip),
            self.scale * math.sin(self.slip),
            (forward**2 + left**2) ** 0.5,
        )
        turn = self.turn_scale * turn + self.drift * length + self.drift_rate * seconds
        return cos * forward - sin * left, sin * forward + cos * left, turn

    def variances(self, forward: Any, left: Any, turn: Any, seconds: Any) -> tuple[Any, Any, Any]:
        """The variances of those parts. They add up along a step."""
        length, idle = (forward**2 + left**2) ** 0.5, self.idle_noise**2 * seconds
        yaw = self.yaw_noise**2 * length + self.turn_noise**2 * abs(turn)
        return self.forward_noise**2 * length + idle, self.side_noise**2 * length + idle, yaw + idle

    def correct(self, step: Floats, seconds: Floats) -> Floats:
        """`corrected` for steps (..., 3) that took `seconds` (...)."""
        return np.stack(
            self.corrected(step[..., 0], step[..., 1], step[..., 2], np.minimum(seconds, LONGEST_STEP)), axis=-1
        )

    def variance(self, step: Floats, seconds: Floats) -> Floats:
        """`variances` for steps (..., 3) that took `seconds` (...)."""
        return np.stack(
            self.variances(step[..., 0], step[..., 1], step[..., 2], np.minimum(seconds, LONGEST_STEP)), axis=-1
        )

"""How odometry errs, for mapping, tracking and simulating."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotate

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

    def correct(self, step: Floats, seconds: Floats) -> Floats:
        """Measured steps (..., 3) that took `seconds` (...), with the bias taken out."""
        length, seconds = np.hypot(step[..., 0], step[..., 1]), np.minimum(seconds, LONGEST_STEP)
        turn = self.turn_scale * step[..., 2] + self.drift * length + self.drift_rate * seconds
        return np.concatenate([self.scale * rotate(step[..., :2], self.slip), turn[..., None]], axis=-1)

    def variance(self, step: Floats, seconds: Floats) -> Floats:
        """(..., 3) variances of the corrected steps. They add up over the parts of a step."""
        length, idle = np.hypot(step[..., 0], step[..., 1]), self.idle_noise**2 * np.minimum(seconds, LONGEST_STEP)
        turn = self.yaw_noise**2 * length + self.turn_noise**2 * np.abs(step[..., 2])
        return np.stack(
            [self.forward_noise**2 * length + idle, self.side_noise**2 * length + idle, turn + idle], axis=-1
        )

"""How odometry errs, for mapping, tracking and simulating."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import rotate

LONGEST_STEP = 10.0  # s; a longer one is a pause in the recording, during which nothing drifts
BIAS_SPREAD = {"scale": 0.1, "turn_scale": 0.1, "drift_rate": 0.001, "slip": 0.1}  # Student-t scales, between robots
NOISE_TERMS = ("forward_noise", "side_noise", "yaw_noise", "turn_noise", "idle_noise")
GOOD_WHEELS = dict(zip(NOISE_TERMS, (0.02, 0.01, 0.01, 0.02, 0.002), strict=True))
MOST_DRIFT = 0.06  # rad per m
STRAIGHTNESS = 0.005  # rad per m within which a robot that means to drive straight does


@dataclass(frozen=True)
class MotionModel:
    """Odometry's bias and random walk. A step is (..., 3): forward, left and turn, as `geometry.between` gives."""

    scale: float = 1.0  # map metres per odometry metre
    turn_scale: float = 1.0
    drift: Any = 0.0  # rad to add per odometry metre; a number, or an array that broadcasts against the steps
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
        parts = self.corrected(step[..., 0], step[..., 1], step[..., 2], np.minimum(seconds, LONGEST_STEP))
        return np.stack(np.broadcast_arrays(*parts), axis=-1)

    def variance(self, step: Floats, seconds: Floats) -> Floats:
        """`variances` for steps (..., 3) that took `seconds` (...)."""
        return np.stack(
            self.variances(step[..., 0], step[..., 1], step[..., 2], np.minimum(seconds, LONGEST_STEP)), axis=-1
        )


def reckon(steps: Floats) -> Floats:
    """The poses (..., N + 1, 3), with unwrapped yaw, that steps (..., N, 3) lead through from the origin."""
    steps = np.concatenate([np.zeros((*steps.shape[:-2], 1, 3)), steps], axis=-2)
    return np.cumsum(rotate(steps, np.cumsum(steps[..., 2], axis=-1) - steps[..., 2]), axis=-2)


def steady_drift(odometry: Floats) -> tuple[float, float]:
    """The mean and deviation of a prior on `drift`, from a drive's poses (N, 3) with unwrapped yaw.

    Robots mostly drive straight, so the commonest curvature is likely odometry's own. It may also be that of the route.
    """
    travel = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(odometry[:, :2], axis=0), axis=1)))
    starts, span = np.arange(0.0, travel[-1]), 5.0  # m
    starts = starts[starts + span < travel[-1]]
    needed = (np.interp(starts, travel, odometry[:, 2]) - np.interp(starts + span, travel, odometry[:, 2])) / span
    needed = needed[np.abs(needed) < MOST_DRIFT]
    if len(needed) < 2 * span:
        return 0.0, MOST_DRIFT / 3
    mean, deviation = np.median(needed), np.subtract(*np.quantile(needed, [0.75, 0.25])) * (span / len(needed)) ** 0.5
    return float(mean), math.hypot(STRAIGHTNESS, mean / 3, deviation)

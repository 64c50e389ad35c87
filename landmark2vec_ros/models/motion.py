"""How odometry errs, for mapping, tracking and simulating."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import between, rotate

LONGEST_STEP = 10.0  # s; a longer one is a pause in the recording, during which nothing drifts
BIAS_SPREAD = {"scale": 0.1, "turn_scale": 0.1, "slip": 0.1, "delay": 1.0}  # deviations between robots
NOISE_TERMS = ("forward_noise", "side_noise", "yaw_noise", "turn_noise", "idle_noise")
GOOD_WHEELS = dict(zip(NOISE_TERMS, (0.02, 0.01, 0.005, 0.01, 0.002), strict=True))
LEAST_DRIFT, MOST_DRIFT = 0.001, 0.06  # rad per m: what the directions of travel can show
CLIMB = 2.0  # m of height; odometry that spans more is not that of a robot on one floor
STRETCH = 50  # m over which they are compared
SHARPNESS = 50.0  # log-odds of their greatest concentration against none


@dataclass(frozen=True)
class MotionModel:
    """Odometry's bias and random walk. A step is (..., 3): forward, left and turn, as `geometry.between` gives."""

    scale: float = 1.0  # map metres per odometry metre
    turn_scale: float = 1.0
    drift: Any = 0.0  # rad to add per metre forward, as unequal wheels need; a number, or one for each step
    drift_rate: float = 0.0  # rad to add per second
    slip: float = 0.0  # rad from the direction that odometry moves in to the true one, as a skewed sensor sees it
    lag: float = 0.0  # s to add to odometry's stamps, to put them on the clock of the readings
    delay: float = 0.0  # s by which a slow scan is then stamped after it was taken
    forward_noise: float = 0.05  # m per √m
    side_noise: float = 0.05  # m per √m
    yaw_noise: float = 0.03  # rad per √m
    turn_noise: float = 0.05  # rad per √rad
    idle_noise: float = 0.002  # m and rad per √s
    climb_noise: float = 0.1  # m per √m, of the height in 3-D
    acceleration: float = 0.5  # m/s per √s: the random walk of the velocity along each axis, where there is no odometry

    def corrected(self, forward: Any, left: Any, turn: Any, seconds: Any) -> tuple[Any, Any, Any]:
        """The parts of measured steps, numbers or arrays, with the bias taken out."""
        cos, sin = self.scale * math.cos(self.slip), self.scale * math.sin(self.slip)
        turn = self.turn_scale * turn + self.drift * forward + self.drift_rate * seconds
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
    """The mean and scale of a prior on `drift`, from a drive's poses (N, 3).

    Robots mostly drive straight and along few directions, so the likeliest drift is the one that concentrates the
    directions of travel most: it has the most power in their first few circular moments, taken modulo a half turn.
    """
    step = between(odometry[:-1], odometry[1:])
    travel, ahead = (np.append(0.0, np.cumsum(part)) for part in (np.hypot(step[:, 0], step[:, 1]), step[:, 0]))
    if travel[-1] < STRETCH / 5:
        return 0.0, MOST_DRIFT / 3
    count, drifts = max(round(travel[-1] / STRETCH), 1), np.linspace(-1, 1, 481) * MOST_DRIFT
    power = np.zeros(len(drifts))
    for metres in np.array_split(np.arange(0.0, travel[-1]), count)[:: 1 + count // STRETCH]:
        direction = np.angle(np.diff(np.interp(metres, travel, odometry[:, 0] + 1j * odometry[:, 1])))
        doubled = np.exp(2j * (direction + np.outer(drifts, np.interp(metres[1:], travel, ahead))))
        moments = np.cumprod(np.broadcast_to(doubled, (8, *doubled.shape)), axis=0).sum(axis=2)
        power += np.linspace(8, 1, 8) @ np.abs(moments) ** 2
    best, odds = float(drifts[power.argmax()]), np.exp(SHARPNESS * (power / power.max() - 1))
    return best, math.hypot(LEAST_DRIFT, math.sqrt(odds @ (drifts - best) ** 2 / odds.sum()))

"""What the tracker reports between two corrections."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...geometry import rotate, wrap
from ...models import MotionModel
from ..fix import KNOWN_YAW, TRACKING, WIDEST_VARIANCE, Fixes, drop_heading
from .bank import POSE, RATES, YAW
from .odometry_log import OdometryLog


@dataclass(frozen=True)
class Belief:
    """The pose and its motion at one time, over all hypotheses and with the errors that no reading can show."""

    t: float
    mean: Floats  # (8,) the first terms of the state
    covariance: Floats  # (8, 8)
    status: str

    def by_odometry(self, times: Floats, log: OdometryLog, hand: float, motion: MotionModel, dim: int) -> Fixes:
        """Fixes at nearby times (N,)."""
        pose, covariance = np.empty((len(times), POSE)), np.empty((len(times), POSE, POSE))
        pose[:], covariance[:] = self.mean[:POSE], self.covariance[:POSE, :POSE]
        if (times != self.t).any():
            step = log.seen_from(self.t, times)[:, :POSE] * (1, hand, dim == 3, hand)
            pose[:, :YAW] += rotate(motion.scale * step[:, :YAW], self.mean[YAW])
            pose[:, YAW] += step[:, YAW]
            forward, left, turn = motion.variances(step[:, 0], step[:, 1], step[:, YAW], 0.0)
            covariance[:, 0, 0] += (shift := (forward + left) / 2)
            covariance[:, 1, 1] += shift
            covariance[:, YAW, YAW] += turn
        return self._fixes(times, pose, covariance, np.inf)

    def by_rates(self, times: Floats, wander: Floats) -> Fixes:
        """Likewise with no odometry, where the pose's rates gain the variances (4,) in a second."""
        age, spread = (times - self.t)[:, None, None], self.covariance
        growth = age * (spread[RATES, RATES] + np.abs(age) * np.diag(wander / 3))
        covariance = spread[:POSE, :POSE] + age * (spread[:POSE, RATES] + spread[RATES, :POSE] + growth)
        return self._fixes(times, self.mean[:POSE] + age[:, 0] * self.mean[RATES], covariance, 2 * KNOWN_YAW**2)

    def _fixes(self, times: Floats, pose: Floats, covariance: Floats, yaw_limit: float) -> Fixes:
        pose[:, YAW] = wrap(pose[:, YAW])
        if (widest := covariance[:, :YAW, :YAW].max()) > WIDEST_VARIANCE / 2:
            covariance *= WIDEST_VARIANCE / 2 / widest
        if (unknown := (covariance[:, YAW, YAW] > yaw_limit) | (self.status != TRACKING)).any():
            drop_heading(pose, covariance, unknown)
        return Fixes(times, pose, covariance, np.full(len(times), self.status))

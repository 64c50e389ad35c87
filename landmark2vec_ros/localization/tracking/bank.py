"""Competing Gaussian hypotheses of the robot's state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...geometry import wrap

# The state is the pose, and then terms that each wander about zero with a variance of one: six biases of the
# odometry, drift first, the receiver's gain and, after that core, the correlated errors of the landmarks heard lately.
X, Y, Z, YAW = range(4)
POSE = DRIFTING = 4
GAIN, CORE = 10, 11

MAX_HYPOTHESES = 128
HANDICAP = 6.0  # natural logarithm of the odds against each new rival of the tracked pose
HOPELESS = 16.0  # natural logarithm of the odds against a hypothesis that is dropped
ALIKE = 0.12  # Bhattacharyya distance within which two hypotheses are one


@dataclass
class Bank:
    """K hypotheses of a state with D terms."""

    mean: Floats  # (K, D)
    covariance: Floats  # (K, D, D)
    hand: Floats  # (K,) 1, or -1 where the map is taken for the world's mirror image
    in_lane: Bools  # (K,) whether the robot is taken to keep to the lanes that the survey drove
    log_weight: Floats  # (K,) 0 for the best one, which `reduced` puts first

    @classmethod
    def of_poses(
        cls, pose: Floats, covariance: Floats, hands: Sequence[float], size: int, drifts: Sequence[float]
    ) -> Bank:
        """Equally likely poses (K, 4) with covariances (K, 4, 4), for each handedness and prior deviation of drift."""
        row, hand, drift = (each.ravel() for each in np.meshgrid(np.arange(len(pose)), hands, drifts, indexing="ij"))
        mean, spread = np.zeros((len(row), size)), np.tile(np.eye(size), (len(row), 1, 1))
        mean[:, :POSE], spread[:, :POSE, :POSE], spread[:, DRIFTING, DRIFTING] = pose[row], covariance[row], drift**2
        return cls(mean, spread, hand, np.zeros(len(row), dtype=bool), np.zeros(len(row)))

    def __len__(self) -> int:
        return len(self.hand)

    def take(self, rows: Ints) -> Bank:
        return Bank(*(column[rows] for column in vars(self).values()))

    def joined(self, rivals: Bank) -> Bank:
        """These hypotheses, and rivals that start `HANDICAP` behind in log weight."""
        both = Bank(*map(np.concatenate, zip(vars(self).values(), vars(rivals).values(), strict=True)))
        both.log_weight[len(self) :] -= HANDICAP
        return both

    def with_both_priors(self) -> Bank:
        """If all keep to the lanes, or none does: these hypotheses, and rivals that do the opposite."""
        if self.in_lane.any() and not self.in_lane.all():
            return self
        return self.joined(replace(self, in_lane=~self.in_lane))

    def mounted(self, sensor: Floats) -> Floats:
        """(K, N, 3) sensors' positions (N, 3) on the base, mirrored where the map is."""
        mount = np.repeat(sensor[None], len(self), axis=0)
        mount[..., Y] *= self.hand[:, None]
        return mount

    def renew(self, term: int) -> None:
        """Make a term independent of all that was seen, adding it if it is one past the last."""
        if term == self.mean.shape[1]:
            self.mean = np.pad(self.mean, ((0, 0), (0, 1)))
            self.covariance = np.pad(self.covariance, ((0, 0), (0, 1), (0, 1)))
        self.mean[:, term] = self.covariance[:, term] = self.covariance[:, :, term] = 0.0
        self.covariance[:, term, term] = 1.0

    def reduced(self) -> Bank:
        """The hypotheses worth keeping, best first; one that is like a better one gives it its weight."""
        if len(self) == 1:
            self.log_weight[0] = 0.0
            return self
        log_weight = self.log_weight - self.log_weight.max()
        order = np.argsort(-log_weight, kind="stable")[: min(MAX_HYPOTHESES, (log_weight > -HOPELESS).sum())]
        pose, mode = self.mean[order, : DRIFTING + 1], (self.hand + 1j * self.in_lane)[order]
        variance = self.covariance.diagonal(axis1=1, axis2=2)[order, : DRIFTING + 1]
        pooled = variance[:, None] + variance
        distance = _offsets(pose[:, None], pose) ** 2 / (4 * pooled)
        distance += np.log(pooled**2 / (4 * variance[:, None] * variance)) / 4
        heir = ((distance.sum(axis=2) < ALIKE) & (mode[:, None] == mode)).argmax(axis=1)
        weight = np.bincount(heir, np.exp(log_weight[order]))
        kept = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
        bank = self.take(order[kept])
        bank.log_weight = np.log(weight[kept] / weight[kept[0]])
        return bank

    def moments(self) -> tuple[Floats, Floats]:
        """The mean (4,) and covariance (4, 4) of the pose over all hypotheses."""
        pose, covariance = self.mean[:, :POSE], self.covariance[:, :POSE, :POSE]
        if len(self) == 1:
            return pose[0].copy(), covariance[0].copy()
        weight = np.exp(self.log_weight)
        weight /= weight.sum()
        offset = _offsets(pose, pose[0])
        shift = weight @ offset
        offset -= shift
        return pose[0] + shift, (weight[:, None, None] * covariance).sum(axis=0) + (weight * offset.T) @ offset


def _offsets(poses: Floats, origin: Floats) -> Floats:
    offset = poses - origin
    offset[..., YAW] = wrap(offset[..., YAW])
    return offset

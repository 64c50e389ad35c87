"""Competing Gaussian hypotheses of the robot's state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...geometry import wrap

# The state is the pose, and then terms with a prior variance of one: five biases of the odometry, drift first, the
# scans' delay, the receiver's gain and, after that core, the correlated errors of the landmarks heard lately.
X, Y, Z, YAW = range(4)
POSE = DRIFTING = 4
DELAY, GAIN, CORE = 9, 10, 11

MAX_HYPOTHESES = 128
HANDICAP = 6.0  # natural logarithm of the odds against each new rival of the tracked pose
HOPELESS = 16.0  # natural logarithm of the odds against a hypothesis that is dropped
ALIKE = 0.3  # Bhattacharyya distance within which two hypotheses are one


@dataclass
class Bank:
    """K hypotheses of a state with D terms."""

    mean: Floats  # (K, D)
    covariance: Floats  # (K, D, D)
    hand: Floats  # (K,) 1, or -1 where the map is taken for the world's mirror image
    in_lane: Bools  # (K,) whether the robot is taken to keep to the lanes that the survey drove
    log_weight: Floats  # (K,) 0 for the best one, which `reduced` puts first

    @classmethod
    def of_poses(cls, pose: Floats, covariance: Floats, size: int, *choices: Sequence[float]) -> Bank:
        """Equally likely poses (K, 4) with covariances (K, 4, 4) in a state of `size` terms.

        Each comes once for every combination of `choices`: of the hand, the drift's prior deviation, and `in_lane`.
        """
        row, hand, drift, lane = (each.ravel() for each in np.meshgrid(range(len(pose)), *choices, indexing="ij"))
        mean, spread = np.zeros((len(row), size)), np.tile(np.eye(size), (len(row), 1, 1))
        mean[:, :POSE], spread[:, :POSE, :POSE], spread[:, DRIFTING, DRIFTING] = pose[row], covariance[row], drift**2
        return cls(mean, spread, hand, lane > 0, np.zeros(len(row)))

    def __len__(self) -> int:
        return len(self.hand)

    def take(self, rows: Ints) -> Bank:
        return Bank(*(column[rows] for column in vars(self).values()))

    def joined(self, rivals: Bank) -> Bank:
        """These hypotheses, and rivals that start `HANDICAP` behind in log weight."""
        both = Bank(*map(np.concatenate, zip(vars(self).values(), vars(rivals).values(), strict=True)))
        both.log_weight[len(self) :] -= HANDICAP
        return both

    def with_switch(self, chance: float) -> Bank:
        """These hypotheses, and the best one having entered or left the lanes with this chance."""
        both = self.take(np.append(np.arange(len(self)), 0))
        both.in_lane[-1] ^= True
        both.log_weight[-1] += np.log(chance)
        return both

    def axes(self) -> Floats:
        """(K, 3, 3) the base's axes in the map's frame, as rows, mirrored where the map is."""
        axes, cos, sin = np.zeros((len(self.hand), 3, 3)), np.cos(self.mean[:, YAW]), np.sin(self.mean[:, YAW])
        axes[:, X, X], axes[:, X, Y], axes[:, Y, X], axes[:, Y, Y], axes[:, Z, Z] = cos, sin, -sin, cos, 1.0
        axes[:, Y] *= self.hand[:, None]
        return axes

    def narrow(self, reduction: Floats) -> None:
        """Take (K, D, D) off the covariances, and keep them symmetric against rounding."""
        covariance = self.covariance - reduction
        self.covariance = (covariance + covariance.transpose(0, 2, 1)) / 2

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
        pose, mode = self.mean[order, :POSE], (self.hand + 1j * self.in_lane)[order]
        variance = self.covariance.diagonal(axis1=1, axis2=2)[order, : DRIFTING + 1]
        pooled = variance[:, None] + variance
        distance = np.log(pooled**2 / (4 * variance[:, None] * variance)) / 4  # which keeps the priors on drift apart
        distance[..., :POSE] += _offsets(pose[:, None], pose) ** 2 / (4 * pooled[..., :POSE])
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

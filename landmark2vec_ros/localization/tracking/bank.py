"""Competing Gaussian hypotheses of the robot's state."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...geometry import wrap

# The state is the pose, and then terms that each wander about zero with a variance of one: six biases of the
# odometry, the receiver's gain and, after that core, the lasting residuals of the landmarks heard lately.
X, Y, Z, YAW = range(4)
POSE, GAIN, CORE = 4, 10, 11

MAX_HYPOTHESES = 128
HOPELESS = 16.0  # natural logarithm of the odds against a hypothesis that is dropped
ALIKE = 0.12  # Bhattacharyya distance within which two hypotheses are one


@dataclass
class Bank:
    """K hypotheses of a state with D terms."""

    mean: Floats  # (K, D)
    covariance: Floats  # (K, D, D)
    hand: Floats  # (K,) 1, or -1 where the map is taken for the world's mirror image
    log_weight: Floats  # (K,) 0 for the best one, which `reduced` puts first

    @classmethod
    def of_poses(cls, pose: Floats, covariance: Floats, hands: tuple[float, ...], size: int) -> Bank:
        """Equally likely poses (K, 4) with covariances (K, 4, 4), once for each handedness."""
        count = len(pose) * len(hands)
        bank = cls(
            np.zeros((count, size)), np.tile(np.eye(size), (count, 1, 1)), np.repeat(hands, len(pose)), np.zeros(count)
        )
        bank.mean[:, :POSE] = np.tile(pose, (len(hands), 1))
        bank.covariance[:, :POSE, :POSE] = np.tile(covariance, (len(hands), 1, 1))
        return bank

    def __len__(self) -> int:
        return len(self.hand)

    def take(self, rows: Ints) -> Bank:
        return Bank(*(column[rows] for column in vars(self).values()))

    def joined(self, rivals: Bank, handicap: float) -> Bank:
        """These hypotheses, and rivals that start `handicap` behind in log weight."""
        both = Bank(*map(np.concatenate, zip(vars(self).values(), vars(rivals).values(), strict=True)))
        both.log_weight[len(self) :] -= handicap
        return both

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
        pose, hand = self.mean[order, :POSE], self.hand[order]
        variance = self.covariance.diagonal(axis1=1, axis2=2)[order, :POSE]
        pooled = variance[:, None] + variance
        distance = _offsets(pose[:, None], pose) ** 2 / (4 * pooled)
        distance += np.log(pooled**2 / (4 * variance[:, None] * variance)) / 4
        heir = ((distance.sum(axis=2) < ALIKE) & (hand[:, None] == hand)).argmax(axis=1)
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

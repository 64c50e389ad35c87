"""Competing Gaussian hypotheses of the robot's state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...geometry import wrap
from ..batch import outer

# The state is the pose, five terms of its motion, the scans' delay and, after that core, the sensors' `Terms`. On
# odometry the five are its biases, drift first. Without, they are the pose's rates and the path's turn rate. All but
# the pose and the rates have a prior variance of one.
X, Y, Z, YAW = range(4)
POSE = DRIFTING = 4
TURN_RATE, DELAY, CORE = 8, 9, 10
RATES = slice(POSE, TURN_RATE)

MAX_HYPOTHESES = 128
HANDICAP = 6.0  # natural logarithm of the odds against each new rival of the tracked pose
HOPELESS = 16.0  # natural logarithm of the odds against a hypothesis that is dropped
ALIKE = 0.3  # Bhattacharyya distance within which two hypotheses are one


@dataclass
class Bank:
    """K hypotheses of a state with D terms. Each run of `modes` is a family: one pose under several motion models."""

    mean: Floats  # (K, D)
    covariance: Floats  # (K, D, D)
    hand: Floats  # (K,) 1, or -1 where the map is taken for the world's mirror image
    in_lane: Bools  # (K,) whether the robot is taken to keep to the lanes that the survey drove
    log_weight: Floats  # (K,) `reduced` puts the best family first
    modes: int = 1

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

    @property
    def width(self) -> Floats:
        """(K,) the expected squared error of each position."""
        return self.covariance[:, X, X] + self.covariance[:, Y, Y] + self.covariance[:, Z, Z]

    def _columns(self) -> list[Any]:
        return [self.mean, self.covariance, self.hand, self.in_lane, self.log_weight]

    def take(self, families: Ints) -> Bank:
        rows = (self.modes * families[:, None] + np.arange(self.modes)).ravel()
        return replace(Bank(*(column[rows] for column in self._columns())), modes=self.modes)

    def joined(self, rivals: Bank, handicap: float = HANDICAP) -> Bank:
        """These hypotheses, and rivals that start this far behind in log weight."""
        columns: list[Any] = [np.concatenate(pair) for pair in zip(self._columns(), rivals._columns(), strict=True)]
        both = replace(Bank(*columns), modes=self.modes)
        both.log_weight[len(self) :] -= handicap
        return both

    def with_switch(self, chance: float) -> Bank:
        """These hypotheses, and the best family having entered or left the lanes with this chance."""
        both = self.take(np.append(np.arange(len(self) // self.modes), 0))
        both.in_lane[len(self) :] ^= True
        both.log_weight[len(self) :] += np.log(chance)
        return both

    def axes(self) -> Floats:
        """(K, 3, 3) the base's axes in the map's frame, as rows, mirrored where the map is."""
        axes, cos, sin = np.zeros((len(self.hand), 3, 3)), np.cos(self.mean[:, YAW]), np.sin(self.mean[:, YAW])
        axes[:, X, X], axes[:, X, Y], axes[:, Y, X], axes[:, Y, Y], axes[:, Z, Z] = cos, sin, -sin, cos, 1.0
        axes[:, Y] *= self.hand[:, None]
        return axes

    def narrowed(self, shift: Floats, reduction: Floats, log_likelihood: Floats | float) -> Bank:
        """The posterior: means moved by (K, D), and (K, D, D) off the covariances, which are kept symmetric."""
        covariance = self.covariance - reduction
        covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
        return Bank(
            self.mean + shift, covariance, self.hand, self.in_lane, self.log_weight + log_likelihood, self.modes
        )

    def propagate(self, transition: Floats, noise: Floats, kept: Floats) -> None:
        """Take the core's covariance through a transition and add noise, each (K, CORE, CORE), and fade the rest.

        `kept` (D,) is the share of each term that remains, 1 for the core.
        """
        covariance = self.covariance * outer(kept)
        covariance[:, :CORE] = transition @ covariance[:, :CORE]
        covariance[:, :, :CORE] = covariance[:, :, :CORE] @ transition.transpose(0, 2, 1)
        covariance[:, :CORE, :CORE] += noise
        covariance.reshape(len(self), -1)[:, :: len(kept) + 1] += 1 - kept * kept
        self.mean, self.covariance = self.mean * kept, covariance

    def renew(self, terms: Sequence[int], variance: Floats | float = 1.0) -> None:
        """Make terms zero and independent of all that was seen, adding any that are past the last."""
        count, size = self.mean.shape
        if (needed := max(terms) + 1) > size:
            mean, covariance = np.zeros((count, needed)), np.zeros((count, needed, needed))
            mean[:, :size], covariance[:, :size, :size] = self.mean, self.covariance
            self.mean, self.covariance = mean, covariance
        self.mean[:, terms] = self.covariance[:, terms] = self.covariance[:, :, terms] = 0.0
        self.covariance[:, terms, terms] = variance

    def mixed(self, switch: Floats, size: int | None = None) -> Bank:
        """The first terms of each family in M' new modes, which its M modes turn into with the chances (M', M)."""
        mean, log_weight = self.mean[:, :size], self.log_weight.reshape(-1, 1, self.modes)
        peak, size = log_weight.max(axis=2, keepdims=True), mean.shape[1]
        share = switch * np.exp(log_weight - peak)  # (F, M', M)
        total = share.sum(axis=2, keepdims=True) + 1e-300
        share /= total
        mean = mean.reshape(-1, self.modes, size)
        centre = share @ mean
        offset = mean[:, None] - centre[:, :, None]
        covariance = share @ self.covariance[:, :size, :size].reshape(-1, self.modes, size * size)
        covariance = covariance.reshape(-1, size, size) + (
            (offset * share[..., None]).transpose(0, 1, 3, 2) @ offset
        ).reshape(-1, size, size)
        hand, in_lane = (column[:: self.modes].repeat(len(switch)) for column in self._columns()[2:4])
        return Bank(centre.reshape(-1, size), covariance, hand, in_lane, (peak + np.log(total)).ravel(), len(switch))

    def pooled(self, size: int | None = None) -> Bank:
        """Each family as one hypothesis of at least its first terms."""
        return self if self.modes == 1 else self.mixed(np.ones((1, self.modes)), size)

    def reduced(self) -> Bank:
        """The families worth keeping, best first; one that is like a better one gives it its weight."""
        if len(self) == self.modes:
            return replace(self, log_weight=self.log_weight - self.log_weight.max())
        pooled = self.pooled(DRIFTING + 1)
        log_weight = pooled.log_weight - pooled.log_weight.max()
        most = min(MAX_HYPOTHESES // self.modes, (log_weight > -HOPELESS).sum())
        order = np.argsort(-log_weight, kind="stable")[:most]
        pose, kind = pooled.mean[order, :POSE], (pooled.hand + 1j * pooled.in_lane)[order]
        variance = pooled.covariance.diagonal(axis1=1, axis2=2)[order, : DRIFTING + 1]
        both = variance[:, None] + variance
        distance = np.log(both**2 / (4 * variance[:, None] * variance)) / 4  # which keeps the priors on drift apart
        distance[..., :POSE] += _offsets(pose[:, None], pose) ** 2 / (4 * both[..., :POSE])
        heir = ((distance.sum(axis=2) < ALIKE) & (kind[:, None] == kind)).argmax(axis=1)
        weight = np.bincount(heir, np.exp(log_weight[order]))
        kept = np.argsort(-weight, kind="stable")[: np.count_nonzero(weight)]
        bank = self.take(order[kept])
        bank.log_weight += (np.log(weight[kept] / weight[kept[0]]) - pooled.log_weight[order[kept]]).repeat(self.modes)
        return bank

    def moments(self, size: int) -> tuple[Floats, Floats]:
        """The mean (size,) and covariance (size, size) of the first terms over all hypotheses."""
        mean, covariance = self.mean[:, :size], self.covariance[:, :size, :size]
        if len(self) == 1:
            return mean[0].copy(), covariance[0].copy()
        weight = np.exp(self.log_weight - self.log_weight.max())
        weight /= weight.sum()
        offset = _offsets(mean, mean[0])
        shift = weight @ offset
        offset -= shift
        return mean[0] + shift, (weight[:, None, None] * covariance).sum(axis=0) + (weight * offset.T) @ offset


def _offsets(poses: Floats, origin: Floats) -> Floats:
    offset = poses - origin
    offset[..., YAW] = wrap(offset[..., YAW])
    return offset

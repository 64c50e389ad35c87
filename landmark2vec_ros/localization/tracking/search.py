"""New hypotheses: at the start, after a pose was refuted, and where a receiver may have jumped."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import expit

from ...arrays import Floats
from ...bridge import Pose
from ..batch import Batch, Located
from ..fix import GATE, UNKNOWN_YAW_VARIANCE
from ..lever_arm import shortening
from ..single import SingleLocalizer
from . import coasting
from .bank import CORE, HANDICAP, POSE, YAW, Bank
from .correction import TEMPERING
from .monitor import Innovations
from .readings import Carried
from .seeds import HEADINGS, given_pose, poses_around, ring_poses
from .terms import Terms

WIDE_DRIFT = 8.0  # times the usual prior: a rival allows for odometry that curves by a degree or two a metre
JUMP_CHANCE = math.exp(-HANDICAP)  # at least, from one scan to the next
JUMP_RATE = 0.3  # share of that chance that each scan's verdict replaces
DOUBT = 2.0  # log odds against a prediction, past which a jump is weighed


class Search:
    """Seeds a filter's bank."""

    VAGUE_YAW = (2 * np.pi / HEADINGS) ** 2  # variance past which a heading is too wide for one Gaussian

    def __init__(self, single: SingleLocalizer, terms: Terms) -> None:
        self._single, self._map, self._terms = single, single.layers.map, terms
        self._hands = (1.0,) if self._map.handedness_known else (1.0, -1.0)
        self._jump_chance = 4 * JUMP_CHANCE  # so that the first scans are checked for jumps
        self.turn = 0  # searches since the pose was last tracked

    @property
    def jumpy(self) -> bool:
        """Whether the next scan is likelier to be from an unrelated place than not."""
        return self._jump_chance > 0.5

    def given(self, pose: Pose, covariance: Floats) -> Bank:
        """The hypotheses of a stated pose."""
        return Bank.of_poses(*given_pose(self._map, pose, covariance), CORE, self._hands, (1, WIDE_DRIFT), (0,))

    def on_odometry(self, bank: Bank | None, batch: Batch) -> Bank:
        """Rivals wherever the readings may be from and around the best pose, beside any refuted hypotheses."""
        size, found = len(self._terms), self._fix(batch) if self._by_cells(batch) else None
        if found is None:
            rivals = Bank.of_poses(*self._rings(batch), size, self._hands, (1,), (0,))  # rings are many as it is
        else:
            poses = poses_around(
                found.position[0], 3**2 * found.covariance[0].diagonal() * [1, 1, self._map.dim == 3, 0]
            )
            rivals = Bank.of_poses(*poses, size, self._hands, (1, WIDE_DRIFT), (0, 1))
        if bank is None:
            return rivals
        around = poses_around(bank.mean[0, :POSE], bank.covariance[0].diagonal()[:POSE] * [GATE**2, GATE**2, 1, 1])
        nearby = Bank.of_poses(*around, size, self._hands, (WIDE_DRIFT,), (0,))
        return (bank.joined(nearby) if bank.covariance[0, YAW, YAW] <= self.VAGUE_YAW else nearby).joined(rivals)

    def coasting(self, bank: Bank | None, batch: Batch, refuted: bool) -> Bank:
        """Rivals wherever the readings may be from. After a mere gap they replace the hypotheses."""
        if (found := self._sharp_fix(batch)) is None:
            pose, covariance = (column[::HEADINGS] for column in self._rings(batch))
            covariance[:, YAW, YAW] = UNKNOWN_YAW_VARIANCE
        else:
            pose, covariance = found.position, found.covariance
            covariance[:, : self._map.dim, : self._map.dim] *= 3**2
            covariance[:, YAW, YAW] = np.minimum(3**2 * covariance[:, YAW, YAW], UNKNOWN_YAW_VARIANCE)
        rivals = self._moving(pose, covariance, None if refuted else bank)
        return bank.joined(rivals) if bank is not None and refuted else rivals

    def with_headings(self, bank: Bank, pivot: complex) -> Bank:
        """Each family whose heading is vague as several that face every way, about a point on the base."""
        variance = bank.covariance[:, YAW, YAW].reshape(-1, bank.modes)
        weight = np.exp(bank.log_weight).reshape(variance.shape) + 1e-300
        vague = (weight * variance).sum(axis=1) > self.VAGUE_YAW * weight.sum(axis=1)
        if not vague.any():
            return bank
        faceless = bank.take(np.flatnonzero(vague))
        arm = shortening(faceless.covariance[:, YAW, YAW, None]) * (
            [pivot.real, pivot.imag] @ faceless.axes()[:, :2, :2]
        )
        faceless.mean[:, :2] += arm
        faceless.renew([YAW], (np.pi / HEADINGS) ** 2)
        faceless.hand[:], peak = 1.0, faceless.log_weight.max()
        faceless = faceless.reduced()
        family, hand, heading = np.indices((len(faceless) // bank.modes, len(self._hands), HEADINGS)).reshape(3, -1)
        faced = faceless.take(family)
        faced.hand = np.array(self._hands)[hand].repeat(bank.modes)
        faced.mean[:, YAW] = (2 * np.pi / HEADINGS * heading).repeat(bank.modes)
        faced.mean[:, :2] -= [pivot.real, pivot.imag] @ faced.axes()[:, :2, :2]
        return bank.take(np.flatnonzero(~vague)).joined(faced, math.log(HEADINGS * len(self._hands)) - peak)

    def doubts(self, found: list[Innovations]) -> bool:
        """Whether to weigh a jump: there were some lately, or the readings pull away or are mostly outliers."""
        return self._jump_chance > 2 * JUMP_CHANCE or any(
            each.log_odds > DOUBT or np.count_nonzero(np.abs(each.whitened) > 3) * 2 > len(each.whitened)
            for each in found
        )

    def with_jump(self, prior: Bank, posterior: Bank, readings: Carried) -> Bank | None:
        """The posterior and the readings' single fix, if a jump to anywhere explains them better than the prior does.

        The odds are the prior's density at the single fix against a uniform one over the site.
        """
        if (found := self._sharp_fix(readings.batch)) is None:
            return None
        dim, chance = self._map.dim, self._jump_chance
        spread = prior.covariance[:, :dim, :dim] + found.covariance[0, :dim, :dim] / TEMPERING
        gap = found.position[0, :dim] - prior.mean[:, :dim]
        if readings.age is not None:
            gap -= readings.age.mean() * prior.mean[:, POSE : POSE + dim]
        squared = (gap * np.linalg.solve(spread, gap[..., None])[..., 0]).sum(axis=1)
        density = prior.log_weight - (squared + np.linalg.slogdet(2 * np.pi * spread)[1]) / 2
        site = np.log(np.ptp(self._map.positions[:, :dim], axis=0) + 4 * np.sqrt(spread.min(axis=0).diagonal())).sum()
        stayed = np.logaddexp.reduce(density) - np.logaddexp.reduce(prior.log_weight) + site
        odds = math.log(chance / (1 - chance)) - stayed
        self._jump_chance = float(np.clip(chance + JUMP_RATE * (expit(odds) - chance), JUMP_CHANCE, 1 - JUMP_CHANCE))
        if odds < 0:
            return None
        rival = self._moving(found.position, found.covariance, prior)
        if readings.age is not None:  # the fix is of the readings' time
            transition = np.eye(CORE)
            transition[:POSE, POSE : 2 * POSE] = -readings.age.mean() * np.eye(POSE)
            rival.propagate(transition[None], np.zeros((1, CORE, CORE)), np.ones(len(self._terms)))
        return posterior.joined(rival, -odds - np.logaddexp.reduce(posterior.log_weight))

    def _moving(self, pose: Floats, covariance: Floats, calibrated: Bank | None) -> Bank:
        """Families at poses, with what some earlier hypotheses knew of the sensors' calibration."""
        bank = Bank.of_poses(pose, covariance, len(self._terms), (1.0,), (1,), (0,))
        if calibrated is not None and len(self._terms) > CORE:
            best = calibrated.log_weight.argmax()
            size = calibrated.mean.shape[1]
            bank.mean[:, CORE:size] = calibrated.mean[best, CORE:]
            bank.covariance[:, CORE:size, CORE:size] = calibrated.covariance[best, CORE:, CORE:]
            if self._terms.errors:
                bank.renew(list(self._terms.errors.values()))
        return coasting.started(bank, self._map.dim)

    def _by_cells(self, batch: Batch) -> bool:
        return all(number in self._single.likelihoods for number, _ in batch.by_layer())

    def _fix(self, batch: Batch) -> Located | None:
        found = self._single.poses(1, np.zeros(len(batch), dtype=np.intp), batch)
        return None if np.isnan(found.position[0, 0]) else found

    def _sharp_fix(self, batch: Batch) -> Located | None:
        """The single fix, unless it spans a ring or two mirror images, which one Gaussian cannot follow."""
        if (found := self._fix(batch)) is None or self._by_cells(batch):
            return found
        squared = ((self._map.positions[batch.row] - found.position[0, :YAW]) ** 2).sum(axis=1)
        enough = len(set(batch.row.tolist())) >= self._map.dim + (not np.isfinite(batch.bearing).any())
        return found if enough and 3**2 * found.covariance[0, :YAW, :YAW].trace() < np.median(squared) else None

    def _rings(self, batch: Batch) -> tuple[Floats, Floats]:
        self.turn += 1
        return ring_poses(self._single.layers, batch, self.turn - 1)

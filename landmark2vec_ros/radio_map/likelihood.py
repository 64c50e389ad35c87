"""How well a scan of a fading signal fits each cell: by how loudly and how often the cell hears each landmark."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from ..arrays import Bools, Floats, Ints
from ..landmark_map import LandmarkMap
from ..localization.batch import Batch, Located
from ..models import robust_loss, robust_weight
from .kriging import BLOCK, model_levels
from .model import ALWAYS, Calibration, Cells
from .site import needs_site, outside

SHORTLIST = 192  # cells that a single fix weighs
SHORTLIST_POWER = 6.0  # of the rough distance that picks them
STRAY, SUREST = 0.003, 0.9  # the least and the greatest chance of hearing a landmark
LOUD = 60.0  # dB over the floor at which a silence would count in full: receivers differ most in what they miss
GAIN_SPREAD = 2.0  # dB, the Student-t scale of a receiver's gain against the survey's
QUIET = 8.0  # dB added to a loudness, so that the weakest reading still counts


@dataclass(frozen=True)
class Evidence:
    """What B scans of N readings say of K cells each."""

    residual: Floats  # (B, N, K) dB, without the gain that the cell implies
    gain: Floats  # (B, K) dB, that gain
    deviance: Floats  # (B, K) negative log-likelihood, 0 for a perfect match
    count: Floats  # (B,) independent readings
    misfit: Floats  # (B,) the loss of the levels alone in the best cell, per reading


class Likelihood:
    """Weighs scans in a map's cells, for single fixes and for the tracker."""

    def __init__(self, landmark_map: LandmarkMap, cells: Cells, calibration: Calibration) -> None:
        self.cells, self.calibration, device = cells, calibration, landmark_map.device
        count, self._gain_sigma = len(cells.position), landmark_map.model.gain_sigma
        self._share = (1 / np.bincount(device)[device]).astype(np.float32)
        self.log_site, self._unranged = np.zeros(count), needs_site(landmark_map.model)
        if self._unranged:
            past, scale = outside(landmark_map.positions, cells.position)
            self.log_site = -robust_loss(past / scale).sum(axis=1)
        self._log_prior = log_softmax(cells.log_prior + self.log_site).astype(np.float32)
        self._jitter = np.random.default_rng(0).standard_exponential(count, dtype=np.float32)
        self._level = np.empty_like(cells.departure)  # (L, C) dB over the floor
        self._loudness = np.empty_like(cells.heard)  # (L, C) its mean with unheard as 0
        self._power, self._silence = np.empty((2, count), dtype=np.float32)  # that squared; the deviance of no reading
        for first in range(0, count, BLOCK):
            rows = slice(first, first + BLOCK)
            level = model_levels(landmark_map, cells.sensors(rows)).T + cells.departure[:, rows] - calibration.floor
            level, chance = np.clip(level, 0, ALWAYS), cells.heard[:, rows] / np.float32(ALWAYS)
            self._level[:, rows], self._loudness[:, rows] = level, (loudness := np.rint(level * chance))
            self._power[rows], self._silence[rows] = 1 + self._share @ loudness**2, self._share @ _missed(level, chance)

    @classmethod
    def of(cls, landmark_map: LandmarkMap) -> Likelihood | None:
        """The map's own, if its cells are to be weighed."""
        cells, calibration = landmark_map.radio_map.cells, landmark_map.radio_map.calibration
        return cls(landmark_map, cells, calibration) if cells and calibration else None

    def weigh(self, batch: Batch, cell: Ints) -> Evidence:
        """The scans in the cells (B, K)."""
        calibration = self.calibration
        reading, share = (batch.value - calibration.floor).astype("f4"), batch.shares().astype("f4")
        entry = (batch.landmark * len(self._power))[:, :, None] + cell[:, None]
        level, chance = self._level.take(entry).astype(np.float32), self.cells.heard.take(entry) / np.float32(ALWAYS)
        residual = reading[:, :, None] - level
        weight, count = share * (np.maximum(reading, 0) + QUIET) ** calibration.emphasis, share.sum(axis=1)
        weight = (weight * (count / weight.sum(axis=1))[:, None])[:, None]

        support, spread = weight @ chance + 1e-6, math.hypot(GAIN_SPREAD, self._gain_sigma)
        gain = weight @ (chance * residual) / support
        gain *= support / (support + calibration.noise**2 * robust_weight(gain / spread) / spread**2)
        residual -= gain
        usual = np.minimum(np.maximum(chance / SUREST, STRAY), 1)
        precision = np.sqrt(np.sqrt(usual)) / calibration.noise  # a level that was seldom heard is only a guess
        loss = (weight @ robust_loss(residual * precision))[:, 0]
        deviance = loss + (robust_loss(gain / spread) - weight @ np.log(usual))[:, 0]
        if (complete := self._complete(batch)).any():
            credit = np.minimum(share, self._share[batch.landmark])  # of its device, that hearing this id accounts for
            unheard = self._silence[cell] - (credit[:, None] @ _missed(level, chance))[:, 0]
            deviance += np.maximum(unheard, 0) * complete[:, None]
        misfit = loss[np.arange(len(loss)), deviance.argmin(axis=1)] / count
        return Evidence(residual, gain[:, 0], deviance, count, misfit)

    def log_likelihood(self, evidence: Evidence) -> Floats:
        """(B, K) the log of (1 + deviance / (tail · temperature))^-tail, which flattens the worse a scan fits."""
        tail = self.calibration.tail
        return -tail * np.log1p(evidence.deviance / (tail * self.calibration.temperature))

    def posterior(self, batch: Batch) -> tuple[Ints, Floats, Evidence]:
        """(B, K) shortlisted cells, the log of their prior times their likelihood, and the evidence behind it."""
        cell, thinning = self._shortlist(batch)
        evidence = self.weigh(batch, cell)
        return cell, self._log_prior[cell] + thinning + self.log_likelihood(evidence), evidence

    def moments(self, cell: Ints, score: Floats) -> tuple[Located, Floats]:
        """The sensors' mean and covariance in a `posterior`, and (B,) the variance of its cells' own positions."""
        mass, position = softmax(score, axis=1)[:, None], self.cells.position[cell]
        mean = mass @ position
        offset, grain = position - mean, self.cells.spacing**2 / 12 * np.eye(mean.shape[2])
        found = Located(mean[:, 0], (mass * offset.transpose(0, 2, 1)) @ offset + grain)
        return found, (mass[:, 0] * self.cells.position_variance[cell]).sum(axis=1)

    def locate(self, batch: Batch) -> Located:
        """The sensor, at the base's height: wider where a scan fits worse than by chance, NaN where it fits nowhere."""
        cell, score, evidence = self.posterior(batch)
        (found, misplaced), usual = self.moments(cell, score), self.calibration.usual_misfit
        by_chance = 3 / np.sqrt(evidence.count)
        found.position[:, 2:] -= batch.mount[:, 0, 2:]
        found.position[evidence.misfit > 3 * usual + by_chance + 0.5] = np.nan
        widening = self.calibration.widening * np.maximum(evidence.misfit / (usual * (1 + by_chance)), 1.0) ** 4
        return Located(found.position, widening[:, None, None] * found.covariance).blurred(misplaced)

    def _complete(self, batch: Batch) -> Bools:
        return batch.complete[:, 0] & (batch.value.shape[1] >= self.calibration.fewest)

    def _shortlist(self, batch: Batch) -> tuple[Ints, Floats]:
        """(B, K) cells worth weighing, and the log of how many cells each stands for.

        This is priority sampling: promising cells are all kept and the rest thinned, so a wide posterior stays wide.
        """
        size = min(SHORTLIST, len(self._power) - 1)
        cell, thinning = np.empty((len(batch.value), size), dtype=np.intp), np.empty((len(batch.value), size))
        loudness = (batch.value - self.calibration.floor).astype(np.float32)
        credit = np.minimum(batch.shares(), self._share[batch.landmark]).astype(np.float32)
        least = (3 * self.calibration.noise) ** 2
        for scan, (loud, weight, complete) in enumerate(zip(loudness, credit, self._complete(batch), strict=True)):
            expected = self._loudness[batch.landmark[scan]].astype(np.float32)
            if self._unranged:  # only the differences between readings tell
                centred = (excess := loud[:, None] - expected) - weight @ excess / weight.sum()
                rough = weight @ (centred * centred)
            else:
                loud, power = np.maximum(loud, 0), self._power if complete else weight @ (expected * expected) + 1
                match = (weight * loud) @ expected
                gain = np.minimum(np.maximum(match / power, 0.5), 2)  # a factor on the loudness, for another receiver
                rough = np.abs(weight @ (loud * loud) + gain * (gain * power - 2 * match))
            promise = self._log_prior - SHORTLIST_POWER * np.log(rough + least)
            order = np.argpartition(priority := promise + self._jitter, -size - 1)
            cell[scan] = order[-size:]
            thinning[scan] = np.maximum(priority[order[-size - 1]] - promise[cell[scan]], 0)
        return cell, thinning


def _missed(level: Floats, chance: Floats) -> Floats:
    """The deviance of not hearing landmarks; the louder they should be, the less a deaf receiver explains it."""
    return (level + QUIET) / -LOUD * np.log1p(-np.minimum(chance, SUREST))

"""The default fix from RSS: a posterior over cells that each say what is heard there, how loudly and how often."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..localization.single_batch import Batch, Located
from ..models import robust_loss
from .likelihood_cells import Calibration, Cells, decode

SHORTLIST = 192  # cells that a scan is weighed in
SCREEN_POWER = 6.0  # of the rough distance that shortlists them
SCREEN_GAINS = (0.6, 1.5)  # factors on a cell's loudness that the rough distance forgives
STRAY, SUREST = 0.02, 0.9  # the least and the greatest chance of hearing a landmark
RARITY_WEIGHT = 1.4  # of hearing a landmark where it is rare, against the level's fit
UNHEARD_WEIGHT = 0.5  # of a silence against a reading: receivers differ most in what they miss
GAIN_SPREAD = 1.25  # dB, the scale of a receiver's gain against the survey's
GAIN_TAIL = 3.0  # dB, past which a gain is hardly held back
LOUD = 25.0  # dB over the floor
QUIET = 5.0  # dB added to a loudness, so that the weakest reading still counts
LONE_TEMPERATURE = 2.0  # added for a scan of one reading, and falling with the square of their number
LANDMARK_BLOCK = 64  # decoded at a time


@dataclass(frozen=True)
class Evidence:
    """What B scans say of K shortlisted cells each, before any temperature."""

    position: Floats  # (B, K, D)
    log_prior: Floats  # (B, K)
    surveyed: Bools  # (B, K) as in `Cells`, and likewise the next
    doubt: Floats  # (B, K)
    deviance: Floats  # (B, K) negative log-likelihood, 0 for a perfect match
    count: Floats  # (B,) independent readings
    misfit: Floats  # (B,) the least deviance of the readings alone, per reading


class Likelihood:
    """Locates scans among cells. `device` (L,) is the map's."""

    def __init__(self, cells: Cells, calibration: Calibration, device: Ints) -> None:
        self._cells, self._calibration, self._device = cells, calibration, device
        count = len(cells.position)
        self._luck = np.random.default_rng(0).standard_exponential(count, dtype=np.float32)
        self._log_prior = cells.log_prior + np.float32(calibration.favour) * cells.surveyed
        self._loudness = np.empty_like(cells.level)  # (L, C) mean dB over the floor, with unheard as 0
        self._power = np.ones(count, dtype=np.float32)  # its squared length
        self._silence = np.zeros(count, dtype=np.float32)  # the deviance of hearing nothing at all
        self._share = (1 / np.bincount(device)[device]).astype(np.float32)
        for first in range(0, len(device), LANDMARK_BLOCK):
            rows = slice(first, first + LANDMARK_BLOCK)
            level, heard = decode(cells.level[rows], cells.heard[rows])
            self._loudness[rows] = loudness = np.rint(level * heard)
            self._power += self._share[rows] @ (loudness * loudness)
            self._silence += self._share[rows] @ self._missed(level, heard)

    def __call__(self, batch: Batch) -> Located:
        evidence, calibration = self.weigh(batch), self._calibration
        found, doubt = posterior(evidence, calibration)
        found.position[:, 2:] -= batch.sensor[:, 0, 2:]
        found.position[calibration.contradicted(evidence.misfit, evidence.count)] = np.nan
        return batch.at_base(Located(found.position, calibration.widening * found.covariance).blurred(doubt))

    def weigh(self, batch: Batch) -> Evidence:
        calibration, cells = self._calibration, self._cells
        reading = (batch.value - calibration.floor).astype(np.float32)
        loudness = np.maximum(reading, 0)
        share = batch.shares(self._device).astype(np.float32)
        count = share.sum(axis=1)
        complete = batch.complete & (batch.value.shape[1] >= calibration.fewest)
        credit = np.minimum(share, self._share[batch.landmark])  # of its device, that hearing this id accounts for
        cell, thinning = self._shortlist(batch.landmark, loudness, credit, complete)
        entry = (batch.landmark * len(cells.position))[:, :, None] + cell[:, None]
        level, heard = decode(cells.level.take(entry), cells.heard.take(entry))

        weight = share * (loudness + QUIET) ** calibration.emphasis
        weight = (weight * (count / weight.sum(axis=1))[:, None])[:, None]
        residual = reading[:, :, None] - level
        gain, surprise = self._gain(residual, weight, heard)
        chance = np.minimum(np.maximum(heard / SUREST, STRAY), 1)
        sureness = np.sqrt(np.sqrt(chance)) / calibration.noise  # a level that was seldom heard is only a guess
        deviance = (weight @ (robust_loss((residual - gain) * sureness) - RARITY_WEIGHT * np.log(chance)))[:, 0]
        misfit = deviance.min(axis=1) / count
        deviance += surprise[:, 0]
        if complete.any():
            unheard = self._silence[cell] - (credit[:, None] @ self._missed(level, heard))[:, 0]
            deviance += np.maximum(unheard, 0) * complete[:, None]
        log_prior = cells.log_prior[cell] + thinning
        return Evidence(
            cells.position[cell], log_prior, cells.surveyed[cell], cells.doubt[cell], deviance, count, misfit
        )

    def _shortlist(self, landmark: Ints, loudness: Floats, credit: Floats, complete: Bools) -> tuple[Ints, Floats]:
        """(B, K) cells worth weighing, and the log of how many cells each stands for.

        This is priority sampling: promising cells are all kept and the rest are thinned,
        so a wide posterior stays wide.
        """
        scans, total = len(landmark), len(self._luck)
        if total <= SHORTLIST:
            every = np.arange(SHORTLIST) % total
            return np.tile(every, (scans, 1)), np.tile(-np.log(np.bincount(every)[every]), (scans, 1))
        cell, thinning = np.empty((scans, SHORTLIST), dtype=np.intp), np.empty((scans, SHORTLIST), dtype=np.float32)
        least = (3 * self._calibration.noise) ** 2
        for scan, (loud, weight) in enumerate(zip(loudness, credit, strict=True)):
            expected = self._loudness[landmark[scan]].astype(np.float32)
            power = self._power if complete[scan] else weight @ (expected * expected) + 1
            match = (weight * loud) @ expected
            gain = np.minimum(np.maximum(match / power, SCREEN_GAINS[0]), SCREEN_GAINS[1])
            rough = np.abs(weight @ (loud * loud) + gain * (gain * power - 2 * match))
            promise = self._log_prior - SCREEN_POWER * np.log(rough + least)
            priority = promise + self._luck
            order = np.argpartition(priority, total - SHORTLIST - 1)
            cell[scan] = order[-SHORTLIST:]
            thinning[scan] = np.maximum(priority[order[-SHORTLIST - 1]] - promise[cell[scan]], 0)
        return cell, thinning

    def _gain(self, residual: Floats, weight: Floats, heard: Floats) -> tuple[Floats, Floats]:
        """(B, 1, K) the receiver's gain that each cell implies, under a heavy-tailed prior, and its surprise."""
        support = weight @ heard + 1e-6
        gain = weight @ (heard * residual) / support
        gain *= support / (support + (self._calibration.noise / GAIN_SPREAD) ** 2 / (1 + (gain / GAIN_TAIL) ** 2))
        return gain, 0.5 * (GAIN_TAIL / GAIN_SPREAD) ** 2 * np.log1p((gain / GAIN_TAIL) ** 2)

    def _missed(self, level: Floats, heard: Floats) -> Floats:
        """The deviance of not hearing landmarks; the louder they should be, the less a deaf receiver explains it."""
        loudness = ((level + QUIET) / LOUD) ** (2 * self._calibration.emphasis)
        return -UNHEARD_WEIGHT * loudness * np.log1p(-np.minimum(heard, SUREST))


def posterior(evidence: Evidence, calibration: Calibration) -> tuple[Located, Floats]:
    """The posterior's mean and covariance, and (B,) the variance that the survey's own error adds along each axis.

    The likelihood is (1 + deviance / (tail · temperature))^-tail. For a long tail that is the plain tempered one;
    for a short tail it flattens the worse a scan fits.
    """
    temperature = calibration.temperature + LONE_TEMPERATURE / evidence.count[:, None] ** 2
    score = evidence.log_prior + np.float32(calibration.favour) * evidence.surveyed
    score = score - calibration.tail * np.log1p(evidence.deviance / (calibration.tail * temperature))
    mass = np.exp(score - score.max(axis=1, keepdims=True)).astype(float)
    mass = (mass / mass.sum(axis=1, keepdims=True))[:, None]
    mean = mass @ evidence.position
    offset = evidence.position - mean
    covariance = (mass * offset.transpose(0, 2, 1)) @ offset + calibration.grain * np.eye(mean.shape[2])
    covariance *= calibration.strangeness(evidence.misfit, evidence.count)[:, None, None]
    return Located(mean[:, 0], covariance), (mass[:, 0] * evidence.doubt).sum(axis=1)

"""The update by the radio map's cells: the likelihood of single fixes, moment-matched under each hypothesis."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ...arrays import Floats, Ints
from ...bridge import Pose
from ...landmark_map import Layer
from ...models.geometry import length
from ...radio_map.likelihood import GAIN_SPREAD, Likelihood
from ..batch import Batch, outer
from .bank import CORE, DELAY, Bank
from .monitor import Innovations
from .prediction import travel_of

CORRELATION_LENGTH = 2.0  # m driven before a scan's errors about the cells are new
LANE_EVIDENCE = 0.32  # of the lanes' prior in a weight, under 1 as a robot beside a lane stays beside it
GAIN_RATE = 0.1  # share of a fresh scan's gain that the receiver's takes up, once a running mean has settled
BIAS_SHARE = 0.03  # of a single fix's variance, that holds all along a drive: the cells' own error
SWEEP = 0.35  # of the time between scans: one standard deviation of how long before its stamp a scan was taken
BLUR = 0.6  # m over which a cell speaks for its surroundings, or half the grid's spacing if that is more
CHECK_PERIOD, FIRST_SCANS = 0.5, 8  # s between single fixes, which are slow, once so many scans have had one
REACH = 3.5  # standard deviations around a hypothesis within which cells are weighed

Moments = tuple[Floats, Floats, Floats]


class CellUpdate:
    """Weighs the cells around each hypothesis, and moves it to their posterior's mean and covariance.

    A hypothesis either keeps to the survey's lanes or goes anywhere, and the readings decide between the two.
    """

    def __init__(self, layer: Layer, likelihood: Likelihood) -> None:
        self._layer, self._likelihood, cells = layer, likelihood, likelihood.cells
        self._lane_evidence = LANE_EVIDENCE * cells.explained  # walls make both the lanes and the departures
        self.reset()

    @cached_property
    def _log_prior(self) -> Floats:
        """(2, C) of the cells, by `in_lane`."""
        cells = self._likelihood.cells
        anywhere, lane = _area(cells.tree, cells.spacing), np.zeros(len(cells.position))
        lane[cells.surveyed] = _area(cKDTree(cells.position[cells.surveyed]), cells.spacing)
        anywhere *= np.exp(self._likelihood.log_site)
        anywhere /= anywhere.sum()
        return np.log([anywhere, lane / lane.sum() + 1e-3 * anywhere])

    def reset(self) -> None:
        self._gain = 0.0  # dB, of this receiver against the survey's
        self.bias = 0.0  # m² along each axis, of the error that no number of scans averages away
        self._checked, self._unchecked = np.nan, 0.0  # the time of the last single fix, and the rate owed since
        self._since = np.zeros(len(self._layer.rows))  # m of travel since each landmark was heard

    def __call__(
        self, bank: Bank, batch: Batch, step: Pose, scans: int, swept: bool
    ) -> tuple[Bank, Innovations] | None:
        """Update by one scan, which is a `step` from the last and follows `scans` others; None if off the cells."""
        likelihood, dim = self._likelihood, self._likelihood.cells.position.shape[1]
        families, travel, step = bank.pooled(CORE), travel_of(step), step if swept else (0.0, 0.0, 0.0)
        sensor, cross, spread = _sensor(families, batch, step, dim)
        blur = max(BLUR, likelihood.cells.spacing / 2) ** 2 * np.eye(dim)
        variance, axes = np.linalg.eigh(spread + blur)
        whitening = axes / np.sqrt(variance)[:, None]
        cell, offset = self._around(sensor, whitening, variance[:, -1])
        if not len(cell):
            return None
        deaf = self._gain < -GAIN_SPREAD / 2  # such a receiver misses what the survey's heard
        batch = replace(batch, value=batch.value - self._gain, complete=batch.complete & (not deaf))
        evidence = likelihood.weigh(batch, cell[None])
        log_likelihood = likelihood.log_likelihood(evidence)[0]
        lane_power, power = self._powers(batch, travel, scans)

        # (3, K, C) the cells' masses under each hypothesis: anywhere, by its own prior, and given the scan too.
        prior, kernel = self._log_prior[:, cell], (offset * offset).sum(axis=2) / -2
        own = kernel + prior[families.in_lane.astype(int)]
        log_mass = np.stack([kernel + prior[0], own, own + power * log_likelihood])
        peak = log_mass.max(axis=2, keepdims=True)
        total = (mass := np.exp(log_mass - peak)).sum(axis=2, keepdims=True)
        mass, log_total = mass / total, (peak + np.log(total))[..., 0]
        mean = (mass[:, :, None] @ offset)[:, :, 0]
        covariance = (mass[:, :, None] * offset.transpose(0, 2, 1)) @ offset - outer(mean)
        if length(mean[0, 0]) > 1:  # the best hypothesis is past the edge of the cells
            return None

        # The change of their moments carries over to the state.
        shift = lane_power * mean[1] + mean[2] - mean[1]
        narrowing, turned = np.linalg.eigh(lane_power * (covariance[0] - covariance[1]) + covariance[1] - covariance[2])
        anywhere, before, after = log_total - np.log(variance).sum(axis=1) / 2
        fit = lane_power * (anywhere + self._lane_evidence * (before - anywhere)) + after - before
        best, change = int((families.log_weight + fit).argmax()), (shift, np.clip(narrowing, 0.0, 0.999), turned)
        modes = (sensor, cross, spread) if bank.modes == 1 else _sensor(bank, batch, step, dim)
        bank = _carried_over(
            bank, (modes[0] - sensor.repeat(bank.modes, 0), modes[1], modes[2] + blur), whitening, change, fit
        )

        scatter = likelihood.calibration.noise + self._layer.model.noise  # of a landmark that has not moved
        whitened = evidence.residual[0, :, mass[2, best].argmax()] / scatter
        log_odds, self._unchecked = 0.0, self._unchecked + GAIN_RATE * lane_power
        if scans < FIRST_SCANS or not abs(batch.t[0, -1] - self._checked) < CHECK_PERIOD:
            here = np.logaddexp.reduce(own[best] + log_likelihood) - log_total[1, best]
            log_odds = self._anywhere(batch, self._unchecked + 1 / (2 + scans)) - float(here)
            self._checked, self._unchecked = float(batch.t[0, -1]), 0.0
        return bank, Innovations(2 * batch.link[0], whitened, log_odds)

    def _anywhere(self, batch: Batch, rate: float) -> float:
        """A scan's log-likelihood over the whole map, whose single fix moves the gain and the bias at this rate.

        At a wrong pose, being far from everything would pass for a deaf receiver.
        """
        likelihood = self._likelihood
        shortlist, score, single = likelihood.posterior(batch)
        spread = likelihood.calibration.widening * likelihood.moments(shortlist, score)[0].covariance[0]
        self._gain += rate * float(single.gain[0, score.argmax()])
        self.bias += rate * (BIAS_SHARE * spread.diagonal().mean() - self.bias)
        return float(np.logaddexp.reduce(score[0]))

    def _around(self, sensor: Floats, whitening: Floats, widest: Floats) -> tuple[Ints, Floats]:
        """The cells (C,) within reach of any of the sensors (K, D), and their whitened offsets (K, C, D) from each."""
        cells, reach = self._likelihood.cells, length(sensor - sensor[0]) + REACH * np.sqrt(widest)
        cell = np.array(cells.tree.query_ball_point(sensor[0], reach.max()), dtype=np.intp)
        offset = (cells.position[cell] - sensor[:, None]) @ whitening
        near = (length(offset) < REACH).any(axis=0)
        return cell[near], offset[:, near]

    def _powers(self, batch: Batch, travel: float, scans: int) -> tuple[float, float]:
        """The shares of the lanes' prior and of the scan that are new evidence. The first scans count regardless."""
        self._since += travel
        since, self._since[batch.landmark] = np.sort(self._since[batch.landmark[0]])[batch.landmark.size // 2], 0.0
        lane, scan = (min(each / CORRELATION_LENGTH + 1 / (1 + scans) ** 2, 1.0) for each in (travel, since))
        return lane, scan


def _carried_over(bank: Bank, sensor: Moments, whitening: Floats, change: Moments, fit: Floats) -> Bank:
    """Update each of K hypotheses by the Gaussian likelihood that would change its family's moments as the cells did.

    `sensor` is as from `_sensor`, but about the family's. In that one's whitened space (F, dim, dim) the `change` is a
    shift, and shares of variance taken off along some axes. `fit` (F,) is each family's log-likelihood.
    """
    (offset, cross, spread), (shift, narrowing, axes) = sensor, change
    if bank.modes == 1:
        gain = cross @ whitening @ axes
        reduction = (gain * narrowing[:, None]) @ gain.transpose(0, 2, 1)
        return bank.narrowed((cross @ whitening @ shift[..., None])[..., 0], reduction, fit)
    basis, shift, narrowing = (
        each.repeat(bank.modes, 0) for each in (whitening @ axes, shift[:, None] @ axes, narrowing)
    )
    offset, spread, cross = (offset[:, None] @ basis)[:, 0], basis.transpose(0, 2, 1) @ spread @ basis, cross @ basis
    information, pull = narrowing / (1 - narrowing), shift[:, 0] / (1 - narrowing)
    inverse = np.linalg.inv(np.eye(offset.shape[1]) + information[..., None] * spread)
    step = inverse @ (score := pull - information * offset)[..., None]
    own = ((pull + score) * offset + score * (spread @ step)[..., 0]).sum(axis=1) / 2 + np.linalg.slogdet(inverse)[
        1
    ] / 2
    before, after = (np.logaddexp.reduce((bank.log_weight + each).reshape(-1, bank.modes), 1) for each in (0, own))
    reduction = cross @ (inverse * information[:, None]) @ cross.transpose(0, 2, 1)
    return bank.narrowed((cross @ step)[..., 0], reduction, own + (fit + before - after).repeat(bank.modes))


def _sensor(bank: Bank, batch: Batch, step: Pose, dim: int) -> Moments:
    """Where (K, dim) one scan was taken, the state's covariance (K, D, dim) with that, and its own (K, dim, dim).

    A scan that takes seconds was taken some way back along the last step: the state's DELAY says how far.
    """
    mounts = np.array([batch.mount[0].mean(axis=0), [-SWEEP * step[0], -SWEEP * step[1], 0.0]])
    jacobian = np.tile(np.eye(dim, bank.mean.shape[1]), (len(bank), 1, 1))
    arm, jacobian[:, :, DELAY] = (mounts @ bank.axes())[..., :dim].transpose(1, 0, 2)
    cross = bank.covariance @ jacobian.transpose(0, 2, 1)
    return (jacobian @ bank.mean[..., None])[..., 0] + arm, cross, jacobian @ cross


def _area(tree: cKDTree, spacing: float) -> Floats:
    """(N,) the share that each of a tree's cells has of its surroundings."""
    pairs = tree.sparse_distance_matrix(tree, 2 * spacing, output_type="ndarray")
    return 1 / np.bincount(pairs["i"], np.exp(-2 * (pairs["v"] / spacing) ** 2))

"""The update by the radio map's cells: the likelihood of single fixes, moment-matched under each hypothesis."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ...arrays import Floats
from ...bridge import Pose
from ...landmark_map import LandmarkMap
from ...models.geometry import length
from ...radio_map.likelihood import Likelihood
from ..batch import Batch, outer
from .bank import DELAY, Bank
from .monitor import Innovations
from .prediction import travel_of

CORRELATION_LENGTH = 2.0  # m driven before a scan's errors about the cells are new
LANE_EVIDENCE = 0.36  # of the lanes' prior in a weight, under 1 as a robot beside a lane stays beside it
GAIN_RATE = 0.1  # share of a fresh scan's gain that the receiver's takes up
SWEEP = 0.35  # of the time between scans: one standard deviation of how long before its stamp a scan was taken
BLUR = 0.6  # cell spacings over which a cell speaks for its surroundings
REACH = 3.5  # standard deviations around a hypothesis within which cells are weighed


class CellUpdate:
    """Weighs the cells around each hypothesis, and moves it to their posterior's mean and covariance.

    A hypothesis either keeps to the survey's lanes or goes anywhere, and the readings decide between the two.
    """

    def __init__(self, landmark_map: LandmarkMap, likelihood: Likelihood) -> None:
        self._map, self._likelihood, cells = landmark_map, likelihood, likelihood.cells
        self._lane_evidence = LANE_EVIDENCE * cells.explained  # walls make both the lanes and the departures
        anywhere, lane = _area(cells.tree, cells.spacing), np.zeros(len(cells.position))
        lane[cells.surveyed] = _area(cKDTree(cells.position[cells.surveyed]), cells.spacing)
        anywhere /= anywhere.sum()
        self._log_prior = np.log([anywhere, lane / lane.sum() + 1e-3 * anywhere])  # (2, C), by `in_lane`
        self.reset()

    def reset(self) -> None:
        self._gain = 0.0  # dB, of this receiver against the survey's
        self._since = np.zeros(len(self._map.ids))  # m of travel since each landmark was heard

    def __call__(self, bank: Bank, batch: Batch, step: Pose, scans: int) -> Innovations | None:
        """Update by one scan, which is a `step` from the last and follows `scans` others; None if off the cells."""
        cells, dim = self._likelihood.cells, self._map.dim
        # A scan that takes seconds was taken some way back along that step: the state's DELAY says how far.
        mounts = np.array([batch.sensor[0].mean(axis=0), [-SWEEP * step[0], -SWEEP * step[1], 0.0]])
        arm, back = (mounts @ bank.axes())[..., :dim].transpose(1, 0, 2)
        jacobian = np.tile(np.eye(dim, bank.mean.shape[1]), (len(bank), 1, 1))
        jacobian[:, :, DELAY] = back
        sensor = (jacobian @ bank.mean[..., None])[..., 0] + arm
        cross = bank.covariance @ jacobian.transpose(0, 2, 1)
        variance, axes = np.linalg.eigh(jacobian @ cross + (BLUR * cells.spacing) ** 2 * np.eye(dim))
        reach = length(sensor - sensor[0]) + REACH * np.sqrt(variance[:, -1])
        cell = np.array(cells.tree.query_ball_point(sensor[0], reach.max()), dtype=np.intp)
        whitening = axes / np.sqrt(variance)[:, None]
        offset = (cells.position[cell] - sensor[:, None]) @ whitening  # (K, C, dim)
        distance = (offset * offset).sum(axis=2)
        if not (near := (distance < REACH**2).any(axis=0)).any():
            return None
        cell, offset, distance = cell[near], offset[:, near], distance[:, near]
        evidence = self._likelihood.weigh(batch := replace(batch, value=batch.value - self._gain), cell[None])
        log_likelihood = self._likelihood.log_likelihood(evidence)[0]
        lane_power, power = self._powers(batch, travel_of(step), scans)

        prior = self._log_prior[:, cell]
        log_mass = np.stack([prior[0] - distance / 2, *[prior[bank.in_lane.astype(int)] - distance / 2] * 2])
        log_mass[2] += power * log_likelihood
        peak = log_mass.max(axis=2, keepdims=True)
        mass = np.exp(log_mass - peak)  # (3, K, C): anywhere, under the hypothesis's prior, and given the scan too
        total = mass.sum(axis=2, keepdims=True)
        mass /= total
        mean = (mass[:, :, None] @ offset)[:, :, 0]
        covariance = (mass[:, :, None] * offset.transpose(0, 2, 1)) @ offset - outer(mean)

        # The change of those moments, in which the lanes are tempered as the scan is, carries over to the state.
        shift = lane_power * (mean[1] - mean[0]) + mean[2] - mean[1]
        narrowing, turned = np.linalg.eigh(lane_power * (covariance[0] - covariance[1]) + covariance[1] - covariance[2])
        gain = cross @ whitening
        bank.mean += (gain @ shift[..., None])[..., 0]
        gain = gain @ turned
        bank.narrow((gain * np.clip(narrowing, 0.0, 1.0)[:, None]) @ gain.transpose(0, 2, 1))
        uniform, support, marginal = (peak + np.log(total))[..., 0] - np.log(variance).sum(axis=1) / 2
        bank.log_weight += lane_power * (uniform + self._lane_evidence * (support - uniform)) + marginal - support

        best = int(bank.log_weight.argmax())
        self._gain += GAIN_RATE * lane_power * float(mass[2, best] @ evidence.gain[0])
        scatter = self._likelihood.calibration.noise + self._map.model.noise  # of a landmark that has not moved
        whitened = evidence.residual[0, :, mass[2, best].argmax()] / scatter
        here = np.log(mass[1, best] @ np.exp(log_likelihood) + 1e-300)
        elsewhere = np.logaddexp.reduce(self._likelihood.posterior(batch)[1][0])
        return Innovations(2 * self._map.device[batch.landmark[0]], whitened, float(elsewhere - here))

    def _powers(self, batch: Batch, travel: float, scans: int) -> tuple[float, float]:
        """The shares of the lanes' prior and of the scan that are new evidence. The first scans count regardless."""
        self._since += travel
        since, self._since[batch.landmark] = np.sort(self._since[batch.landmark[0]])[batch.landmark.size // 2], 0.0
        lane, scan = (min(each / CORRELATION_LENGTH + 1 / (1 + scans) ** 2, 1.0) for each in (travel, since))
        return lane, scan


def _area(tree: cKDTree, spacing: float) -> Floats:
    """(N,) the share that each of a tree's cells has of its surroundings."""
    pairs = tree.sparse_distance_matrix(tree, 2 * spacing, output_type="ndarray")
    return 1 / np.bincount(pairs["i"], np.exp(-2 * (pairs["v"] / spacing) ** 2))

"""The update by the radio map's cells: the likelihood of single fixes, moment-matched under each hypothesis."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ...arrays import Floats
from ...landmark_map import LandmarkMap
from ...models.geometry import length, sensor_position
from ...radio_map.likelihood import Likelihood
from ..batch import Batch, outer
from .bank import POSE, Bank
from .monitor import Innovations

CORRELATION_LENGTH = 2.0  # m driven before a scan's errors about the cells are new
LANE_EVIDENCE = 0.3  # power of the lanes' prior in a weight: a robot beside a lane stays beside it
GAIN_RATE = 0.2  # share of a fresh scan's gain that the receiver's takes up
BLUR = 0.6  # cell spacings over which a cell speaks for its surroundings
REACH = 3.5  # standard deviations around a hypothesis within which cells are weighed


class CellUpdate:
    """Weighs the cells around each hypothesis, and moves it to their posterior's mean and covariance.

    A hypothesis either keeps to the survey's lanes or goes anywhere, and the readings decide between the two.
    """

    def __init__(self, landmark_map: LandmarkMap, likelihood: Likelihood) -> None:
        self._map, self._likelihood, cells = landmark_map, likelihood, likelihood.cells
        self._gain = 0.0  # dB, of this receiver against the survey's
        anywhere, lane = 1 / self._crowding(cells.tree), np.zeros(len(cells.position))
        lane[cells.surveyed] = 1 / self._crowding(cKDTree(cells.position[cells.surveyed]))
        anywhere /= anywhere.sum()
        self._log_prior = np.log([anywhere, lane / lane.sum() + 1e-3 * anywhere])  # (2, C), by `in_lane`

    def __call__(self, bank: Bank, batch: Batch, travel: float, scans: int) -> Innovations | None:
        """Update by one scan, which is `travel` m from the last and follows `scans` others; None if off the cells."""
        cells, dim = self._likelihood.cells, self._map.dim
        sensor = sensor_position(bank.mean[:, :POSE], bank.mounted(batch.sensor[0].mean(axis=0)[None])[:, 0])[:, :dim]
        variance, axes = np.linalg.eigh(bank.covariance[:, :dim, :dim] + (BLUR * cells.spacing) ** 2 * np.eye(dim))
        reach = length(sensor - sensor[0]) + REACH * np.sqrt(variance[:, -1])
        cell = np.array(cells.tree.query_ball_point(sensor[0], reach.max()), dtype=np.intp)
        whitening = axes / np.sqrt(variance)[:, None]
        offset = (cells.position[cell] - sensor[:, None]) @ whitening  # (K, C, dim)
        distance = (offset * offset).sum(axis=2)
        if not (near := (distance < REACH**2).any(axis=0)).any():
            return None
        cell, offset, distance = cell[near], offset[:, near], distance[:, near]
        evidence = self._likelihood.weigh(replace(batch, value=batch.value - self._gain), cell[None])
        power = min(travel / CORRELATION_LENGTH + 1 / (1 + scans) ** 2, 1.0)

        prior = self._log_prior[:, cell]
        log_mass = np.stack([prior[0] - distance / 2, *[prior[bank.in_lane.astype(int)] - distance / 2] * 2])
        log_mass[2] += power * self._likelihood.log_likelihood(evidence)
        peak = log_mass.max(axis=2, keepdims=True)
        mass = np.exp(log_mass - peak)  # (3, K, C): anywhere, under the hypothesis's prior, and given the scan too
        total = mass.sum(axis=2, keepdims=True)
        mass /= total
        mean = (mass[:, :, None] @ offset)[:, :, 0]
        covariance = (mass[:, :, None] * offset.transpose(0, 2, 1)) @ offset - outer(mean)

        # The change of those moments, in which the lanes are tempered as the scan is, carries over to the state.
        shift = power * (mean[1] - mean[0]) + mean[2] - mean[1]
        narrowing, turned = np.linalg.eigh(power * (covariance[0] - covariance[1]) + covariance[1] - covariance[2])
        gain = bank.covariance[:, :, :dim] @ whitening
        bank.mean += (gain @ shift[..., None])[..., 0]
        gain = gain @ turned
        covariance = bank.covariance - (gain * np.clip(narrowing, 0.0, 1.0)[:, None]) @ gain.transpose(0, 2, 1)
        bank.covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
        uniform, support, marginal = (peak + np.log(total))[..., 0] - np.log(variance).sum(axis=1) / 2
        bank.log_weight += power * (uniform + LANE_EVIDENCE * (support - uniform)) + marginal - support

        best = int(bank.log_weight.argmax())
        self._gain += GAIN_RATE * power * float(mass[2, best] @ evidence.gain[0])
        scatter = self._likelihood.calibration.noise + self._map.model.noise  # of a landmark that has not moved
        whitened = evidence.residual[0, :, mass[2, best].argmax()] / scatter
        return Innovations(2 * self._map.device[batch.landmark[0]], whitened, np.zeros(2), np.zeros((2, 2)))

    def _crowding(self, tree: cKDTree) -> Floats:
        """(N,) how many of a tree's cells share the area around each, by a kernel half a spacing wide."""
        spacing = self._likelihood.cells.spacing
        pairs = tree.sparse_distance_matrix(tree, 1.5 * spacing, output_type="ndarray")
        return np.bincount(pairs["i"], np.exp(-2 * (pairs["v"] / spacing) ** 2)).astype(float)

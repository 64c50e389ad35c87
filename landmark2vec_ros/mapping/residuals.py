"""Readings beside what a map predicts of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..models import SignalModel
from ..models.geometry import length, levelled, sensor_position
from ..survey import Survey
from .estimate import Estimate

SAMPLE = 150_000  # readings compared
BLUNDER = 8.0  # noise scales past which a reading is not of its landmark at all
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Residuals:
    """N readings of a survey of L landmarks, each with both ends placed."""

    landmarks: int
    landmark: Ints  # (N,)
    scan: Ints  # (N,)
    distance: Floats  # (N,) on the map
    level: Floats  # (N,) as measured
    residual: Floats  # (N,) less the prediction
    model: SignalModel  # with a term for each of them
    rows: Ints  # (N,) of the survey
    slack: Floats  # (N,) how far off the prediction may be for the errors of both ends

    @classmethod
    def of(cls, survey: Survey, estimate: Estimate, rows: Ints | None = None) -> Residuals:
        """Those of some readings, or else of all, or of an even sample of a large survey."""
        if rows is None and (total := len(survey.value)) > SAMPLE:
            rows = np.unique((np.arange(SAMPLE) * GOLDEN % 1 * total).astype(int))
        rows = np.arange(len(survey.value)) if rows is None else rows
        landmark, scan = survey.landmark[rows], survey.scan[rows]
        mount, bearing = level_readings(survey, estimate, rows)
        distance = length(estimate.positions[landmark] - sensor_position(_poses(survey, estimate.path, rows), mount))
        placed = np.isfinite(distance)
        rows, landmark = rows[placed], landmark[placed]
        model = SignalModel.per_reading(estimate.models, survey.sensor[rows], landmark)
        distance, level = (
            distance[placed] * model.foreshortening(bearing[placed]),
            model.signal.level(survey.value[rows]),
        )
        residual = level - model.predict(..., distance)
        slack = np.abs(model.gradient(..., distance)) * np.hypot(
            estimate.sigma[landmark], estimate.path_sigma[scan[placed]]
        )
        return cls(len(survey.ids), landmark, scan[placed], distance, level, residual, model, rows, slack)

    @property
    def counts(self) -> Ints:
        """(L,) readings of each landmark."""
        return np.bincount(self.landmark, minlength=self.landmarks)

    def mean(self, values: Floats) -> Floats:
        """(L,) each landmark's mean of values (N,); NaN with no readings."""
        return np.bincount(self.landmark, values, self.landmarks) / np.where(self.counts > 0, self.counts, np.nan)

    def quantiles(self, values: Floats, shares: list[float]) -> Floats:
        """(len(shares), L) each landmark's quantiles of values (N,); NaN with no readings."""
        return grouped_quantiles(values, self.landmark, self.landmarks, shares)

    @property
    def typical(self) -> float:
        """The mean absolute residual."""
        return float(np.abs(self.residual).mean())

    @property
    def explained(self) -> float:
        """The share of the levels' variance, about each landmark's own mean, that goes with the map's predictions."""
        expected = self.level - self.residual
        limit = BLUNDER * np.quantile(np.abs(self.residual), 0.9)  # so that a few wild values have no say
        actual, predicted = (
            v - self.mean(v)[self.landmark] for v in (expected + self.residual.clip(-limit, limit), expected)
        )
        return max(float(actual @ predicted), 0.0) ** 2 / float((actual @ actual) * (predicted @ predicted) + 1e-18)


def blunders(survey: Survey, estimate: Estimate) -> Bools:
    """(R,) the readings that are wild, or of another landmark than their id says."""
    wild = np.zeros(len(survey.value), dtype=bool)
    for rows in np.array_split(np.arange(len(wild)), 1 + len(wild) // SAMPLE):
        data = Residuals.of(survey, estimate, rows)
        scale = np.hypot(data.model.spread(data.distance, data.residual), data.slack)
        wild[data.rows] = np.abs(data.residual) > BLUNDER * scale
    return wild


def level_readings(survey: Survey, estimate: Estimate, rows: Ints) -> tuple[Floats, Floats]:
    """The mounts (N, 3) and bearings (N,) of some readings on a level base, with the mounts that were learned."""
    mount, bearing, _ = levelled(survey.mount[rows], survey.bearing[rows], survey.facing[rows], survey.tilt(rows))
    if estimate.mounts is None:
        return mount, bearing
    learned = estimate.mounts[survey.sensor[rows]]
    return mount + learned * [1, 1, 0], bearing + learned[:, 2]


def _poses(survey: Survey, path: Floats, rows: Ints) -> Floats:
    """(N, 4) the poses of the scans of some readings, each moved toward the scan before by the reading's age."""
    scan = survey.scan[rows]
    before = np.where(survey.drive[scan - 1] == survey.drive[scan], np.maximum(scan - 1, 0), scan)
    age, lapse = survey.scan_t[scan] - survey.t[rows], survey.scan_t[scan] - survey.scan_t[before]
    share = np.where((age <= lapse) & (lapse > 0), age / np.where(lapse > 0, lapse, 1), 0.0)
    return path[scan] + np.nan_to_num(share[:, None] * (path[before] - path[scan]) * [1, 1, 1, 0])


def grouped_quantiles(values: Floats, group: Ints, groups: int, shares: list[float]) -> Floats:
    """(len(shares), groups) quantiles of values (N,) by their group (N,); NaN for an empty group."""
    counts, ordered = np.bincount(group, minlength=groups), np.append(values[np.lexsort([values, group])], np.nan)
    rows = np.cumsum(counts) - counts + (np.array(shares)[:, None] * (counts - 1)).round().astype(int)
    return ordered[np.where(counts > 0, rows, -1)]


def radius(positions: Floats) -> float:
    """The RMS distance of the placed landmarks (L, k) from their centre."""
    return float(np.sqrt(np.nanvar(positions, axis=0).sum()))

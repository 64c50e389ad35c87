"""Landmarks from readings at known positions (section II-B of the paper), and scans from known landmarks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..localization.trilateration import Spheres, trilaterate
from ..models import SignalModel, robust_weight
from ..survey import Survey

SCAN_READINGS, LANDMARK_READINGS = 16, 400  # that place one point
GAIN_SPREAD = 3.0  # dB by which a landmark's gain may differ from the typical one
STEPS = 20
INDEPENDENT = 50  # readings of a landmark; more share the errors of these, which come from walls and antennas


def locate_scans(survey: Survey, model: SignalModel, positions: Floats, dim: int) -> tuple[Floats, Floats]:
    """Scans (S, dim) from landmarks (L, 3), and their RMS errors (S,); NaN where the readings fit no position."""
    solved, rows, real = _rectangle(survey.scan, np.isfinite(positions[survey.landmark, 0]), SCAN_READINGS)
    found = trilaterate(_spheres(survey, model, rows, real, positions[survey.landmark[rows]], dim))
    return _by_row(len(survey), solved, found.position, found.covariance)


def locate_landmarks(
    survey: Survey, model: SignalModel, sensors: Floats, dim: int, *, free_gain: bool
) -> tuple[Floats, Floats]:
    """Landmarks (L, dim) and their RMS errors (L,) from where each reading was taken (R, 3; NaN to leave it out).

    With `dim` 2, z is the sensor's height relative to the landmark.
    """
    solved, rows, real = _rectangle(survey.landmark, np.isfinite(sensors[:, 0]), LANDMARK_READINGS)
    spheres = _spheres(survey, model, rows, real, sensors[rows], dim)
    found = trilaterate(spheres)
    position, covariance = found.position, found.covariance
    if free_gain:
        position, covariance = _with_free_gain(spheres, position, GAIN_SPREAD / model.slope[solved])
    repeats = np.maximum(real.sum(axis=1) / INDEPENDENT, 1.0)
    return _by_row(len(survey.ids), solved, position, covariance * repeats[:, None, None])


def _with_free_gain(spheres: Spheres, start: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """Gauss-Newton on positions (B, D) together with a shift of each one's falloffs, whose prior is 0 ± spread (B,).

    Taking turns at the two would crawl, since a louder landmark is much like a nearer one.
    """
    dim, mean = start.shape[1], spheres.centre.mean(axis=2)
    state = np.column_stack([np.where(np.isfinite(start), start, mean), np.zeros(len(start))])
    reach = ((spheres.centre - state[:, :dim, None]) ** 2).sum(axis=1).mean(axis=1) + 1e-6
    prior = np.column_stack([*[1 / reach] * dim, spread**-2])
    for _ in range(STEPS):
        residual, gradient = replace(spheres, falloff=spheres.falloff - state[:, dim:]).residuals(state[:, :dim])
        gradient = np.concatenate([gradient, 1 / spheres.scale[:, None]], axis=1)
        weighted = gradient * (spheres.share * robust_weight(residual))[:, None]
        covariance = np.linalg.inv(weighted @ gradient.transpose(0, 2, 1) + prior[:, None] * np.eye(dim + 1))
        pull = weighted @ residual[:, :, None]
        pull[:, dim, 0] -= prior[:, dim] * state[:, dim]
        step = (covariance @ pull)[..., 0]
        state += step / np.sqrt(1 + 4 * (step[:, :dim] ** 2).sum(axis=1) / reach)[:, None]
    return state[:, :dim], covariance[:, :dim, :dim]


def _rectangle(group: Ints, usable: Bools, most: int) -> tuple[Ints, Ints, Bools]:
    """The groups (B,) that have usable readings, up to `most` of those for each (B, N), and which are no padding."""
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(group[rows], kind="stable")]
    groups, first, size = np.unique(group[rows], return_index=True, return_counts=True)
    slots, size = np.arange(min(most, size.max(initial=1))), size[:, None]
    return groups, rows[first[:, None] + slots * np.maximum(size, len(slots)) // len(slots) % size], slots < size


def _spheres(survey: Survey, model: SignalModel, rows: Ints, real: Bools, centres: Floats, dim: int) -> Spheres:
    gain, slope = model.gain[survey.landmark[rows]], model.slope[survey.landmark[rows]]
    falloff = (model.signal.level(survey.value[rows]) - gain) / slope
    height = centres[..., 2] * (dim == 2)
    return Spheres(
        model.signal, centres[..., :dim].transpose(0, 2, 1), height, falloff, model.noise / slope, 1.0 * real
    )


def _by_row(count: int, solved: Ints, position: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    points, errors = np.full((count, position.shape[1]), np.nan), np.full(count, np.nan)
    points[solved], errors[solved] = position, np.sqrt(covariance.trace(axis1=1, axis2=2))
    return points, np.where(np.isnan(points[:, 0]), np.nan, errors)

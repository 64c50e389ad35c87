"""The fits of several signals as one set of landmarks, and a layer for each sensor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import between, rotate
from ..landmark_map import Layer, Points
from ..survey import Survey
from .estimate import Estimate
from .residuals import level_readings
from .signal_fit import SignalFit


@dataclass(frozen=True)
class Landmarks(Points):
    """The L landmarks of all signals. One that several signals read is where the first of them put it."""

    sigma: Floats  # (L,)
    device: Ints  # (L,) as in `LandmarkMap`

    @classmethod
    def of(cls, fits: Sequence[SignalFit]) -> Landmarks:
        first: dict[str, int] = {}
        for row, name in enumerate(name for found in fits for name in found.survey.ids):
            first.setdefault(name, row)
        rows, estimates = list(first.values()), [found.estimate for found in fits]
        device = np.concatenate([found.device * len(fits) + number for number, found in enumerate(fits)])[rows]
        _, head, device = np.unique(device, return_index=True, return_inverse=True)
        positions, sigma = np.vstack([each.positions for each in estimates]), [each.sigma for each in estimates]
        return cls(tuple(first), positions[rows], np.concatenate(sigma)[rows], head[device])


def layers_of(found: SignalFit, landmarks: Landmarks) -> Iterator[tuple[Layer, Survey, Estimate]]:
    """Each sensor's layer, with its readings and its part of the fit, both numbered against the layer's landmarks.

    A landmark that nothing read, as an anchor may be, is in every layer.
    """
    survey, estimate = _where_sensed(found.survey, found.estimate), replace(found.estimate, others=(), mounts=None)
    index = {name: row for row, name in enumerate(landmarks.ids)}
    row_of, unread = np.array([index[name] for name in survey.ids]), np.ones(len(survey.ids), dtype=bool)
    unread[survey.landmark] = False
    for number, (sensor, model) in enumerate(zip(survey.sensors, found.estimate.models, strict=True)):
        own, read = survey.of_sensors([sensor]), unread.copy()
        read[own.landmark] = True
        if not read.any():
            continue
        local = np.flatnonzero(read)[np.argsort(row_of[read])]
        rows, model = row_of[local], model.take(local)
        part = replace(estimate, positions=landmarks.positions[rows], sigma=landmarks.sigma[rows], model=model)
        mount = (stated := _stated_mount(found.survey, number)).copy()
        mount[[0, 1, 5]] += 0.0 if found.estimate.mounts is None else found.estimate.mounts[number]
        layer = Layer(sensor, rows, model, mount=mount, stated=stated)
        yield layer, own.on_landmarks([survey.ids[row] for row in local]), part


def _stated_mount(survey: Survey, sensor: int) -> Floats:
    """(6,) where a survey typically says that a sensor was on the base."""
    rows = np.flatnonzero(survey.sensor == sensor)
    rows = rows[:: 1 + len(rows) // 1000]
    return np.median(np.hstack([survey.mount[rows], survey.facing[rows]]), axis=0) if len(rows) else np.zeros(6)


def _where_sensed(survey: Survey, estimate: Estimate) -> Survey:
    """The survey with each sensor where it was when it read, in the frame of a level base at the scan's stamp."""
    delay, odometry = estimate.motion.delay, survey.odometry
    tilted = survey.has_attitude or survey.facing.any() or any(track.spatial is not None for track in odometry.values())
    if not (delay or tilted or np.any(estimate.mounts)):
        return survey
    step = np.zeros((len(survey), 3))
    for drive, track in odometry.items():
        t = survey.scan_t[scans := (survey.drive == drive) & np.isfinite(survey.scan_t)]
        step[scans] = between(track.at(t), track.at(t - delay))
    mount, bearing = level_readings(survey, estimate, np.arange(len(survey.value)))
    return replace(
        survey,
        mount=(step * [1, 1, 0])[survey.scan] + rotate(mount, step[survey.scan, 2]),
        bearing=bearing,
        facing=np.broadcast_to(0.0, mount.shape),
        attitude=np.broadcast_to(np.nan, mount.shape),
        odometry={drive: replace(track, spatial=None) for drive, track in odometry.items()},
    )

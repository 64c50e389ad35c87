"""Scans as rectangular arrays, and what a single-scan method makes of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..landmark_map import LandmarkMap
from ..survey import Scan, Survey

BLOCK_READINGS = 16_384  # in one batch: its temporaries stay in the cache
LARGEST = 1e6  # m, or pixels; drivers say "no echo" with the largest number that they can


@dataclass(frozen=True)
class Batch:
    """B scans that each hold N >= 1 usable readings. Nothing is padded, so no scan's fix depends on its batch."""

    landmark: Ints  # (B, N) rows of the map
    value: Floats  # (B, N)
    t: Floats  # (B, N)
    bearing: Floats  # (B, N)
    mount: Floats  # (B, N, 3)
    complete: Bools  # (B,)

    @classmethod
    def of_scan(cls, landmark_map: LandmarkMap, scan: Scan) -> Batch | None:
        """The readings of known landmarks in a scan, or None if it has none."""
        index = landmark_map.index
        landmark = np.array([index.get(name, -1) for name in scan.ids], dtype=np.intp)
        rows = ((landmark >= 0) & _usable(landmark_map, scan)).nonzero()[0][None]
        if not rows.size:
            return None
        columns = scan.value[rows], scan.t[rows], scan.bearing[rows], scan.mount[rows]
        return cls(landmark[rows], *columns, np.array([scan.complete]))

    @classmethod
    def of_survey(cls, landmark_map: LandmarkMap, survey: Survey) -> Iterator[tuple[Ints, Batch]]:
        """Batches that cover every scan with a known landmark, each with its scans' indices (B,)."""
        survey = survey.on_landmarks(landmark_map.ids)
        usable = _usable(landmark_map, survey)
        survey = survey if usable.all() else survey.keep_readings(usable)
        sizes = survey.sizes
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike = np.flatnonzero(sizes == size)
            step = max(1, BLOCK_READINGS // max(size, len(landmark_map.ids) // 64))
            for scans in np.split(alike, range(step, len(alike), step)):
                rows = survey.starts[scans, None] + np.arange(size)
                columns = survey.value[rows], survey.t[rows], survey.bearing[rows], survey.mount[rows]
                yield scans, cls(survey.landmark[rows].astype(np.intp), *columns, survey.complete[scans])

    def take(self, scans: Ints | Bools) -> Batch:
        return Batch(*(column[scans] for column in vars(self).values()))

    def shares(self, device: Ints) -> Floats:
        """(B, N) weights that sum to one over a scan's readings of each device, given that of each landmark (L,)."""
        slot = device[self.landmark] + len(device) * np.arange(len(self.landmark))[:, None]
        return 1.0 / np.bincount(slot.ravel())[slot]

    def at_base(self, sensor: Located) -> Located:
        """Where the base is, given where its sensors are. With no heading it may lie on any side of them."""
        mount = self.mount[..., :2]
        return sensor.blurred(0.5 * (mount * mount).sum(axis=2).mean(axis=1)) if mount.any() else sensor


@dataclass(frozen=True)
class Located:
    """Where B scans were taken, in the D dimensions that the robot moves in."""

    position: Floats  # (B, D); NaN where the readings contradict the map
    covariance: Floats  # (B, D, D)

    def blurred(self, variance: Floats) -> Located:
        """The same positions, with a further variance (B,) along every axis."""
        return Located(self.position, self.covariance + variance[:, None, None] * np.eye(self.position.shape[1]))

    def about(self, position: Floats) -> Located:
        """Other estimates (B, D) of the same positions, with the squared error that this belief expects of them."""
        offset = position - self.position
        return Located(np.where(np.isnan(offset), np.nan, position), self.covariance + outer(offset))


def outer(vectors: Floats) -> Floats:
    """(..., D, D) outer products of vectors (..., D) with themselves."""
    return vectors[..., :, None] * vectors[..., None, :]


def _usable(landmark_map: LandmarkMap, readings: Scan | Survey) -> Bools:
    sound = (readings.value < LARGEST) & (np.abs(readings.mount) @ np.ones(3) < LARGEST)
    return sound & landmark_map.model.signal.is_reading(readings.value)

"""Readings as arrays numbered against a map, and what a single-scan method makes of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..models.geometry import levelled

BLOCK_READINGS = 16_384  # in one batch: its temporaries stay in the cache


@dataclass(frozen=True)
class Batch:
    """Usable readings of known landmarks: a flat run (R,) of them, or B scans (B, N) that each hold N >= 1.

    Nothing is padded, so no scan's fix depends on its batch.
    """

    layer: Ints  # of the map, that models the reading
    landmark: Ints  # as that layer counts them
    row: Ints  # and as the map does
    link: Ints  # the sensor's number times the map's size, plus the device: readings of one link share their errors
    value: Floats  # as in `Scan`, and likewise the next six
    t: Floats
    bearing: Floats
    mount: Floats  # (..., 3)
    facing: Floats  # (..., 3)
    attitude: Floats  # (..., 3)
    complete: Bools
    lean: Floats  # as in `geometry.levelled`, once they are

    @classmethod
    def joined(cls, runs: Sequence[Batch]) -> Batch:
        """Flat runs end to end."""
        columns = zip(*(vars(run).values() for run in runs), strict=True)
        return cls(*map(np.concatenate, columns)) if runs[1:] else runs[0]

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> Batch:
        return Batch(*(column[index] for column in vars(self).values()))

    def in_scans(self, scan: Ints, landmarks: int) -> Iterator[tuple[Ints, Batch]]:
        """A flat run as batches, each with its scans' indices (B,), given the increasing ones (R,) of its readings."""
        if len(scan) and scan[0] == scan[-1]:
            yield scan[:1], self[None]
            return
        sizes = np.bincount(scan)
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike, step = np.flatnonzero(sizes == size), max(1, BLOCK_READINGS // max(size, landmarks // 64))
            for scans in np.split(alike, range(step, len(alike), step)):
                rows = starts[scans, None] + np.arange(size)
                yield scans, Batch(*(_take(column, rows) for column in vars(self).values()))

    def by_layer(self) -> list[tuple[int, Any]]:
        """Each layer that has readings here, with an index that picks them."""
        first, last = int(self.layer.min()), int(self.layer.max())
        if first == last:
            return [(first, slice(None))]
        return [(number, self.layer == number) for number in set(self.layer.ravel().tolist())]

    def levelled(self) -> Batch:
        """The readings as a level base would have taken them, where its tilt is known."""
        tilt = self.attitude[..., :2]
        if not (self.facing.any() or np.isfinite(tilt).any()):
            return self
        mount, bearing, lean = levelled(self.mount, self.bearing, self.facing, np.nan_to_num(tilt))
        return replace(self, mount=mount, bearing=bearing, lean=lean)

    def tilt(self, scan: Ints, count: int) -> Floats | None:
        """(count, 2) an IMU's last roll and pitch in each scan, given that (R,) of each reading; None if none has."""
        if not (known := np.isfinite(self.attitude[:, 0])).any():
            return None
        tilt = np.full((count, 2), np.nan)
        tilt[scan[known]] = self.attitude[known, :2]
        return tilt

    def shares(self) -> Floats:
        """(B, N) weights that sum to one over a scan's readings of each link."""
        slot = self.link + (self.link.max() + 1) * np.arange(len(self.link))[:, None]
        return 1.0 / np.bincount(slot.ravel())[slot]


@dataclass(frozen=True)
class Located:
    """Where B scans were taken, in the D dimensions that the robot moves in. A last axis may be the yaw."""

    position: Floats  # (B, D); NaN where the readings contradict the map
    covariance: Floats  # (B, D, D)

    def blurred(self, variance: Floats, axes: int = 3) -> Located:
        """The same positions, with a further variance (B,) along the first few axes."""
        along = np.diag(np.arange(self.position.shape[1]) < axes)
        return Located(self.position, self.covariance + variance[:, None, None] * along)


def outer(vectors: Floats) -> Floats:
    """(..., D, D) outer products of vectors (..., D) with themselves."""
    return vectors[..., :, None] * vectors[..., None, :]


def _take(column: Any, rows: Ints) -> Any:
    """`column[rows]`, which stays a broadcast if the column is one."""
    return column.take(rows, 0) if column.strides[0] else np.broadcast_to(column[0], rows.shape + column.shape[1:])

"""A `Survey` put together from a stream of scans, odometry and known poses, in compact buffers."""

from __future__ import annotations

import math
import struct
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..geometry import wrap
from ..sources.events import Event, KnownPose, OdometrySample
from ..survey import Odometry, Scan, Survey

# Little-endian doubles: value, t, bearing and sensor. None stands for the stamp, no bearing and the base's origin.
Columns: TypeAlias = tuple[bytes, bytes | None, bytes | None, bytes | None]

POSE_GAP = 1.0  # s; a scan between known poses this close in time gets one by interpolation
POSE_STEP = 0.3  # m; and so does one between poses this close in space
POSE_NEAR = 0.05  # s; or one this close to a known pose

_double = struct.Struct("<d").pack
_NO_BEARING, _AT_BASE = _double(math.nan), bytes(24)


def pack_columns(scan: Scan) -> Columns:
    """A scan's numbers as bytes, without the columns that say nothing."""
    size = len(scan.ids)
    value, t = np.asarray(scan.value, "<f8").tobytes(), np.asarray(scan.t, "<f8").tobytes()
    bearing, sensor = np.asarray(scan.bearing, "<f8").tobytes(), np.asarray(scan.mount, "<f8").tobytes()
    return (
        value,
        None if t == _double(scan.stamp) * size else t,
        None if bearing == _NO_BEARING * size else bearing,
        None if sensor == _AT_BASE * size else sensor,
    )


class SurveyBuilder:
    """Takes a collection's events, or a database's rows, in the order they were made."""

    def __init__(self, signal: str) -> None:
        self._signal = signal
        self.drive = 0  # the one that further input belongs to
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._landmark, self._scans = array("i"), array("d")  # a scan is its stamp, size, drive and completeness
        self._value = bytearray()
        self._t, self._bearing, self._sensor = (
            bytearray(),
            bytearray(),
            bytearray(),
        )  # filled up to the last that had any
        self._odometry: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._poses: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._frames: set[str] = set()
        self._last_ids: Sequence[str] | None = None
        self._last_numbers = array("i")

    def add(self, event: Event) -> None:
        if isinstance(event, OdometrySample):
            self._odometry[self.drive].extend(event)
        elif isinstance(event, Scan):
            self.add_scan(event.stamp, event.complete, event.ids, pack_columns(event))
        elif isinstance(event, KnownPose):
            self._poses[self.drive].extend(event[:5])
            self._frames.add(event.frame)
        elif self._odometry.get(self.drive) or (self._scans and self._scans[-2] == self.drive):
            self.drive += 1
        else:
            self._poses.pop(self.drive, None)

    def add_scan(self, stamp: float, complete: bool, ids: Sequence[str], columns: Columns) -> None:
        value, t, bearing, sensor = columns
        before = len(self._landmark)
        if ids != self._last_ids:
            self._last_ids, self._last_numbers = ids, array("i", list(map(self._numbers.__getitem__, ids)))
        self._landmark += self._last_numbers
        self._scans.fromlist([stamp, len(ids), self.drive, complete])
        self._value += value
        if t:
            self._t += _NO_BEARING * (before - len(self._t) // 8) + t
        if bearing:
            self._bearing += _NO_BEARING * (before - len(self._bearing) // 8) + bearing
        if sensor:
            self._sensor += _AT_BASE * (before - len(self._sensor) // 24) + sensor

    def build(self, dropped: Mapping[str, int]) -> Survey:
        """The survey, with each drive's scans in time order. The builder is spent afterwards."""
        if len(self._frames) > 1:
            frames = " and ".join(sorted(self._frames))
            raise InputError(f"the known poses are in the frames {frames}; record each frame in a survey of its own")
        stamp, sizes, drive, complete = np.frombuffer(self._scans).reshape(-1, 4).T.copy()
        starts, drive = np.append(0, np.cumsum(sizes)).astype(np.int64), drive.astype(np.int64)
        given: dict[str, Any] = {"t": np.repeat(stamp, np.diff(starts))}
        own = np.frombuffer(self._t, "<f8")
        np.copyto(given["t"][: len(own)], own, where=~np.isnan(own))
        if self._bearing:
            self._bearing += _NO_BEARING * (len(self._landmark) - len(self._bearing) // 8)
            given["bearing"] = np.frombuffer(self._bearing, "<f8")
        if self._sensor:
            self._sensor += _AT_BASE * (len(self._landmark) - len(self._sensor) // 24)
            given["mount"] = np.frombuffer(self._sensor, "<f8").reshape(-1, 3)
        if self._poses:
            given["known"] = np.full((len(stamp), 4), np.nan)
            for number, poses in self._poses.items():
                given["known"][drive == number] = _known_at(stamp[drive == number], _in_order(poses, 5))
        tracks = {number: _in_order(samples, 4) for number, samples in self._odometry.items()}
        survey = Survey.build(
            self._signal,
            list(self._numbers),
            starts,
            np.frombuffer(self._landmark, np.int32),
            np.frombuffer(self._value, "<f8"),
            scan_t=stamp,
            drive=drive,
            complete=complete > 0,
            known_frame=max(self._frames, default=""),
            odometry={
                number: Odometry(track[:, 0], track[:, 1:]) for number, track in tracks.items() if len(track) > 1
            },
            dropped=dict(dropped),
            **given,
        )
        order = np.lexsort((stamp, drive))
        return survey if (np.diff(order) > 0).all() else survey.take(order)


def _in_order(samples: array[float], width: int) -> Floats:
    """Rows (M, width) whose times, in the first column, increase."""
    rows = np.frombuffer(samples).reshape(-1, width)
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


def _known_at(t: Floats, poses: Floats) -> Floats:
    """x, y, z, yaw (N, 4) at times (N,), from poses (M, 5) that start with theirs; NaN where none is near."""
    times = poses[:, 0]
    after = np.searchsorted(times, t)
    earlier, later = poses[np.maximum(after - 1, 0)], poses[np.minimum(after, len(times) - 1)]
    close = (later[:, 0] - earlier[:, 0] <= POSE_GAP) | (np.linalg.norm((later - earlier)[:, 1:], axis=1) <= POSE_STEP)
    near = np.minimum(np.abs(t - earlier[:, 0]), np.abs(later[:, 0] - t)) <= POSE_NEAR
    x, y, z, yaw = (np.interp(t, times, axis) for axis in (*poses[:, 1:4].T, np.unwrap(poses[:, 4])))
    known = np.column_stack([x, y, z, wrap(yaw)])
    known[~(near | (close & (after > 0) & (after < len(times))))] = np.nan
    return known

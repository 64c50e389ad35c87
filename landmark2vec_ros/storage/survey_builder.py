"""A `Survey` put together from a stream of scans, odometry and known poses, in compact buffers."""

from __future__ import annotations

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
from ..survey import BLANKS, Odometry, Scan, Sensor, Survey

# Little-endian doubles: the values, and then each of OPTIONAL, or None for the stamp or the column's blank.
Columns: TypeAlias = Sequence[bytes | None]

OPTIONAL = {name: np.asarray(blank, "<f8").tobytes() for name, blank in BLANKS.items()}  # each with its blank
POSE_GAP = 1.0  # s; a scan between known poses this close in time gets one by interpolation
POSE_STEP = 0.3  # m; and so does one between poses this close in space
POSE_NEAR = 0.05  # s; or one this close to a known pose

_double = struct.Struct("<d").pack
_NO_BEARING, _AT_BASE = OPTIONAL["bearing"], OPTIONAL["mount"]


def pack_columns(scan: Scan) -> Columns:
    """A scan's numbers as bytes, without the columns that say nothing."""
    size = len(scan.ids)
    value, t = np.asarray(scan.value, "<f8").tobytes(), np.asarray(scan.t, "<f8").tobytes()
    bearing, mount = np.asarray(scan.bearing, "<f8").tobytes(), np.asarray(scan.mount, "<f8").tobytes()
    return (
        value,
        None if t == _double(scan.stamp) * size else t,
        None if bearing == _NO_BEARING * size else bearing,
        None if mount == _AT_BASE * size else mount,
        None if scan.facing is None else np.asarray(scan.facing, "<f8").tobytes(),
        None if scan.attitude is None else np.asarray(scan.attitude, "<f8").tobytes(),
    )


class SurveyBuilder:
    """Takes a collection's events, or a database's rows, in the order they were made."""

    def __init__(self, signal: str) -> None:
        self._unnamed = [Sensor("", signal)]  # of scans that name no sensors
        self.drive = 0  # the one that further input belongs to
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._landmark, self._scans = array("i"), array("d")  # a scan is its stamp, size, drive and completeness
        self._value = bytearray()
        self._optional = {name: bytearray() for name in OPTIONAL}  # each filled up to the last scan that had any
        self._sensors: dict[Sensor, int] = defaultdict(count().__next__)
        self._sensor = array("h")
        self._odometry: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._poses: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._frames: set[str] = set()
        self._last_ids: Sequence[str] | None = None
        self._last_numbers = array("i")

    def add(self, event: Event) -> None:
        if isinstance(event, OdometrySample):
            self._odometry[self.drive].extend(event)
        elif isinstance(event, Scan):
            self.add_scan(event.stamp, event.complete, event.ids, event.distinct_sensors(), pack_columns(event))
        elif isinstance(event, KnownPose):
            self._poses[self.drive].extend(event[:5])
            self._frames.add(event.frame)
        elif self._odometry.get(self.drive) or (self._scans and self._scans[-2] == self.drive):
            self.drive += 1
        else:
            self._poses.pop(self.drive, None)

    def add_scan(
        self, stamp: float, complete: bool, ids: Sequence[str], sensors: Sequence[Sensor], columns: Columns
    ) -> None:
        """Take a scan whose `sensors` are as `Scan.distinct_sensors` gives them."""
        value, *optional = columns
        before = len(self._landmark)
        if ids != self._last_ids:
            self._last_ids, self._last_numbers = ids, array("i", list(map(self._numbers.__getitem__, ids)))
        self._landmark += self._last_numbers
        self._scans.fromlist([stamp, len(ids), self.drive, complete])
        self._value += value or b""
        if len(sensors) > 1:
            self._sensor.extend(map(self._sensors.__getitem__, sensors))
        elif ids:
            self._sensor += array("h", [self._sensors[(sensors or self._unnamed)[0]]]) * len(ids)
        if any(optional):
            for name, column in zip(OPTIONAL, optional, strict=True):
                if column:
                    self._filled(name, before).extend(column)

    def _filled(self, name: str, readings: int) -> bytearray:
        """An optional column, with blanks up to this many readings."""
        column, blank = self._optional[name], OPTIONAL[name]
        column += blank * (readings - len(column) // len(blank))
        return column

    def build(self, dropped: Mapping[str, int]) -> Survey:
        """The survey, with each drive's scans in time order. The builder is spent afterwards."""
        if len(self._frames) > 1:
            frames = " and ".join(sorted(self._frames))
            raise InputError(f"the known poses are in the frames {frames}; record each frame in a survey of its own")
        stamp, sizes, drive, complete = np.frombuffer(self._scans).reshape(-1, 4).T.copy()
        starts, drive = np.append(0, np.cumsum(sizes)).astype(np.int64), drive.astype(np.int64)
        given: dict[str, Any] = {
            name: np.frombuffer(self._filled(name, starts[-1]), "<f8").reshape(starts[-1], *np.shape(BLANKS[name]))
            for name, column in self._optional.items()
            if column
        }
        stamps = np.repeat(stamp, np.diff(starts))
        given["t"] = np.where(np.isnan(given["t"]), stamps, given["t"]) if "t" in given else stamps
        if len(self._sensors) > 1:
            given["sensor"] = np.frombuffer(self._sensor, np.int16)
        if self._poses:
            given["known"] = np.full((len(stamp), 4), np.nan)
            for number, poses in self._poses.items():
                given["known"][drive == number] = _known_at(stamp[drive == number], _in_order(poses, 5))
        tracks = {number: _in_order(samples, len(OdometrySample._fields)) for number, samples in self._odometry.items()}
        survey = Survey.build(
            list(self._sensors) or self._unnamed,
            list(self._numbers),
            starts,
            np.frombuffer(self._landmark, np.int32),
            np.frombuffer(self._value, "<f8"),
            scan_t=stamp,
            drive=drive,
            complete=complete > 0,
            known_frame=max(self._frames, default=""),
            odometry={
                number: Odometry.of(track[:, 0], track[:, 1:4], track[:, 4:])
                for number, track in tracks.items()
                if len(track) > 1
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

"""Long tables of readings: a row per reading."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...errors import InputError
from ...limits import MAX_ID_BYTES
from ...progress import Progress
from ...survey import READING_COLUMNS, Survey
from ..values import UNHEARD, Growing, Values, note_columns
from .blocks import Block, Labels, read_blocks
from .columns import SIGNAL_OF_NAME
from .layout import Table
from .poses import PoseColumns
from .sensors import SensorColumns

NO_ID = "-1"  # as detectors write it when they see nothing
LONGEST_SCAN = 60.0  # s between rows of one scan that are not next to each other
SHARED_SCAN = 5.0  # s; the same, in a table of several sensors


def read_long(table: Table, values: Values, poses: PoseColumns, progress: Progress) -> Survey:
    """Complete scans as the `scan` column groups the rows, or without it, an incomplete scan for each time."""
    t, scan, value = table.find("t"), table.find("scan"), table["value"]
    if not (t or scan):
        raise InputError(f"{table.path} has neither a column t nor a column scan; add one to group its readings")
    values.adopt(value.unit)
    values.signal = values.signal or SIGNAL_OF_NAME.get(value.key)
    try:
        return _read(table, values, poses, progress)
    except _NoCommonScans:
        assert scan is not None
        values.dropped.clear()
        note_columns(values, [scan.name], "whose scans are not common to all sensors, so that times group the rows")
        return _read(table.without_roles({scan.index}), values, poses, progress)


class _NoCommonScans(Exception):
    """Only some sensors number their scans, or each counts its own."""


def _read(table: Table, values: Values, poses: PoseColumns, progress: Progress) -> Survey:
    t, scan, value, runs = table.find("t"), table.find("scan"), table["value"], _Runs(table, values, poses)
    text = [scan, table["landmark"], *runs.sensors.columns]
    for block in read_blocks(table, [t, scan, value, table["landmark"]], text, progress):
        if len(block):
            runs.add(block)
    survey, key = runs.survey(), runs.key.array()
    if not runs.scans.index:
        return replace(merge_scans(survey, key), complete=np.broadcast_to(False, len(np.unique(key))))
    names = np.array(list(runs.scans.index), dtype=object)
    if len(survey.sensors) > 1 and len(_reused(key, survey.scan_t, SHARED_SCAN)):
        raise _NoCommonScans
    for number in _reused(key, survey.scan_t, LONGEST_SCAN):
        raise InputError(
            f"{table.path} uses scan {names[number]} again more than {LONGEST_SCAN:g} s later; "
            "give each scan its own number, or each drive its own file"
        )
    survey = replace(merge_scans(survey, key), scan_names=names)
    if np.isfinite(survey.scan_t).any() and np.isnan(survey.t).any():
        survey = replace(survey, t=np.where(np.isnan(survey.t), survey.scan_t[survey.scan], survey.t))
    return survey


def merge_scans(survey: Survey, key: Floats | Ints) -> Survey:
    """One scan for each distinct key (S,), in the keys' order, with the latest time and known pose of its parts."""
    if (np.diff(key) < 0).any():
        order = np.argsort(key, kind="stable")
        survey, key = survey.take(order), key[order]
    first = _changes(key)
    posed = np.maximum.reduceat(np.where(survey.has_position, np.arange(len(key)), np.repeat(0, len(key))), first)
    return Survey.build(
        survey.sensors,
        survey.ids,
        survey.starts[np.append(first, len(key))],
        survey.landmark,
        **{name: getattr(survey, name) for name in ("sensor", *READING_COLUMNS)},
        scan_t=np.fmax.reduceat(survey.scan_t, first),
        complete=survey.complete[first],
        known=survey.known[np.maximum(posed, first)],
        dropped=survey.dropped,
    )


class _Runs:
    """Gathers the rows, with each run of rows of one scan or one time as a scan of its own."""

    def __init__(self, table: Table, values: Values, poses: PoseColumns) -> None:
        self._table, self._values, self._poses = table, values, poses
        self._ids, self.scans = Labels(), Labels(counts=True)
        self.sensors = SensorColumns(table, values)
        self._landmark, self._sizes, self.key = Growing(np.int32), Growing(np.int64), Growing(np.float64)
        self._value, self._scan_t, self._known = (Growing(np.float64) for _ in range(3))
        self._optional = {role: Growing(np.float64) for role in ("t", "bearing") if table.find(role)}

    def add(self, block: Block) -> None:
        table, dropped = self._table, self._values.dropped
        t, raw = block.times(table.find("t")), block.numbers(table["value"])
        key, landmark = self._keys(block, t), self._landmarks(block, raw)
        value, placed = self.sensors.readings(block, raw), np.isfinite(key)
        real = landmark != self._ids.index.get(NO_ID, -2)
        dropped[UNHEARD] += int(np.count_nonzero(~real & np.isfinite(value)))
        dropped["readings without a value"] += int(np.count_nonzero(np.isnan(raw) & (landmark >= 0)))
        dropped["readings without a time"] += int(np.count_nonzero(~placed))
        keep = np.isfinite(value) & real & placed
        self._landmark.add(landmark[keep])
        self._value.add(value[keep])
        self.sensors.keep(keep)
        for role, column in self._optional.items():
            column.add((t if role == "t" else block.angles(table[role]))[keep])
        if placed.any():
            first = _changes(key[placed])
            self.key.add(key[placed][first])
            self._sizes.add(np.add.reduceat(keep[placed], first, dtype=np.int64))
            self._scan_t.add(np.fmax.reduceat(t[placed], first))
            if self._poses.columns:
                self._known.add(np.fmax.reduceat(self._poses.read(block)[placed], first))

    def survey(self) -> Survey:
        if not len(self.key.array()):
            raise InputError(f"{self._table.path} has no row with a t or a scan; fill in one of the two")
        given = {role: column.array() for role, column in self._optional.items()}
        given = {"t": np.broadcast_to(np.nan, len(self._value.array()))} | {
            role: column for role, column in given.items() if np.isfinite(column).any()
        }
        if self._poses.columns:
            given["known"] = self._known.array().reshape(-1, 4)
        value, starts = self._value.array(), np.append(0, np.cumsum(self._sizes.array()))
        ids, landmark = list(self._ids.index), self._landmark.array()
        sensors, given["sensor"] = self.sensors.sensors(landmark, value)
        return Survey.build(sensors, ids, starts, landmark, value, scan_t=self._scan_t.array(), **given)

    def _keys(self, block: Block, t: Floats) -> Floats:
        """What the rows of one scan share: their scan's number, or where that column is absent or empty, their time."""
        column = self._table.find("scan")
        if column is None:
            return t
        by_time = len(self.key) > 0 and not self.scans.index
        number = block.labels(column, self.scans)
        if not self.scans.index:
            return t
        odd = (number >= 0) if by_time else (number < 0)
        if self.sensors.columns and odd.any() and np.isfinite(t).all():
            raise _NoCommonScans
        block.refuse(odd, "only some rows have a scan; fill in all or none")
        return number.astype(float)

    def _landmarks(self, block: Block, raw: Floats) -> Ints:
        before = len(self._ids.index)
        landmark = block.labels(self._table["landmark"], self._ids)
        block.refuse((landmark < 0) & np.isfinite(raw), "the value has no landmark; fill in its id")
        for name, number in reversed(self._ids.index.items()):
            if number < before:
                break
            if len(name.encode()) > MAX_ID_BYTES:
                block.refuse(landmark == number, f"the id is longer than the limit of {MAX_ID_BYTES} bytes; shorten it")
        return landmark


def _changes(key: Floats | Ints) -> Ints:
    """Where each run of equal keys starts."""
    return np.flatnonzero(np.append(True, key[1:] != key[:-1]))


def _reused(scan: Floats, t: Floats, seconds: float) -> Ints:
    """The scans whose rows come again so much later, as in logs that each count from zero and are pasted together."""
    order = np.argsort(scan, kind="stable")
    apart = (np.diff(scan[order]) == 0) & (np.diff(order) > 1) & (np.abs(np.diff(t[order])) > seconds)
    return scan[order][1:][apart].astype(int)

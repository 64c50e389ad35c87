"""What a robot recorded: sparse readings in scans, with its odometry and any known poses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Bools, Floats, Ints
from .errors import InputError
from .geometry import wrap
from .limits import MAX_RANGE, MAX_SCAN_READINGS
from .models import SIGNALS

READING_COLUMNS = ("value", "t", "bearing", "sensor")
SCAN_COLUMNS = ("scan_t", "scan_names", "complete", "input", "drive", "known", "known_sigma")


@dataclass(frozen=True)
class Scan:
    """One measurement vector: the N readings that were taken together."""

    stamp: float  # s; no reading is later. NaN if unknown
    ids: Sequence[str]
    value: Floats  # (N,) in the signal's unit
    t: Floats  # (N,) s
    bearing: Floats  # (N,) rad from the base frame's x axis, as seen from the sensor; NaN if not measured
    sensor: Floats  # (N, 3) m, the sensor's position in the base frame
    complete: bool = False  # the source lists all that it hears, so a missing landmark is evidence

    @classmethod
    def of(cls, readings: Mapping[str, float], stamp: float = np.nan, *, complete: bool = True) -> Scan:
        """A scan of plain values by id, all taken at one time from the base frame's origin."""
        count = len(readings)
        values = np.array(list(readings.values()), dtype=float)
        return cls(
            stamp, list(readings), values, np.full(count, stamp), np.full(count, np.nan), np.zeros((count, 3)), complete
        )


@dataclass(frozen=True)
class Odometry:
    """The robot's own account of one drive, in a frame of its own."""

    t: Floats  # (M,) s, increasing
    pose: Floats  # (M, 3) x, y, yaw

    def at(self, t: Floats) -> Floats:
        """Poses (N, 3) interpolated at times (N,), and held beyond either end."""
        x, y, yaw = (np.interp(t, self.t, axis) for axis in (*self.pose[:, :2].T, np.unwrap(self.pose[:, 2])))
        return np.stack([x, y, wrap(yaw)], axis=-1)


@dataclass(frozen=True)
class Survey:
    """R readings of L landmarks in S scans, stored row by row like a CSR matrix.

    Scan `i` holds readings `starts[i]:starts[i + 1]`, and may be empty or hold a landmark twice. A column that
    carries no information is a read-only broadcast that takes no memory, so never write into one.
    """

    signal: str
    ids: tuple[str, ...]  # (L,)
    starts: Ints  # (S + 1,)
    landmark: Ints  # (R,) index into `ids`
    value: Floats  # (R,) as in `Scan`, and likewise the next three
    t: Floats  # (R,)
    bearing: Floats  # (R,)
    sensor: Floats  # (R, 3)
    scan_t: Floats  # (S,) as `Scan.stamp`; where there is odometry, in time order within each drive
    scan_names: NDArray[Any]  # (S,) the input's own labels, text or integers
    complete: Bools  # (S,)
    input: Ints  # (S,) which of several joined recordings each scan is from
    drive: Ints  # (S,) each drive has its own clock and odometry frame
    known: Floats  # (S, 4) x, y, z, yaw of the base, each NaN where unknown
    known_sigma: Floats  # (S,) m, the stated RMS error of that position; NaN if it is to be learned
    known_frame: str = ""
    odometry: Mapping[int, Odometry] = field(default_factory=dict)  # by drive; a drive may have none
    dropped: Mapping[str, int] = field(default_factory=dict)  # what the reader left out, counted by reason

    @classmethod
    def build(
        cls, signal: str, ids: Sequence[str], starts: Ints, landmark: Ints, value: Floats, **given: Any
    ) -> Survey:
        """A survey from its required columns; `given` holds any other fields by name."""
        scans, readings, sizes = len(starts) - 1, len(value), np.diff(starts)
        if scans and sizes.max() > MAX_SCAN_READINGS:
            raise InputError(f"a scan has {sizes.max()} readings and the limit is {MAX_SCAN_READINGS}; split the scans")
        if "scan_t" in given and "t" not in given:
            given["t"] = np.repeat(given["scan_t"], sizes)
        absent: dict[str, Any] = {
            "t": np.broadcast_to(np.nan, readings),
            "bearing": np.broadcast_to(np.nan, readings),
            "sensor": np.broadcast_to(0.0, (readings, 3)),
            "scan_t": np.broadcast_to(np.nan, scans),
            "scan_names": np.arange(scans),
            "complete": np.broadcast_to(True, scans),
            "input": np.broadcast_to(0, scans),
            "drive": np.broadcast_to(0, scans),
            "known": np.broadcast_to(np.nan, (scans, 4)),
            "known_sigma": np.broadcast_to(np.nan, scans),
        }
        return cls(signal, tuple(ids), starts, landmark.astype(np.int32, copy=False), value, **(absent | given))

    @classmethod
    def from_matrix(cls, signal: str, matrix: ArrayLike, ids: Sequence[str] | None = None, **given: Any) -> Survey:
        """A survey from an S × L matrix with NaN, or a code such as 100 dBm, for unheard. Ids default to 0, 1, ..."""
        if signal not in SIGNALS:
            raise InputError(f"there is no signal {signal!r}; use one of {', '.join(SIGNALS)}")
        remedy = "give a row of numbers for each scan, with a column for each id"
        try:
            values = np.asarray(matrix, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"the matrix is ragged or holds text; {remedy}") from None
        if values.ndim != 2 or (ids is not None and len(ids) != values.shape[1]):
            raise InputError(f"the matrix has shape {values.shape}; {remedy}")
        heard = SIGNALS[signal].is_reading(values)
        if SIGNALS[signal].metric:
            heard &= values < MAX_RANGE
        ids = [str(name) for name in (range(values.shape[1]) if ids is None else ids)]
        landmark = np.broadcast_to(np.arange(len(ids), dtype=np.int32), values.shape)[heard]
        return cls.build(signal, ids, _starts(heard.sum(axis=1)), landmark, values[heard], **given)

    @classmethod
    def from_scans(cls, signal: str, scans: Sequence[Scan], **given: Any) -> Survey:
        """A survey of these scans, in their order."""
        index: dict[str, int] = {}
        landmark = np.array([index.setdefault(name, len(index)) for scan in scans for name in scan.ids], dtype=np.int32)
        blank = Scan.of({})
        columns = {name: np.concatenate([getattr(scan, name) for scan in (blank, *scans)]) for name in READING_COLUMNS}
        columns["scan_t"] = np.array([scan.stamp for scan in scans], dtype=float)
        columns["complete"] = np.array([scan.complete for scan in scans], dtype=bool)
        return cls.build(signal, list(index), _starts([len(scan.ids) for scan in scans]), landmark, **(columns | given))

    @classmethod
    def join(cls, surveys: Sequence[Survey]) -> Survey:
        """Several recordings of one site as one survey, in which their drives stay apart."""
        if len(surveys) == 1:
            return surveys[0]
        frames = {survey.known_frame for survey in surveys} - {""}
        for what, names in (("signals", {survey.signal for survey in surveys}), ("frames of known poses", frames)):
            if len(names) > 1:
                raise InputError(f"the inputs have different {what} ({', '.join(sorted(names))}); train on one kind")
        index: dict[str, int] = {}
        landmark, drive, odometry, first = [], [], {}, 0
        dropped: dict[str, int] = {}
        for survey in surveys:
            renumbered = np.array([index.setdefault(name, len(index)) for name in survey.ids], dtype=np.int32)
            landmark.append(renumbered[survey.landmark])
            drive.append(survey.drive + first)
            odometry.update({number + first: track for number, track in survey.odometry.items()})
            first += 1 + max([int(survey.drive.max(initial=0)), *survey.odometry])
            dropped.update({why: dropped.get(why, 0) + count for why, count in survey.dropped.items()})
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(survey, name) for survey in surveys])
            for name in READING_COLUMNS + SCAN_COLUMNS
        }
        columns.update(
            drive=np.concatenate(drive), odometry=odometry, dropped=dropped, known_frame=max(frames, default="")
        )
        columns["input"] = np.repeat(np.arange(len(surveys)), [len(survey) for survey in surveys])
        starts = _starts(np.concatenate([survey.sizes for survey in surveys]))
        return cls.build(surveys[0].signal, list(index), starts, np.concatenate(landmark), **columns)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Scan:
        rows = slice(self.starts[index], self.starts[index + 1])
        ids = [self.ids[landmark] for landmark in self.landmark[rows].tolist()]
        columns = (self.value[rows], self.t[rows], self.bearing[rows], self.sensor[rows])
        return Scan(float(self.scan_t[index]), ids, *columns, bool(self.complete[index]))

    def __iter__(self) -> Iterator[Scan]:
        return (self[index] for index in range(len(self)))

    @property
    def sizes(self) -> Ints:
        """(S,) readings in each scan."""
        return np.diff(self.starts)

    @cached_property
    def scan(self) -> Ints:
        """(R,) the scan that each reading belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @property
    def has_position(self) -> Bools:
        """(S,) whether each scan's position is known."""
        return np.isfinite(self.known[:, 0])

    def matrix(self) -> Floats:
        """(S, L) values with NaN for unheard; of a landmark read twice in a scan, the last reading."""
        dense = np.full((len(self), len(self.ids)), np.nan)
        dense[self.scan, self.landmark] = self.value
        return dense

    def take(self, scans: Ints) -> Survey:
        """The scans with these indices, in this order."""
        sizes = self.sizes[scans]
        starts = _starts(sizes)
        rows = np.repeat(self.starts[scans] - starts[:-1], sizes) + np.arange(starts[-1])
        columns = {name: _pick(getattr(self, name), scans) for name in SCAN_COLUMNS}
        return replace(self._with_readings(rows, starts), **columns)

    def keep_readings(self, keep: Bools) -> Survey:
        """The same scans and ids, with only the readings where `keep` (R,) is true."""
        return self._with_readings(keep, _starts(keep)[self.starts])

    def on_landmarks(self, ids: Sequence[str]) -> Survey:
        """The same scans, numbered against other ids. Readings of any id not among those are left out."""
        if tuple(ids) == self.ids:
            return self
        index = {name: number for number, name in enumerate(ids)}
        landmark = np.array([index.get(name, -1) for name in self.ids], dtype=np.int32)[self.landmark]
        renumbered = replace(self, ids=tuple(ids), landmark=landmark)
        return renumbered if (landmark >= 0).all() else renumbered.keep_readings(landmark >= 0)

    def _with_readings(self, rows: Ints | Bools, starts: Ints) -> Survey:
        columns = {name: _pick(getattr(self, name), rows) for name in ("landmark", *READING_COLUMNS)}
        return replace(self, starts=starts, **columns)


def _starts(sizes: Any) -> Ints:
    starts = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def _pick(column: NDArray[Any], rows: Ints | Bools) -> Any:
    """`column[rows]`, which stays a broadcast if the column is one."""
    if len(column) and column.strides[0] == 0:
        count = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        return np.broadcast_to(column[0], (count, *column.shape[1:]))
    return column[rows]

"""What a robot recorded: sparse readings in scans, with its odometry and any known poses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Bools, Floats, Ints
from .errors import InputError
from .geometry import wrap
from .limits import MAX_RANGE, MAX_SCAN_READINGS
from .models import SIGNALS

BLANKS: dict[str, Any] = {  # the optional columns of a reading, and what each holds when it says nothing
    "t": np.nan,
    "bearing": np.nan,
    "mount": np.zeros(3),
    "facing": np.zeros(3),
    "attitude": np.full(3, np.nan),
}
READING_COLUMNS = ("value", *BLANKS)
SCAN_COLUMNS = ("scan_t", "scan_names", "complete", "input", "drive", "known", "known_sigma")


class Sensor(NamedTuple):
    """One thing that one device on the robot measures. A radio that gives ranges and strengths is two of these."""

    name: str  # may be empty
    signal: str

    def __str__(self) -> str:
        return f"{self.name} {self.signal}".strip()


@dataclass(frozen=True)
class Scan:
    """One measurement vector: the N readings that were taken together."""

    stamp: float  # s; no reading is later. NaN if unknown
    ids: Sequence[str]
    value: Floats  # (N,) in the signal's unit
    t: Floats  # (N,) s
    bearing: Floats  # (N,) rad about the z axis of `facing`, as seen from the sensor; NaN if not measured
    mount: Floats  # (N, 3) m, the sensor's position in the base frame; all zero if it is not stated
    complete: bool = False  # each sensor that is in it lists all that it hears, so a missing landmark is evidence
    sensors: Sequence[Sensor] = ()  # (N,); empty for one unnamed sensor, whose signal is the survey's or the map's
    facing: Floats | None = None  # (N, 3) roll, pitch, yaw on the base of the bearing's axes; None for the base's own
    attitude: Floats | None = None  # (N, 3) the base's roll, pitch and yaw by an IMU, whose yaw has no fixed zero

    def column(self, name: str) -> Floats:
        """One of READING_COLUMNS, spelled out even if it is None."""
        values: Floats | None = getattr(self, name)
        return _blank(name, len(self.ids)) if values is None else values

    def distinct_sensors(self) -> Sequence[Sensor]:
        """`sensors`, cut to one if they are all the same."""
        sensors = self.sensors
        return sensors[:1] if sensors and sensors.count(sensors[0]) == len(sensors) else sensors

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
    spatial: Floats | None = None  # (M, 3) z, roll, pitch, in a frame whose z is up; None if it is planar

    @classmethod
    def of(cls, t: Floats, pose: Floats, spatial: Floats) -> Odometry:
        """The odometry of these columns, which is planar if it neither climbs nor tilts."""
        return cls(t, pose, spatial if np.ptp(spatial[:, 0]) or spatial[:, 1:].any() else None)

    def at(self, t: Floats) -> Floats:
        """Poses (N, 3) interpolated at times (N,), and held beyond either end."""
        x, y, yaw = (np.interp(t, self.t, axis) for axis in (*self.pose[:, :2].T, np.unwrap(self.pose[:, 2])))
        return np.stack([x, y, wrap(yaw)], axis=-1)

    def spatial_at(self, t: Floats) -> Floats:
        """Likewise z, roll and pitch (N, 3), which are zero if the odometry is planar."""
        if self.spatial is None:
            return np.zeros((len(t), 3))
        axes = self.spatial[:, 0], *np.unwrap(self.spatial[:, 1:], axis=0).T
        return np.stack([np.interp(t, self.t, axis) for axis in axes], axis=-1)


@dataclass(frozen=True)
class Survey:
    """R readings of L landmarks in S scans, stored row by row like a CSR matrix.

    Scan `i` holds readings `starts[i]:starts[i + 1]`, and may be empty or hold a landmark twice. A column that
    carries no information is a read-only broadcast that takes no memory, so never write into one.
    """

    sensors: tuple[Sensor, ...]  # (C,) at least one
    ids: tuple[str, ...]  # (L,)
    starts: Ints  # (S + 1,)
    landmark: Ints  # (R,) index into `ids`
    sensor: Ints  # (R,) index into `sensors`
    value: Floats  # (R,) as in `Scan`, and likewise the next five
    t: Floats  # (R,)
    bearing: Floats  # (R,)
    mount: Floats  # (R, 3)
    facing: Floats  # (R, 3)
    attitude: Floats  # (R, 3) NaN where there is none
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
        cls,
        sensors: str | Sequence[Sensor],
        ids: Sequence[str],
        starts: Ints,
        landmark: Ints,
        value: Floats,
        **given: Any,
    ) -> Survey:
        """A survey from its required columns; `given` holds any other fields by name.

        The name of a signal stands for one unnamed sensor.
        """
        scans, readings, sizes = len(starts) - 1, len(value), np.diff(starts)
        if scans and sizes.max() > MAX_SCAN_READINGS:
            raise InputError(f"a scan has {sizes.max()} readings and the limit is {MAX_SCAN_READINGS}; split the scans")
        if "scan_t" in given and "t" not in given:
            given["t"] = np.repeat(given["scan_t"], sizes)
        absent: dict[str, Any] = {
            **{name: _blank(name, readings) for name in BLANKS},
            "sensor": np.broadcast_to(np.int16(0), readings),
            "scan_t": np.broadcast_to(np.nan, scans),
            "scan_names": np.arange(scans),
            "complete": np.broadcast_to(True, scans),
            "input": np.broadcast_to(0, scans),
            "drive": np.broadcast_to(0, scans),
            "known": np.broadcast_to(np.nan, (scans, 4)),
            "known_sigma": np.broadcast_to(np.nan, scans),
        }
        named = (Sensor("", sensors),) if isinstance(sensors, str) else tuple(sensors)
        return cls(named, tuple(ids), starts, landmark.astype(np.int32, copy=False), value=value, **(absent | given))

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
        """A survey of these scans, in their order. `signal` is that of scans that name no sensors."""
        index: dict[str, int] = {}
        landmark = np.array([index.setdefault(name, len(index)) for scan in scans for name in scan.ids], dtype=np.int32)
        unnamed, blank, sensors = Sensor("", signal), Scan.of({}), dict[Sensor, int]()
        columns = {name: _joined([scan.column(name) for scan in (blank, *scans)]) for name in READING_COLUMNS}
        named = (each for scan in scans for each in scan.sensors or [unnamed] * len(scan.ids))
        columns["sensor"] = np.array([sensors.setdefault(each, len(sensors)) for each in named], dtype=np.int16)
        columns["scan_t"] = np.array([scan.stamp for scan in scans], dtype=float)
        columns["complete"] = np.array([scan.complete for scan in scans], dtype=bool)
        starts = _starts([len(scan.ids) for scan in scans])
        return cls.build(list(sensors) or signal, list(index), starts, landmark, **(columns | given))

    @classmethod
    def join(cls, surveys: Sequence[Survey]) -> Survey:
        """Several recordings of one site as one survey, in which their drives stay apart."""
        if len(surveys) == 1:
            return surveys[0]
        frames = {survey.known_frame for survey in surveys} - {""}
        if len(frames) > 1:
            names = ", ".join(sorted(frames))
            raise InputError(f"the inputs have different frames of known poses ({names}); train on one kind")
        index: dict[str, int] = {}
        sensors = list(dict.fromkeys(each for survey in surveys for each in survey.sensors))
        sensor = [np.array(list(map(sensors.index, survey.sensors)), np.int16)[survey.sensor] for survey in surveys]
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
            name: _joined([getattr(survey, name) for survey in surveys]) for name in READING_COLUMNS + SCAN_COLUMNS
        }
        columns.update(
            drive=np.concatenate(drive), odometry=odometry, dropped=dropped, known_frame=max(frames, default="")
        )
        columns["input"] = np.repeat(np.arange(len(surveys)), [len(survey) for survey in surveys])
        starts = _starts(np.concatenate([survey.sizes for survey in surveys]))
        return cls.build(
            sensors, list(index), starts, np.concatenate(landmark), sensor=np.concatenate(sensor), **columns
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Scan:
        rows = slice(self.starts[index], self.starts[index + 1])
        ids = [self.ids[landmark] for landmark in self.landmark[rows].tolist()]
        columns = (self.value[rows], self.t[rows], self.bearing[rows], self.mount[rows])
        sensors = [self.sensors[sensor] for sensor in self.sensor[rows].tolist()]
        facing = self.facing[rows] if self._turned else None
        attitude = self.attitude[rows] if self.has_attitude else None
        return Scan(float(self.scan_t[index]), ids, *columns, bool(self.complete[index]), sensors, facing, attitude)

    def __iter__(self) -> Iterator[Scan]:
        return (self[index] for index in range(len(self)))

    @property
    def signals(self) -> list[str]:
        """What the sensors measure, each once."""
        return list(dict.fromkeys(sensor.signal for sensor in self.sensors))

    @property
    def signal(self) -> str:
        """What the sensors measure, in a survey where that is one thing."""
        if len(signals := self.signals) > 1:
            raise InputError(
                f"the survey holds {' and '.join(signals)} where one signal is needed; choose with --signal"
            )
        return signals[0]

    @cached_property
    def has_attitude(self) -> bool:
        return bool(np.isfinite(_distinct(self.attitude)).any())

    @cached_property
    def _turned(self) -> bool:
        return bool(_distinct(self.facing).any())

    def mounts(self) -> dict[Sensor, Floats]:
        """The mount and facing (6,) at the first reading of each sensor that has one."""
        sensors, first = np.unique(self.sensor, return_index=True)
        poses = np.column_stack([self.mount[first], self.facing[first]])
        return {self.sensors[sensor]: pose for sensor, pose in zip(sensors.tolist(), poses, strict=True)}

    def tilt(self, rows: Ints) -> Floats:
        """(N, 2) the base's roll and pitch at some readings: by the IMU, or else by odometry, or else zero."""
        tilt = self.attitude[rows, :2]
        for drive, odometry in self.odometry.items():
            if odometry.spatial is not None:
                own = (self.drive[self.scan[rows]] == drive) & np.isnan(tilt[:, 0])
                tilt[own] = odometry.spatial_at(self.t[rows[own]])[:, 1:]
        return np.nan_to_num(tilt)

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

    def of_sensors(self, sensors: Sequence[Sensor]) -> Survey:
        """The same scans and ids, with only the readings of some of its sensors. An emptied scan is incomplete."""
        if tuple(sensors) == self.sensors:
            return self
        number = np.array([sensors.index(each) if each in sensors else -1 for each in self.sensors], dtype=np.int16)
        renumbered = replace(self, sensors=tuple(sensors), sensor=number[self.sensor])
        kept = renumbered.keep_readings(renumbered.sensor >= 0)
        return replace(kept, complete=kept.complete & ((kept.sizes > 0) | (self.sizes == 0)))

    def of_signal(self, signal: str) -> Survey:
        """`of_sensors`, for all those of one signal."""
        return self.of_sensors([sensor for sensor in self.sensors if sensor.signal == signal])

    def _with_readings(self, rows: Ints | Bools, starts: Ints) -> Survey:
        columns = {name: _pick(getattr(self, name), rows) for name in ("landmark", "sensor", *READING_COLUMNS)}
        return replace(self, starts=starts, **columns)


def _starts(sizes: Any) -> Ints:
    starts = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def _blank(name: str, count: int) -> Floats:
    return np.broadcast_to(BLANKS[name], (count, *np.shape(BLANKS[name])))


def _distinct(column: NDArray[Any]) -> NDArray[Any]:
    """A column, or one row of it if it is a broadcast."""
    return column if column.strides[0] else column[:1]


def _joined(columns: Sequence[NDArray[Any]]) -> Any:
    """Columns end to end, which stay a broadcast if they all are the same one."""
    filled = [column for column in columns if len(column)]
    if filled and all(column.strides[0] == 0 and column[0].tobytes() == filled[0][0].tobytes() for column in filled):
        return np.broadcast_to(filled[0][0], (sum(map(len, filled)), *filled[0].shape[1:]))
    return np.concatenate(columns)


def _pick(column: NDArray[Any], rows: Ints | Bools) -> Any:
    """`column[rows]`, which stays a broadcast if the column is one."""
    if len(column) and column.strides[0] == 0:
        count = int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)
        return np.broadcast_to(column[0], (count, *column.shape[1:]))
    return column[rows]

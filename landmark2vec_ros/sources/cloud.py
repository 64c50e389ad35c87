"""A scan as a sensor_msgs/PointCloud2 with a point for each reading: the `landmark_measurements` topic."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import InputError
from ..limits import MAX_ID_BYTES, MAX_SCAN_READINGS
from ..models import SIGNALS
from ..survey import BLANKS, Scan, Sensor
from .clock import seconds

TOPIC = "landmark_measurements"
NAMES = {signal.code: name for name, signal in SIGNALS.items()}
TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))  # by PointField's datatype
UINT8, FLOAT64 = 2, 8

Field: TypeAlias = tuple[str, int, int, int]  # name, offset, datatype and count of a PointField

FIELDS: tuple[Field, ...] = (
    ("id", 0, UINT8, MAX_ID_BYTES),  # UTF-8, padded with zeros
    ("value", 64, FLOAT64, 1),
    ("bearing", 72, FLOAT64, 1),
    ("time", 80, FLOAT64, 1),  # s from the header's stamp
    ("sensor", 88, FLOAT64, 3),  # its mount
    ("signal", 112, UINT8, 1),  # its `Signal.code`
    ("complete", 113, UINT8, 1),
    ("sensor_name", 120, UINT8, MAX_ID_BYTES),
    ("facing", 184, FLOAT64, 3),
    ("attitude", 208, FLOAT64, 3),
)
COUNTS = {name: count for name, _, _, count in FIELDS}
TEXTS, NEEDED = ("id", "sensor_name"), ("id", "value", "signal")


class Layout(NamedTuple):
    fields: tuple[Field, ...]
    point_step: int


PLAIN, TURNED = Layout(FIELDS[:-2], 184), Layout(FIELDS, 232)  # without and with a facing or an attitude


def pack(scan: Scan, signal: str) -> tuple[Layout, bytes]:
    """The cloud's layout and `data`. Its height is 1, its width the number of readings, and its stamp the scan's.

    `signal` is that of a scan that names no sensors.
    """
    ids = [name.encode() for name in scan.ids]
    if max(map(len, ids), default=0) > MAX_ID_BYTES:
        raise InputError(f"the id {max(scan.ids, key=len)[:20]}... is longer than {MAX_ID_BYTES} bytes; shorten it")
    layout = PLAIN if scan.facing is None and scan.attitude is None else TURNED
    points = np.zeros(len(ids), _point(*layout))
    points["id"], points["value"], points["bearing"] = ids, scan.value, scan.bearing
    points["time"], points["sensor"], points["complete"] = scan.t - scan.stamp, scan.mount, scan.complete
    sensors = scan.distinct_sensors() or [Sensor("", signal)]
    points["sensor_name"] = [sensor.name.encode() for sensor in sensors]
    points["signal"] = [SIGNALS[sensor.signal].code for sensor in sensors]
    if layout is TURNED:
        points["facing"], points["attitude"] = scan.column("facing"), scan.column("attitude")
    return layout, points.tobytes()


def unpack(cloud: Any) -> Scan:
    """The scan in a PointCloud2, whose fields are found by name. Only those of NEEDED must be there."""
    fields = tuple([(field.name, field.offset, field.datatype, field.count) for field in cloud.fields])
    point = _point(fields, cloud.point_step, cloud.is_bigendian)
    count, rest = divmod(len(cloud.data), cloud.point_step)
    if rest:
        raise InputError(
            f"a cloud's data is no whole number of points of {cloud.point_step} bytes; correct its publisher"
        )
    if count > MAX_SCAN_READINGS:
        raise InputError(f"a scan has {count} readings and the limit is {MAX_SCAN_READINGS}; split the scans")
    points, stamp, names = np.frombuffer(cloud.data, point), seconds(cloud.header.stamp), point.names or ()
    if not count:
        return Scan.of({}, stamp, complete=False)

    def column(name: str, blank: Any = None) -> Any:
        if name in names:
            return points[name].astype(float)
        return None if blank is None else np.full((count, *np.shape(blank)), blank)

    ids = [name.decode(errors="replace") for name in points["id"].tolist()]
    owners = points["sensor_name"].tolist() if "sensor_name" in names else [b""] * count
    sensors = list(map(_sensor, owners, points["signal"].tolist()))
    columns = column("value"), stamp + column("time", 0.0), column("bearing", np.nan), column("sensor", BLANKS["mount"])
    complete = "complete" in names and bool(points["complete"][0])
    return Scan(stamp, ids, *columns, complete, sensors, column("facing"), column("attitude"))


@lru_cache(maxsize=256)
def _sensor(name: bytes, code: int) -> Sensor:
    if code not in NAMES:
        raise InputError(f"a cloud holds signal number {code}, which this version does not know; upgrade it")
    return Sensor(name.decode(errors="replace"), NAMES[code])


@lru_cache(maxsize=16)
def _point(fields: tuple[Field, ...], point_step: int, big_endian: bool = False) -> np.dtype[Any]:
    """The type of a point, with those of its fields that are in FIELDS."""
    known = {field[0]: field for field in fields if field[0] in COUNTS}
    try:
        formats = [_format(name, kind, count, big_endian) for name, _, kind, count in known.values()]
        offsets = [offset for _, offset, _, _ in known.values()]
        if set(NEEDED) <= known.keys():
            return np.dtype({"names": list(known), "formats": formats, "offsets": offsets, "itemsize": point_step})
    except (KeyError, ValueError):
        pass
    found = ", ".join(field[0] for field in fields)
    raise InputError(f"a cloud with the fields [{found}] is not in the layout of {TOPIC}; use the collector's")


def _format(name: str, kind: int, count: int, big_endian: bool) -> Any:
    if name in TEXTS and TYPES[kind][1] == "1" and 0 < count <= MAX_ID_BYTES:
        return f"S{count}"
    if name in TEXTS or count != COUNTS[name]:
        raise ValueError(name)
    return "<>"[big_endian] + TYPES[kind], (count,) if count > 1 else ()

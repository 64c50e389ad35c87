"""A scan as a sensor_msgs/PointCloud2 with a point for each reading: the `landmark_measurements` topic."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from ..limits import MAX_ID_BYTES, MAX_SCAN_READINGS
from ..models import SIGNALS
from ..survey import Scan
from .clock import seconds

TOPIC = "landmark_measurements"
NAMES = {signal.code: name for name, signal in SIGNALS.items()}
UINT8, FLOAT64 = 2, 8  # PointField's datatypes
FIELDS = (  # name, offset, datatype and count of each PointField
    ("id", 0, UINT8, MAX_ID_BYTES),  # UTF-8, padded with zeros
    ("value", MAX_ID_BYTES, FLOAT64, 1),
    ("bearing", MAX_ID_BYTES + 8, FLOAT64, 1),
    ("time", MAX_ID_BYTES + 16, FLOAT64, 1),  # s from the header's stamp
    ("sensor", MAX_ID_BYTES + 24, FLOAT64, 3),
    ("signal", MAX_ID_BYTES + 48, UINT8, 1),  # its `Signal.code`
    ("complete", MAX_ID_BYTES + 49, UINT8, 1),
)
POINT_STEP = MAX_ID_BYTES + 56
POINT = np.dtype(
    {
        "names": [field[0] for field in FIELDS],
        "formats": [f"S{MAX_ID_BYTES}", "<f8", "<f8", "<f8", ("<f8", 3), "u1", "u1"],
        "offsets": [field[1] for field in FIELDS],
        "itemsize": POINT_STEP,
    }
)


def pack(scan: Scan, signal: str) -> bytes:
    """The cloud's `data`. Its height is 1, its width the number of readings, and its stamp the scan's."""
    ids = [name.encode() for name in scan.ids]
    if max(map(len, ids), default=0) > MAX_ID_BYTES:
        raise InputError(f"the id {max(scan.ids, key=len)[:20]}... is longer than {MAX_ID_BYTES} bytes; shorten it")
    points = np.zeros(len(ids), POINT)
    points["id"], points["value"], points["bearing"] = ids, scan.value, scan.bearing
    points["time"], points["sensor"] = scan.t - scan.stamp, scan.mount
    points["signal"], points["complete"] = SIGNALS[signal].code, scan.complete
    return points.tobytes()


def is_measurements(cloud: Any) -> bool:
    """Whether a PointCloud2 has this module's layout."""
    layout = tuple([(field.name, field.offset, field.datatype, field.count) for field in cloud.fields])
    return layout == FIELDS and cloud.point_step == POINT_STEP and not cloud.is_bigendian


def unpack(cloud: Any) -> tuple[Scan, str]:
    """The scan in a PointCloud2, and its signal: "" if it has no readings."""
    count, rest = divmod(len(cloud.data), POINT_STEP)
    if rest or not is_measurements(cloud):
        found = ", ".join(field.name for field in cloud.fields)
        raise InputError(f"a cloud with the fields [{found}] is not in the layout of {TOPIC}; use the collector's")
    if count > MAX_SCAN_READINGS:
        raise InputError(f"a scan has {count} readings and the limit is {MAX_SCAN_READINGS}; split the scans")
    points, stamp = np.frombuffer(cloud.data, POINT), seconds(cloud.header.stamp)
    if not count:
        return Scan.of({}, stamp, complete=False), ""
    code = int(points["signal"][0])
    if code not in NAMES:
        raise InputError(f"a cloud holds signal number {code}, which this version does not know; upgrade it")
    ids = [name.decode(errors="replace") for name in points["id"].tolist()]
    value, bearing, sensor = points["value"].copy(), points["bearing"].copy(), points["sensor"].copy()
    return Scan(stamp, ids, value, stamp + points["time"], bearing, sensor, bool(points["complete"][0])), NAMES[code]

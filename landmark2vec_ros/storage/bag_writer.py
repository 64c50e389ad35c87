"""A survey as an MCAP bag with the topics of the simulator node."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError, require
from ..sources import simulated
from ..sources.clock import split_seconds
from ..survey import Survey

TRUTH_TOPIC = "true_pose"
BAG_VERSION = 8  # the last whose metadata Humble's rosbag2 can read

_Record = tuple[float, str, Any]  # time, topic and message


def write_bag(path: Path | str, survey: Survey, truth_path: Floats | None = None) -> None:
    """Write a simulated drive, and its true poses (S, 4: x, y, z, yaw) if given, to a new folder."""
    require("rosbags")
    from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
    from rosbags.typesys import Stores, get_typestore

    if not np.isfinite(survey.scan_t).all() or len(np.unique(survey.drive)) > 1:
        raise InputError("a bag holds one drive whose scans have times; write this survey as CSV")
    store = get_typestore(Stores.ROS2_HUMBLE)
    messages = _Messages(store.types)
    streams = [messages.odometry(survey), messages.readings(survey)]
    if truth_path is not None:
        streams.insert(1, messages.truth(survey.scan_t, truth_path))
    connections: dict[str, Any] = {}
    try:
        with Writer(path, version=BAG_VERSION, storage_plugin=StoragePlugin.MCAP) as writer:  # type: ignore[arg-type]
            for t, topic, message in heapq.merge(*streams, key=lambda record: record[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(f"/{topic}", message.__msgtype__, typestore=store)
                sec, nanosec = split_seconds(t)
                writer.write(
                    connections[topic], sec * 10**9 + nanosec, store.serialize_cdr(message, message.__msgtype__)
                )
    except (WriterError, OSError) as error:
        raise InputError(f"cannot write the bag {path} ({str(error).rstrip('.')}); name a new folder") from None


class _Messages:
    """Streams of rosbags messages."""

    def __init__(self, types: dict[str, Any]) -> None:
        self._types = {name.rpartition("/")[2]: kind for name, kind in types.items()}

    def readings(self, survey: Survey) -> Iterator[_Record]:
        topics = dict(zip(survey.sensors, simulated.topics(survey.sensors), strict=True))
        for scan in survey:
            [sensor] = scan.distinct_sensors() or survey.sensors[:1]
            yield scan.stamp, topics[sensor], self._types["String"](simulated.to_json(scan, sensor.signal))

    def odometry(self, survey: Survey) -> Iterator[_Record]:
        new, unknown = self._types, np.zeros(36)
        still = new["Vector3"](0.0, 0.0, 0.0)
        twist = new["TwistWithCovariance"](new["Twist"](still, still), unknown)
        for track in survey.odometry.values():
            for t, (x, y, yaw) in zip(track.t.tolist(), track.pose.tolist(), strict=True):
                pose = new["PoseWithCovariance"](self._pose(x, y, 0.0, yaw), unknown)
                yield t, simulated.ODOMETRY_TOPIC, new["Odometry"](self._header(t, "odom"), "base_link", pose, twist)

    def truth(self, times: Floats, path: Floats) -> Iterator[_Record]:
        for t, pose in zip(times.tolist(), path.tolist(), strict=True):
            yield t, TRUTH_TOPIC, self._types["PoseStamped"](self._header(t, "map"), self._pose(*pose))

    def _header(self, t: float, frame: str) -> Any:
        return self._types["Header"](self._types["Time"](*split_seconds(t)), frame)

    def _pose(self, x: float, y: float, z: float, yaw: float) -> Any:
        rotation = self._types["Quaternion"](0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
        return self._types["Pose"](self._types["Point"](x, y, z), rotation)

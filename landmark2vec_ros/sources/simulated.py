"""The driver that the simulator stands for: JSON in a std_msgs/String, and nav_msgs/Odometry."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..survey import Scan, Sensor, Survey
from .json_text import parse

READINGS_TOPIC = "readings"
ODOMETRY_TOPIC = "odom"


def topics(sensors: Sequence[Sensor]) -> list[str]:
    """Each sensor's topic: `readings` for a robot with one, and otherwise `readings/NAME`."""
    return [f"{READINGS_TOPIC}/{sensor.name}" for sensor in sensors] if len(sensors) > 1 else [READINGS_TOPIC]


def to_json(scan: Scan, signal: str) -> str:
    """The text of one message, for a scan of one sensor."""
    bearings = [None if math.isnan(bearing) else bearing for bearing in scan.bearing.tolist()]
    stamp = 0.0 if math.isnan(scan.stamp) else float(scan.stamp)
    content = {
        "signal": signal,
        "stamp": stamp,
        "ids": list(scan.ids),
        "values": scan.value.tolist(),
        "bearings": bearings,
    }
    if scan.mount.any():
        content["mount"] = scan.mount[0].tolist()
    return json.dumps(content, separators=(",", ":"))


def sensor_in(topic: str, text: str) -> tuple[Sensor, list[float]] | None:
    """The sensor behind a message, with its position on the base; None if `to_json` did not write it."""
    if not text.startswith('{"signal":'):
        return None
    content, name = parse(text), topic.rpartition("/")[2]
    return Sensor("" if name == READINGS_TOPIC else name, content["signal"]), content.get("mount", [0.0] * 3)


def parameters(robot: Survey | Mapping[Sensor, Sequence[float]]) -> dict[str, Any]:
    """The collector's parameters that read the topics of a survey's sensors, or of sensors at these positions."""
    mounts = (
        {sensor: pose[:3].tolist() for sensor, pose in robot.mounts().items()} if isinstance(robot, Survey) else robot
    )
    names = [sensor.name or "simulator" for sensor in mounts]
    found: dict[str, Any] = {"odom_topic": ODOMETRY_TOPIC, "sources": names}
    for name, topic, (sensor, mount) in zip(names, topics(list(mounts)), mounts.items(), strict=True):
        source = {"topic": topic, "signal": sensor.signal, "type": "std_msgs/msg/String", "json": "data"}
        source |= {
            "id": "ids[]",
            "value": "values[]",
            "bearing": "bearings[]",
            "mount": " ".join(map(str, [*mount, 0, 0, 0])),
        }
        found |= {f"{name}.{key}": value for key, value in source.items()}
    return found

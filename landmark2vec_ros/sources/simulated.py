"""The driver that the simulator stands for: JSON in a std_msgs/String, and nav_msgs/Odometry."""

from __future__ import annotations

import json
import math
from typing import Any

from ..survey import Scan

READINGS_TOPIC = "readings"
ODOMETRY_TOPIC = "odom"


def to_json(scan: Scan, signal: str) -> str:
    """The text of one message on `readings`."""
    bearings = [None if math.isnan(bearing) else bearing for bearing in scan.bearing.tolist()]
    stamp = 0.0 if math.isnan(scan.stamp) else float(scan.stamp)
    content = {
        "signal": signal,
        "stamp": stamp,
        "ids": list(scan.ids),
        "values": scan.value.tolist(),
        "bearings": bearings,
    }
    return json.dumps(content, separators=(",", ":"))


def parameters(signal: str) -> dict[str, Any]:
    """The collector's parameters that read these topics."""
    return {
        "signal": signal,
        "odom_topic": ODOMETRY_TOPIC,
        "sources": ["simulator"],
        "simulator.topic": READINGS_TOPIC,
        "simulator.type": "std_msgs/msg/String",
        "simulator.json": "data",
        "simulator.id": "ids[]",
        "simulator.value": "values[]",
        "simulator.bearing": "bearings[]",
    }

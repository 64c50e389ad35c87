"""The topics of a made-up robot, on which the simulator drives and a survey can be replayed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String

from ..sources import simulated
from ..sources.topics import TF
from ..survey import Scan
from . import messages


class Driver:
    """Publishes readings, odometry and true poses from a node. Odometry goes to TF too, if `tf` is true."""

    def __init__(self, node: Any, signal: str, *, tf: bool = False) -> None:
        self._signal = signal
        self.readings = node.create_publisher(String, simulated.READINGS_TOPIC, messages.RELIABLE)
        self.odometry = node.create_publisher(Odometry, simulated.ODOMETRY_TOPIC, messages.RELIABLE)
        self.truth = node.create_publisher(PoseStamped, "true_pose", messages.RELIABLE)
        self.tf = node.create_publisher(messages.TFMessage, TF, messages.RELIABLE) if tf else None

    def send_scan(self, scan: Scan) -> None:
        self.readings.publish(String(data=simulated.to_json(scan, self._signal)))

    def send_odometry(self, t: float, x: float, y: float, yaw: float) -> None:
        self.odometry.publish(messages.odometry(t, (x, y, yaw)))
        if self.tf:
            self.tf.publish(messages.transform(t, (x, y, 0.0, yaw), "odom", "base_link"))

    def send_truth(self, t: float, pose: Sequence[float]) -> None:
        """The true x, y, z and yaw, in the frame `map`."""
        message = PoseStamped(header=messages.header(t, "map"))
        messages.place(message.pose, pose)
        self.truth.publish(message)

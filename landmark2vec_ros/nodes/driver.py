"""The topics of a made-up robot, on which the simulator drives and a survey can be replayed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import String

from ..sources import simulated
from ..sources.events import OdometrySample
from ..sources.topics import TF
from ..survey import Scan, Sensor
from . import messages


class Driver:
    """Publishes readings, odometry and true poses from a node. Odometry goes to TF too, if `tf` is true."""

    def __init__(self, node: Any, sensors: Sequence[Sensor], *, tf: bool = False) -> None:
        self.topics = simulated.topics(sensors)
        publishers = [node.create_publisher(String, topic, messages.RELIABLE) for topic in self.topics]
        self._first, self.publishers = sensors[0], dict(zip(sensors, publishers, strict=True))
        self.readings = publishers[0]
        self.odometry = node.create_publisher(Odometry, simulated.ODOMETRY_TOPIC, messages.RELIABLE)
        self.truth = node.create_publisher(PoseStamped, "true_pose", messages.RELIABLE)
        self.tf = node.create_publisher(messages.TFMessage, TF, messages.RELIABLE) if tf else None

    def send_scan(self, scan: Scan) -> None:
        """A scan of one sensor."""
        sensor = scan.sensors[0] if scan.sensors else self._first
        self.publishers[sensor].publish(String(data=simulated.to_json(scan, sensor.signal)))

    def send_odometry(self, t: float, *axes: float) -> None:
        """The pose in the order of `OdometrySample`."""
        pose = OdometrySample(t, *axes).rigid
        self.odometry.publish(messages.odometry(t, pose))
        if self.tf:
            self.tf.publish(messages.transform(t, pose, "odom", "base_link"))

    def send_truth(self, t: float, pose: Sequence[float]) -> None:
        """The true x, y, z and yaw, in the frame `map`."""
        message = PoseStamped(header=messages.header(t, "map"))
        messages.place(message.pose, pose)
        self.truth.publish(message)

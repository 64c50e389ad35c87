"""What the four nodes share: parameters from `Settings`, diagnostics, timers and services."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from ..errors import Landmark2VecError
from ..settings import Settings
from ..sources.settings import ROS_OWN

OK, WARN, ERROR, STALE = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR, DiagnosticStatus.STALE
EVERY_NODES_TOPICS = {"/diagnostics", "/parameter_events"}
BURST = 16  # messages of a reliable topic
QUIET = 5  # first reports of which only errors are logged, as other nodes are still starting


@dataclass(frozen=True)
class Health:
    """How one part of a node is doing, as in REP 107."""

    part: str
    level: bytes
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


class BaseNode(Node):
    """A node that reports `health()` on /diagnostics once a second."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        parameters = self.get_parameters_by_prefix("")
        self.given = {key: parameters[key].value for key in parameters if not key.startswith(ROS_OWN)}
        self._levels: dict[str, bytes] = {}
        self._reports = 0
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(1.0, self.diagnose)

    def describe(self, settings: Settings, prefix: str = "", writable: str = "") -> None:
        """Declare each of the settings as a parameter, with its resolved value, description and range."""
        for spec in fields(settings):
            if "description" in spec.metadata:
                name, value = prefix + spec.name, getattr(settings, spec.name)
                if self.has_parameter(name):
                    self.undeclare_parameter(name)
                descriptor = _descriptor(spec, value)
                descriptor.read_only = name != writable
                self.declare_parameter(name, value, descriptor, ignore_override=True)

    def now(self) -> float:
        """The node's time, simulated or not, s."""
        return self.get_clock().now().nanoseconds / 1e9

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer on the steady clock, which runs on when simulated time stops or jumps."""
        return self.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def subscribe(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile) -> None:
        """Subscribe so that a backlog is taken in bursts, which spares the executor's costly round for each.

        A sensor's backlog is taken whole, or in a fast replay odometry would fall behind the scans and overflow.
        """
        burst = qos.depth if qos.reliability == ReliabilityPolicy.BEST_EFFORT else BURST

        def take_burst(message: Any) -> None:
            callback(message)
            for _ in range(burst):
                if not (queued := subscription.handle.take_message(kind, False)):
                    break
                callback(queued[0])

        subscription = self.create_subscription(kind, topic, take_burst, qos)

    def serve(self, name: str, action: Callable[[], str]) -> None:
        """Offer `~/name`, whose reply is what the action returns or the error that it raises."""

        def respond(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.success, response.message = True, action()
            except (Landmark2VecError, OSError) as error:
                response.success, response.message = False, str(error)
            return response

        self.create_service(Trigger, f"~/{name}", respond)

    def health(self) -> Iterable[Health]:
        raise NotImplementedError

    def close(self) -> None:
        """Finish what is under way. Publishers still work."""

    def diagnose(self) -> None:
        """Publish the statuses, and log each change of level."""
        report = DiagnosticArray()
        report.header.stamp = self.get_clock().now().to_msg()
        topics = {endpoint.topic_name for endpoint in (*self.publishers, *self.subscriptions)} - EVERY_NODES_TOPICS
        seen = {topic: connections(self, topic) for topic in sorted(topics)}
        statuses = [*self.health(), Health("topics", OK, "as discovered", seen)]
        if self.now() == 0:
            statuses.append(Health("clock", WARN, "use_sim_time is set and /clock is silent; play bags with --clock"))
        for status in statuses:
            name = f"{self.get_fully_qualified_name().lstrip('/')}: {status.part}"
            values = [KeyValue(key=key, value=str(value)) for key, value in status.values.items()]
            report.status.append(DiagnosticStatus(level=status.level, name=name, message=status.message, values=values))
            self._log(status)
        self._diagnostics.publish(report)
        self._reports += 1

    def _log(self, status: Health) -> None:
        if self._levels.get(status.part, OK) == status.level or (status.level != ERROR and self._reports < QUIET):
            return
        self._levels[status.part], line = status.level, f"{status.part}: {status.message}"
        if status.level == OK:
            self.get_logger().info(line)
        elif status.level == ERROR:
            self.get_logger().error(line)
        else:
            self.get_logger().warning(line)


def connections(node: Node, topic: str) -> str:
    """Who is on a topic, as far as a node has discovered."""
    return f"{node.count_publishers(topic)} publishing, {node.count_subscribers(topic)} subscribed"


def _descriptor(spec: Field[Any], value: Any) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=spec.metadata["description"])
    choices, low, high = (spec.metadata[key] for key in ("choices", "low", "high"))
    if choices:
        descriptor.additional_constraints = "one of: " + ", ".join(map(repr, choices))
    elif low is not None and type(value) is int:
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=sys.maxsize if high is None else high)]
    elif low is not None and not math.isnan(value):
        top = sys.float_info.max if high is None else float(high)
        descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=top)]
    return descriptor

"""Subscribing to topics whose types, and even names, are learned only when their publishers appear."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name

from ..errors import InputError
from ..sources.status import Status
from ..sources.topics import TF, Wanted, full_type, matching
from .base import ERROR, OK, STALE, WARN, BaseNode, Health
from .messages import NO_TF, SENSOR, STATIC, TFMessage

SEARCH_PERIOD = 0.2  # s between looks at the graph
SILENCE = 10.0  # s without a message after which an input is stale


class Subscriptions:
    """Calls `receive(wanted, topic, message)` for each message on the wanted topics."""

    def __init__(self, node: BaseNode, wanted: Sequence[Wanted], receive: Callable[[Wanted, str, Any], None]) -> None:
        self._node, self._receive = node, receive
        self._subscribed: set[tuple[Wanted, str]] = set()
        self._unloadable: dict[str, str] = {}  # why, by wanted topic
        self._entries = {entry.topic: entry for entry in wanted}
        self._patterns = {entry: self._resolve(entry.topic) for entry in wanted}
        for entry, pattern in self._patterns.items():
            if entry.type and "*" not in pattern:
                self._subscribe(entry, pattern, full_type(entry.type))
        if not TFMessage:
            node.get_logger().warning(NO_TF)
        self._timer = node.every(SEARCH_PERIOD, self._search)

    def report(self, status: Status) -> Health:
        """The health of an input, with what the graph tells of why it is silent."""
        values = {"topic": status.topic, "messages": status.messages, "taken": status.readings, **status.dropped}
        silence = self._node.now() - status.received
        if not status.messages:
            level, cause = self._obstacle(status.topic if status.topic in self._entries else TF)
            return Health(status.name, level, status.problem + cause, values)
        if silence > SILENCE:
            return Health(status.name, STALE, f"no message on {status.topic} for {silence:.0f} s", values)
        level = ERROR if status.error else WARN if status.problem else OK
        return Health(status.name, level, status.problem or "receiving", values)

    def is_published(self, topic: str) -> bool:
        """Whether a wanted topic has a publisher."""
        return topic in self._entries and self._node.count_publishers(self._patterns[self._entries[topic]]) > 0

    def _obstacle(self, topic: str) -> tuple[bytes, str]:
        if topic in self._unloadable:
            return WARN if topic == TF else ERROR, f": {self._unloadable[topic]}"
        entry = self._entries[topic]
        pattern = self._patterns[entry]
        names = matching(pattern, dict(self._node.get_topic_names_and_types()))
        types = {info.topic_type for name in names for info in self._node.get_publishers_info_by_topic(name)}
        if types and entry.type and full_type(entry.type) not in types:
            return ERROR, f": its type should be {entry.type}, but {pattern} carries {', '.join(sorted(types))}"
        return WARN, "" if types else f": nothing publishes {pattern}"

    def _resolve(self, topic: str) -> str:
        """The absolute name after remapping, or the absolute pattern."""
        try:
            validate_topic_name(topic.replace("*", "x"))
        except InvalidTopicNameException as error:
            raise InputError(f"{topic!r} is no topic name: {str(error).splitlines()[0].rstrip(':')}") from None
        if "*" not in topic:
            return self._node.resolve_topic_name(topic)
        return topic if topic.startswith("/") else f"{self._node.get_namespace().rstrip('/')}/{topic}"

    def _search(self) -> None:
        sought = {
            entry: pattern for entry, pattern in self._patterns.items() if (entry, pattern) not in self._subscribed
        }
        if not sought:
            self._node.destroy_timer(self._timer)
            return
        topics = dict(self._node.get_topic_names_and_types())
        for entry, pattern in sought.items():
            for topic in matching(pattern, topics):
                if (entry, topic) not in self._subscribed and (found := self._node.get_publishers_info_by_topic(topic)):
                    self._subscribe(entry, topic, full_type(entry.type) or found[0].topic_type)

    def _subscribe(self, entry: Wanted, topic: str, type_name: str) -> None:
        self._subscribed.add((entry, topic))
        package, _, name = type_name.partition("/msg/")
        try:
            kind = getattr(importlib.import_module(f"{package}.msg"), name)
        except (ImportError, AttributeError, TypeError):
            missing = f"the type {type_name} cannot be loaded; install {package} and source its workspace"
            self._unloadable[entry.topic] = NO_TF if package == "tf2_msgs" and not TFMessage else missing
            return
        qos = STATIC if entry.role == "tf_static" else SENSOR
        name = topic if "*" in entry.topic else entry.topic  # unresolved, or it would be remapped twice
        self._node.subscribe(kind, name, partial(self._receive, entry, topic), qos)

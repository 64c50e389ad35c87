"""The topics that a collection wants, and how they are found among those of a graph or a bag."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

TF, TF_STATIC = "/tf", "/tf_static"
TF_TYPE = "tf2_msgs/msg/TFMessage"


class Wanted(NamedTuple):
    """A topic to listen to."""

    topic: str  # as the settings spell it; it may hold *
    type: str  # "" if it is to be found on the graph or in the bag
    role: str  # source, camera_info, odometry, imu, pose, tf or tf_static


def full_type(name: str) -> str:
    """A message type spelled `package/msg/Type`, with or without the middle part."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def matching(wanted: str, topics: Iterable[str], namespace: str = "/") -> list[str]:
    """The absolute topics that a wanted name or pattern stands for in a namespace."""
    pattern = _pattern(wanted if wanted.startswith("/") else f"{namespace.rstrip('/')}/{wanted}")
    return [topic for topic in topics if re.fullmatch(pattern, "/" + topic.lstrip("/"))]


def in_any_namespace(wanted: str, topics: Iterable[str]) -> dict[str, list[str]]:
    """The topics that a name stands for, by the namespace that they are in."""
    found: dict[str, list[str]] = {}
    for topic in topics:
        if match := re.fullmatch(f"(.*?)/{_pattern(wanted.lstrip('/'))}", "/" + topic.lstrip("/")):
            found.setdefault(match[1] or "/", []).append(topic)
    return found


def varying_part(wanted: str, topic: str) -> str:
    """What the stars of a pattern stand for in a topic; without stars, the wanted name itself."""
    match = re.search(f"(?:^|/){_pattern(wanted.lstrip('/'))}$", topic) if "*" in wanted else None
    return "/".join(match.groups()) if match else wanted


def _pattern(wanted: str) -> str:
    return "([^/]+)".join(map(re.escape, wanted.split("*")))

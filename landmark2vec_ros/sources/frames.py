"""A small TF buffer, so that bags and nodes resolve frames alike and without tf2_ros."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

from ..limits import MAX_FRAMES
from .clock import JUMP, seconds
from .rigid import IDENTITY, Rigid, blend, chain, from_message, invert

HISTORY = 512  # poses kept of each moving frame, at least


@dataclass
class Link:
    """A frame's poses in its parent, in time order."""

    parent: str
    static: bool
    times: list[float] = field(default_factory=list)
    poses: list[Rigid] = field(default_factory=list)

    def add(self, t: float, pose: Rigid) -> None:
        if self.times and (self.static or t < self.times[-1] - JUMP):
            del self.times[:], self.poses[:]
        if not self.times or t > self.times[-1]:
            self.times.append(t)
            self.poses.append(pose)
        if len(self.times) > 2 * HISTORY:
            del self.times[:HISTORY], self.poses[:HISTORY]

    def at(self, t: float) -> Rigid:
        """The pose at a time, held beyond either end."""
        if self.static or t >= self.times[-1]:
            return self.poses[-1]
        after = bisect_left(self.times, t)
        if after == 0 or self.times[after] == t:
            return self.poses[after]
        share = (t - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        return blend(self.poses[after - 1], self.poses[after], share)

    def is_near(self, t: float, seconds: float) -> bool:
        """Whether there is a pose within so long of a time."""
        after = bisect_left(self.times, t - seconds)
        return after < len(self.times) and self.times[after] <= t + seconds


_Route = list[tuple[Link, bool]]  # the links from one frame to another, and whether each is passed child to parent


class FrameTree:
    """The frames that TF messages have told of. A leading slash in a name, as ROS 1 allowed, is ignored."""

    def __init__(self) -> None:
        self._links: dict[str, Link] = {}
        self._routes: dict[tuple[str, str], _Route | None] = {}
        self.invalid = 0  # transforms skipped because they were not finite

    def add(self, message: Any, *, static: bool = False, received: float = 0.0) -> None:
        """Take in a tf2_msgs/TFMessage. A transform whose stamp is zero gets the receive time."""
        for stamped in message.transforms:
            pose = from_message(stamped.transform.translation, stamped.transform.rotation)
            if pose is None:
                self.invalid += 1
                continue
            child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
            link = self._links.get(child)
            if link is None or link.parent != parent or link.static != static:
                if link is None and len(self._links) >= MAX_FRAMES:
                    del self._links[min(self._links, key=self._last_heard)]
                link = self._links[child] = Link(parent, static)
                self._routes.clear()
            link.add(seconds(stamped.header.stamp) or received, pose)

    @property
    def parents(self) -> dict[str, str]:
        """Each frame's parent."""
        return {child: link.parent for child, link in self._links.items()}

    def lookup(self, target: str, source: str, t: float = math.inf) -> Rigid | None:
        """The pose of `source` in `target` at a time, held beyond what is buffered; None if they are not joined."""
        route = self._route(target, source)
        if route is None:
            return None
        pose = IDENTITY
        for link, upward in route:
            step = invert(link.at(t)) if upward else link.at(t)
            pose = step if pose is IDENTITY else chain(pose, step)
        return pose

    def latest(self, target: str, source: str) -> float | None:
        """The last time at which every link between two frames is known: infinite if all are static."""
        route = self._route(target, source)
        if route is None:
            return None
        return min([link.times[-1] for link, _ in route if not link.static], default=math.inf)

    def fixed(self, target: str, source: str) -> Rigid | None:
        """The pose of `source` in `target`, if only static transforms join them."""
        route = self._route(target, source)
        return None if route is None or not all(link.static for link, _ in route) else self.lookup(target, source)

    def forget_motion(self) -> None:
        """Drop all but the static transforms, as after a clock jump."""
        self._links = {child: link for child, link in self._links.items() if link.static}
        self._routes.clear()

    def _last_heard(self, child: str) -> float:
        link = self._links[child]
        return math.inf if link.static else link.times[-1]

    def _route(self, target: str, source: str) -> _Route | None:
        if (target, source) not in self._routes:
            if len(self._routes) >= MAX_FRAMES:
                self._routes.clear()
            up, down = self._ancestry(target), self._ancestry(source)
            common = next((frame for frame in up if frame in down), None)
            self._routes[target, source] = None
            if common is not None:
                rise = [(self._links[frame], True) for frame in up[: up.index(common)]]
                fall = [(self._links[frame], False) for frame in down[: down.index(common)]]
                self._routes[target, source] = rise + fall[::-1]
        return self._routes[target, source]

    def _ancestry(self, frame: str) -> list[str]:
        frames = [frame.lstrip("/")]
        while (link := self._links.get(frames[-1])) and link.parent not in frames:
            frames.append(link.parent)
        return frames

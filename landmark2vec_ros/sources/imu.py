"""The base's orientation, from a sensor_msgs/Imu."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from ..errors import InputError
from .clock import Clock, seconds
from .frames import FrameTree, Link
from .rigid import IDENTITY, Rigid, Vector, angles, chain, from_euler, from_message, invert
from .settings import CollectorSettings, numbers_in
from .status import Status

HELD = 0.5  # s beyond the first and the last orientation, and half the longest gap between two
UNKNOWN: Vector = (math.nan, math.nan, math.nan)
ORIGIN = SimpleNamespace(x=0.0, y=0.0, z=0.0)


class Imu:
    """The recent orientations on a collector's `imu_topic`."""

    def __init__(self, settings: CollectorSettings, frames: FrameTree, clock: Clock) -> None:
        self._base, self._frames, self._clock = settings.base_frame_id, frames, clock
        turns = numbers_in("imu_mount", settings.imu_mount, 0, 3)
        self._mount = from_euler(0, 0, 0, *turns) if turns else None
        self.status = Status("imu", settings.imu_topic)
        self.restart()

    def restart(self) -> None:
        self._recent = Link("", static=False)

    def add(self, message: Any, received: float, topic: str) -> None:
        status = self.status
        status.arrive(received)
        if not hasattr(message, "orientation_covariance"):
            raise InputError(f"{status.topic} carries no sensor_msgs/Imu; correct imu_topic")
        orientation = from_message(ORIGIN, message.orientation)
        if orientation is None or message.orientation_covariance[0] == -1:
            status.dropped["IMU messages with no orientation"] += 1
        elif mount := self._mount or self._look_up(message.header.frame_id):
            t = seconds(message.header.stamp)
            status.notes.pop("time", None)
            if not (t and self._clock.agrees(t, received)):
                t, status.notes["time"] = self._clock.now(received), "its stamps are unusable, so receive time is used"
            self._recent.add(t, chain(orientation, invert(mount)))
            status.readings += 1

    def at(self, times: list[float]) -> list[Vector]:
        """Roll, pitch and yaw at each time, NaN where no orientation is near; empty if that is so for all."""
        found = {t: angles(self._recent.at(t)[3:]) for t in set(times) if self._recent.is_near(t, HELD)}
        return [found.get(t, UNKNOWN) for t in times] if found else []

    def _look_up(self, frame: str) -> Rigid | None:
        mount = self._frames.fixed(self._base, frame) if frame else IDENTITY
        if mount is None:
            self.status.dropped[
                f"IMU messages, as /tf_static does not join their frame to {self._base}; set imu_mount"
            ] += 1
        return mount

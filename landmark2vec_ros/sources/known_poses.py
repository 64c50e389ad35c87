"""The robot's poses in a trusted frame, from TF or from a topic."""

from __future__ import annotations

import math
from typing import Any

from .clock import KNOWN_POSES, Clock, seconds
from .events import KnownPose
from .frames import FrameTree
from .motion import base_pose
from .rigid import Rigid, heading
from .settings import CollectorSettings
from .status import Status


class KnownPoses:
    """The `pose_frame` or `pose_topic` of a collector."""

    def __init__(self, settings: CollectorSettings, frames: FrameTree, clock: Clock) -> None:
        self._settings, self._frames, self._clock = settings, frames, clock
        self._tf_time: float | None = None
        self.status = Status(
            "known poses", settings.pose_topic or f"TF {settings.pose_frame} → {settings.base_frame_id}"
        )

    def from_message(self, message: Any, received: float) -> KnownPose | None:
        pose = base_pose(message, self._frames, self._settings.base_frame_id)
        return self._known(seconds(message.header.stamp), pose, message.header.frame_id or "map", received)

    def from_frames(self, received: float) -> KnownPose | None:
        """The pose that the frame tree has gained since the last call, if any."""
        frame, base = self._settings.pose_frame, self._settings.base_frame_id
        t = self._frames.latest(frame, base)
        if t is None or t == math.inf or t == self._tf_time:
            return None
        self._tf_time = t
        return self._known(t, self._frames.lookup(frame, base, t), frame, received)

    def _known(self, t: float, pose: Rigid | None, frame: str, received: float) -> KnownPose | None:
        status = self.status
        status.arrive(received)
        if pose is None:
            status.dropped["known poses that are not finite"] += 1
            return None
        if t:
            self._clock.follow(self, KNOWN_POSES, t, received)
        else:
            t, status.notes["time"] = self._clock.now(received), "its stamps are zero, so receive time is used"
        status.readings += 1
        return KnownPose(t, *pose[:3], heading(pose), frame.lstrip("/"))

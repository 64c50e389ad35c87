"""The map → odom transform of REP 105, and the rules for when it may be published."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import between, compose
from ..landmark_map import LandmarkMap
from ..localization.fix import TRACKING, Fix
from ..localization.localizer import Localizer
from ..sources.events import OdometrySample
from ..sources.frames import FrameTree
from ..sources.motion import Motion
from ..sources.rigid import heading
from ..sources.topics import TF
from . import messages
from .base import ERROR, OK, WARN, BaseNode, Health
from .settings import MapperSettings

PERIOD = 0.05  # s
LEAP = 0.5  # m or rad; a base that TF puts this far from the tracked pose means that odometry has restarted
PLANAR = [0, 1, 3]  # x, y and yaw of a pose that has z too


class Broadcaster:
    """Publishes the correction that puts the base at the last tracked fix, for as long as that fix stands."""

    def __init__(self, node: BaseNode, settings: MapperSettings, frames: FrameTree, motion: Motion) -> None:
        self._node, self._settings, self._frames, self._motion = node, settings, frames, motion
        self._child = settings.odom_frame_id.lstrip("/")
        self._sent: deque[tuple[int, int, str, float]] = deque(maxlen=2 * messages.DEPTH)
        self.reached = -math.inf  # the stamp of the tracker's last odometry
        self.rival = ""  # the parent that another node gives the odometry frame
        self._anchor: tuple[Fix, Floats] | None = None  # a fix, and the tracker's odometry at its time
        self._correction = np.zeros(4)  # x, y, z, yaw
        self._settled = False  # whether the correction was composed at the fix's own time
        if messages.TFMessage:
            self._publisher = node.create_publisher(messages.TFMessage, TF, 100)
            node.create_timer(PERIOD, self._publish)

    def use(self, landmark_map: LandmarkMap, localizer: Localizer, frame_id: str) -> None:
        """Start over on a map."""
        self._localizer, self._parent = localizer, frame_id
        self._refusal = self._reason_to_refuse(landmark_map)
        self.withdraw()

    def follow(self, fix: Fix) -> None:
        """Take a new fix. Only a tracked one gives a transform."""
        odometry = self._localizer.odometry_at(fix.t)
        if fix.status != TRACKING or odometry is None:
            self.withdraw()
        else:
            self._anchor, self._settled = (fix, odometry), False

    def withdraw(self) -> None:
        self._anchor = None

    def watch(self, message: Any) -> None:
        """Look in a TFMessage for a parent of the odometry frame that this node did not send."""
        for stamped in message.transforms:
            if stamped.child_frame_id.lstrip("/") == self._child and _mark(stamped) not in reversed(self._sent):
                self.rival = stamped.header.frame_id or "an unnamed frame"

    def health(self) -> Health:
        if self._refusal:
            return Health("transform", ERROR, f"not broadcast: {self._refusal}")
        if self.rival:
            cause = f"another node publishes {self.rival} → {self._child}; stop it, then call ~/reset"
            return Health("transform", ERROR, f"stopped: {cause}")
        if self._anchor is None:
            return Health("transform", WARN, "waiting for a tracked pose")
        return Health("transform", OK, f"broadcasting {self._parent} → {self._child}")

    def _reason_to_refuse(self, landmark_map: LandmarkMap) -> str:
        if not messages.TFMessage:
            return messages.NO_TF
        if not landmark_map.scale_known:
            return "the map's scale is unknown; train with odometry, anchors or known poses"
        if not landmark_map.handedness_known:
            return "the map may be a mirror image; train with odometry that turns, or three known points off a line"
        if not self._localizer.tracks:
            return f"method {self._settings.method} gives no heading; use auto"
        if self._parent.lstrip("/") in (self._child, self._settings.base_frame_id):
            return f"the map's frame is {self._parent}, one of the robot's own; set global_frame_id"
        return ""

    def _publish(self) -> None:
        if self._anchor is None or self._refusal or self.rival:
            return
        self._correct(*self._anchor)
        t = self._node.now() + self._settings.transform_tolerance
        message = messages.transform(t, self._correction.tolist(), self._parent, self._child)
        self._sent.append(_mark(message.transforms[0]))
        self._publisher.publish(message)

    def _correct(self, fix: Fix, odometry: Floats) -> None:
        """Compose the correction at the fix's time once TF has reached it, and again if odometry restarts."""
        in_tf = self._frames.latest(self._child, self._settings.base_frame_id)
        t = min(self.reached, math.inf if in_tf is None else in_tf, math.inf if self._settled else fix.t)
        tracked = self._localizer.odometry_at(t)
        assert tracked is not None
        pose = compose(fix.pose[PLANAR], between(odometry, tracked))
        if rigid := self._frames.lookup(self._child, self._settings.base_frame_id, t):
            reported, height = np.array([*rigid[:2], heading(rigid)]), rigid[2]
        else:
            reported, height = np.array(self._motion.reported(OdometrySample(t, *tracked))[1:]), 0.0
        if not self._settled or np.abs(between(compose(self._correction[PLANAR], reported), pose)).max() > LEAP:
            self._correction[PLANAR] = compose(pose, between(reported, np.zeros(3)))
            self._correction[2] = fix.pose[2] - height
            self._settled = t >= fix.t


def _mark(stamped: Any) -> tuple[int, int, str, float]:
    """What tells one node's transform from another's."""
    header = stamped.header
    return header.stamp.nanosec, header.stamp.sec, header.frame_id, stamped.transform.translation.x

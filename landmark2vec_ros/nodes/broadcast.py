"""The map → odom transform of REP 105, and the rules for when it may be published."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from ..landmark_map import LandmarkMap
from ..localization.fix import TRACKING, Fix
from ..sources.events import OdometrySample
from ..sources.frames import FrameTree, Link
from ..sources.motion import Motion
from ..sources.rigid import IDENTITY, Rigid, angles, chain, from_euler, invert
from ..sources.topics import TF
from . import messages
from .base import ERROR, OK, WARN, BaseNode, Health
from .settings import MapperSettings

PERIOD = 0.05  # s
LEAP = 0.5  # m or rad; a base that TF puts this far from the tracked pose means that odometry has restarted
SILENT = 1.0  # s between a fix and the nearest odometry, past which the two cannot be composed


class Broadcaster:
    """Publishes the correction that puts the base at the last tracked fix, for as long as that fix stands."""

    def __init__(self, node: BaseNode, settings: MapperSettings, frames: FrameTree, motion: Motion) -> None:
        self._node, self._settings, self._frames, self._motion = node, settings, frames, motion
        self._child = settings.odom_frame_id.lstrip("/")
        self._sent: deque[tuple[int, int, str, float]] = deque(maxlen=2 * messages.DEPTH)
        self._odometry = Link("", static=False)  # as the tracker has it: unbroken
        self.rival = ""  # the parent that another node gives the odometry frame
        self._anchor: tuple[Fix, Rigid] | None = None  # a fix, and the tracker's odometry at its time
        self._correction = IDENTITY
        self._settled = False  # whether the correction was composed at the fix's own time
        if messages.TFMessage:
            self._publisher = node.create_publisher(messages.TFMessage, TF, 100)
            node.create_timer(PERIOD, self._publish)

    def use(self, landmark_map: LandmarkMap, tracks: bool, frame_id: str) -> None:
        """Start over on a map."""
        self._tracks, self._parent = tracks, frame_id
        self._refusal = self._reason_to_refuse(landmark_map)
        self.withdraw()

    def add_odometry(self, sample: OdometrySample) -> None:
        self._odometry.add(sample.t, sample.rigid)

    def follow(self, fix: Fix) -> None:
        """Take a new fix. Only a tracked one, with a heading and with odometry at its time, gives a transform."""
        self._lacking = "a tracked pose" if fix.status != TRACKING else "a heading" if math.isnan(fix.pose[3]) else ""
        if not (self._lacking or self._odometry.is_near(fix.t, SILENT)):
            self._lacking = "odometry"
        self._anchor, self._settled = None if self._lacking else (fix, self._odometry.at(fix.t)), False

    def withdraw(self) -> None:
        self._anchor, self._lacking = None, "a tracked pose"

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
            return Health("transform", WARN, f"waiting for {self._lacking}")
        return Health("transform", OK, f"broadcasting {self._parent} → {self._child}")

    def _reason_to_refuse(self, landmark_map: LandmarkMap) -> str:
        if not messages.TFMessage:
            return messages.NO_TF
        if not self._child:
            return "odom_frame_id is empty; name the odometry's frame"
        if not landmark_map.scale_known:
            return "the map's scale is unknown; train with odometry, anchors or known poses"
        if not landmark_map.handedness_known:
            return "the map may be a mirror image; train with odometry that turns, or three known points off a line"
        if not self._tracks:
            return f"method {self._settings.method} gives no heading; use auto"
        if self._parent.lstrip("/") in (self._child, self._settings.base_frame_id):
            return f"the map's frame is {self._parent}, one of the robot's own; set global_frame_id"
        return ""

    def _publish(self) -> None:
        if self._anchor is None or self._refusal or self.rival:
            return
        self._correct(*self._anchor)
        t = self._node.now() + self._settings.transform_tolerance
        message = messages.transform(t, self._correction, self._parent, self._child)
        self._sent.append(_mark(message.transforms[0]))
        self._publisher.publish(message)

    def _correct(self, fix: Fix, odometry: Rigid) -> None:
        """Compose the correction at the fix's time once TF has reached it, and again if odometry restarts."""
        in_tf = self._frames.latest(self._child, self._settings.base_frame_id)
        t = min(self._odometry.times[-1], math.inf if in_tf is None else in_tf, math.inf if self._settled else fix.t)
        tracked = self._odometry.at(t)
        reported = self._frames.lookup(self._child, self._settings.base_frame_id, t)
        if reported is None:
            roll, pitch, yaw = angles(tracked[3:])
            reported = self._motion.reported(OdometrySample(t, *tracked[:2], yaw, tracked[2], roll, pitch)).rigid
        x, y, z, yaw = fix.pose.tolist()
        roll, pitch = angles(odometry[3:])[:2] if math.isnan(sum(fix.tilt)) else fix.tilt
        pose = chain(from_euler(x, y, z, roll, pitch, yaw), chain(invert(odometry), tracked))
        if math.isnan(sum(fix.tilt)):  # then the odometry's frame stays level
            roll, pitch, _ = angles(reported[3:])
            pose = from_euler(*pose[:3], roll, pitch, angles(pose[3:])[2])
        miss = chain(invert(chain(self._correction, reported)), pose)
        if not self._settled or max(map(abs, (*miss[:3], *angles(miss[3:])))) > LEAP:
            self._correction, self._settled = chain(pose, invert(reported)), t >= fix.t


def _mark(stamped: Any) -> tuple[int, int, str, float]:
    """What tells one node's transform from another's."""
    header = stamped.header
    return header.stamp.nanosec, header.stamp.sec, header.frame_id, stamped.transform.translation.x

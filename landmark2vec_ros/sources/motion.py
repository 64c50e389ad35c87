"""The robot's odometry, from TF or from a topic, as one unbroken track."""

from __future__ import annotations

import math
from itertools import product
from typing import Any

from ..bridge import Bridge
from ..errors import InputError
from .clock import JUMP, seconds
from .events import OdometrySample
from .frames import FrameTree
from .rigid import IDENTITY, Rigid, Vector, angles, chain, from_euler, from_message, invert, turn
from .settings import MotionSettings
from .status import Status

AXES: dict[str, Vector] = {
    "x": (1, 0, 0),
    "-x": (-1, 0, 0),
    "y": (0, 1, 0),
    "-y": (0, -1, 0),
    "z": (0, 0, 1),
    "-z": (0, 0, -1),
}
LONG_SILENCE = 5.0  # s
ROLL_TO_UPRIGHT = {"-z": math.pi, "y": math.pi / 2, "-y": -math.pi / 2}


def pose_of(message: Any) -> Rigid | None:
    """The pose in an Odometry, PoseStamped or PoseWithCovarianceStamped; None if it is not finite."""
    try:
        pose = message.pose
        pose = getattr(pose, "pose", pose)
        return from_message(pose.position, pose.orientation)
    except AttributeError:
        kind = type(message).__name__.rpartition("__")[2]
        raise InputError(f"a {kind} holds no pose; use Odometry, PoseStamped or PoseWithCovarianceStamped") from None


def base_pose(message: Any, frames: FrameTree, base: str) -> Rigid | None:
    """As `pose_of`, moved from the message's child frame to the base where static transforms join the two."""
    pose, child = pose_of(message), getattr(message, "child_frame_id", base)
    if pose is None or child == base:
        return pose
    mount = frames.fixed(base, child)
    return pose if mount is None else chain(pose, invert(mount))


class Motion:
    """Turns messages into samples whose times increase, skipping bad poses and bridging restarts.

    The one exception is a clock jump: then the sample is earlier than the last, and `jumped` is true.
    """

    def __init__(self, settings: MotionSettings, frames: FrameTree) -> None:
        self._settings, self._frames = settings, frames
        roll = ROLL_TO_UPRIGHT.get(settings.odom_up)
        self._upright = None if roll is None else from_euler(0, 0, 0, roll, 0, 0)
        self._body: Rigid | None = None  # x ahead and z up, in the odometry's moving frame
        self._tf_time: float | None = None
        self.status = Status(
            "odometry", settings.odom_topic or f"TF {settings.odom_frame_id} → {settings.base_frame_id}"
        )
        self.jumped = False
        self.broken = False  # the last sample bridged a restart, after so long that the robot may have moved far
        self.restart()

    def restart(self) -> None:
        """Begin a new track."""
        self._t, self._bridge = -math.inf, Bridge()

    def from_message(self, message: Any, received: float) -> OdometrySample | None:
        """The sample in a message of `odom_topic`, if it is a new and good one."""
        pose = base_pose(message, self._frames, self._settings.base_frame_id)
        t = seconds(message.header.stamp)
        if not t and received > JUMP:
            t, self.status.notes["time"] = received, "its stamps are zero, so receive time is used"
        return self.from_pose(t, pose, received)

    def from_frames(self, received: float) -> OdometrySample | None:
        """The sample that the frame tree has gained since the last call, if any."""
        odom, base = self._settings.odom_frame_id, self._settings.base_frame_id
        if self._frames.invalid:
            self.status.dropped["transforms that are not finite"] = self._frames.invalid
        t = self._frames.latest(odom, base)
        if t is None or t == math.inf or t == self._tf_time:
            return None
        self._tf_time = t
        return self.from_pose(t, self._frames.lookup(odom, base, t), received)

    def reported(self, sample: OdometrySample) -> OdometrySample:
        """A sample of the unbroken track, in the odometry's present frame."""
        x, y, yaw = self._bridge.reported(sample[1:4])
        return sample._replace(x=x, y=y, yaw=yaw, z=sample.z - self._bridge.rise)

    def from_pose(self, t: float, pose: Rigid | None, received: float) -> OdometrySample | None:
        """The sample for a pose at a time, if it is a new and good one. None stands for a pose that is not finite."""
        status = self.status
        status.arrive(received)
        if pose is None:
            status.dropped["odometry poses that are not finite"] += 1
            return None
        self.jumped = t < self._t - JUMP
        if self.jumped:
            self.restart()
        if t <= self._t:
            status.dropped["odometry poses out of order"] += 1
            return None
        if self._upright is not None:
            pose = chain(self._upright, pose)
        if self._body is not IDENTITY:
            self._body = self._body or _body(pose, self._settings.odom_forward)
            pose = chain(pose, self._body)
        silence, restarts, self._t = t - self._t, self._bridge.restarts, t
        roll, pitch, yaw = angles(pose[3:])
        x, y, yaw = self._bridge.carry(t, pose[0], pose[1], yaw, pose[2])
        sample = OdometrySample(t, x, y, yaw, pose[2] + self._bridge.rise, roll, pitch)
        status.readings += 1
        self.broken = silence > LONG_SILENCE and self._bridge.restarts > restarts
        if self._bridge.restarts > restarts:
            status.dropped["odometry restarts, bridged"] += 1
        return sample


def _body(first: Rigid, forward: str) -> Rigid:
    """The frame whose x is the axis `forward` of a moving frame, and whose z is the one that starts out upright."""
    rise = {name: turn(first, axis)[2] for name, axis in AXES.items()}
    if forward == "auto":
        forward = "z" if abs(rise["z"]) < 0.5 else "x"
    across = [name for name in AXES if name[-1] != forward[-1]]
    up = "z" if "z" in across and rise["z"] > 0.5 else max(across, key=rise.__getitem__)
    if (forward, up) == ("x", "z"):
        return IDENTITY
    quarters = product([0, math.pi / 2, math.pi, -math.pi / 2], repeat=3)
    return min(
        (from_euler(0, 0, 0, *turns) for turns in quarters),
        key=lambda body: math.dist((*turn(body, AXES["x"]), *turn(body, AXES["z"])), (*AXES[forward], *AXES[up])),
    )

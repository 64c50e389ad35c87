"""The mapper: a map and `landmark_measurements` in; markers, the pose and map → odom out."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from ..errors import InputError
from ..localization.fix import FIX, LOST, NO_FIX, TRACKING, UNCERTAIN, Fix
from ..localization.localizer import Localizer
from ..sources import cloud
from ..sources.clock import JUMP, seconds
from ..sources.events import OdometrySample
from ..sources.frames import FrameTree
from ..sources.motion import Motion, pose_of
from ..sources.rigid import heading
from ..sources.topics import TF, TF_STATIC, TF_TYPE, Wanted
from ..storage.map_folder import read_map
from ..survey import Scan
from . import messages
from .base import ERROR, OK, STALE, WARN, BaseNode, Health
from .broadcast import Broadcaster
from .markers import Painter
from .pacing import Pacer
from .settings import MapperSettings
from .subscriptions import SILENCE, Subscriptions

TICK = 0.2  # s between drawings of the robot
PATH_LENGTH = 300  # drawings that the recent path spans
PLANAR_AXES = np.ix_([0, 1, 5], [0, 1, 5])  # x, y and yaw in a ROS covariance
STATES = {
    TRACKING: (OK, "tracking"),
    FIX: (OK, "single fixes"),
    UNCERTAIN: (WARN, "uncertain: the pose has not settled; drive on, or give an initial pose"),
    LOST: (ERROR, "lost: the readings contradict the tracked pose"),
    NO_FIX: (WARN, "no fix: the landmarks heard are not on the map, or contradict it"),
}


class Mapper(BaseNode):
    def __init__(self) -> None:
        super().__init__("mapper")
        self._settings = settings = MapperSettings.from_mapping(self.given)
        self.describe(settings, writable="landmark_map")
        self._frames = FrameTree()
        self._motion = Motion(settings, self._frames)
        self._broadcaster = Broadcaster(self, settings, self._frames, self._motion) if settings.tf_broadcast else None
        self._map_markers = self.create_publisher(MarkerArray, "landmark_markers", messages.LATCHED)
        self._robot_markers = self.create_publisher(MarkerArray, "landmark_robot_markers", 1)
        self._poses = self.create_publisher(PoseWithCovarianceStamped, "landmark_pose", messages.RELIABLE)
        self._refused: dict[str, str] = {}  # why the last message was, by topic
        self._scans = 0
        self._load()
        self.subscribe(PointCloud2, cloud.TOPIC, self._take_measurements, messages.RELIABLE)
        self.subscribe(PoseWithCovarianceStamped, "initialpose", self._take_initial_pose, messages.SENSOR)
        wanted = [Wanted(TF_STATIC, TF_TYPE, "tf_static")]
        if settings.odom_topic:
            wanted.append(Wanted(settings.odom_topic, "", "odometry"))
        if settings.tf_broadcast or not settings.odom_topic:
            wanted.append(Wanted(TF, TF_TYPE, "tf"))
        self._inputs = Subscriptions(self, wanted, self._take_motion)
        self.every(TICK, self._tick)
        self.serve("reload", self._load)
        self.serve("reset", self._reset)

    def health(self) -> Iterator[Health]:
        values = {
            "scans": self._scans,
            "heard": len(self._heard),
            "known": sum(map(self._map.index.__contains__, self._heard)),
            "signals not on the map": ", ".join(sorted(self._unused)),
        }
        if self._fix is None:
            yield Health("localization", STALE, f"stale: waiting for {cloud.TOPIC}", values)
        elif (age := self.now() - self._fixed_at) > SILENCE:
            yield Health("localization", STALE, f"stale: no measurements for {age:.0f} s", values)
        else:
            level, state = STATES[self._fix.status]
            yield Health(
                "localization",
                level,
                state + ", with no heading" * (level == OK and math.isnan(self._fix.pose[3])),
                values,
            )
        moved = self._localizer.suspects
        claims = {name: getattr(self._map, name) for name in ("frame_id", "scale_known", "handedness_known")}
        summary = f"these seem to have moved: {', '.join(moved)}" if moved else f"{len(self._map.ids)} landmarks"
        yield Health("map", WARN if moved else OK, summary, claims)
        if self._localizer.tracks and self._settings.has_odometry:
            yield self._inputs.report(self._motion.status)
        if self._broadcaster:
            yield self._broadcaster.health()
        for topic, reason in self._refused.items():
            yield Health(topic, ERROR if reason else OK, reason or "accepted")

    def _load(self) -> str:
        """Read the map. If that fails, the one in use stays."""
        folder = self.get_parameter("landmark_map").value
        if not folder:
            raise InputError("setting landmark_map is missing; give the folder that `landmark2vec train` made")
        landmark_map = read_map(Path(folder).expanduser())
        self._localizer, self._map = Localizer(landmark_map, self._settings), landmark_map
        self._signals, self._unused, self._used_at = landmark_map.signals, set[str](), math.nan
        self._frame_id = self._settings.global_frame_id or landmark_map.frame_id
        self._painter, self._pacer = Painter(landmark_map, self._frame_id), Pacer()
        self._map_markers.publish(self._painter.landmarks())
        if self._broadcaster:
            self._broadcaster.use(landmark_map, self._localizer.tracks, self._frame_id)
        self._forget_fixes()
        return f"loaded {len(landmark_map.ids)} landmarks from {folder}"

    def _reset(self) -> str:
        self._localizer.reset()
        self._forget_fixes()
        if self._broadcaster:
            self._broadcaster.rival = ""
        return "the pose is forgotten"

    def _forget_fixes(self) -> None:
        self._fix: Fix | None = None
        self._fixed_at = math.nan  # the node's time at that fix
        self._heard: Sequence[str] = ()
        self._path: deque[list[float]] = deque(maxlen=PATH_LENGTH)
        if self._broadcaster:
            self._broadcaster.withdraw()

    def _take_measurements(self, message: PointCloud2) -> None:
        try:
            scan = self._scan_in(message)
        except InputError as error:
            self._refused[cloud.TOPIC] = str(error)
            return
        if scan.sensors and not any(sensor.signal in self._signals for sensor in scan.sensors):
            self._pass_over(scan.sensors[0].signal)
            return
        if cloud.TOPIC in self._refused:
            self._refused[cloud.TOPIC] = ""
        self._used_at = self.now()
        self._pacer.add_scan(scan)
        self._locate(self._pacer.due() if self._localizer.tracks and self._expects_odometry() else self._pacer.drain())

    def _pass_over(self, signal: str) -> None:
        """Readings that the map has no use for are an error only while no others come."""
        self._unused.add(signal)
        if not self.now() - self._used_at <= SILENCE:
            self._refused[cloud.TOPIC] = (
                f"the readings are {signal} and the map is of {' and '.join(self._signals)}; train on that signal too"
            )

    def _expects_odometry(self) -> bool:
        return self._motion.status.readings > 0 or self._inputs.is_published(self._settings.odom_topic)

    def _scan_in(self, message: PointCloud2) -> Scan:
        scan = cloud.unpack(message)
        frame, base = message.header.frame_id, self._settings.base_frame_id
        if self._broadcaster and frame not in ("", base):
            raise InputError(f"the readings are in the frame {frame}, not {base}; give both nodes one base_frame_id")
        return scan if scan.stamp else replace(scan, stamp=(now := self.now()), t=scan.t + now)

    def _take_motion(self, wanted: Wanted, _: str, message: Any) -> None:
        if wanted.role == "odometry":
            try:
                self._take_odometry(self._motion.from_message(message, self.now()))
            except InputError as error:
                self._refused[wanted.topic] = str(error)
            return
        self._frames.add(message, static=wanted.role == "tf_static", received=self.now())
        if self._broadcaster:
            self._broadcaster.watch(message)
        if not self._settings.odom_topic:
            self._take_odometry(self._motion.from_frames(self.now()))

    def _take_odometry(self, sample: OdometrySample | None) -> None:
        if sample is None:
            return
        if self._motion.jumped or self._motion.broken:
            self._localizer.reset()
            self._forget_fixes()
        self._localizer.add_odometry(*sample)
        if self._broadcaster:
            self._broadcaster.add_odometry(sample)
        self._pacer.add_odometry(sample.t + self._localizer.lag)
        self._locate(self._pacer.due())

    def _take_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        try:
            self._set_pose(message)
        except InputError as error:
            self._refused["initialpose"] = str(error)
        else:
            self._refused["initialpose"] = ""

    def _set_pose(self, message: PoseWithCovarianceStamped) -> None:
        frame, pose = message.header.frame_id, pose_of(message)
        if frame.lstrip("/") != self._frame_id.lstrip("/"):
            raise InputError(f"refused a pose in the frame {frame!r}; give it in {self._frame_id!r}")
        if pose is None:
            raise InputError("refused a pose that is not finite; give a position and a unit quaternion")
        if not self._localizer.tracks:
            raise InputError("refused a pose, as nothing is tracked; that takes method auto and a map in metres")
        covariance = np.reshape(message.pose.covariance, (6, 6))[PLANAR_AXES]
        self._localizer.set_pose(seconds(message.header.stamp), pose[0], pose[1], heading(pose), covariance)
        self._forget_fixes()

    def _locate(self, scans: Iterable[Scan]) -> None:
        for scan in scans:
            fix = self._localizer.update(scan)
            if not math.isnan(fix.pose[0]):
                self._poses.publish(messages.pose_with_covariance(fix, self._frame_id))
            if self._fix and fix.t < self._fix.t - JUMP:
                self._path.clear()
            self._fix, self._fixed_at, self._heard = fix, self.now(), scan.ids
            self._scans += 1
            if self._broadcaster:
                self._broadcaster.follow(replace(fix, t=fix.t - self._localizer.lag))

    def _tick(self) -> None:
        self._locate(self._pacer.due())
        fresh = self.now() - self._fixed_at <= SILENCE
        fix = self._fix if self._fix and fresh and not math.isnan(self._fix.pose[0]) else None
        if fix and fix.status in (FIX, TRACKING):
            self._path.append(fix.pose[:3].tolist())
        if self._robot_markers.get_subscription_count():
            heard = self._heard if fresh else ()
            self._robot_markers.publish(self._painter.robot(fix, heard, np.array(self._path)))

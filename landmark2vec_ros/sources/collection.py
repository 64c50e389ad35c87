"""The collector without ROS or a disk: messages in; scans, odometry and known poses out."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from ..errors import InputError
from ..limits import MAX_SCAN_READINGS
from . import cloud
from .clock import JUMP, ODOMETRY, SKEW, SOURCE, Clock
from .events import Event, KnownPose, NewDrive, OdometrySample
from .frames import FrameTree
from .imu import Imu
from .known_poses import KnownPoses
from .motion import Motion
from .readings import Readings
from .settings import CollectorSettings
from .source import Source
from .status import Status
from .topics import TF, TF_STATIC, TF_TYPE, Wanted, full_type
from .window import Window, window_length

_Handler: TypeAlias = Callable[[Any, float, str], None]  # of a message, its receive time and its topic


class Collection:
    """What comes out depends only on the messages, their order and their receive times, live or from a bag."""

    def __init__(self, settings: CollectorSettings) -> None:
        self.settings = settings
        self.wanted: list[Wanted] = []
        self._handlers: dict[str, list[tuple[_Handler, Status | None]]] = {}
        self._frames, self._clock = FrameTree(), Clock()
        self._motion = Motion(settings, self._frames)
        self._known = KnownPoses(settings, self._frames, self._clock)
        self._sources = [Source(source, settings, self._frames, self._clock) for source in settings.sources]
        self._imu = Imu(settings, self._frames, self._clock) if settings.imu_topic else None
        signals = [source.sensor.signal for source in self._sources if not source.whole]
        self._window = Window(window_length(signals or [settings.signal], settings.window))
        self._whole: Readings | None = None  # what the sources have read in the present message
        self._events: list[Event] = []
        self._received = self._stamp = -math.inf  # of the last message, and of the last scan
        self.statuses = [source.status for source in self._sources]
        if settings.has_odometry:
            self.statuses.append(self._motion.status)
        if self._imu:
            self.statuses.append(self._imu.status)
        if settings.pose_frame or settings.pose_topic:
            self.statuses.append(self._known.status)
        self._listen()

    def take(self, wanted: str, message: Any, received: float, topic: str = "") -> list[Event]:
        """What a message on a wanted topic brings. `topic` is its real name, which matters where `wanted` has a *.

        A message that does not fit the settings is counted, and named in its status.
        """
        if not self._received - JUMP <= received <= self._window.deadline:
            self._pass_time(received)
        self._received = received
        for handler, status in self._handlers[wanted]:
            try:
                handler(message, received, topic)
            except InputError as error:
                if status is None:
                    raise
                status.refuse(error)
        if self._whole:
            self._emit(self._whole)
            self._whole = None
        events, self._events = self._events, []
        return events

    def tick(self, now: float) -> list[Event]:
        """What the passing of time brings without a message: a window that has gone quiet, or a clock jump."""
        self._pass_time(now)
        events, self._events = self._events, []
        return events

    def finish(self) -> list[Event]:
        """The last window."""
        self._emit(self._window.close())
        events, self._events = self._events, []
        return events

    def replay_measurements(self, topic: str) -> None:
        """Also take a recording of the collector's own output, whose scans pass unchanged."""
        status = Status("measurements", topic)
        self.statuses.insert(0, status)
        self._want(Wanted(topic, "sensor_msgs/msg/PointCloud2", "source"), partial(self._measurements, status), status)

    def _listen(self) -> None:
        settings = self.settings
        for source in self._sources:
            self._want(
                Wanted(source.settings.topic, full_type(source.settings.type), "source"),
                partial(self._readings, source),
                source.status,
            )
            if topic := source.settings.camera_info:
                wanted = Wanted(topic, "sensor_msgs/msg/CameraInfo", "camera_info")
                self._want(wanted, partial(self._camera_info, source), source.status)
        if settings.odom_topic:
            self._want(Wanted(settings.odom_topic, "", "odometry"), self._odometry, self._motion.status)
        if self._imu:
            self._want(Wanted(settings.imu_topic, "", "imu"), self._imu.add, self._imu.status)
        if settings.pose_topic:
            self._want(Wanted(settings.pose_topic, "", "pose"), self._pose, self._known.status)
        self._want(Wanted(TF_STATIC, TF_TYPE, "tf_static"), self._tf_static, None)
        if not settings.odom_topic or settings.pose_frame or any(source.may_move for source in self._sources):
            self._want(Wanted(TF, TF_TYPE, "tf"), self._tf, None)

    def _want(self, wanted: Wanted, handler: _Handler, status: Status | None) -> None:
        if wanted.topic not in self._handlers:
            self.wanted.append(wanted)
        self._handlers.setdefault(wanted.topic, []).append((handler, status))

    def _readings(self, source: Source, message: Any, received: float, topic: str) -> None:
        status = source.status
        status.arrive(received)
        readings = source.read(message, received, topic)
        if self._clock.jumped:
            self._restart()
        if readings is None:
            return
        status.error = ""
        if not source.whole:
            self._emit(self._window.add(readings, received))
        elif self._whole and len(self._whole.ids) + len(readings.ids) <= MAX_SCAN_READINGS:
            joined = Readings.none(readings.stamp)
            joined.extend(self._whole)
            joined.extend(readings)
            joined.complete, self._whole = self._whole.complete and readings.complete, joined
        else:
            self._emit(self._whole)
            self._whole = readings

    def _measurements(self, status: Status, message: Any, received: float, topic: str) -> None:
        status.messages += 1
        scan = cloud.unpack(message)
        self._clock.follow(status, SOURCE, scan.stamp, received)
        if self._clock.jumped:
            self._restart()
        status.readings, status.error = status.readings + len(scan.ids), ""
        self._events.append(scan)

    def _camera_info(self, source: Source, message: Any, received: float, topic: str) -> None:
        source.calibrate(message)

    def _odometry(self, message: Any, received: float, topic: str) -> None:
        self._moved(self._motion.from_message(message, received), received)

    def _pose(self, message: Any, received: float, topic: str) -> None:
        self._add(self._known.from_message(message, received))

    def _tf_static(self, message: Any, received: float, topic: str) -> None:
        self._frames.add(message, static=True)

    def _tf(self, message: Any, received: float, topic: str) -> None:
        self._frames.add(message, received=received)
        if not self.settings.odom_topic:
            self._moved(self._motion.from_frames(received), received)
        if self.settings.pose_frame:
            self._add(self._known.from_frames(received))

    def _moved(self, sample: OdometrySample | None, received: float) -> None:
        if sample is not None:
            self._clock.follow(self._motion, ODOMETRY, sample.t, received)
            if self._motion.broken:
                sample = self._motion.reported(sample)
                self._restart("the odometry restarted after a long silence")
            self._add(sample)

    def _add(self, event: OdometrySample | KnownPose | None) -> None:
        if self._clock.jumped:
            self._restart()
        if event is not None:
            self._events.append(event)

    def _pass_time(self, now: float) -> None:
        if now < self._received - JUMP:
            self._received = now
            self._restart()
        elif now > self._window.deadline:
            self._emit(self._window.close())

    def _restart(self, reason: str = "the clock jumped") -> None:
        self._emit(self._window.close())
        self._events.append(NewDrive(reason))
        self._stamp = -math.inf
        self._frames.forget_motion()
        self._clock.restart()
        self._motion.restart()
        if self._imu:
            self._imu.restart()
        for source in self._sources:
            source.restart()

    def _emit(self, readings: Readings | None) -> None:
        """Sources differ in delay, so a scan may be stamped with its predecessor's time to keep the order."""
        if readings is not None:
            if not readings.stamp < self._stamp <= readings.stamp + SKEW:
                self._stamp = readings.stamp
            attitude = self._imu.at(readings.t or [readings.stamp] * len(readings.ids)) if self._imu else []
            self._events.append(readings.scan(self._stamp, attitude))

"""One source: from a driver's message to its readings."""

from __future__ import annotations

import math
from typing import Any

from ..errors import InputError
from ..limits import MAX_ID_BYTES, MAX_SCAN_READINGS, MAX_SENSORS
from ..survey import Sensor
from . import json_text
from .camera import Camera
from .clock import Clock
from .conditions import conditions
from .frames import FrameTree
from .ids import IdReader
from .measures import Measure
from .mounting import Mounting
from .paths import MISFIT, FieldPath, misfit, numbers
from .readings import Readings
from .rigid import Vector
from .screen import Screen
from .settings import CollectorSettings, SourceSettings
from .status import Status
from .timing import Timing

BY_FRAME = "$frame"


class Source:
    """A source's settings, compiled. Messages are duck-typed, so rclpy's and rosbags' both serve."""

    def __init__(self, source: SourceSettings, collector: CollectorSettings, frames: FrameTree, clock: Clock) -> None:
        self.settings, self.status = source, Status(source.name, source.topic)
        self.sensor = sensor = collector.sensor_of(source)
        self._by_frame: dict[str, Sensor] = {}
        self._json = FieldPath(f"{source.name}.json", source.json) if source.json else None
        self._measure = Measure(source, sensor.signal)
        self._ids = IdReader(source, self.status)
        self._timing = Timing(source, clock, self.status)
        self._conditions = conditions(source)
        self._bearing = None
        if source.bearing:
            self._bearing = FieldPath(f"{source.name}.bearing", source.bearing, json=bool(source.json))
        self._mounting = Mounting(source, collector.base_frame_id, frames, self.status)
        self._screen = Screen(source, sensor.signal, self.status)
        self.whole = self._ids.many and not source.windowed  # a message is a scan by itself
        alone = sum(collector.sensor_of(other).signal == sensor.signal for other in collector.sources) == 1
        self._hears_all = self.whole and alone and bool(source.value) and "*" not in source.topic
        self.may_move = (self._measure.has_directions or bool(source.bearing)) and not source.mount  # on a joint, in TF
        self._check_lists()

    def restart(self) -> None:
        """Forget earlier messages, as after a clock jump."""
        self._screen.restart()

    def calibrate(self, info: Any) -> None:
        """Take in a message of the `camera_info` topic."""
        try:
            self._measure.camera = Camera.from_info(info, self.settings.rectified)
        except MISFIT:
            raise InputError(
                f"setting {self.settings.name}.camera_info names no CameraInfo topic; correct it"
            ) from None

    def read(self, message: Any, received: float, topic: str) -> Readings | None:
        """The good readings in a message, if any. Raises `InputError` if the settings do not fit it."""
        content = message if self._json is None else self._parse(self._json, message)
        path = self._measure.path
        items = path(content) if path.many else [path(content)]
        count = len(items)
        if not count:
            return None
        if count > MAX_SCAN_READINGS:
            name = self.settings.name
            raise InputError(f"source {name}: a message has {count} readings and the limit is {MAX_SCAN_READINGS}")
        if self.settings.camera_info and self._measure.camera is None:
            raise InputError(f"source {self.settings.name} has had no calibration on {self.settings.camera_info}")
        header = getattr(message, "header", None)
        stamp, t = self._timing(header, content, count, received, topic)
        value, directions = self._measure(items)
        readings = Readings(stamp, self._ids(content, topic, count), value, t, [], [], [], [], self._hears_all)
        frame = getattr(header, "frame_id", "")
        if self._bearing and not directions:
            self._mounting.locate(readings, self._directions(self._bearing, content, count), frame, flat=True)
        else:
            self._mounting.locate(readings, directions, frame)
        if self._conditions:
            passes = [condition(content, count) for condition in self._conditions]
            self._screen.drop(readings, list(map(all, zip(*passes, strict=True))), "readings that fail `where`")
        self._screen(readings)
        self.status.readings += len(readings.ids)
        if not readings.ids:
            return None
        readings.sensors = [self._sensor_in(frame) if self.sensor.name == BY_FRAME else self.sensor] * len(readings.ids)
        return readings

    def _sensor_in(self, frame: str) -> Sensor:
        if frame not in self._by_frame:
            if len(self._by_frame) >= MAX_SENSORS or len(frame.encode()) > MAX_ID_BYTES:
                raise InputError(
                    f"source {self.settings.name}: {BY_FRAME} takes {MAX_SENSORS} frames of {MAX_ID_BYTES} bytes, "
                    f"and {frame[:MAX_ID_BYTES]} is past that; give the sensor a name"
                )
            self._by_frame[frame] = self.sensor._replace(name=frame.lstrip("/"))
        return self._by_frame[frame]

    def _parse(self, path: FieldPath, message: Any) -> Any:
        text = path(message)
        if not isinstance(text, str):
            raise misfit(path, [text], "text")
        try:
            return json_text.parse(text)
        except InputError as error:
            raise InputError(f"source {self.settings.name}: {error}") from None

    def _directions(self, path: FieldPath, content: Any, count: int) -> list[Vector]:
        raw = path.column(content, count)
        if raw[0] is None and raw.count(None) == count:
            return []
        scale = math.pi / 180 if self.settings.bearing_unit == "deg" else 1.0
        angles = [scale * angle if math.isfinite(angle) else math.nan for angle in numbers(raw, path)]
        return [(math.cos(angle), math.sin(angle), 0.0) for angle in angles]

    def _check_lists(self) -> None:
        measure = self._measure.path
        others = [*self._ids.paths, *self._timing.paths, *(path for each in self._conditions for path in each.paths)]
        if not measure.many and (self._ids.many or any(path and path.many for path in (*others, self._bearing))):
            raise InputError(
                f"setting {measure.setting} is {measure.text!r}, one value, but other paths go through a list; add []"
            )

"""The collector: driver topics in; `landmark_measurements` and the survey database out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sensor_msgs.msg import PointCloud2

from ..errors import InputError
from ..sources import cloud
from ..sources.collection import Collection
from ..sources.events import Event, NewDrive
from ..sources.settings import CollectorSettings
from ..sources.topics import Wanted
from ..storage.survey_db import SurveyWriter
from ..survey import Scan
from . import messages
from .base import ERROR, OK, WARN, BaseNode, Health
from .subscriptions import Subscriptions

TICK = 0.05  # s between looks for a window that has run out


class Collector(BaseNode):
    def __init__(self) -> None:
        super().__init__("collector")
        self._settings = settings = CollectorSettings.from_parameters(self.given)
        if not settings.sources:
            raise InputError(f"{self.get_fully_qualified_name()} has no sources; give it a parameter file that has")
        self.describe(settings)
        for source in settings.sources:
            self.describe(source, f"{source.name}.")
        self._collection = Collection(settings)
        self._publisher = self.create_publisher(PointCloud2, cloud.TOPIC, messages.RELIABLE)
        self._inputs = Subscriptions(self, self._collection.wanted, self._receive)
        self._writer = SurveyWriter(Path(settings.survey).expanduser(), settings.signal) if settings.survey else None
        self._paused = False
        self.every(TICK, lambda: self._emit(self._collection.tick(self.now())))
        self.serve("pause", lambda: self._set_paused(True))
        self.serve("resume", lambda: self._set_paused(False))

    def close(self) -> None:
        self._emit(self._collection.finish())
        if self._writer:
            self._writer.close()

    def health(self) -> Iterator[Health]:
        for status in self._collection.statuses:
            yield self._inputs.report(status)
        writer = self._writer
        counts = {"path": self._settings.survey, "scans": writer.scans, "lost": writer.lost} if writer else {}
        if writer and writer.problem:
            yield Health("survey", ERROR, writer.problem, counts)
        elif self._paused:
            yield Health("survey", WARN, "paused", counts)
        else:
            yield Health("survey", OK, "recording" if writer else "not recording", counts)

    def _receive(self, wanted: Wanted, topic: str, message: Any) -> None:
        self._emit(self._collection.take(wanted.topic, message, self.now(), topic=topic))

    def _emit(self, events: Iterable[Event]) -> None:
        for event in () if self._paused else events:
            if isinstance(event, Scan):
                self._publisher.publish(
                    messages.measurements(event, self._settings.signal, self._settings.base_frame_id)
                )
            elif isinstance(event, NewDrive):
                self.get_logger().info(f"new drive: {event.reason}")
            if self._writer:
                self._writer.add(event)

    def _set_paused(self, paused: bool) -> str:
        resumed, self._paused = self._paused and not paused, paused
        if resumed:
            self._emit([NewDrive("resumed, and the robot may have been carried meanwhile")])
        return "paused" if paused else "collecting"

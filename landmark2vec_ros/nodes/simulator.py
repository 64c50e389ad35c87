"""The simulator: a robot that drives through a made-up site and publishes what a driver would."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..settings import SimulationSettings
from ..simulation import simulate
from ..sources.clock import as_stamp
from . import messages
from .base import OK, BaseNode, Health
from .driver import Driver


class Simulator(BaseNode):
    def __init__(self) -> None:
        super().__init__("simulator")
        self._settings = SimulationSettings.from_mapping(self.given)
        self.describe(self._settings)
        self._simulation = simulate(self._settings)
        self._sent = 0
        self._start = 0.0  # the node's time at the first scan
        self._driver = Driver(self, self._simulation.survey.sensors, tf=bool(messages.TFMessage))
        self.create_timer(1 / self._settings.rate, self._drive)

    def health(self) -> Iterator[Health]:
        state = "driving" if self._sent < self._settings.scans else "the drive is over"
        yield Health("drive", OK, state, {"scans": self._sent, "tf": "on" if self._driver.tf else messages.NO_TF})

    def _drive(self) -> None:
        """Publish every scan that is due, so that the robot keeps pace with a clock of any speed."""
        now, rate = self.now(), self._settings.rate
        self._start = self._start or now
        due = min(round((now - self._start) * rate) + 1, self._settings.scans)
        for index in range(self._sent, due):
            self._publish(index, as_stamp(self._start + index / rate))
        self._sent = max(self._sent, due)

    def _publish(self, index: int, t: float) -> None:
        survey = self._simulation.survey
        self._driver.send_odometry(t, *survey.odometry[0].pose[index])
        self._driver.send_scan(replace(survey[index], stamp=t))
        self._driver.send_truth(t, self._simulation.path[index])

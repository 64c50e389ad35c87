"""Matching each reading to the layer of a map that models it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..landmark_map import LandmarkMap
from ..limits import MAX_SENSORS
from ..models import SIGNALS
from ..survey import Scan, Sensor, Survey
from .batch import Batch

LARGEST = 1e6  # m, or pixels; drivers say "no echo" with the largest number that they can
TYPICAL_DISTANCE = 5.0  # m at which sensors are compared


class Layers:
    """A map's layers, and the sensors that have been matched to them.

    A reading takes its sensor's layer. Where the map has no such sensor, or that layer lacks the landmark, it takes the
    first layer of its signal that has the landmark. Readings that find none are left out.
    """

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self.map, layers = landmark_map, landmark_map.layers
        self.models = [layer.model for layer in layers]
        self._landmark = np.full((len(layers), len(landmark_map.ids) + 1), -1)  # by layer and row; row -1 is no row
        for number, layer in enumerate(layers):
            self._landmark[number, layer.rows] = np.arange(len(layer.rows))
        self._mount, self._stated = np.array([(layer.mount, layer.stated) for layer in layers]).transpose(1, 0, 2)
        self.most_sensors = len(layers) + MAX_SENSORS + len(SIGNALS) + 1
        self._unnamed = Sensor("", layers[0].sensor.signal)
        self._sensors: dict[Sensor, int] = {}
        self._layer = self._landmark[:0]  # by sensor and row
        self._own: Ints = np.empty(0, dtype=int)  # by sensor: the layer that is its own, or -1
        self._numbers([layer.sensor for layer in layers])

    @cached_property
    def resolution(self) -> Floats:
        """For each layer, the error of a distance from one typical reading, m."""
        far = np.array(TYPICAL_DISTANCE)
        return np.array([each.spread(far) / abs(np.median(each.gradient(slice(None), far))) for each in self.models])

    def of_scan(self, scan: Scan) -> Batch:
        """The usable readings of a scan, as a flat run."""
        index, count = self.map.index, len(scan.ids)
        row = np.array([index.get(name, -1) for name in scan.ids], dtype=np.intp)
        sensor = self._numbers(scan.sensors) if len(scan.sensors) else self._numbers([self._unnamed]).repeat(count)
        facing = np.zeros((count, 3)) if scan.facing is None else scan.facing
        attitude = np.full((count, 3), np.nan) if scan.attitude is None else scan.attitude
        return self._matched(scan, sensor, row, facing, attitude, np.full(count, scan.complete))[1]

    def of_survey(self, survey: Survey) -> tuple[Ints, Batch]:
        """Likewise for a survey, with the scan (R,) of each."""
        row = np.array([self.map.index.get(name, -1) for name in survey.ids], dtype=np.intp)[survey.landmark]
        sensor, complete = self._numbers(survey.sensors)[survey.sensor], survey.complete[survey.scan]
        kept, readings = self._matched(survey, sensor, row, survey.facing, survey.attitude, complete)
        return survey.scan[kept], readings

    def batches(self, survey: Survey) -> Iterator[tuple[Ints, Batch]]:
        """Batches that cover every scan with a known landmark, each with its scans' indices (B,)."""
        scan, readings = self.of_survey(survey)
        return readings.in_scans(scan, len(self.map.ids))

    def _numbers(self, sensors: Sequence[Sensor]) -> Ints:
        known = self._sensors
        return np.array([known[each] if each in known else self._add(each) for each in sensors], dtype=np.intp)

    def _add(self, sensor: Sensor) -> int:
        layers = self.map.layers
        if sensor.signal not in SIGNALS and sensor.signal:
            return int(self._numbers([Sensor("", "")])[0])
        if sensor.name and len(self._sensors) >= len(layers) + MAX_SENSORS:
            return int(self._numbers([Sensor("", sensor.signal)])[0])
        alike = [number for number, layer in enumerate(layers) if layer.sensor.signal == sensor.signal]
        alike.sort(key=lambda number: layers[number].sensor != sensor)
        choice = np.full(self._landmark.shape[1], -1)
        for number in reversed(alike):
            choice[layers[number].rows] = number
        own = alike[0] if alike and layers[alike[0]].sensor == sensor else -1
        self._layer, self._own = np.vstack([self._layer, choice]), np.append(self._own, own)
        return self._sensors.setdefault(sensor, len(self._sensors))

    def _matched(
        self, given: Scan | Survey, sensor: Ints, row: Ints, facing: Floats, attitude: Floats, complete: Bools
    ) -> tuple[Bools, Batch]:
        """Which of the readings (R,) are usable, and those."""
        layer, mount, value = self._layer[sensor, row], given.mount, given.value
        usable: Bools = np.zeros(len(row), dtype=bool)
        for number, model in enumerate(self.models):
            usable |= (layer == number) & model.signal.is_reading(value)
        usable &= (value < LARGEST) & ((np.abs(mount) + np.abs(facing)) @ np.ones(3) < LARGEST)
        if self._mount.any():
            own, stated = np.where(self._own[sensor] < 0, layer, self._own[sensor]), np.hstack([mount, facing])
            no_news = np.minimum(np.abs(stated).max(axis=1), np.abs(stated - self._stated[own]).max(axis=1)) < 1e-3
            stated = np.where(no_news[:, None], self._mount[own], stated)
            mount, facing = stated[:, :3], stated[:, 3:]
        link = sensor * len(self.map.ids) + self.map.device[row]
        columns = value, given.t, given.bearing, mount, facing, attitude, complete, np.zeros(len(row))
        readings = Batch(layer, self._landmark[layer, row], row, link, *columns)
        return usable, readings if usable.all() else readings[usable]

"""The tracker: pool scans, move the filter to their time, correct it, and answer for each scan."""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Floats, Ints
from ...errors import InputError
from ..batch import Batch
from ..fix import Fixes
from ..single import SingleLocalizer
from .filter import Filter
from .moment_matching import CellUpdate
from .odometry_log import CAPACITY, CLOCK_SLACK, FARTHEST, OdometryLog
from .readings import LATEST, Repeats, Throttle

CELLS_COST = 4.0  # corrections that one by the cells counts for, with no odometry: it is slow, and says little anew


class Tracker:
    """Follows the base's pose on one map from no initial pose: on odometry where that covers a scan, else without."""

    def __init__(self, single: SingleLocalizer) -> None:
        self._single, self._layers = single, single.layers
        layers = single.layers.map.layers
        self._by_cells = {number: CellUpdate(layers[number], each) for number, each in single.likelihoods.items()}
        self._slow = set(self._by_cells) if len(self._by_cells) == len(layers) else set()
        self.restart(OdometryLog())

    def restart(self, log: OdometryLog) -> None:
        """Forget all, and go by this odometry."""
        self.log, self.filter = log, Filter(self._single, self._by_cells, log)
        self._throttle, self._repeats = Throttle(), Repeats()
        self._pooled: list[Batch] = []

    def add_odometry(self, t: float, *pose: float) -> None:
        """Take x, y, yaw, z, roll and pitch at a time."""
        if self.log.times and t <= self.log.times[-1] - CLOCK_SLACK:
            self.restart(OdometryLog())
        self.log.add(t, *pose)
        if len(self.log.times) > CAPACITY:
            if self.filter.on_odometry:
                self.filter.advance(self.log.times[CAPACITY // 2])
            self.log.forget_before(CAPACITY // 2)

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        if not (abs(x) + abs(y) + abs(yaw) < FARTHEST and np.isfinite(covariance).all()):
            raise InputError("the initial pose or its covariance is not finite; give numbers in metres and radians")
        log, now = self.log, self.filter.t
        if not (t > 0 and math.isfinite(t) and (log.covers(t) or not self.filter.on_odometry)):
            t = log.times[-1] if log.times and not now > log.times[-1] else now
        self.restart(log)
        self.filter.set_pose(t, (x, y, yaw), covariance)

    def follow(self, stamps: Floats, scan: Ints, readings: Batch) -> Fixes:
        """Fixes for S >= 1 further scans, from their stamps (S,), and their readings with the scan (R,) of each."""
        tilt, times = self._tilt(stamps, scan, readings), stamps.tolist()
        starts = np.searchsorted(scan, np.arange(len(times) + 1)).tolist()
        parts, unanswered, unpooled = [], 0, 0
        for index, (t, start, end) in enumerate(zip(times, starts, starts[1:], strict=False)):
            apart = not math.isfinite(t) or (t < self.filter.t - LATEST and self.filter.on_odometry)
            by_cells = start < end and not self.filter.on_odometry and readings.layer[start] in self._slow
            due = apart or self._throttle.allows(t, CELLS_COST if by_cells else 1) or self.filter.jumpy
            skipped = apart or (end - start > 2 and self._is_repeat(t, readings, start, end))
            if (due or skipped) and (stop := start if skipped else end) > unpooled:
                self._pooled.append(readings if stop - unpooled == len(readings) else readings[unpooled:stop])
            if due or skipped:
                unpooled = end
            if due and unanswered < index:
                parts.append(self.filter.fixes(stamps[unanswered:index]))
            if apart:
                parts.append(self._single.fixes(stamps[[index]], 0 * scan[start:end], readings[start:end]))
            elif due:
                self._correct(t)
            if due:
                unanswered = index + apart
        if unpooled < len(readings):
            self._pooled.append(readings[unpooled:] if unpooled else readings)
        if unanswered < len(times):
            parts.append(self.filter.fixes(stamps[unanswered:]))
        return Fixes.joined(parts, tilt)

    def _correct(self, t: float) -> None:
        pooled, self._pooled = self._pooled, []
        if t < self.filter.t - LATEST:  # the clock has restarted
            self.filter, pooled = Filter(self._single, self._by_cells, self.log), pooled[-1:]
        self.filter.update(t, Batch.joined(pooled) if pooled else None)

    def _is_repeat(self, t: float, readings: Batch, start: int, end: int) -> bool:
        sensor, model = readings.link[start] // len(self._layers.map.ids), self._layers.models[readings.layer[start]]
        odometry = self.log.at(t) if self.log.covers(t) else None
        return self._repeats(sensor, readings.value[start:end], odometry, model.signal.cached)

    def _tilt(self, stamps: Floats, scan: Ints, readings: Batch) -> Floats | None:
        """(S, 2) roll and pitch by an IMU, or else by odometry; None if neither has any."""
        tilt = readings.tilt(scan, len(stamps))
        if self.log.spatial:
            felt = np.array([self.log.at(t)[4:] if self.log.covers(t) else (np.nan,) * 2 for t in stamps.tolist()])
            tilt = felt if tilt is None else np.where(np.isnan(tilt), felt, tilt)
        return tilt

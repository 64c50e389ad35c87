"""Gathering single readings into scans, by their own times."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from ..arrays import Floats, Ints
from ..limits import MAX_SCAN_READINGS
from ..models import SIGNALS
from .readings import Readings

LATE = 0.1  # s that an open window waits for a reading that is still on its way


def window_length(signals: Iterable[str], window: float = math.nan) -> float:
    """The window in seconds: the given one, or else the shortest that suits one of the signals."""
    return min(SIGNALS[signal].window for signal in signals) if math.isnan(window) else window


def window_starts(t: Floats, length: float) -> Ints:
    """Where each window starts in ordered times (R,), and R at the end: `Window`'s rule for a whole table."""
    times, starts = t.tolist(), [0]
    while (first := starts[-1]) < len(times):
        end = max(times[first] + length, math.nextafter(times[first], math.inf))
        starts.append(bisect_left(times, end, first + 1, min(first + MAX_SCAN_READINGS, len(times))))
    return np.array(starts, dtype=np.int64)


class Window:
    """Opens with a reading, and closes before the first one that is `length` seconds later or does not fit."""

    def __init__(self, length: float) -> None:
        self._length = length
        self._open: Readings | None = None
        self._end = math.inf
        self.deadline = math.inf  # receive time after which nothing more can belong to the open window

    def add(self, readings: Readings, received: float) -> Readings | None:
        """Take in one message's readings, and return the window that they close, if any."""
        closed = None
        if self._open and (readings.stamp >= self._end or len(self._open.ids) + len(readings.ids) > MAX_SCAN_READINGS):
            closed = self.close()
        if self._open is None:
            self._open = Readings.none(readings.stamp)
            self._end = max(readings.stamp + self._length, math.nextafter(readings.stamp, math.inf))
        self._open.extend(readings)
        self.deadline = received + self._length + LATE
        return closed

    def close(self) -> Readings | None:
        """The open window's readings, if there is one."""
        closed, self._open, self.deadline = self._open, None, math.inf
        return closed

"""What keeps a reading out: codes for "unheard", a wrong unit, old age, and repeats from a driver's cache."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..models import SIGNALS
from .readings import Readings
from .settings import SourceSettings
from .status import Status
from .units import unit_advice

AGE_JITTER = 0.1  # s by which an entry's stamp minus age may move from one message to the next
REPEATED = "readings repeated from the previous scan"


@dataclass(slots=True)
class _Message:
    """What a message reported. Without ages, a cached scan shows by having every value unchanged."""

    stamp: float
    ids: list[str]
    value: list[float]
    ordered: list[float]  # the values, sorted


class Screen:
    """Drops one source's bad readings in place, and counts them in its status."""

    def __init__(self, source: SourceSettings, signal: str, status: Status) -> None:
        self._source, self._signal, self._status = source, SIGNALS[signal], status
        self._low, self._high = self._signal.ordinary
        self._suspect, self._example = 0, math.nan  # values in another unit, and one of them
        self._previous: _Message | None = None

    def restart(self) -> None:
        self._previous = None

    def drop(self, readings: Readings, keep: list[bool], reason: str) -> None:
        if lost := keep.count(False):
            self._status.dropped[reason] += lost
            readings.keep(keep)

    def __call__(self, readings: Readings) -> None:
        if not all(readings.ids):
            self.drop(readings, list(map(bool, readings.ids)), "readings with no usable id")
        ordered = sorted(readings.value)
        if ordered and not (self._low < ordered[0] and ordered[-1] < self._high and math.isfinite(sum(ordered))):
            self._drop_codes(readings)
            ordered = sorted(readings.value)
        if self._suspect and self._suspect > self._status.readings + len(readings.ids):
            raise InputError(f"source {self._source.name}: {unit_advice(self._signal, self._example)}")
        if readings.t or (len(ordered) > 1 and self._signal.cached):
            previous, self._previous = self._previous, _Message(readings.stamp, readings.ids, readings.value, ordered)
            if readings.t:
                self._drop_old(readings, previous)
            elif previous and previous.ordered == ordered and _entries(previous) == _entries(readings):
                self.drop(readings, [False] * len(ordered), REPEATED)

    def _drop_codes(self, readings: Readings) -> None:
        value = np.array(readings.value)
        suspect = self._signal.in_another_unit(value)
        if suspect.any():
            self._suspect, self._example = self._suspect + int(suspect.sum()), float(value[suspect][0])
        self.drop(readings, (self._signal.is_reading(value) & ~suspect).tolist(), "values that are no reading")

    def _drop_old(self, readings: Readings, previous: _Message | None) -> None:
        """An entry that dates from before the previous message, and was in it with this value, is no news."""
        stamp = readings.stamp
        self.drop(readings, [t >= stamp - self._source.max_age for t in readings.t], "readings older than max_age")
        if previous:
            reported = dict(zip(previous.ids, previous.value, strict=True))
            fresh = previous.stamp + min(AGE_JITTER, (stamp - previous.stamp) / 2)
            entries = zip(readings.ids, readings.value, readings.t, strict=True)
            news = [t > fresh or reported.get(name) != value for name, value, t in entries]
            readings.complete &= 2 * sum(news) >= len(news)  # a cache does not show what went unheard
            self.drop(readings, news, REPEATED)


def _entries(readings: Readings | _Message) -> list[tuple[str, float]]:
    return sorted(zip(readings.ids, readings.value, strict=True))

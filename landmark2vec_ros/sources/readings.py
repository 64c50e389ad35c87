"""Readings on their way from a message to a scan, in lists, which at this size are faster than arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from ..arrays import Floats
from ..survey import Scan, Sensor
from .rigid import Vector

BASE: Vector = (0.0, 0.0, 0.0)


@dataclass(slots=True)
class Readings:
    """N readings, with columns as in `Scan`. An empty column stands for the stamp, no bearing, or the base."""

    stamp: float
    ids: list[str]
    value: list[float]
    t: list[float]
    bearing: list[float]
    mount: list[Vector]
    facing: list[Vector]
    sensors: list[Sensor]  # filled in once they are screened
    complete: bool = False

    @classmethod
    def none(cls, stamp: float) -> Readings:
        return cls(stamp, [], [], [], [], [], [], [])

    def extend(self, other: Readings) -> None:
        """Append another message's readings. Times are always spelled out, since the stamp moves on."""
        have, more = len(self.ids), len(other.ids)
        if self.bearing or other.bearing:
            self.bearing = self.bearing or [math.nan] * have
            self.bearing += other.bearing or [math.nan] * more
        if self.mount or other.mount:
            self.mount = self.mount or [BASE] * have
            self.mount += other.mount or [BASE] * more
        if self.facing or other.facing:
            self.facing = self.facing or [BASE] * have
            self.facing += other.facing or [BASE] * more
        self.ids += other.ids
        self.sensors += other.sensors
        self.value += other.value
        self.t += other.t or [other.stamp] * more
        if other.stamp > self.stamp:
            self.stamp = other.stamp

    def keep(self, keep: list[bool]) -> None:
        """Leave only the readings where `keep` (N,) is true."""
        for name in ("ids", "value", "t", "bearing", "mount", "facing"):
            setattr(self, name, list(compress(getattr(self, name), keep)))

    def scan(self, stamp: float, attitude: list[Vector]) -> Scan:
        """These readings as a scan with a stamp no earlier than their own."""
        count = len(self.ids)
        if self.t or stamp != self.stamp:
            # Rounded as a time from the stamp is, so that a scan is the same after `landmark_measurements`.
            t = stamp + (np.array(self.t or [self.stamp] * count) - stamp)
        else:
            t = np.empty(count)
            t.fill(stamp)
        no_bearing, at_base = _blank_columns(count)
        bearing = np.array(self.bearing) if self.bearing else no_bearing
        mount = np.array(self.mount) if self.mount else at_base
        turns = np.array(self.facing) if self.facing else None, np.array(attitude) if attitude else None
        return Scan(stamp, self.ids, np.array(self.value), t, bearing, mount, self.complete, self.sensors, *turns)


@lru_cache(maxsize=128)
def _blank_columns(count: int) -> tuple[Floats, Floats]:
    bearing, sensor = np.full(count, np.nan), np.zeros((count, 3))
    bearing.flags.writeable = sensor.flags.writeable = False
    return bearing, sensor

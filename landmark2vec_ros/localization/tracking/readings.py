"""Choosing which readings to use and when, and carrying them to one time."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...geometry import rotate, wrap
from ...models import MotionModel
from ...models.geometry import length
from ..batch import Batch
from ..layers import Layers
from .odometry_log import OdometryLog, Sample

MAX_READINGS = 32  # that are linearized; the rest add little, and the cost grows with the cube
LATEST = 10.0  # s that a reading may be older than one before it
RATE, BURST = 6.0, 8.0  # corrections a second in the long run, and at once


class Throttle:
    """A token bucket. Scans that come faster than it fills are pooled, since so close together they share errors."""

    def __init__(self) -> None:
        self._tokens, self._t = BURST, -math.inf

    def allows(self, t: float, cost: float) -> bool:
        self._tokens, self._t = min(self._tokens + RATE * abs(t - self._t), BURST), t
        allowed = self._tokens >= cost
        self._tokens -= cost * allowed
        return allowed


class Repeats:
    """Knows a scan that a driver repeats from its cache."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[bytes, Sample | None]] = {}  # by sensor: values, and odometry

    def __call__(self, sensor: int, values: Floats, odometry: Sample | None, cached: bool) -> bool:
        """Whether a scan has its sensor's last values after a move or, with no odometry, is of a `cached` signal."""
        last, then = self._last.get(sensor, (b"", None))
        if (content := values.tobytes()) == last and (odometry != then if odometry else cached):
            return True
        self._last[sensor] = content, odometry
        return False


class Carried(NamedTuple):
    """N levelled readings, related to the base at one time."""

    batch: Batch  # with the sensors where they were, in the base's frame at that time
    turn: Floats  # (N,) the base's yaw in that frame at each reading, as far as it was measured
    age: Floats | None  # (N,) s from that time to each reading, if the state's own rates must bridge them


def by_odometry(batch: Batch, stamp: float, t: float, log: OdometryLog, motion: MotionModel) -> Carried:
    """Readings of scans up to a stamp, carried to time `t`. Odometry levels those that no IMU does."""
    if not (motion.delay > 0 or log.spatial) and (batch.t == t).all():
        return Carried(batch.levelled(), np.zeros(len(batch)), None)
    then = log.seen_from(t, np.minimum(np.fmin(batch.t, stamp) - motion.delay, stamp))
    if log.spatial:
        batch = replace(batch, attitude=np.where(np.isnan(batch.attitude), then[:, [4, 5, 3]], batch.attitude))
    batch = batch.levelled()
    return Carried(replace(batch, mount=rotate(batch.mount, then[:, 3]) + motion.scale * then[:, :3]), then[:, 3], None)


def by_rates(batch: Batch, stamp: float, t: float, imu_yaw: float) -> Carried:
    """Likewise with no odometry. `imu_yaw` is an IMU's at that time, or NaN."""
    batch, turn = batch.levelled(), np.zeros(len(batch))
    if math.isfinite(imu_yaw):
        turn = np.nan_to_num(wrap(batch.attitude[:, 2] - imu_yaw))
        batch = replace(batch, mount=rotate(batch.mount, turn))
    age = np.fmax(np.fmin(batch.t, stamp), stamp - LATEST) - t
    return Carried(batch, turn, age if age.any() else None)


def most_telling(layers: Layers, batch: Batch, near: Floats | None) -> Batch:
    """The readings to linearize: the newest of each link, nearest first, then a second of each, and so on.

    A coarse sensor's first reading counts as a fine one's later ones. `near` (3,) is the robot's position. Without one
    the strongest stand in, though that favours those raised by noise, and half as many, since hypotheses are many.
    """
    limit = MAX_READINGS // (2 if near is None else 1)
    if len(batch) <= limit:
        return batch
    if near is None:
        remoteness: Floats = np.empty(len(batch))
        for number, own in batch.by_layer():
            remoteness[own] = -layers.models[number].signal.strength(batch.value[own])
    else:
        remoteness = length(layers.map.positions[batch.row] - near)
    order = np.lexsort((remoteness, -batch.t, batch.link))
    repeat: Ints = np.arange(1, len(order) + 1) - np.searchsorted(batch.link[order], batch.link[order])
    return batch[order[np.lexsort((remoteness[order], repeat * layers.resolution[batch.layer[order]]))[:limit]]]

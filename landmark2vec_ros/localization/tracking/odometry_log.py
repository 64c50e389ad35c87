"""The last stretch of odometry, for looking up where the robot thought it was."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from ...arrays import Floats
from ...bridge import Bridge, Pose
from ...geometry import wrap

CLOCK_SLACK = 1.0  # s that a stamp may be out of order, or outside the odometry
FARTHEST = 1e8  # m; no frame on Earth has larger coordinates
CAPACITY = 16_384  # samples
LEG_LENGTH = 0.5  # m; motion is cut into legs about this long, so that each is nearly straight
LEG_TURN = 0.3  # rad
VELOCITY_SPAN = 0.15  # s

Sample: TypeAlias = tuple[float, ...]  # x, y, yaw, z, roll, pitch


class Leg(NamedTuple):
    """A short stretch of odometry."""

    step: Pose  # forward, left and turn
    seconds: float
    speedup: Pose  # how much the rates of those three grew, per second
    climb: float | None  # None if the odometry is planar


def step_between(first: Sample, second: Sample) -> Pose:
    """`geometry.between` on plain numbers, which is twenty times quicker for one pair."""
    x, y, cos, sin = second[0] - first[0], second[1] - first[1], math.cos(first[2]), math.sin(first[2])
    return cos * x + sin * y, cos * y - sin * x, wrap(second[2] - first[2])


class OdometryLog:
    """Poses at increasing times, unbroken by restarts, interpolated between samples and held beyond either end."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._poses: list[Sample] = []
        self._bridge = Bridge()
        self.spatial = False  # whether it has ever climbed or tilted

    def add(self, t: float, x: float, y: float, yaw: float, z: float, roll: float, pitch: float) -> None:
        """Take a sample, unless it is absurd or no later than the last."""
        sound = math.isfinite(t) and abs(x) + abs(y) + abs(yaw) + abs(z) + abs(roll) + abs(pitch) < FARTHEST
        if sound and not (self.times and t <= self.times[-1]):
            self.times.append(t)
            self._poses.append((*self._bridge.carry(t, x, y, yaw, z), z + self._bridge.rise, roll, pitch))
            self.spatial = self.spatial or bool(roll or pitch or self._poses[-1][3] != self._poses[0][3])

    def covers(self, t: float) -> bool:
        return bool(self.times) and self.times[0] - CLOCK_SLACK <= t <= self.times[-1] + CLOCK_SLACK

    def forget_before(self, index: int) -> None:
        del self.times[:index], self._poses[:index]

    def at(self, t: float) -> Sample:
        after = bisect_left(self.times, t)
        if after == len(self.times):
            return self._poses[-1]
        if after == 0 or self.times[after] == t:
            return self._poses[after]
        (x, y, yaw, z, roll, pitch), last = self._poses[after - 1 : after + 1]
        share = (t - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        return (
            x + share * (last[0] - x),
            y + share * (last[1] - y),
            wrap(yaw + share * wrap(last[2] - yaw)),
            z + share * (last[3] - z),
            roll + share * wrap(last[4] - roll),
            pitch + share * (last[5] - pitch),
        )

    def reported(self, t: float) -> Pose:
        """The planar part of `at`, in the odometry's present frame."""
        x, y, yaw, *_ = self.at(t)
        return self._bridge.reported((x, y, yaw))

    def seen_from(self, t: float, times: Floats) -> Floats:
        """(N, 6) x, y, z and yaw at `times` (N,) in the level base frame at `t`, and then roll and pitch."""
        here, poses = self.at(t), {}
        for then in set(listed := times.tolist()):
            forward, left, turn = step_between(here, there := self.at(then))
            poses[then] = forward, left, there[3] - here[3], turn, there[4], there[5]
        return np.array([poses[then] for then in listed])

    def legs(self, start: float, end: float) -> Iterator[Leg]:
        """The motion from one time to a later one."""
        origin = self.at(start)
        for index in range(bisect_right(self.times, start), bisect_left(self.times, end)):
            forward, left, turn = step_between(origin, self._poses[index])
            if math.hypot(forward, left) > LEG_LENGTH or abs(turn) > LEG_TURN:
                yield self._leg(start, self.times[index])
                origin, start = self._poses[index], self.times[index]
        yield self._leg(start, end)

    def _leg(self, start: float, end: float) -> Leg:
        first, last = self.at(start), self.at(end)
        before = step_between(self.at(start - VELOCITY_SPAN), first)
        after = step_between(self.at(end - VELOCITY_SPAN), last)
        forward, left, turn = ((new - old) / VELOCITY_SPAN for old, new in zip(before, after, strict=True))
        return Leg(
            step_between(first, last), end - start, (forward, left, turn), last[3] - first[3] if self.spatial else None
        )

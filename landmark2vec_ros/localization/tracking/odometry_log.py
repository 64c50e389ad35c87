"""The last stretch of odometry, for looking up where the robot thought it was."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...bridge import Bridge, Pose
from ...geometry import wrap

CAPACITY = 16_384  # samples
LEG_LENGTH = 0.5  # m; motion is cut into legs about this long, so that each is nearly straight
LEG_TURN = 0.3  # rad
VELOCITY_SPAN = 0.15  # s


class Leg(NamedTuple):
    """A short stretch of odometry."""

    step: Pose  # forward, left and turn
    seconds: float
    speedup: Pose  # how much the rates of those three grew, per second


def step_between(first: Pose, second: Pose) -> Pose:
    """`geometry.between` on plain numbers, which is twenty times quicker for one pair."""
    x, y, cos, sin = second[0] - first[0], second[1] - first[1], math.cos(first[2]), math.sin(first[2])
    return cos * x + sin * y, cos * y - sin * x, wrap(second[2] - first[2])


class OdometryLog:
    """Poses at increasing times, unbroken by restarts, interpolated between samples and held beyond either end."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._poses: list[Pose] = []
        self.bridge = Bridge()

    def add(self, t: float, pose: Pose) -> None:
        self.times.append(t)
        self._poses.append(self.bridge.carry(t, *pose))

    def forget_before(self, index: int) -> None:
        del self.times[:index], self._poses[:index]

    def at(self, t: float) -> Pose:
        after = bisect_left(self.times, t)
        if after == len(self.times):
            return self._poses[-1]
        if after == 0 or self.times[after] == t:
            return self._poses[after]
        (x, y, yaw), (next_x, next_y, next_yaw) = self._poses[after - 1 : after + 1]
        share = (t - self.times[after - 1]) / (self.times[after] - self.times[after - 1])
        return x + share * (next_x - x), y + share * (next_y - y), wrap(yaw + share * wrap(next_yaw - yaw))

    def seen_from(self, t: float, times: Floats) -> Floats:
        """The poses (N, 3) at `times` (N,), in the base frame at `t`."""
        here = self.at(t)
        steps = {then: step_between(here, self.at(then)) for then in set(times.tolist())}
        return np.array([steps[then] for then in times.tolist()])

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
        return Leg(step_between(first, last), end - start, (forward, left, turn))

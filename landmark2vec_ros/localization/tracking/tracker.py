"""The tracker: predict by odometry, correct by readings, and search again when they disagree."""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Floats, Ints
from ...errors import InputError
from ...geometry import compose, wrap
from ...landmark_map import LandmarkMap
from ...survey import Scan
from ..fix import LOST, NO_FIX, TRACKING, UNCERTAIN, UNKNOWN_YAW_VARIANCE, Fix
from ..single import FINEST_VARIANCE, PLANE_VARIANCE
from .bank import CORE, POSE, YAW, Bank, X, Y, Z
from .correction import correct
from .odometry_log import CAPACITY, OdometryLog, step_between
from .prediction import predict
from .readings import MAX_READINGS, Readings, Sensing
from .seeds import seed_poses
from .watch import Watch

CLOCK_SLACK = 1.0  # s that a stamp may be out of order, or beyond the last odometry
KNOWN_YAW = 0.3  # rad, the standard deviation under which a heading is reported
HANDICAP = 8.0  # natural logarithm of the odds against having been carried to any one seed
SLIP = np.diag([0.5, 0.5, 0.0, 0.3]) ** 2  # m and rad: how far a bump or spinning wheels may put the pose off
FLOOR = 1.0


class Tracker:
    """Follows the base's pose on one map, from no initial pose."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map, self._sensing = landmark_map, Sensing(landmark_map)
        self._hands = (1.0,) if landmark_map.handedness_known else (1.0, -1.0)
        self._log = OdometryLog()
        self.reset()

    def reset(self) -> None:
        self._bank: Bank | None = None
        self._t = math.nan  # the time that the bank has reached
        self._terms: dict[int, int] = {}  # where the state keeps each lasting residual, the longest unused first
        self._watch = Watch(len(self._map.ids))
        self._searches = 0  # since the pose was last tracked
        self._map_variance = 0.0

    def add_odometry(self, t: float, x: float, y: float, yaw: float) -> None:
        if not math.isfinite(t + x + y + yaw):
            return
        if self._log.times and t <= self._log.times[-1]:
            if t > self._log.times[-1] - CLOCK_SLACK:
                return
            self._log = OdometryLog()
            self.reset()
        self._log.add(t, (x, y, yaw))
        if len(self._log.times) > CAPACITY:
            self._advance(self._log.times[CAPACITY // 2])
            self._log.forget_before(CAPACITY // 2)

    def odometry_at(self, t: float) -> Floats | None:
        return np.array(self._log.at(t)) if self._log.times else None

    def covers(self, t: float) -> bool:
        """Whether odometry is known at a time."""
        times = self._log.times
        return bool(times) and times[0] - CLOCK_SLACK <= t <= times[-1] + CLOCK_SLACK

    @property
    def suspects(self) -> list[str]:
        return [self._map.ids[row] for row in np.flatnonzero(self._watch.distrusted(self._map.device))]

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        if not (math.isfinite(x + y + yaw) and np.isfinite(covariance).all()):
            raise InputError("the initial pose or its covariance is not finite; give numbers in metres and radians")
        self.reset()
        pose, spread = np.array([x, y, 0.0, yaw]), np.eye(POSE) * PLANE_VARIANCE
        spread[np.ix_([X, Y, YAW], [X, Y, YAW])] += covariance
        self._bank = Bank.of_poses(pose[None], spread[None], self._hands, CORE)
        if self._log.times:
            self._t = t if t > 0 and self.covers(t) else self._log.times[-1]

    def update(self, scan: Scan) -> Fix:
        """The fix at the stamp of a scan that odometry covers."""
        self._advance(scan.stamp)
        if readings := self._sensing.read(scan, self._log, self._t):
            self._correct(readings)
        if self._bank is None:
            return Fix(scan.stamp, np.full(POSE, np.nan), np.full((POSE, POSE), np.nan), NO_FIX)
        return self._fix(self._bank, scan.stamp)

    def _advance(self, t: float) -> None:
        if t <= self._t:
            return
        if self._bank is not None and not math.isnan(self._t):
            for step, seconds in self._log.legs(self._t, t):
                predict(self._bank, step, seconds, self._map.motion, self._sensing.memory, self._map.dim)
        self._t = t

    def _correct(self, readings: Readings) -> None:
        bank = self._search(readings) if self._bank is None or self._watch.lost else self._bank
        device = self._map.device[readings.measured]
        terms = self._terms_of(bank, device, len(readings.landmark))
        verdict = correct(bank, self._sensing.linearize(bank, readings, terms), self._watch.distrusted(device))
        self._bank = bank.reduced()
        self._watch.observe(device, verdict, settled=len(self._bank) == 1)
        self._map_variance = FLOOR * float(np.mean(self._map.sigma[readings.landmark] ** 2)) / 2

    def _search(self, readings: Readings) -> Bank:
        """Hypotheses wherever these readings could have been taken, beside any that there are."""
        size = CORE + len(self._terms)
        seeds = Bank.of_poses(*seed_poses(self._map, readings, self._searches), self._hands, size)
        self._searches += 1
        self._watch.restart()
        if self._bank is None:
            return seeds
        slipped = self._bank.take(np.zeros(1, dtype=int))
        slipped.covariance[:, :POSE, :POSE] += SLIP
        return self._bank.joined(slipped, 0.0).joined(seeds, HANDICAP)

    def _terms_of(self, bank: Bank, device: Ints, levels: int) -> Ints:
        """(M,) the terms of the state that hold the lasting residuals of devices: their levels', then bearings'."""
        keys = device.tolist()
        keys[levels:] = [~key for key in keys[levels:]]
        room = MAX_READINGS * (2 if len(keys) > levels else 1)
        for key in keys:
            if key in self._terms:
                self._terms[key] = self._terms.pop(key)
        for key in keys:
            if key not in self._terms:
                full = len(self._terms) >= room
                self._terms[key] = self._terms.pop(next(iter(self._terms))) if full else CORE + len(self._terms)
                bank.renew(self._terms[key])
        return np.array([self._terms[key] for key in keys])

    def _fix(self, bank: Bank, t: float) -> Fix:
        pose, covariance = bank.moments()
        if t < self._t:
            forward, left, turn = step_between(self._log.at(self._t), self._log.at(t))
            hand = bank.hand[0]
            pose[[X, Y, YAW]] = compose(pose[[X, Y, YAW]], np.array([forward, hand * left, hand * turn]))
        own = bank.covariance[0, X, X] + bank.covariance[0, Y, Y]
        settled = (
            covariance[YAW, YAW] < KNOWN_YAW**2 and covariance[X, X] + covariance[Y, Y] < 2 * own + self._map_variance
        )
        status = LOST if self._watch.lost else TRACKING if settled else UNCERTAIN
        for axis in range(self._map.dim):
            covariance[axis, axis] += self._map_variance + FINEST_VARIANCE
        if status == TRACKING:
            pose[YAW], self._searches = wrap(pose[YAW]), 0
        else:
            covariance[YAW] = covariance[:, YAW] = 0.0
            pose[YAW], covariance[YAW, YAW] = np.nan, UNKNOWN_YAW_VARIANCE
        return Fix(t, pose, covariance, status)

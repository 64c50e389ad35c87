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
from ..single import WIDEST_VARIANCE
from .bank import CORE, POSE, YAW, Bank, X, Y
from .correction import correct
from .map_error import MapError
from .novelty import Novelty
from .odometry_log import CAPACITY, OdometryLog, step_between
from .prediction import predict
from .readings import MAX_READINGS, Readings, Sensing
from .seeds import given_pose, seed_poses, slipped_poses
from .watch import Watch

CLOCK_SLACK = 1.0  # s that a stamp may be out of order, or outside the odometry
LATEST = 10.0  # s that a scan may be older than one before it
FARTHEST = 1e8  # m; no frame on Earth has larger coordinates
KNOWN_YAW = 0.3  # rad, the standard deviation under which a heading is first reported
VAGUE_YAW = 0.8  # rad, the most that one Gaussian can stand for
HANDICAP = 6.0  # natural logarithm of the odds against each new rival of the tracked pose


class Tracker:
    """Follows the base's pose on one map, from no initial pose."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map, self._sensing, self._map_error = landmark_map, Sensing(landmark_map), MapError(landmark_map)
        self._hands = (1.0,) if landmark_map.handedness_known else (1.0, -1.0)
        self._log = OdometryLog()
        self.reset()

    def reset(self) -> None:
        """Forget all but the odometry."""
        self._bank: Bank | None = None
        self._t = math.nan  # the time that the bank has reached
        self._terms: dict[int, int] = {}  # the state's term for each channel's lasting residual, longest unused first
        self._watch = Watch(len(self._map.ids))
        self._tracking = False
        self._searches = 0  # since the pose was last tracked
        self._novelty = Novelty()

    def add_odometry(self, t: float, x: float, y: float, yaw: float) -> None:
        if not (math.isfinite(t) and abs(x) + abs(y) + abs(yaw) < FARTHEST):
            return
        if self._log.times and t <= self._log.times[-1]:
            if t > self._log.times[-1] - CLOCK_SLACK:
                return
            self._log = OdometryLog()
            self.reset()
        self._log.add(t, (x, y, yaw))
        if math.isnan(self._t):
            self._t = t
        if len(self._log.times) > CAPACITY:
            self._advance(self._log.times[CAPACITY // 2])
            self._log.forget_before(CAPACITY // 2)

    def odometry_at(self, t: float) -> Floats | None:
        return np.array(self._log.bridge.reported(self._log.at(t))) if self._log.times else None

    def covers(self, t: float) -> bool:
        """Whether odometry can relate a time to the tracked pose."""
        times = self._log.times
        return bool(times) and times[0] - CLOCK_SLACK <= t <= times[-1] + CLOCK_SLACK and not t < self._t - LATEST

    @property
    def suspects(self) -> list[str]:
        return [self._map.ids[row] for row in np.flatnonzero(self._watch.distrusted(self._map.device))]

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        if not (abs(x) + abs(y) + abs(yaw) < FARTHEST and np.isfinite(covariance).all()):
            raise InputError("the initial pose or its covariance is not finite; give numbers in metres and radians")
        self.reset()
        self._bank = Bank.of_poses(*given_pose(self._map, (x, y, yaw), covariance), self._hands, CORE)
        self._watch.confirmed = self._tracking = True
        if self._log.times:
            self._t = t if t > 0 and self.covers(t) else self._log.times[-1]

    def update(self, scan: Scan) -> Fix:
        """The fix at the stamp of a scan that odometry covers."""
        self._advance(scan.stamp)
        if self._novelty.admits(scan, self._log.at(scan.stamp), self._tracking and not self._watch.uneasy):
            near = self._bank.mean[0, :YAW] if self._bank is not None and self._watch.confirmed else None
            if readings := self._sensing.read(scan, self._log, self._t, near):
                self._correct(readings)
        if self._bank is None:
            return Fix(scan.stamp, np.full(POSE, np.nan), np.full((POSE, POSE), np.nan), NO_FIX)
        return self._fix(self._bank, scan.stamp)

    def _advance(self, t: float) -> None:
        t = min(t, self._log.times[-1])
        if t <= self._t:
            return
        if self._bank is not None:
            for leg in self._log.legs(self._t, t):
                predict(self._bank, leg, self._map.motion, self._sensing.memory, self._map.dim)
            if self._bank.covariance[0, X, X] + self._bank.covariance[0, Y, Y] > WIDEST_VARIANCE:
                self.reset()
        self._t = t

    def _correct(self, readings: Readings) -> None:
        bank = self._candidates(readings)
        distrusted = self._watch.distrusted(readings.channel // 2)
        measurements = self._sensing.linearize(bank, readings, self._terms_of(bank, readings))
        verdict = correct(bank, measurements, distrusted)
        self._bank = bank.reduced()
        self._watch.observe(readings.channel, verdict, self._tracking)

    def _candidates(self, readings: Readings) -> Bank:
        """The hypotheses so far, and new rivals as far as recent readings call for them."""
        bank, watch, size = self._bank, self._watch, CORE + len(self._terms)
        if bank is not None:
            vague = bank.covariance[0, YAW, YAW] > VAGUE_YAW**2
            if vague or watch.refuted or (watch.uneasy and len(bank) <= len(self._hands)):
                nearby = slipped_poses(bank.mean[0, :POSE], bank.covariance[0, :POSE, :POSE])
                rivals = Bank.of_poses(*nearby, self._hands, size)
                bank = rivals if vague else bank.joined(rivals, HANDICAP)
            if not watch.refuted:
                return bank
        seeds = Bank.of_poses(*seed_poses(self._map, readings, self._searches), self._hands, size)
        self._searches += 1
        watch.restart()
        return seeds if bank is None else bank.joined(seeds, HANDICAP)

    def _terms_of(self, bank: Bank, readings: Readings) -> Ints:
        """(M,) the terms that hold the measurements' lasting residuals. A new one displaces the longest unused."""
        channels, terms = readings.channel.tolist(), self._terms
        room = MAX_READINGS * (2 if len(readings.sighted) else 1)
        for channel in channels:
            if channel in terms:
                terms[channel] = terms.pop(channel)
        for channel in channels:
            if channel not in terms:
                terms[channel] = terms.pop(next(iter(terms))) if len(terms) >= room else CORE + len(terms)
                bank.renew(terms[channel])
        return np.array([terms[channel] for channel in channels])

    def _fix(self, bank: Bank, t: float) -> Fix:
        pose, covariance = bank.moments()
        if t < self._t:
            step = np.array(step_between(self._log.at(self._t), self._log.at(t))) * (1, bank.hand[0], bank.hand[0])
            pose[[X, Y, YAW]] = compose(pose[[X, Y, YAW]], step)
        spread, own = covariance[X, X] + covariance[Y, Y], bank.covariance[0, X, X] + bank.covariance[0, Y, Y]
        doubt, yaw_doubt = self._map_error.variances(self._watch.voters, pose[X], pose[Y])
        slack = 2 if self._tracking else 1  # so that the status does not flicker at a limit
        settled = spread < slack * (4 * own + doubt) and covariance[YAW, YAW] < slack * KNOWN_YAW**2
        self._tracking = settled and self._watch.confirmed and (self._tracking or self._watch.agreed())
        if self._watch.lost:
            doubt += self._map_error.anywhere(pose[X], pose[Y])
        for axis in range(self._map.dim):
            covariance[axis, axis] += doubt
        if spread + doubt > WIDEST_VARIANCE:
            covariance *= WIDEST_VARIANCE / (spread + doubt)
        if self._tracking:
            pose[YAW], self._searches = wrap(pose[YAW]), 0
            covariance[YAW, YAW] += yaw_doubt
            return Fix(t, pose, covariance, TRACKING)
        covariance[YAW] = covariance[:, YAW] = 0.0
        pose[YAW], covariance[YAW, YAW] = np.nan, UNKNOWN_YAW_VARIANCE
        return Fix(t, pose, covariance, LOST if self._watch.lost else UNCERTAIN)

"""The tracker: predict by odometry, correct by readings, and search again when they disagree."""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Floats
from ...errors import InputError
from ...geometry import compose, wrap
from ...landmark_map import LandmarkMap
from ...radio_map.likelihood import Likelihood
from ...survey import Scan
from ..batch import Batch
from ..fix import GATE, LOST, NO_FIX, TRACKING, UNCERTAIN, UNKNOWN_YAW_VARIANCE, WIDEST_VARIANCE, Fix
from .bank import CORE, POSE, YAW, Bank, X, Y
from .correction import correct
from .linearization import Linearizer
from .map_error import MapError
from .moment_matching import CellUpdate
from .monitor import Monitor
from .odometry_log import CAPACITY, OdometryLog, step_between
from .prediction import predict, travel_of
from .readings import Novelty, carried, most_telling
from .seeds import HEADINGS, given_pose, poses_around, ring_poses

CLOCK_SLACK = 1.0  # s that a stamp may be out of order, or outside the odometry
LATEST = 10.0  # s that a scan may be older than one before it
FARTHEST = 1e8  # m; no frame on Earth has larger coordinates
KNOWN_YAW = 0.3  # rad, the standard deviation under which a heading is first reported
WIDE_DRIFT = 8.0  # times the usual prior: a rival allows for odometry that curves by a degree or two a metre
SWITCH_RATE = 0.002  # chance per m that a robot enters or leaves the survey's lanes


class Tracker:
    """Follows the base's pose on one map, from no initial pose."""

    def __init__(self, landmark_map: LandmarkMap, likelihood: Likelihood | None) -> None:
        self._map, self._likelihood, self._map_error = landmark_map, likelihood, MapError(landmark_map)
        self._by_cells = CellUpdate(landmark_map, likelihood) if likelihood else None
        self._hands = (1.0,) if landmark_map.handedness_known else (1.0, -1.0)
        self._log = OdometryLog()
        self.reset()

    def reset(self) -> None:
        """Forget all but the odometry."""
        self._bank: Bank | None = None
        self._t = math.nan  # the time that the bank has reached
        self._linearize = Linearizer(self._map)
        self._monitor = Monitor(len(self._map.ids))
        self._tracking = False
        self._searches = 0  # since the pose was last tracked
        self._novelty = Novelty()
        if self._by_cells:
            self._by_cells.reset()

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
        return [self._map.ids[row] for row in np.flatnonzero(self._monitor.suspected(self._map.device))]

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        if not (abs(x) + abs(y) + abs(yaw) < FARTHEST and np.isfinite(covariance).all()):
            raise InputError("the initial pose or its covariance is not finite; give numbers in metres and radians")
        self.reset()
        given = given_pose(self._map, (x, y, yaw), covariance)
        self._bank = Bank.of_poses(*given, CORE, self._hands, (1, WIDE_DRIFT), (0,))
        self._monitor.confirmed = self._tracking = True
        if self._log.times:
            self._t = t if t > 0 and self.covers(t) else self._log.times[-1]

    def update(self, scan: Scan) -> Fix:
        """The fix at the stamp of a scan that odometry covers."""
        self._advance(scan.stamp)
        novel = self._novelty.admits(scan, self._log.at(scan.stamp), self._tracking)
        if novel and (batch := Batch.of_scan(self._map, scan)):
            self._correct(*carried(batch, scan.stamp, self._log, self._t, self._map.motion))
        if self._bank is None:
            return Fix(scan.stamp, np.full(POSE, np.nan), np.full((POSE, POSE), np.nan), NO_FIX)
        return self._fix(self._bank, scan.stamp)

    def _advance(self, t: float) -> None:
        t = min(t, self._log.times[-1])
        if t <= self._t:
            return
        if self._bank is not None:
            for leg in self._log.legs(self._t, t):
                predict(self._bank, leg, self._map.motion, self._linearize.memory, self._map.dim)
            if self._bank.covariance[0, X, X] + self._bank.covariance[0, Y, Y] > WIDEST_VARIANCE:
                self.reset()
        self._t = t

    def _correct(self, batch: Batch, turn: Floats) -> None:
        """Update by the cells where they can weigh a scan, and else by the linearized model."""
        monitor, innovations = self._monitor, None
        by_cells = None if np.isfinite(batch.bearing).any() else self._by_cells
        bank = self._candidates(batch)
        if by_cells:
            bank = bank.with_switch(min(SWITCH_RATE * travel_of(self._novelty.step) + 1e-9, 1.0))
            innovations = by_cells(bank, batch, self._novelty.step, monitor.scans)
        if innovations is None:
            rows = most_telling(self._map, batch, bank.mean[0, :YAW] if monitor.confirmed else None)
            measurements = self._linearize(bank, batch, turn, rows)
            innovations = correct(bank, measurements, monitor.suspected(measurements.channel // 2))
        self._bank = bank.reduced()
        monitor.observe(innovations, self._tracking)

    def _candidates(self, batch: Batch) -> Bank:
        """The hypotheses so far, and if the readings refute those, rivals nearby and wherever the scan may be from."""
        bank, size = self._bank, CORE + len(self._linearize.terms)
        vague = bank is not None and bank.covariance[0, YAW, YAW] > (2 * np.pi / HEADINGS) ** 2  # for one Gaussian
        if bank is not None and not (vague or self._monitor.refuted):
            return bank
        choices = ((1, WIDE_DRIFT), (0, 1)) if self._likelihood else ((1,), (0,))  # rings are many as it is
        rivals = Bank.of_poses(*self._search(batch), size, self._hands, *choices)
        self._searches += 1
        self._monitor.restart()
        if bank is None:
            return rivals
        around = poses_around(bank.mean[0, :POSE], bank.covariance[0].diagonal()[:POSE] * [GATE**2, GATE**2, 1, 1])
        nearby = Bank.of_poses(*around, size, self._hands, (WIDE_DRIFT,), (0,))
        return (nearby if vague else bank.joined(nearby)).joined(rivals)

    def _search(self, batch: Batch) -> tuple[Floats, Floats]:
        """Poses (K, 4) with covariances (K, 4, 4) that cover where one scan may be from."""
        found = self._likelihood.locate(batch) if self._likelihood else None
        if found is None or np.isnan(found.position[0, 0]):
            return ring_poses(self._map, batch, self._searches)
        rest = 0, POSE - self._map.dim
        return poses_around(np.pad(found.position[0], rest), 3**2 * np.pad(found.covariance[0].diagonal(), rest))

    def _fix(self, bank: Bank, t: float) -> Fix:
        pose, covariance = bank.moments()
        if t < self._t:
            step = np.array(step_between(self._log.at(self._t), self._log.at(t))) * (1, bank.hand[0], bank.hand[0])
            pose[[X, Y, YAW]] = compose(pose[[X, Y, YAW]], step)
        spread, own = covariance[X, X] + covariance[Y, Y], bank.covariance[0, X, X] + bank.covariance[0, Y, Y]
        unseen, unseen_yaw = self._map_error.variances(self._monitor.voters, pose[X], pose[Y], bank.in_lane[0])
        slack = 2 if self._tracking else 1  # so that the status does not flicker at a limit
        settled = spread < slack * (4 * own + unseen) and covariance[YAW, YAW] < slack * KNOWN_YAW**2
        self._tracking = settled and self._monitor.confirmed and (self._tracking or self._monitor.agreed())
        unseen += own * self._monitor.excess + (self._by_cells.bias if self._by_cells else 0.0)
        if self._monitor.lost:
            unseen += self._map_error.anywhere(pose[X], pose[Y])
        for axis in range(self._map.dim):
            covariance[axis, axis] += unseen
        if spread + unseen > WIDEST_VARIANCE:
            covariance *= WIDEST_VARIANCE / (spread + unseen)
        if self._tracking:
            pose[YAW], self._searches = wrap(pose[YAW]), 0
            covariance[YAW, YAW] += unseen_yaw
            return Fix(t, pose, covariance, TRACKING)
        covariance[YAW] = covariance[:, YAW] = 0.0
        pose[YAW], covariance[YAW, YAW] = np.nan, UNKNOWN_YAW_VARIANCE
        return Fix(t, pose, covariance, LOST if self._monitor.lost else UNCERTAIN)

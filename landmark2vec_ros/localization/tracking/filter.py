"""The Gaussian-sum filter: predict, correct by readings, and search again when the two disagree."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from ...arrays import Floats
from ...bridge import Pose
from ...geometry import wrap
from ...models.motion import LONGEST_STEP
from ...radio_map.site import needs_site
from ..batch import Batch, outer
from ..fix import KNOWN_YAW, LOST, NO_FIX, TRACKING, UNCERTAIN, UNKNOWN_YAW_VARIANCE, WIDEST_VARIANCE, Fixes
from ..lever_arm import unexplained
from ..single import SingleLocalizer
from . import coasting
from .bank import DELAY, POSE, RATES, TURN_RATE, YAW, Bank, X, Y
from .belief import Belief
from .correction import confined, corrected, drawn_in
from .linearization import Linearizer
from .map_error import MapError
from .moment_matching import CellUpdate
from .monitor import Innovations, Monitor
from .odometry_log import OdometryLog, Sample, step_between
from .prediction import LAG, predict, travel_of
from .readings import Carried, by_odometry, by_rates, most_telling
from .search import Search
from .sensors import Sensors

SWITCH_RATE = 0.002  # chance per m that a robot enters or leaves the survey's lanes


class Filter:
    """One run of hypotheses, on odometry or coasting, whichever each time allows."""

    def __init__(self, single: SingleLocalizer, by_cells: Mapping[int, CellUpdate], log: OdometryLog) -> None:
        self._layers, self._map, self._by_cells, self._log = single.layers, single.layers.map, by_cells, log
        self._linearize, self._map_error, self._sensors = (
            Linearizer(self._layers),
            MapError(self._map),
            Sensors(self._layers),
        )
        self._search, self._monitor = (
            Search(single, self._linearize.terms),
            Monitor(len(self._map.ids), self._layers.most_sensors),
        )
        for update in by_cells.values():
            update.reset()
        self.t, self.on_odometry = math.nan, True  # the time that the bank has reached, and how
        self.jumpy = False  # whether scans have been coming from unrelated places
        self._bank: Bank | None = None
        self._belief: Belief | None = None
        self._tracking = False
        self._heard = -math.inf  # the time of the last readings
        self._imu_yaw = math.nan  # at the bank's time
        self._marks: dict[int, tuple[float, Sample | None]] = {}  # by layer: time and odometry of its last cell update
        self._bias = 0.0  # m², of the cells

    @property
    def suspects(self) -> list[str]:
        return [self._map.ids[row] for row in np.flatnonzero(np.isin(self._map.device, self._monitor.suspects))]

    def set_pose(self, t: float, pose: Pose, covariance: Floats) -> None:
        """Start from a pose. With a time of NaN, it holds at the first odometry or scan."""
        self._bank, self.t = self._search.given(pose, covariance), t
        self._monitor.confirmed = self._tracking = True

    def update(self, stamp: float, batch: Batch | None) -> None:
        """Move to a time, and correct by any readings up to it."""
        imu_yaw = math.nan if batch is None else float(batch.attitude[-1, 2])
        if batch is not None:
            batch = self._sensors.worth_using(batch, stamp, None if self._monitor.refuted else self._bank)
        self._move(stamp, imu_yaw)
        if batch is not None:
            self._correct(batch, stamp)
            self._heard = stamp
        self._belief = None if self._bank is None else self._believed(self._bank, stamp)

    def fixes(self, times: Floats) -> Fixes:
        """Fixes at times (N,) near that of the last update."""
        bank, motion, count = self._bank, self._map.motion, len(times)
        if bank is None or self._belief is None:
            blank = np.full((count, POSE, POSE), np.nan)
            return Fixes(times, blank[:, 0].copy(), blank, np.full(count, NO_FIX))
        if self.on_odometry:
            return self._belief.by_odometry(times, self._log, bank.hand[0], motion, self._map.dim)
        return self._belief.by_rates(times, coasting.wander(bank, motion, self._map.dim))

    def advance(self, t: float) -> None:
        """Follow odometry up to a time."""
        if not self._log.times:
            return
        start, t = self._log.times[0] if math.isnan(self.t) else self.t, min(t, self._log.times[-1])
        if self._bank is not None and t > start:
            for leg in self._log.legs(start, t):
                predict(self._bank, leg, self._map.motion, self._linearize.terms, self._map.dim)
        self.t = max(start, t) if self._bank is not None or not math.isnan(self.t) else t

    def _move(self, t: float, imu_yaw: float) -> None:
        """Predict the bank at a time, and change its motion model if odometry has ended or begun."""
        covered, dim = self._log.covers(t), self._map.dim
        if self.on_odometry:
            self.advance(t)
        if self.on_odometry and covered:
            self._forget_if_vague()
            return
        if self._bank is not None:
            if self.on_odometry:
                self._bank = coasting.started(self._bank, dim)
            if t > self.t:
                seconds, turn = min(t - self.t, LONGEST_STEP), wrap(imu_yaw - self._imu_yaw)
                self._bank = coasting.coasted(self._bank, seconds, turn, self._map.motion, self._linearize.terms, dim)
            if covered:
                self._bank, self._tracking = self._bank.pooled(), False
                self._bank.renew(range(POSE, DELAY))
        if not t <= self.t:
            self.t, self._imu_yaw = t, imu_yaw
        self.on_odometry, self.jumpy = covered, False
        self._forget_if_vague()

    def _forget_if_vague(self) -> None:
        if self._bank is not None and not self._bank.width[0] < WIDEST_VARIANCE:
            self._bank, self._tracking = None, False

    def _carried(self, batch: Batch, stamp: float) -> Carried:
        if self.on_odometry:
            return by_odometry(batch, stamp, self.t, self._log, self._map.motion)
        return by_rates(batch, stamp, self.t, self._imu_yaw)

    def _correct(self, batch: Batch, stamp: float) -> None:
        monitor, search, bank = self._monitor, self._search, self._bank
        if self.on_odometry:
            anew = bank is None or monitor.refuted or bank.covariance[0, YAW, YAW] > search.VAGUE_YAW
        else:
            anew = bank is None or monitor.refuted or LONGEST_STEP < stamp - self._heard < math.inf
        if anew or bank is None:
            seen = self._carried(batch, stamp).batch
            bank = search.on_odometry(bank, seen) if self.on_odometry else search.coasting(bank, seen, monitor.refuted)
            monitor.restart()
        if not self.on_odometry and self._sensors.show_heading:
            bank = search.with_headings(bank, self._sensors.pivot)

        posterior, innovations = self._updated(bank, batch, stamp)
        if not (self.on_odometry or anew) and search.doubts(innovations):
            jumped = search.with_jump(
                bank, posterior, self._carried(self._linearize.calibrated(posterior, batch), stamp)
            )
            if jumped is not None:
                posterior, innovations = jumped, []
                monitor.restart()
        self.jumpy = not self.on_odometry and search.jumpy
        self._bank = posterior.reduced()
        for each in innovations:  # a wider noise must not explain a jump away
            self._linearize.scales.observe(each, not (self.on_odometry or anew or search.doubts(innovations)))
        if votes := self._sensors.votes(innovations):
            monitor.observe(votes, self._tracking)

    def _updated(self, bank: Bank, batch: Batch, stamp: float) -> tuple[Bank, list[Innovations]]:
        """Update by the cells of each layer that can weigh its readings, and by the linearized model for the rest."""
        found, left, self._bias = [], np.ones(len(batch), dtype=bool), 0.0
        for number, update in self._by_cells.items():
            calibrating = self.on_odometry and needs_site(self._layers.models[number])  # which takes the state's terms
            own = (batch.layer == number) & (not calibrating)
            if own.any() and not np.isfinite(batch.bearing[own]).any():
                if needs_site(self._layers.models[number]):  # cells cannot narrow what is far wider than they reach
                    bank = confined(bank, self._map.positions)
                step = self._step(bank, number, stamp)
                bank = bank.with_switch(min(SWITCH_RATE * travel_of(step) + 1e-9, 1.0))
                scan = self._carried(batch if own.all() else batch[own], stamp).batch[None]
                if weighed := update(bank, scan, step, self._monitor.scans, self.on_odometry):
                    bank, left = weighed[0], left & ~own
                    found.append(weighed[1])
            self._bias = max(self._bias, update.bias * self._sensors.fine[number])
        if left.any():
            near = bank.mean[0, :YAW] if self._monitor.confirmed else None
            readings = self._carried(most_telling(self._layers, batch if left.all() else batch[left], near), stamp)
            linearize = partial(self._linearize, readings)
            bank, innovations = corrected(bank, linearize, self._monitor.suspected, iterate=not self.on_odometry)
            found.append(innovations)
            if all(needs_site(self._layers.models[number]) for number, _ in readings.batch.by_layer()):
                bank = drawn_in(bank, self._map.positions)
        return bank, found

    def _step(self, bank: Bank, layer: int, stamp: float) -> Pose:
        """The motion since a layer's last update by its cells. With no odometry, only its length is known."""
        here = self._log.at(stamp) if self.on_odometry else None
        (then, there), self._marks[layer] = self._marks.get(layer, (stamp, here)), (stamp, here)
        if stamp - then >= LONGEST_STEP:
            return 0.0, 0.0, math.pi
        if here and there:
            return step_between(there, here)
        return abs(stamp - then) * (0.0 if self.on_odometry else coasting.speed(bank)), 0.0, 0.0

    def _believed(self, bank: Bank, stamp: float) -> Belief:
        monitor, families = self._monitor, bank.pooled(TURN_RATE)
        mean, covariance = families.moments(TURN_RATE)
        spread, own = covariance[X, X] + covariance[Y, Y], families.covariance[0, X, X] + families.covariance[0, Y, Y]
        unseen, unseen_yaw = self._map_error.variances(monitor.voters, mean[X], mean[Y], bank.in_lane[0])
        slack = 2 if self._tracking else 1  # so that the status does not flicker at a limit
        settled = spread < slack * (4 * own + unseen)
        if self.on_odometry:
            settled &= covariance[YAW, YAW] < slack * KNOWN_YAW**2
        else:
            settled &= not LONGEST_STEP < stamp - self._heard < math.inf
            unseen += unexplained(min(families.covariance[0, YAW, YAW], UNKNOWN_YAW_VARIANCE)) * self._sensors.reach
            mimicked, site = self._linearize.mimicked, self._map_error.anywhere(mean[X], mean[Y])
            covariance[:YAW, :YAW] += mimicked * site / (site + mimicked.trace()) + self._map_error.mirror(mean[:YAW])
            covariance[:POSE, :POSE] += LAG**2 * outer(mean[RATES])
        self._tracking = settled and monitor.confirmed and (self._tracking or monitor.agreed())
        unseen += own * monitor.excess + monitor.doubt / 2 + self._bias
        if monitor.lost:
            unseen += self._map_error.anywhere(mean[X], mean[Y])
        for axis in range(self._map.dim):
            covariance[axis, axis] += unseen
        covariance[YAW, YAW] += unseen_yaw
        if self._tracking:
            self._search.turn = 0
        return Belief(self.t, mean, covariance, TRACKING if self._tracking else LOST if monitor.lost else UNCERTAIN)

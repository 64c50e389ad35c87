"""The graph that is fitted: a bounded number of keyframes, with a fair sample of the readings hung between them."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate, wrap
from ..models import SIGNALS
from ..survey import Survey
from .timeline import Timeline

BURST = 8  # timed scans without odometry are sampled in runs of this many, which smoothness can act on
STRONGEST = 5
LONGEST_STRIDE = 6.0  # m and rad between keyframes, which odometry can bridge
MOST_KEYFRAMES = 20_000  # along odometry
CREEP = 0.02  # m/s: the motion that passing time counts as, when keyframes are spaced

T = TypeVar("T", bound="Spots")


@dataclass(frozen=True)
class Spots:
    """N moments of the path. Each lies on the chord between two keyframes, plus the detour that odometry saw."""

    before: Ints  # (N,) keyframe
    after: Ints  # (N,) the next one, or the same
    share: Floats  # (N,) of the way between them
    arm: Floats  # (N, 3) m from the chord, in the base frame of that moment
    twist: Floats  # (N,) rad that odometry turned since `before`
    turn: Floats  # (N,) rad that it turned from `before` to `after`

    def poses(self, keyframes: Floats) -> tuple[Floats, Floats]:
        """Poses (N, 4) given those of the keyframes (K, 4), and the arms (N, 3) in the map's frame."""
        first = keyframes.take(self.before, axis=0)
        change = keyframes.take(self.after, axis=0) - first
        change[:, 3] = wrap(change[:, 3] - self.turn)
        poses = first + self.share[:, None] * change
        poses[:, 3] += self.twist
        arm = rotate(self.arm, poses[:, 3])
        poses[:, :3] += arm
        return poses, arm

    @cached_property
    def nearest(self) -> Ints:
        """(N,) the nearer keyframe."""
        return np.where(self.share < 0.5, self.before, self.after)

    def take(self: T, rows: Ints | Bools) -> T:
        return type(self)(**{spec.name: getattr(self, spec.name)[rows] for spec in fields(self)})


@dataclass(frozen=True)
class Readings(Spots):
    """Readings, each at the spot where its sensor was."""

    landmark: Ints
    value: Floats
    level: Floats
    bearing: Floats


@dataclass(frozen=True)
class KnownPoses(Spots):
    pose: Floats  # (N, 4); z and yaw may be NaN


@dataclass(frozen=True)
class Graph:
    """K keyframes in the order of the timeline, and what was measured along them."""

    clock: Floats  # (K,) s
    chain: Ints  # (K,)
    driven: Bools  # (K,) whether odometry covers it; these come first
    reckoned: Floats  # (K, 3) odometry's pose, with unwrapped yaw
    readings: Readings
    known: KnownPoses

    @classmethod
    def of(cls, survey: Survey, timeline: Timeline, keyframes: int, quota: int, rng: np.random.Generator) -> Graph:
        """About `keyframes` along the odometry, one for each sampled scan without, and `quota` readings a landmark."""
        rows = _sample(survey, timeline, quota, rng)
        scan, clock = survey.scan[rows], timeline.of_readings(survey, rows)
        driven = timeline.driven[scan]
        loose = np.unique(scan[~driven])
        times, chain = _along_odometry(timeline, clock[driven], keyframes)
        loose_times, first = np.unique(timeline.clock[loose], return_index=True)
        node_clock, chain = np.append(times, loose_times), np.append(chain, timeline.chain[loose[first]])
        has_odometry = np.arange(len(chain)) < len(times)

        spots = _spots(node_clock, chain, timeline, clock)
        bearing, value = survey.bearing[rows], survey.value[rows]
        has_heading = driven | np.isfinite(bearing) | np.isfinite(survey.known[scan, 3])
        spots["arm"] += survey.sensor[rows] * np.where(has_heading[:, None], 1, [0, 0, 1])
        level = SIGNALS[survey.signal].level(value)
        readings = Readings(**spots, landmark=survey.landmark[rows], value=value, level=level, bearing=bearing)

        placed = np.flatnonzero(survey.has_position & (timeline.driven | np.isin(timeline.clock, loose_times)))
        known = KnownPoses(**_spots(node_clock, chain, timeline, timeline.clock[placed]), pose=survey.known[placed])
        known = known.take(np.unique(known.nearest, return_index=True)[1])
        return cls(node_clock, chain, has_odometry, timeline.reckon(node_clock), readings, known)

    def __len__(self) -> int:
        return len(self.clock)

    def spots(self, timeline: Timeline, clock: Floats) -> Spots:
        """Where on this graph the base was at times on the clock."""
        return Spots(**_spots(self.clock, self.chain, timeline, clock))

    def between(self, first: int, end: int) -> Graph:
        """The keyframes from `first` up to `end`, with their readings."""

        def inside(spots: T) -> T:
            spots = spots.take((spots.before >= first) & (spots.after < end))
            return replace(spots, before=spots.before - first, after=spots.after - first)

        rows = slice(first, end)
        columns = self.clock[rows], self.chain[rows], self.driven[rows], self.reckoned[rows]
        return Graph(*columns, inside(self.readings), inside(self.known))

    @cached_property
    def strongest(self) -> Readings:
        """The few readings of each landmark with the highest levels."""
        seen = self.readings
        order = np.lexsort((-seen.level, seen.landmark))
        landmark = seen.landmark[order]
        return seen.take(order[np.arange(len(order)) - np.searchsorted(landmark, landmark) < STRONGEST])

    @cached_property
    def linked(self) -> Bools:
        """(K - 1,) whether each keyframe and the next are of one chain."""
        return np.diff(self.chain) == 0

    @cached_property
    def steps(self) -> tuple[Ints, Floats, Floats]:
        """The keyframes (N,) that odometry leads on from, its steps (N, 3) with unwrapped turns, and their seconds."""
        first = np.flatnonzero(self.linked & self.driven[1:])
        change = self.reckoned[first + 1] - self.reckoned[first]
        return first, rotate(change, -self.reckoned[first, 2]), self.clock[first + 1] - self.clock[first]


def _sample(survey: Survey, timeline: Timeline, quota: int, rng: np.random.Generator) -> Ints:
    """Rows of about `quota` readings of each landmark. A scan without odometry is taken whole or not at all."""
    chance = (quota / np.maximum(np.bincount(survey.landmark), 1)).astype(np.float32)[survey.landmark]
    keep = rng.random(len(chance), dtype=np.float32) < chance
    if not timeline.driven.all():
        heard = np.flatnonzero(survey.sizes)
        run = np.where(timeline.timed[heard], heard // BURST * BURST, heard)
        whole = np.zeros(len(survey), dtype=bool)
        whole[heard] = rng.random(len(survey))[run] < np.maximum.reduceat(chance, survey.starts[heard])
        if survey.has_position.sum() <= quota:
            whole |= survey.has_position
        keep = np.where(timeline.driven[survey.scan], keep, whole[survey.scan])
    return np.flatnonzero(keep)


def _along_odometry(timeline: Timeline, reading_clock: Floats, count: int) -> tuple[Floats, Ints]:
    """Times and chains of about `count` keyframes, evenly spaced in motion, and at a reading wherever one is near."""
    if not timeline.driven.any():
        return np.empty(0), np.empty(0, dtype=int)
    order = np.flatnonzero(timeline.driven)[np.argsort(timeline.clock[timeline.driven], kind="stable")]
    clock = timeline.clock[order]
    chains, first = np.unique(timeline.chain[order], return_index=True)
    begin, end = clock[first], clock[np.append(first[1:], len(clock)) - 1]
    times = np.unique(np.concatenate([reading_clock, begin, end, timeline.sample_clock]))
    which = np.maximum(np.searchsorted(begin, times, side="right") - 1, 0)
    inside = (times >= begin[which]) & (times <= end[which])
    times, which = times[inside], which[inside]

    change = np.diff(timeline.reckon(times), axis=0)
    motion = np.hypot(change[:, 0], change[:, 1]) + np.abs(change[:, 2]) + CREEP * np.minimum(np.diff(times), 1.0)
    motion = np.append(0.0, np.cumsum(motion * (np.diff(which) == 0)))
    count = max(count, min(int(motion[-1] / LONGEST_STRIDE), MOST_KEYFRAMES))
    stretch = np.floor(motion * count / max(motion[-1], 1e-9))
    ranked = np.lexsort((~np.isin(times, reading_clock), stretch))
    chosen = np.isin(times, begin) | np.isin(times, end)
    chosen[ranked[np.unique(stretch[ranked], return_index=True)[1]]] = True
    chosen[:-1] |= np.diff(stretch) > 2  # both ends of a gap
    return times[chosen], chains[which[chosen]]


def _spots(node_clock: Floats, chain: Ints, timeline: Timeline, clock: Floats) -> dict[str, Any]:
    """The fields of `Spots` for times on the clock."""
    before = np.clip(np.searchsorted(node_clock, clock, side="right") - 1, 0, len(node_clock) - 1)
    after = np.minimum(before + 1, len(node_clock) - 1)
    share = np.clip((clock - node_clock[before]) / np.maximum(node_clock[after] - node_clock[before], 1e-9), 0, 1)
    apart = (chain[before] != chain[after]) | (share == 0)
    before = np.where(apart & (share > 0.5), after, before)
    after, share = np.where(apart, before, after), np.where(apart, 0.0, share)
    nodes, here = timeline.reckon(node_clock), timeline.reckon(clock)
    change, since = nodes[after] - nodes[before], here - nodes[before]
    detour = rotate((since - share[:, None] * change) * [1, 1, 0], -here[:, 2])
    return {"before": before, "after": after, "share": share, "arm": detour, "twist": since[:, 2], "turn": change[:, 2]}

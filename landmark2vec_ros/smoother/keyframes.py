"""Choosing a graph for a survey: a bounded number of keyframes, and a fair sample of the readings."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotate
from ..models import SIGNALS
from ..models.geometry import levelled
from ..survey import Survey
from .graph import NO_LOOPS, Graph, KnownPoses, LoopEnds, Loops, PathPoints, Readings
from .timeline import Timeline

BURST = 8  # timed scans without odometry are sampled in runs of this many, which smoothness can act on
LONGEST_STRIDE = 6.0  # m and rad between keyframes, which odometry can bridge
SHORTEST_LEVER = 0.02  # m
MOST_KEYFRAMES = 20_000  # along odometry


def sample_graph(
    survey: Survey, timeline: Timeline, keyframes: int, quota: int, rng: np.random.Generator, loops: Loops = NO_LOOPS
) -> Graph:
    """About `keyframes` along the odometry, one for each sampled scan without, and `quota` readings a landmark."""
    rows = _sample(survey, timeline, quota, rng)
    scan, clock = survey.scan[rows], timeline.of_readings(survey, rows)
    driven = timeline.driven[scan]
    loose = np.unique(scan[~driven])
    times, chain = _along_odometry(timeline, clock[driven], keyframes)
    loose_times, first = np.unique(timeline.clock[loose], return_index=True)
    node_clock, chain = np.append(times, loose_times), np.append(chain, timeline.chain[loose[first]])

    def hung(clock: Floats) -> dict[str, Any]:
        return _hung(node_clock, chain, timeline, clock)

    signal, points, value = SIGNALS[survey.signal], hung(clock), survey.value[rows]
    mount, bearing, lean = levelled(survey.mount[rows], survey.bearing[rows], survey.facing[rows], survey.tilt(rows))
    antennas = ~driven & (not signal.fades)
    lever = _levers(survey.mount[rows], timeline.chain[scan]) * antennas[:, None]
    points.update(value=value, level=signal.level(value), bearing=bearing, lean=lean, lever=lever)
    points["velocity"] = timeline.velocity(clock, 0.15) * (driven & (not signal.fades))[:, None]
    readings = Readings(**points, landmark=survey.landmark[rows], sensor=survey.sensor[rows])

    placed = np.flatnonzero(survey.has_position & (timeline.driven | np.isin(timeline.clock, loose_times)))
    known = KnownPoses(**hung(timeline.clock[placed]), pose=survey.known[placed], sigma=survey.known_sigma[placed])
    known = known.take(np.unique(known.nearest, return_index=True)[1])
    sweep = np.array([1.0, 1.0, 0.0]) * signal.fades  # the delay is that of the signal being fitted
    here, there = (
        LoopEnds(**hung(end), sigma=loops.sigma, patch=loops.patch, velocity=timeline.velocity(end, 1.0) * sweep)
        for end in loops.clock - timeline.delay
    )
    has_odometry = np.arange(len(chain)) < len(times)
    reckoned = timeline.reckon(node_clock), timeline.altitude(node_clock), np.isin(chain, timeline.chain[timeline.gyro])
    graph = Graph(node_clock, chain, has_odometry, *reckoned, readings, known, (here, there))
    mount = mount * np.where(graph.headed[readings.nearest, None], 1, [0, 0, 1])
    return replace(graph, readings=replace(readings, arm=readings.arm + mount))


def path_points(graph: Graph, timeline: Timeline, clock: Floats) -> PathPoints:
    """Where on a graph the base was at times on the clock."""
    return PathPoints(**_hung(graph.clock, graph.chain, timeline, clock))


def _levers(mount: Floats, chain: Ints) -> Floats:
    """(N, 2) mounts (N, 3) less their mean in each chain; zero where they are too close together to show a heading."""
    count = np.bincount(chain)[chain]
    lever = np.column_stack([axis - np.bincount(chain, axis)[chain] / count for axis in mount.T[:2]])
    return lever * (np.bincount(chain, (lever**2).sum(axis=1))[chain] > SHORTEST_LEVER**2 * count)[:, None]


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
    motion = np.hypot(change[:, 0], change[:, 1]) + np.abs(change[:, 2]) + np.abs(np.diff(timeline.altitude(times)))
    motion = np.append(0.0, np.cumsum(motion * (np.diff(which) == 0)))
    count = max(count, min(int(motion[-1] / LONGEST_STRIDE), MOST_KEYFRAMES))
    stretch = np.floor(motion * count / max(motion[-1], 1e-9))
    ranked = np.lexsort((~np.isin(times, reading_clock), stretch))
    chosen = np.isin(times, begin) | np.isin(times, end)
    chosen[ranked[np.unique(stretch[ranked], return_index=True)[1]]] = True
    chosen[:-1] |= np.diff(stretch) > 2  # both ends of a gap
    return times[chosen], chains[which[chosen]]


def _hung(node_clock: Floats, chain: Ints, timeline: Timeline, clock: Floats) -> dict[str, Any]:
    """The fields of `PathPoints` for times on the clock."""
    before = np.clip(np.searchsorted(node_clock, clock, side="right") - 1, 0, len(node_clock) - 1)
    after = np.minimum(before + 1, len(node_clock) - 1)
    share = np.clip((clock - node_clock[before]) / np.maximum(node_clock[after] - node_clock[before], 1e-9), 0, 1)
    apart = (chain[before] != chain[after]) | (share == 0)
    before = np.where(apart & (share > 0.5), after, before)
    after, share = np.where(apart, before, after), np.where(apart, 0.0, share)
    nodes, here = timeline.reckon(node_clock), timeline.reckon(clock)
    change, since = nodes[after] - nodes[before], here - nodes[before]
    detour = rotate((since - share[:, None] * change) * [1, 1, 0], -here[:, 2])
    z = timeline.altitude(node_clock)
    detour[:, 2] = timeline.altitude(clock) - z[before] - share * (z[after] - z[before])
    return {
        "before": before,
        "after": after,
        "share": share,
        "arm": detour,
        "turned": since[:, 2],
        "turn": change[:, 2],
    }

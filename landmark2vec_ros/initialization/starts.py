"""Cheap layouts to descend from. None is best everywhere, so the likelihood chooses among them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from ..arrays import Floats, Ints
from ..geometry import rotate
from ..models import MotionModel
from ..smoother.descent import descend
from ..smoother.known import robust_alignment
from ..smoother.problem import MOTION_NOISE, RARE, Problem
from ..smoother.state import YAW, State
from ..smoother.terms import readings
from .placement import complete, distances, place_landmarks, reseat, separation, sightings

PLANAR = [0, 1, YAW]
STAGE_DRIFT = 0.25  # rad of heading error, by the default motion model, that one stage of growth may add
MOST_STAGES = 10
LAXITY = 30.0  # times the typical noise at which a stage begins, so that a loop that closes is no blunder
STAGE_STEPS = 6
PAIR_LAGS = (1, 2, 3, 4, 6, 9)  # readings this far apart in time order are compared
PIVOTS = 100  # landmarks that the others are laid out from


def starts(problem: Problem, blank: State) -> Iterator[State]:
    """Layouts of a state in which nothing is placed, each in a frame of its own."""
    graph = problem.graph
    if "gain" in problem.priors and not blank.signal.metric:
        blank = with_plausible_gain(problem, blank)
    layout = geodesic_layout(problem, blank)
    yield complete(problem, blank.with_positions(layout))
    if graph.driven.any() or np.isfinite(graph.readings.bearing).any():
        yield complete(problem, blank.with_positions(layout * [1, -1, 1][: problem.dim]))
    if graph.driven.any():
        yield complete(problem, along_odometry(problem, blank))


def with_plausible_gain(problem: Problem, blank: State) -> State:
    """The gain, and with it the scale of all distances, that fits the first stretch of odometry best."""
    graph = problem.graph
    longest = np.flatnonzero(graph.chain == np.bincount(graph.chain[graph.driven]).argmax())
    part = problem.on(graph.between(longest[0], longest[0] + _stages(problem, blank, longest)[0]))
    if not len(part.graph.readings.level):
        return blank
    state = replace(blank, poses=np.insert(part.graph.reckoned, 2, 0.0, axis=1))
    level, everywhere = np.median(graph.readings.level), np.ones(len(blank.marks), dtype=bool)

    def misfit(gain: float) -> float:
        term = next(readings(part, place_landmarks(part, state.with_site(gain=gain), everywhere)))
        return term.loss(term.residual)

    gains = level - blank.site["slope"] * blank.signal.falloff(np.geomspace(1, 64, 7))
    return blank.with_site(gain=min(gains.tolist(), key=misfit))


def geodesic_layout(problem: Problem, state: State) -> Floats:
    """Landmarks (L, dim) by classical scaling of the shortest ways between them; NaN off the largest network."""
    gaps = _neighbour_distances(problem, state)
    group = connected_components(gaps, directed=False)[1]
    members = np.flatnonzero(group == np.bincount(group).argmax())
    pivots = np.sort(np.random.default_rng(0).permutation(len(members))[:PIVOTS])
    squares = dijkstra(gaps, directed=False, indices=members[pivots])[:, members] ** 2
    squares -= squares[:, pivots].mean(axis=1, keepdims=True)
    squares -= squares.mean(axis=0)
    values, vectors = (part[..., ::-1][..., : problem.dim] for part in np.linalg.eigh(-squares[:, pivots] / 2))
    layout = np.full((len(state.marks), problem.dim), np.nan)
    layout[members] = 0.0
    layout[members, : len(values)] = -squares.T @ vectors / (2 * np.sqrt(np.maximum(values, 1e-3 * values[0] + 1e-9)))
    return layout


def _neighbour_distances(problem: Problem, state: State) -> sparse.csr_matrix:
    """(L, L) distances between landmarks that were read at nearly the same time.

    Two bearings give one outright. Otherwise it is at most the sum of the two ranges, and equal to that when the
    robot passes between them, so a low quantile of the sums is taken.
    """
    graph, count = problem.graph, len(state.marks)
    order = np.lexsort((np.random.default_rng(0).random(len(graph.readings.level)), graph.readings.nearest))
    seen = graph.readings.take(order)
    node, distance = seen.nearest, distances(state, seen)
    a = np.concatenate([np.arange(max(len(node) - lag, 0)) for lag in PAIR_LAGS])
    b = np.concatenate([np.arange(lag, len(node)) for lag in PAIR_LAGS])
    usable = (graph.chain[node[a]] == graph.chain[node[b]]) & (seen.landmark[a] != seen.landmark[b])
    a, b = a[usable], b[usable]
    poses = seen.poses(np.insert(graph.reckoned, 2, 0.0, axis=1))[0]
    point = poses[:, :2] + rotate(sightings(state, seen), poses[:, YAW])
    sighted = np.linalg.norm(point[a] - point[b], axis=1)
    exact = np.isfinite(sighted) & (graph.driven[node[a]] | (node[a] == node[b]))
    gap = np.where(exact, sighted, distance[a] + distance[b] + separation(graph, node[a], node[b]))

    pair = np.minimum(seen.landmark[a], seen.landmark[b]) * np.int64(count) + np.maximum(
        seen.landmark[a], seen.landmark[b]
    )
    order = np.lexsort((gap, pair))
    pairs, first, size = np.unique(pair[order], return_index=True, return_counts=True)
    chosen = order[first + np.minimum(size // 8 + 1, size - 1)]
    ends, most = np.divmod(pairs, count), np.zeros(count)
    for end in ends:
        np.maximum.at(most, end, size)
    rare = size < RARE * np.minimum(most[ends[0]], most[ends[1]])
    length = gap[chosen] * np.where(rare, 4, 1) + 1e-3
    return sparse.csr_matrix((length, ends), shape=(count, count))


def along_odometry(problem: Problem, blank: State) -> State:
    """Each drive mapped by itself, and then laid on those before it by the landmarks that they share."""
    graph = problem.graph
    drives = [np.flatnonzero(graph.chain == chain) for chain in np.unique(graph.chain[graph.driven])]
    maps = [(nodes, _grow(problem, blank, nodes)) for nodes in sorted(drives, key=len, reverse=True)]
    merged, poses, marks = maps[0][1], blank.poses.copy(), blank.marks.copy()
    while maps:
        shared = [np.isfinite(marks[:, 0] + state.marks[:, 0]) for _, state in maps]
        best = int(np.argmax([both.sum() for both in shared]))
        (nodes, state), both = maps.pop(best), shared[best]
        if both.any():
            state = state.transformed(robust_alignment(state.marks[both, :2], marks[both, :2], "rigid", mirror=False))
        poses[nodes], marks = state.poses, np.where(np.isnan(marks[:, :1]), state.marks, marks)
    return replace(merged, poses=poses, marks=marks)


def _grow(problem: Problem, blank: State, nodes: Ints) -> State:
    """One drive, fitted a stretch at a time, so that each stretch is reckoned from a corrected pose."""
    drive = problem.graph.between(nodes[0], nodes[-1] + 1)
    state = replace(blank, poses=np.zeros((1, 4)))
    scales = ("bearing_noise",) if blank.signal.name == "rss" else ("bearing_noise", "noise")
    lax = {name: LAXITY * blank.noise[name] for name in scales if name in problem.typical}
    for end in _stages(problem, blank, nodes):
        part, known = (
            problem.on(drive.between(0, end)).holding(*MOTION_NOISE, "gain_spread", "slope_spread"),
            len(state.poses),
        )
        steps = state.motion.correct(*(column[known - 1 :] for column in part.graph.steps[1:]))
        yaw = state.poses[-1, YAW] + np.append(0.0, np.cumsum(steps[:, 2]))
        places = state.poses[-1, :3] + np.cumsum(rotate(steps * [1, 1, 0], yaw[:-1]), axis=0)
        state = replace(state, poses=np.vstack([state.poses, np.column_stack([places, yaw[1:]])]))
        state = place_landmarks(part, state, np.isnan(state.marks[:, 0]))
        unheard = np.isnan(state.marks)
        state = descend(part, replace(state, marks=np.nan_to_num(state.marks)).with_noise(**lax), STAGE_STEPS)
        state = reseat(part, state)
        state = replace(state, marks=np.where(unheard, np.nan, state.marks))
    return state


def _stages(problem: Problem, blank: State, nodes: Ints) -> list[int]:
    """Where a drive's stretches end, counted from its first keyframe."""
    if blank.signal.name == "rss":  # a part of a drive says too little to correct odometry by
        return [len(nodes)]
    _, steps, seconds = problem.graph.between(nodes[0], nodes[-1] + 1).steps
    variance = np.append(0.0, np.cumsum(MotionModel().variance(steps, seconds)[:, 2]))
    count = int(min(variance[-1] / STAGE_DRIFT**2, MOST_STAGES * len(nodes) / len(problem.graph))) + 1
    return sorted({*np.searchsorted(variance, variance[-1] * np.arange(1, count) / count).clip(2).tolist(), len(nodes)})

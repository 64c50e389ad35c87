"""Anchors and known poses: the frame that they give, and the hold that they have on the fit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..geometry import Alignment, Transform, align, spanned_dimensions, wrap
from ..initialization.placement import complete, steer
from .descent import likeliest, misfits
from .problem import Problem
from .state import YAW, State
from .uncertainty import sigmas

TRIALS = 40  # of a robust alignment
MISTYPED = 6.0  # an anchor is outvoted if it is off by this many times both its own sigma and the median anchor's miss
LEAST_MISS = 0.5  # m; and by this much
MOST_STRETCH = 1.3  # between known points and a map in metres, past which the points are not believed


def tied_down(problem: Problem, state: State, anchors: Floats) -> tuple[Problem, State, Floats]:
    """The fit in the frame of the known points and bent to them, and the anchors that were not outvoted.

    An anchor is outvoted if the map made without it disagrees, and holding it spoils the fit of its readings.
    """
    state = into_frame(problem, state, anchors)

    def holding(anchors: Floats) -> tuple[Problem, State, Floats]:
        held = pinned(problem, state, anchors)
        return held, likeliest(held, framed_starts(held, state, anchors)), anchors

    every = holding(anchors)
    doubted = np.isfinite(anchors[:, 0]) & ~believed(state, anchors, sigmas(problem, state, framed=False)[0])
    if not doubted.any():
        return every
    rest = holding(np.where(doubted[:, None], np.nan, anchors))
    cost = -np.diff(misfits(every[0], [every[1], rest[1]]))[0]
    return (
        rest
        if cost > np.bincount(problem.graph.readings.landmark, problem.weight, len(doubted))[doubted].sum()
        else every
    )


def robust_alignment(source: Floats, target: Floats, kind: Alignment, *, mirror: bool) -> Transform:
    """`align` for the points that agree with each other, found by the least median of squares."""
    rng, least = np.random.default_rng(0), source.shape[1] + mirror
    if len(source) <= least:
        return align(source, target, kind, mirror=mirror)
    samples = (rng.permutation(len(source))[:least] for _ in range(TRIALS))
    trials = (align(source[rows], target[rows], kind, mirror=mirror) for rows in samples)
    rank = max(len(source) // 2, least - 1)
    miss = min((np.linalg.norm(trial(source) - target, axis=1) for trial in trials), key=lambda m: np.sort(m)[rank])
    agreeing = miss <= MISTYPED * np.sort(miss)[rank] + LEAST_MISS
    return align(source[agreeing], target[agreeing], kind, mirror=mirror)


def known_points(problem: Problem, state: State, anchors: Floats) -> tuple[Floats, Floats]:
    """Where the state has the anchors and then the known poses, and where they are: each (N, 3). A z may be NaN."""
    given, known = np.isfinite(anchors[:, 0]), problem.graph.known
    found = np.vstack([state.marks[given, :3], known.poses(state.poses)[0][:, :3]])
    return found, np.vstack([anchors[given], known.pose[:, :3]])


def fixes_frame(problem: Problem, state: State, anchors: Floats) -> bool:
    """Whether the known points leave the map no freedom to move or turn in the plane."""
    points = known_points(problem, state, anchors)[1]
    return spanned_dimensions(points[:, :2]) > 0 or bool(np.isfinite(problem.graph.known.pose[:, YAW]).any())


def into_frame(problem: Problem, state: State, anchors: Floats) -> State:
    """The map moved onto the known points, and scaled to them if it has no scale or they do not contradict it."""
    graph = problem.graph
    found, given = known_points(problem, state, anchors)
    handed = bool(graph.driven.any() or np.isfinite(graph.readings.bearing).any())
    if problem.dim == 3 and not handed and np.isfinite(given[:, 2]).sum() > 2:
        found, given = (points[np.isfinite(given[:, 2])] for points in (found, given))
    else:
        state = _levelled(state, found[:, 2], given[:, 2]) if problem.dim == 3 else state
        found, given = found[:, :2], given[:, :2]
    if spanned_dimensions(given) == 0:
        turns = (graph.known.pose[:, YAW] - graph.known.poses(state.poses)[0][:, YAW])[:, None]
        turn = np.exp(1j * np.angle(np.nansum(np.exp(1j * wrap(turns)))))
        matrix = np.array([[turn.real, turn.imag], [-turn.imag, turn.real]])
        return state.transformed(Transform(matrix, given[0, :2] - found[0, :2] @ matrix))
    transform = robust_alignment(found, given, "similarity", mirror=not handed)
    if (state.signal.metric or graph.driven.any()) and not 1 / MOST_STRETCH < transform.scale < MOST_STRETCH:
        transform = robust_alignment(found, given, "rigid", mirror=not handed)
    return state.transformed(transform)


def _levelled(state: State, found: Floats, given: Floats) -> State:
    """The map raised to the known heights, and turned upside down if they say so."""
    both = np.isfinite(given)
    if not both.any():
        return state
    found, given = found[both], given[both]
    sign = -1.0 if (found - found.mean()) @ (given - given.mean()) < 0 else 1.0
    return state.transformed(Transform(np.diag([1, 1, sign]), np.array([0, 0, np.median(given - sign * found)])))


def believed(state: State, anchors: Floats, sigma: Floats) -> Bools:
    """(L,) the anchors that a map, made without them and moved into their frame, does not outvote."""
    miss = np.linalg.norm(state.marks[:, :2] - anchors[:, :2], axis=1)
    given = np.isfinite(miss)
    if not given.any():
        return given
    usual = np.median(miss[given]) if given.sum() > 2 else 0.0
    return given & ~(miss > np.maximum(MISTYPED * np.maximum(sigma, usual), LEAST_MISS))


def pinned(problem: Problem, state: State, anchors: Floats) -> Problem:
    """The problem with the anchors held and the known poses acting. Two known places give the scale as well."""
    free_marks, priors = problem.free_marks.copy(), dict(problem.priors)
    free_marks[:, :3] &= np.isnan(anchors)
    if spanned_dimensions(known_points(problem, state, anchors)[1][:, :2]) > 0:
        priors |= problem.scale_priors
    return replace(problem, free_marks=free_marks, priors=priors, posed=True)


def framed_starts(problem: Problem, moved: State, anchors: Floats) -> Iterator[State]:
    """Starts in the known frame: the map that was moved there, and one laid out from the known points alone."""
    graph, known = problem.graph, problem.graph.known
    yield moved.with_positions(np.where(np.isnan(anchors), moved.marks[:, :3], anchors))
    marks, poses = moved.marks.copy(), np.zeros_like(moved.poses)
    marks[:, : problem.dim] = poses[:, : problem.dim] = np.nan
    marks[:, :3] = np.where(np.isnan(anchors), marks[:, :3], anchors)
    marks[np.isfinite(marks[:, 0]), 2] = np.nan_to_num(marks[np.isfinite(marks[:, 0]), 2])
    poses[known.nearest, : problem.dim] = np.nan_to_num(known.pose[:, : problem.dim])
    state = steer(graph, replace(moved, marks=marks, poses=poses), np.isfinite(poses[:, 0]))
    headed = known.take(np.isfinite(known.pose[:, YAW]))
    state.poses[headed.nearest, YAW] = headed.pose[:, YAW]
    yield complete(problem, state)

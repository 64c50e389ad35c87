"""A path from odometry and loop closures alone, for readings that say too little to correct odometry as they come."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..models import MotionModel, robust_loss
from ..models.motion import BIAS_SPREAD, MOST_DRIFT, NOISE_TERMS, reckon
from ..smoother.factors import LOOP_GATE, closed_loops
from ..smoother.graph import Graph
from ..smoother.optimizer import descend
from ..smoother.problem import Problem
from ..smoother.variables import State, own
from .drives import drive_by_drive, reckoned
from .placement import complete, place_landmarks, reseat

SLACK = 0.04  # of a loop's length, by which it may stay open until odometry's bias is known
MANY_STRETCHES = 5  # left open, which chance matches seldom explain


def with_closed_loops(problem: Problem, blank: State) -> State:
    """The path of all drives with odometry, and no landmark placed.

    Poor odometry, or a drive laid in the wrong place, leaves many loops open. Path loss may then bring them in reach.
    """
    state = drive_by_drive(problem, blank, _closed_drive)
    state = replace(_closed(problem, state) if len(state.drift) > 1 else state, landmarks=blank.landmarks)
    if (left := _open_stretches(problem, state)) < MANY_STRETCHES:
        return state
    rival = _by_path_loss(problem, blank)
    return rival if 2 * _open_stretches(problem, rival) < left else state


def _by_path_loss(problem: Problem, blank: State) -> State:
    """The path fitted to poor odometry and to path loss as if there were no walls, and only then to the loops."""
    poor, (here, there) = (
        {name: 2 * getattr(MotionModel(), name) for name in ("yaw_noise", "turn_noise")},
        problem.graph.loops,
    )
    unlooped = problem.on(replace(problem.graph, loops=(here.take(np.arange(0)), there.take(np.arange(0)))))
    unlooped = unlooped.holding(*NOISE_TERMS, "gain_spread", "delay")
    state = drive_by_drive(
        problem, blank, lambda drive, _: _placed(drive, replace(blank, poses=reckoned(drive.graph, blank)))
    )
    shares = [own("correlated_share", sensor) for sensor in blank.sensors]
    state = complete(unlooped, state.with_noise(**poor, **dict.fromkeys(shares, 0.0)))
    for _ in range(2):
        state = reseat(unlooped, descend(unlooped, state, 6))
    state = replace(state, landmarks=blank.landmarks).with_noise(**dict.fromkeys(shares, 1.0))
    return _closed(problem.holding(*poor), state)


def _closed_drive(drive: Problem, blank: State) -> State:
    state = _searched_bias(drive, blank) if len(drive.graph.loops[0]) else blank
    return _placed(drive, _closed(drive, replace(state, poses=reckoned(drive.graph, state))))


def _placed(drive: Problem, state: State) -> State:
    return place_landmarks(drive, state, np.isnan(state.landmarks[:, 0]))


def _open_stretches(problem: Problem, state: State) -> int:
    """How many stretches of matches the path leaves open."""
    patch = problem.graph.loops[0].patch
    return int((np.bincount(patch, 0.5 - closed_loops(problem, state)) > 0).sum())


def _searched_bias(drive: Problem, state: State) -> State:
    """The steady drift and turn scale, on a grid, with which a drive's loops come nearest to closing.

    A stretch of matches is true or false as a whole, so it counts once.
    """
    graph, (here, there), number = drive.graph, drive.graph.loops, drive.graph.chain[0]
    drifts, turn_scales = (
        np.linspace(-MOST_DRIFT, MOST_DRIFT, 241),
        1 + BIAS_SPREAD["turn_scale"] * np.linspace(-4, 4, 17),
    )
    sigma, (mean, deviation) = np.hypot(here.sigma, SLACK * _loop_lengths(graph)), drive.drift[:, number]

    # A route that curves steadily looks just like drift, so odometry may also be right as it is.
    prior = np.minimum(robust_loss((drifts - mean) / deviation), robust_loss(np.hypot(drifts / deviation, 2)))

    def loss(turn_scale: Any) -> Floats:
        motion = replace(state.motion, drift=drifts[:, None], turn_scale=turn_scale)
        path = reckon(motion.correct(*graph.steps[1:]))[..., :2]
        gap = np.linalg.norm(path[:, here.nearest] - path[:, there.nearest], axis=-1)
        loss: Any = robust_loss(np.minimum(gap / sigma, LOOP_GATE)) @ (1 / np.bincount(here.patch)[here.patch])
        return loss + prior + ((turn_scale - 1) / BIAS_SPREAD["turn_scale"]) ** 2 / 2

    row, column = divmod(int(np.argmin([loss(value) for value in turn_scales])), len(drifts))
    found = np.where(np.arange(len(state.drift)) == number, drifts[column], state.drift)
    return replace(state, drift=found).with_site(turn_scale=turn_scales[row])


def _closed(problem: Problem, state: State) -> State:
    """The path fitted to odometry and loops. Long loops are tightened last, so that a false one stays open."""
    graph, (here, there) = problem.graph, problem.graph.loops
    problem = replace(problem, free_landmarks=np.zeros_like(problem.free_landmarks))
    fitted = replace(state, poses=np.nan_to_num(state.poses), landmarks=np.nan_to_num(state.landmarks))
    for slack in SLACK * np.array([1.0, 0.3, 0.1, 0.0]):
        loosened = replace(here, sigma=np.hypot(here.sigma, slack * _loop_lengths(graph)))
        path = replace(graph, readings=graph.readings.take(np.arange(0)), loops=(loosened, there))
        fitted = descend(problem.on(path), fitted, 3)
    return replace(fitted, poses=np.where(np.isnan(state.poses), np.nan, fitted.poses), landmarks=state.landmarks)


def _loop_lengths(graph: Graph) -> Floats:
    """(N,) m driven from one end of each loop to the other; between drives, from the start of each to its end."""
    travel = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(graph.reckoned[:, :2], axis=0), axis=1) * graph.linked))
    travel -= travel[np.searchsorted(graph.chain, graph.chain)]
    first, second = (end.nearest for end in graph.loops)
    return np.abs(travel[first] + np.where(graph.chain[first] == graph.chain[second], -1, 1) * travel[second])

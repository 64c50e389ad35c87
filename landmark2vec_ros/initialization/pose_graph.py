"""A path from odometry and loop closures alone, for readings that say too little to correct odometry as they come."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..models import robust_loss
from ..models.motion import BIAS_SPREAD, MOST_DRIFT, reckon
from ..smoother.factors import LOOP_GATE
from ..smoother.graph import Graph
from ..smoother.optimizer import descend
from ..smoother.problem import Problem
from ..smoother.variables import State
from .drives import drive_by_drive, reckoned
from .placement import place_landmarks

SLACK = 0.04  # of a loop's length, by which it may stay open until odometry's bias is known


def with_closed_loops(problem: Problem, blank: State) -> State:
    """The path of all drives with odometry, and no landmark placed."""
    state = drive_by_drive(problem, blank, _closed_drive)
    return replace(_closed(problem, state) if len(state.drift) > 1 else state, landmarks=blank.landmarks)


def _closed_drive(drive: Problem, blank: State) -> State:
    state = _searched_bias(drive, blank) if len(drive.graph.loops[0]) else blank
    state = _closed(drive, replace(state, poses=reckoned(drive.graph, state)))
    return place_landmarks(drive, state, np.isnan(state.landmarks[:, 0]))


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

"""A layout grown along odometry: each drive by itself, and then all laid together."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import compose, robust_align
from ..models import MotionModel, robust_loss
from ..models.motion import BIAS_SPREAD, MOST_DRIFT, NOISE_TERMS, reckon
from ..smoother.factors import LOOP_GATE, loop_correlation
from ..smoother.graph import Graph
from ..smoother.optimizer import descend
from ..smoother.problem import Problem
from ..smoother.variables import YAW, State
from .placement import place_landmarks, reseat

PLANAR = [0, 1, YAW]
STAGE_DRIFT = 0.25  # rad of heading error, by the default motion model, that one stage of growth may add
MOST_STAGES = 10
LAXITY = 30.0  # times the typical noise at which a stage begins, so that a loop that closes is no blunder
STAGE_STEPS = 6
SLACK = 0.04  # of a loop's length, by which a search of the odometry's bias may leave it open


def along_odometry(problem: Problem, blank: State) -> State:
    """Each drive mapped by itself, and then laid on those before it by the loops or else the landmarks they share."""
    graph, (here, there) = problem.graph, problem.graph.loops
    problem, grow = (
        problem.holding(*NOISE_TERMS, "gain_spread", "slope_spread"),
        _by_loops if blank.signal.fades else _grown,
    )
    waiting = {
        drive: grow(problem.on(graph.between(nodes.start, nodes.stop)), blank)
        for drive, nodes in enumerate(graph.drives)
    }
    poses, landmarks, drift = blank.poses.copy(), blank.landmarks.copy(), blank.drift.copy()
    merged = max(waiting.values(), key=lambda state: len(state.poses))

    def pairs(drive: int) -> tuple[Floats, Floats]:
        """The same points (N, 2) in a waiting drive and in the map so far."""
        own, state = np.full_like(poses, np.nan), waiting[drive]
        own[graph.drives[drive]] = state.poses
        ends = np.append(here.nearest, there.nearest), np.append(there.nearest, here.nearest)
        for source, target in ((own[ends[0]], poses[ends[1]]), (state.landmarks, landmarks)):
            both = np.isfinite(source[:, 0] + target[:, 0])
            if both.sum() > STAGE_STEPS:
                break
        return source[both, :2], target[both, :2]

    while waiting:
        drive = max(waiting, key=lambda drive: (len(pairs(drive)[0]), len(waiting[drive].poses)))
        (source, target), state = pairs(drive), waiting.pop(drive)
        if len(source):
            state = state.transformed(robust_align(source, target, "rigid", mirror=False)[0])
        poses[graph.drives[drive]], drift[drive] = state.poses, state.drift[drive]
        landmarks = np.where(np.isnan(landmarks[:, :1]), state.landmarks, landmarks)
    state = replace(merged, poses=poses, landmarks=landmarks, drift=drift)
    if len(here) and len(graph.drives) > 1:
        state = replace(_closed(problem, state), landmarks=blank.landmarks)
    return state


def reckoned(graph: Graph, state: State, known: int) -> Floats:
    """Poses (K, 4) of one drive's graph: the first `known` of the state, and from there by odometry less its bias."""
    motion = replace(state.motion, drift=state.drift[graph.chain[0]])
    path = reckon(motion.correct(*(column[known - 1 :] for column in graph.steps[1:])))
    last = state.poses[known - 1]
    return np.vstack([state.poses[:known], np.insert(compose(last[PLANAR], path[1:]), 2, last[2], axis=1)])


def _grown(drive: Problem, blank: State) -> State:
    """One drive, fitted a stretch at a time, so that each stretch is reckoned from a corrected pose."""
    state = replace(blank, poses=np.zeros((1, 4)))
    lax = {name: LAXITY * blank.noise[name] for name in ("bearing_noise", "noise") if name in drive.typical}
    for end in stages(drive.graph):
        part = drive.on(drive.graph.between(0, end))
        state = replace(state, poses=reckoned(part.graph, state, len(state.poses)))
        state = place_landmarks(part, state, np.isnan(state.landmarks[:, 0]))
        unheard = np.isnan(state.landmarks)
        state = descend(part, replace(state, landmarks=np.nan_to_num(state.landmarks)).with_noise(**lax), STAGE_STEPS)
        state = reseat(part, state)
        state = replace(state, landmarks=np.where(unheard, np.nan, state.landmarks))
    return state


def stages(drive: Graph) -> list[int]:
    """The keyframes at which the stretches of one drive end."""
    variance = np.append(0.0, np.cumsum(MotionModel().variance(*drive.steps[1:])[:, 2]))
    count = int(min(variance[-1] / STAGE_DRIFT**2, MOST_STAGES)) + 1
    return sorted({*np.searchsorted(variance, variance[-1] * np.arange(1, count) / count).clip(2).tolist(), len(drive)})


def _by_loops(drive: Problem, blank: State) -> State:
    """One drive whose readings say too little to correct a stretch of odometry by, with its loops closed."""
    state = replace(blank, poses=np.zeros((1, 4)))
    if len(drive.graph.loops[0]):
        state = _searched_bias(drive, state)
    state = _closed(drive, replace(state, poses=reckoned(drive.graph, state, 1)))
    return place_landmarks(drive, state, np.isnan(state.landmarks[:, 0]))


def _searched_bias(drive: Problem, state: State) -> State:
    """The steady drift and turn scale, on a grid, with which a drive's loops come nearest to closing."""
    graph, (here, there), number = drive.graph, drive.graph.loops, drive.graph.chain[0]
    drift, turn_scale = np.linspace(-MOST_DRIFT, MOST_DRIFT, 241), np.linspace(0.6, 1.4, 33)
    scale = np.hypot(here.sigma, SLACK * _loop_lengths(graph))
    _, step, seconds = graph.steps
    mean, deviation = drive.drift[:, number]

    def loss(turn_scale: Any) -> Floats:
        motion = replace(state.motion, drift=drift[:, None], turn_scale=turn_scale)
        path = reckon(motion.correct(step, seconds))[..., :2]
        gap = np.linalg.norm(path[:, here.nearest] - path[:, there.nearest], axis=-1)
        priors: Any = robust_loss((drift - mean) / deviation) + robust_loss(
            (turn_scale - 1) / BIAS_SPREAD["turn_scale"]
        )
        return robust_loss(np.minimum(gap / scale, LOOP_GATE)) @ loop_correlation(here).weight + priors

    row, column = divmod(int(np.argmin([loss(value) for value in turn_scale])), len(drift))
    found = np.where(np.arange(len(state.drift)) == number, drift[column], state.drift)
    return replace(state, drift=found).with_site(turn_scale=turn_scale[row])


def _closed(problem: Problem, state: State) -> State:
    """The path fitted to odometry and loops alone. Long loops are tightened last, so that a false one stays open."""
    graph, (here, there) = problem.graph, problem.graph.loops
    fitted = replace(state, poses=np.nan_to_num(state.poses), landmarks=np.nan_to_num(state.landmarks))
    for slack in SLACK * np.array([1.0, 0.3, 0.1, 0.0]):
        loosened = replace(here, sigma=np.hypot(here.sigma, slack * _loop_lengths(graph)))
        path = replace(graph, readings=graph.readings.take(np.arange(0)), loops=(loosened, there))
        fitted = descend(
            replace(problem.on(path), typical={}, free_landmarks=problem.free_landmarks & False), fitted, 3
        )
    return replace(fitted, poses=np.where(np.isnan(state.poses), np.nan, fitted.poses), landmarks=state.landmarks)


def _loop_lengths(graph: Graph) -> Floats:
    """(N,) m driven from one end of each loop to the other; between drives, from the start of each to its end."""
    travel = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(graph.reckoned[:, :2], axis=0), axis=1) * graph.linked))
    travel -= travel[np.searchsorted(graph.chain, graph.chain)]
    first, second = (end.nearest for end in graph.loops)
    return np.abs(travel[first] + np.where(graph.chain[first] == graph.chain[second], -1, 1) * travel[second])

"""Drives with odometry: the path of one, and several laid into one frame."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..geometry import Transform, compose, robust_align
from ..models.motion import reckon
from ..smoother.graph import Graph
from ..smoother.problem import Problem
from ..smoother.variables import YAW, State

LEVERAGE = 0.2**-2  # per rad², the information on its heading with which loops can place a drive


def reckoned(drive: Graph, state: State, known: int = 0) -> Floats:
    """Poses (K, 4) of one drive: the first `known` of the state, and from there by odometry less its bias."""
    poses = state.poses[:known] if known else np.zeros((1, 4))
    motion = replace(state.motion, drift=state.drift[drive.chain[0]])
    path = reckon(motion.correct(*(column[len(poses) - 1 :] for column in drive.steps[1:])))
    z = poses[-1, 2] + motion.scale * (drive.altitude[len(poses) :] - drive.altitude[len(poses) - 1])
    return np.vstack([poses, np.insert(compose(poses[-1, [0, 1, YAW]], path[1:]), 2, z, axis=1)])


def drive_by_drive(problem: Problem, blank: State, mapped: Callable[[Problem, State], State]) -> State:
    """Each drive mapped by itself, and then laid on those before it by the loops or else the landmarks they share."""
    graph, (here, there) = problem.graph, problem.graph.loops
    parts = (problem.on(graph.between(nodes.start, nodes.stop)) for nodes in graph.drives)
    waiting = {drive: mapped(part, blank) for drive, part in enumerate(parts)}
    poses, landmarks, drift = blank.poses.copy(), blank.landmarks.copy(), blank.drift.copy()
    longest = max(waiting.values(), key=lambda state: len(state.poses))
    near, far = np.append(here.nearest, there.nearest), np.append(there.nearest, here.nearest)

    def shared(drive: int) -> tuple[float, Floats, Floats]:
        """How firmly loops hold a waiting drive's heading, and the same points (N, 2) in it and in the map so far."""
        state, joined = waiting[drive], (graph.chain[near] == drive) & np.isfinite(poses[far, 0])
        source, target = state.poses[near[joined] - graph.drives[drive].start, :2], poses[far[joined], :2]
        if len(source) > 2 and (leverage := len(source) * source.var(axis=0).sum() / np.mean(here.sigma**2)) > LEVERAGE:
            return leverage, source, target
        both = np.isfinite(state.landmarks[:, 0] + landmarks[:, 0])
        return 0.0, state.landmarks[both, :2], landmarks[both, :2]

    while waiting:
        offers = {drive: shared(drive) for drive in waiting}
        drive = max(offers, key=lambda drive: (offers[drive][0], len(offers[drive][1]), len(waiting[drive].poses)))
        (_, source, target), state = offers[drive], waiting.pop(drive)
        if len(source):
            state = state.transformed(robust_align(source, target, "rigid", mirror=False)[0])
        rise = (landmarks - state.landmarks)[np.isfinite(state.landmarks[:, 0] + landmarks[:, 0]), 2]
        if len(rise) and problem.dim == 3:
            state = state.transformed(Transform(np.eye(3), np.array([0.0, 0.0, np.median(rise)])))
        poses[graph.drives[drive]], drift[drive] = state.poses, state.drift[drive]
        landmarks = np.where(np.isnan(landmarks[:, :1]), state.landmarks, landmarks)
    return replace(longest, poses=poses, landmarks=landmarks, drift=drift)

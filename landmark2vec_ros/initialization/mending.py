"""Folds that descent leaves in a large map without odometry."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Bools
from ..smoother.factors import readings
from ..smoother.optimizer import descend, losses
from ..smoother.problem import Problem
from ..smoother.variables import State
from .placement import ROUNDS, complete, place_landmarks, place_path, reseat

FOLDED = 0.05  # share of outliers, beyond twice the usual, that shows a fold
LOCAL = 0.2  # share of the scans, at most, that read a landmark which can be folded away


def along_folds(problem: Problem, state: State) -> Bools:
    """(L,) landmarks that are read in only a small part of the site, and have far more outliers than is usual."""
    graph, count = problem.graph, len(state.landmarks)
    heard = np.bincount(graph.readings.landmark, minlength=count)
    outliers = np.bincount(graph.readings.landmark, ~next(readings(problem, state)).inliers(), count)
    usual = np.median(outliers / np.maximum(heard, 1))
    return (outliers > (FOLDED + 2 * usual) * heard + 2) & (heard < LOCAL * len(graph)) & ~graph.driven.any()


def mended(problem: Problem, state: State) -> State:
    """The state with its folds laid out again from the sound map around them, if that fits better."""
    seen = problem.graph.readings
    for _ in range(3):
        loose = np.bincount(seen.nearest, along_folds(problem, state)[seen.landmark], len(state.poses)) > 0
        if not loose.any():
            break
        inside = np.bincount(seen.landmark, loose[seen.nearest] - 0.5, len(state.landmarks)) > 0
        landmarks, poses = state.landmarks.copy(), state.poses.copy()
        landmarks[inside & problem.unanchored, : problem.dim] = poses[loose, : problem.dim] = np.nan
        patched = _regrown(problem, replace(state, landmarks=landmarks, poses=poses))
        for _ in range(2):
            patched = descend(problem, reseat(problem, patched), 2)
        if np.diff(losses(problem, [state, patched]))[0] >= 0:
            break
        state = patched
    return state


def _regrown(problem: Problem, state: State) -> State:
    """Like `complete` for untimed scans, but a point waits until enough others are placed to leave it no choice."""
    graph, seen = problem.graph, problem.graph.readings
    for _ in range(2 * ROUNDS):
        ready = np.bincount(seen.nearest, np.isfinite(state.landmarks[seen.landmark, 0]), len(graph)) > problem.dim
        state = place_path(problem, state, ready & np.isnan(state.poses[:, 0]), pooled=False)
        support = np.bincount(seen.landmark, np.isfinite(state.poses[seen.nearest, 0]), len(state.landmarks))
        support *= np.isnan(state.landmarks[:, 0])
        if not support.any():
            break
        state = place_landmarks(problem, state, support > support.max() / 2)
    return complete(problem, state)

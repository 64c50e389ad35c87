"""The heights of sighted landmarks in 3-D. Bearings say nothing of them, nor a level flight of up and down."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..arrays import Floats
from ..geometry import rotate
from ..models.geometry import bearing_of
from ..smoother import optimizer
from ..smoother.factors import readings
from ..smoother.optimizer import descend
from ..smoother.problem import Problem
from ..smoother.variables import YAW, State, plain
from .placement import distances

ELEVATIONS = np.linspace(0.1, 1.4, 8)  # rad, tried above and below one sighting


def elevated(problem: Problem, state: State) -> tuple[State, Floats]:
    """The state with each sighted landmark above or below its sensors, as fits best; and (L,) the doubt left, m²."""
    seen, count = problem.graph.readings, len(state.landmarks)
    if problem.dim == 2 or not problem.graph.has_bearings:
        return state, np.zeros(count)
    sighted = seen.take(np.isfinite(seen.bearing))
    landmarks, first, size = np.unique(np.sort(sighted.landmark), return_index=True, return_counts=True)
    typical = state.mounted(sighted.take(np.lexsort((sighted.level, sighted.landmark))[first + size // 2]))
    pose, distance = typical.poses(state.poses)[0], distances(state, typical)

    def at(elevation: float) -> State:
        ahead, positions = (
            np.outer(distance, [np.cos(elevation), 0.0, np.sin(elevation)]),
            state.landmarks[:, :3].copy(),
        )
        aside = typical.bearing - bearing_of(ahead, 0.0, typical.lean)
        positions[landmarks] = pose[:, :3] + rotate(ahead, pose[:, YAW] + aside)
        return state.with_positions(positions)

    def loss(each: State, kinds: int) -> Floats:
        parts = zip(readings(problem, each), (seen, sighted)[:kinds], strict=False)
        return np.sum([np.bincount(rows.landmark, part.losses(part.residual), count) for part, rows in parts], axis=0)

    def best(states: list[State], kinds: int = 2) -> tuple[State, Floats]:
        losses = np.array([loss(each, kinds) for each in states])
        chosen = np.array([each.landmarks for each in states])[losses.argmin(axis=0), np.arange(count)]
        return replace(states[0], landmarks=chosen), losses

    held = replace(problem.holding(*map(plain, (*problem.typical, *problem.terms))), path_held=True)
    rivals = [state, *(descend(held, best([at(side * each) for each in ELEVATIONS])[0], 5) for side in (-1, 1))]
    chosen, losses = best(rivals)
    # The path's headings may have given way to a wrong one, so where the ranges alone disagree, it is fitted too.
    by_range = best(rivals, 1)[0]
    if np.abs(by_range.landmarks - chosen.landmarks).max() > np.median(distance) / 4:
        refitted = [descend(problem, each, 4) for each in (chosen, by_range)]
        chosen = refitted[int(optimizer.losses(problem, refitted).argmin())]
        rivals = [replace(chosen, landmarks=each.landmarks) for each in (chosen, *rivals[1:])]
        losses = best(rivals)[1]
    squares = [((each.landmarks - chosen.landmarks)[:, :3] ** 2).sum(axis=1) for each in rivals]
    return chosen, (softmax(-losses / 2, axis=0) * squares).sum(axis=0)

"""Corridors that are ranged with no odometry: each may be its own mirror image, and so may all that lies past it.

Ranges from a straight path say nothing of left and right. Only the few that reach round a corner do, and descent never
crosses from one answer to the other, so each reflection is fitted in turn.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats
from ..geometry import align
from ..smoother.optimizer import descend, losses
from ..smoother.problem import Problem
from ..smoother.variables import State
from .placement import distances, reseat

MOST_CORRIDORS, ROUNDS, TRIES = 6, 4, 60
WIDTH = 0.1  # of the median range: how far a corridor's path is from its line
STRIDE, MOST_STRIDES = 0.15, 20  # of the median range, by which anchors draw a map at a time
TEMPERATURE = 0.01  # loss for each reading by which a rival is e times less likely, as none is fitted to the end


def reflected(problem: Problem, state: State, rng: np.random.Generator) -> tuple[State, Floats]:
    """The best of a planar state's reflections, and (L,) the variance that the others leave."""
    temperature = TEMPERATURE * len(problem.graph.readings) / (3 if problem.priors else 1)

    def fitted(each: State) -> State:
        return descend(problem, reseat(problem, descend(problem, each, 3)), 4)

    # The search keeps to layouts that hold every anchor. The first rival may have outvoted some.
    rivals = [state, fitted(_drawn_onto_priors(problem, state))]
    for _ in range(ROUNDS):
        tried = [
            rivals[1],
            *(fitted(_drawn_onto_priors(problem, each)) for each in _reflections(problem, rivals[1], rng)),
        ]
        loss = losses(problem, tried)
        best_tried = tried.pop(int(loss.argmin()))
        rivals = [state, fitted(best_tried), *tried, *rivals[2:]]
        if loss.min() > loss[0] - temperature / 10:
            break
    loss = losses(problem, rivals)
    state = rivals[loss.argmin()]
    best, odds = state.landmarks[:, :2], np.exp((loss.min() - loss) / temperature)
    layouts = [each.landmarks[:, :2] for each in rivals]
    misses = np.array([align(each, best, "none" if problem.priors else "rigid")(each) - best for each in layouts])
    return state, odds @ (misses**2).sum(axis=2) / odds.sum()


def _reflections(problem: Problem, state: State, rng: np.random.Generator) -> Iterator[State]:
    path, reach = state.poses[:, :2] @ [1, 1j], float(np.median(distances(state, problem.graph.readings)))
    nearest = np.append(np.arange(len(path)), cKDTree(state.poses[:, :2]).query(state.landmarks[:, :2])[1])
    points = np.append(path, state.landmarks[:, :2] @ [1, 1j])
    for centre, along, inside in _corridors(path, reach, rng):
        local, own = (points - centre) / along, inside[nearest]
        past = ~own & (local.real[nearest] > 0)
        for mirrored in (own, past, own | past) if 0 < past.sum() < (~own).sum() else (own,):
            moved = centre + along * np.where(mirrored, local.conj(), local)
            poses, landmarks = np.split(np.column_stack([moved.real, moved.imag]), [len(path)])
            yield replace(state, poses=np.hstack([poses, state.poses[:, 2:]])).with_positions(landmarks)


def _drawn_onto_priors(problem: Problem, state: State) -> State:
    """The map drawn onto its anchors a little at a time, so that it bends wherever the readings let it."""
    priors, start = problem.priors, state.landmarks[:, :3]
    if priors is None or not priors.given.any():
        return state
    way = priors.mean - start
    reach = float(np.median(distances(state, problem.graph.readings)))
    steps = int(min(np.nanmax(np.abs(way)) / (STRIDE * reach), MOST_STRIDES)) + 1
    fixed = problem.holding(*problem.typical, *problem.terms)
    for share in np.arange(1, steps + 1) / steps:
        stiff = replace(
            priors, mean=start + share * way, sigma=np.full(len(way), np.nanmax(np.abs(way)) / steps), weight=1e4
        )
        state = descend(replace(fixed, priors=stiff), state, 2)
    return state


def _corridors(path: Floats, reach: float, rng: np.random.Generator) -> Iterator[tuple[complex, complex, Bools]]:
    """Straight lines that are longer than `reach`, by RANSAC: a point, a direction, and (K,) the path's part on it."""
    left = np.ones(len(path), dtype=bool)
    for _ in range(MOST_CORRIDORS):
        if left.sum() < 2:
            return
        first, second = rng.choice(path[left], (2, TRIES, 1))
        near = np.abs(((path - first) * np.exp(-1j * np.angle(second - first))).imag) < WIDTH * reach
        inside = near[(near & left).sum(axis=1).argmax()]
        centre = path[inside].mean()
        along = np.exp(0.5j * np.angle(((path[inside] - centre) ** 2).sum()))
        if np.ptp((path[inside & left] / along).real) < reach:
            return
        yield centre, along, inside
        left &= ~inside

"""Placing transmitters by signal strength, which is too vague, and too tied to their gains, to trilaterate from."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..models import robust_loss
from ..smoother.problem import Problem
from ..smoother.state import GAIN, State

NEARNESS = 0.5  # of the typical distance to a transmitter: how far it may be from each place where it was heard best
OFFSETS = np.linspace(-2, 2, 9)  # tried along each axis, in units of that


def nearness_scale(problem: Problem, state: State) -> float:
    """How far a transmitter is expected to be from where it was heard best, along each axis."""
    seen = problem.graph.readings
    distance = np.linalg.norm(state.marks[seen.landmark, :2] - state.poses[seen.nearest, :2], axis=1)
    return NEARNESS * float(np.median(distance)) + 1e-3


def near_strongest(problem: Problem, state: State) -> Floats:
    """(L, dim) the mean of the places where each transmitter was heard best; NaN if one of them is not placed."""
    best = problem.graph.strongest
    total = np.zeros((len(state.marks), problem.dim))
    np.add.at(total, best.landmark, state.poses[best.nearest, : problem.dim])
    count = np.bincount(best.landmark, minlength=len(total))
    return total / np.where(count, count, np.nan)[:, None]


def search_transmitters(problem: Problem, state: State) -> State:
    """Move each transmitter to any likelier point of a grid about where it was heard best, with the gain that suits."""
    seen, model, count = problem.graph.readings, state.model, len(state.marks)
    place, weight = (
        seen.poses(state.poses)[0][:, :3],
        np.ones(len(seen.level)) if problem.weight is None else problem.weight,
    )
    near, scale = near_strongest(problem, state)[:, :2], nearness_scale(problem, state)
    gain_precision = (model.noise / max(state.noise["gain_spread"], 1e-6)) ** 2
    strongest, evidence = (
        np.bincount(problem.graph.strongest.landmark, minlength=count),
        np.bincount(seen.landmark, weight, count),
    )

    def tried(plan: Floats) -> tuple[Floats, Floats]:
        marks = np.column_stack([plan, state.marks[:, 2:]])
        distance = np.linalg.norm(marks[seen.landmark, :3] - place, axis=1)
        residual = seen.level - model.predict(seen.landmark, distance) + marks[seen.landmark, GAIN]
        marks[:, GAIN] = gain = np.bincount(seen.landmark, weight * residual, count) / (evidence + gain_precision)
        loss = np.bincount(seen.landmark, weight * robust_loss((residual - gain[seen.landmark]) / model.noise), count)
        priors = gain_precision * (gain / model.noise) ** 2 + strongest * (((plan - near) / scale) ** 2).sum(axis=1)
        return marks, loss + priors / 2

    marks, least = state.marks, tried(state.marks[:, :2])[1]
    for offset in itertools.product(OFFSETS, repeat=2):
        other, loss = tried(near + scale * np.array(offset))
        better = (loss < least) & problem.free_marks[:, 0]
        marks, least = np.where(better[:, None], other, marks), np.where(better, loss, least)
    return replace(state, marks=marks)

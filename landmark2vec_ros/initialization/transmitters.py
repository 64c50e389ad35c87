"""Placing transmitters by signal strength, which is too vague, and too tied to their gains, to trilaterate from."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..models import robust_loss
from ..models.geometry import length
from ..smoother.factors import nearness_scale
from ..smoother.problem import Problem
from ..smoother.variables import GAIN, State

OFFSETS = np.linspace(-2, 2, 9)  # tried along each axis, in nearness scales


def near_strongest(problem: Problem, state: State) -> Floats:
    """(L, dim) the mean of the places where each transmitter was heard best; NaN if one of them is not placed."""
    best = problem.graph.strongest
    total = np.zeros((len(state.landmarks), problem.dim))
    np.add.at(total, best.landmark, state.poses[best.nearest, : problem.dim])
    count = np.bincount(best.landmark, minlength=len(total))
    return total / np.where(count, count, np.nan)[:, None]


def search_transmitters(problem: Problem, state: State) -> State:
    """Move each transmitter to any likelier point of a grid about where it was heard best, with the gain that suits."""
    seen, count, weight = problem.graph.readings, len(state.landmarks), problem.weight
    model, noise = state.model_of(seen), state.noise["noise"]
    place, near, scale = (
        seen.poses(state.poses)[0][:, :3],
        near_strongest(problem, state),
        nearness_scale(problem, state),
    )
    gain_precision = (noise / max(state.noise["gain_spread"], 1e-6)) ** 2
    strongest, evidence = np.bincount(problem.graph.strongest.landmark, minlength=count), problem.evidence

    def tried(plan: Floats) -> tuple[Floats, Floats]:
        moved = np.column_stack([plan, state.landmarks[:, 2:]])
        distance = length(moved[seen.landmark, :3] - place)
        residual = seen.level - model.predict(..., distance) + moved[seen.landmark, GAIN]
        moved[:, GAIN] = gain = np.bincount(seen.landmark, weight * residual, count) / (evidence + gain_precision)
        loss = np.bincount(seen.landmark, weight * robust_loss((residual - gain[seen.landmark]) / model.noise), count)
        remoteness = strongest * (((plan - near[:, :2]) / scale) ** 2).sum(axis=1)
        return moved, loss + (gain_precision * (gain / noise) ** 2 + remoteness) / 2

    landmarks, least = state.landmarks, tried(state.landmarks[:, :2])[1]
    for offset in itertools.product(OFFSETS, repeat=2):
        other, loss = tried(near[:, :2] + scale * np.array(offset))
        better = (loss < least) & problem.unanchored
        landmarks, least = np.where(better[:, None], other, landmarks), np.where(better, loss, least)
    return replace(state, landmarks=landmarks)

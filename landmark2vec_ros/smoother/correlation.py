"""Errors that persist from place to place, so that measurements taken close together count as fewer."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats, Ints
from .factors import Factor, known_poses, readings
from .graph import PathPoints
from .problem import Correlation, Problem
from .variables import State, own

PAIRED = 1500  # measurements whose neighbours show the correlation
NEIGHBOURS = 2 ** np.arange(8) + 1  # ranks of those neighbours


def learn_correlations(problem: Problem, state: State, *, no_less: bool = False) -> tuple[Problem, State]:
    """The problem with each kind of measurement discounted by its residuals, and the state with the readings' terms.

    A path that follows the errors hides them. With `no_less`, what a stiffer one has shown still stands.
    """
    graph, found, seen = problem.graph, dict(problem.correlations), problem.graph.readings
    if len(seen):
        score, place = _scores([next(readings(problem, state))]), seen.poses(state.poses)[0][:, :3]
        weight, patch, shares = np.ones(len(seen)), np.zeros(len(seen), dtype=int), np.zeros(len(seen))
        for sensor in np.unique(seen.sensor).tolist():
            some = seen.take(rows := seen.sensor == sensor)
            earlier = state.models[sensor].correlated_share * no_less, state.models[sensor].correlation_length
            share, length = max(_fitted(score[rows], place[rows], some.landmark), earlier, key=math.prod)
            part = _discounted(problem, state, some, place[rows], some.landmark, share, length)
            weight[rows], patch[rows], shares[rows] = part.weight, part.patch + patch.max() + (sensor > 0), share
            state = state.with_noise(
                **{own("correlated_share", sensor): share, own("correlation_length", sensor): length}
            )
        found["readings"] = Correlation(weight * problem.trust(seen.value), patch, shares)
    if len(graph.known) and (factors := list(known_poses(problem, state))[:2]):
        place, source = graph.known.poses(state.poses)[0][:, :3], np.zeros(len(graph.known), dtype=int)
        found["known"] = _discounted(
            problem, state, graph.known, place, source, *_fitted(_scores(factors), place, source)
        )
    return replace(problem, correlations=found), state


def _scores(factors: list[Factor]) -> Floats:
    """(N, factors) whitened residuals, with zero for outliers."""
    return np.column_stack([factor.residual * factor.precision() * factor.inliers() for factor in factors])


def _fitted(score: Floats, place: Floats, source: Ints) -> tuple[float, float]:
    """Fit `share * exp(-distance / length)` to the products of one source's scores at nearby places (N, 3)."""
    score = (score - score.mean(axis=0)) / max(score.std(), 1e-12)
    extent = float(np.ptp(place, axis=0).max()) + 1e-3
    points = np.column_stack([place, 4 * extent * source])
    some = np.arange(0, len(points), max(1, len(points) // PAIRED))
    apart, other = cKDTree(points).query(points[some], NEIGHBOURS, distance_upper_bound=2 * extent)
    row, column = np.nonzero(np.isfinite(apart) & (other != some[:, None]))
    product = (score[some[row]] * score[other[row, column]]).mean(axis=1)
    lengths = extent * np.geomspace(0.002, 0.2, 15)
    shapes = np.exp(-apart[row, column] / lengths[:, None])
    overlap, norm = shapes @ product, (shapes**2).sum(axis=1) + 1
    best = np.argmax(overlap / np.sqrt(norm))
    if overlap[best] < 4 * np.sqrt(norm[best]):  # no more than chance gives
        return 0.0, lengths[0]
    return min(overlap[best] / norm[best], 0.95), lengths[best]


def _discounted(
    problem: Problem, state: State, points: PathPoints, place: Floats, source: Ints, share: float, length: float
) -> Correlation:
    """Weights by how many measurements of one source were taken on one pass of one place."""
    side = 2 * length
    strides = np.where(problem.graph.linked, np.linalg.norm(np.diff(state.poses[:, :3], axis=0), axis=1), side)
    travelled = np.append(0.0, np.cumsum(strides))
    along = (1 - points.share) * travelled[points.before] + points.share * travelled[points.after]
    line = np.sort(key := along + source * (travelled[-1] + 2 * side))
    crowd = np.searchsorted(line, key + side / 2) - np.searchsorted(line, key - side / 2)
    patch = group(source, *np.floor(place.T / side + 0.5))
    return Correlation.among(np.maximum(crowd, np.median(crowd)), patch, share)  # a lone reading may be a misread id


def group(*columns: Floats | Ints) -> Ints:
    """Numbers from 0 that are equal where all the columns are."""
    key = np.zeros(len(columns[0]))
    for column in columns:
        key = key * (np.ptp(column) + 1) + column - column.min()
    return np.unique(key, return_inverse=True)[1]

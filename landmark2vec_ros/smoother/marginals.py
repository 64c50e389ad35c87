"""Marginal errors, from how far the fit moves when it is given made-up noise."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from .factors import all_factors
from .linearization import Linearization
from .problem import Problem
from .variables import State

DRAWS, AT_ONCE = 48, 16
INEFFICIENCY = 1.25  # robust weights overstate what a reading says by this factor, for normal noise


@dataclass(frozen=True)
class Marginals:
    """Variances of positions, summed over the axes. In a frame of the map's own, those after the best rigid motion."""

    landmarks: Floats  # (L,) m²
    keyframes: Floats  # (K,) m²
    scale: float  # relative variance of the map's size, given the terms that are held


def error_draws(problem: Problem, state: State, count: int) -> tuple[Bools, Floats]:
    """(U,) which variables are free, and (free, count) errors of them such as the fit may have made."""
    linear, rng = Linearization(problem, state, all_factors(problem, state), damped=False), np.random.default_rng(1)
    draws = [linear.errors(min(AT_ONCE, count - first), rng) for first in range(0, count, AT_ONCE)]
    return linear.free, INEFFICIENCY * np.hstack(draws)


def marginals(problem: Problem, state: State, *, framed: bool) -> Marginals:
    """Those of a fitted state, which is `framed` if known points leave it no freedom to move or turn."""
    free, draws = error_draws(problem, state, DRAWS)
    errors: Floats = np.zeros((len(free), DRAWS))
    errors[free] = draws
    dim, upright = problem.dim, problem.graph.oriented
    path, landmarks = (part[:, :dim] for part in state.split(errors)[:2])
    own_path, path_scale = _aligned(state.poses[:, :dim], path, upright)
    own_landmarks, scale = _aligned(state.landmarks[:, :dim], landmarks, upright)
    points = np.vstack([state.landmarks[:, :dim], state.poses[:, :dim]])
    if len(landmarks) <= dim:  # aligned by themselves, so few would have hardly any error left
        own_landmarks = _aligned(points, np.vstack([landmarks, path]), upright)[0][: len(landmarks)]
    if not framed:
        landmarks, path = own_landmarks, own_path
    scale_variance = float(min(np.mean(scale**2), np.mean(path_scale**2)))
    anywhere = float((np.ptp(points, axis=0) ** 2).sum())  # no error is larger than the site
    of_landmarks, of_path = (np.minimum((part**2).sum(axis=1).mean(axis=1), anywhere) for part in (landmarks, path))
    return Marginals(of_landmarks, of_path, scale_variance)


def _aligned(points: Floats, errors: Floats, upright: bool) -> tuple[Floats, Floats]:
    """Errors (N, dim, draws) of points (N, dim) less the rigid motion that best explains them, and their stretch.

    Points that err far more than the rest have little say. An `upright` map turns only about z.
    """
    points, axes = points - np.median(points, axis=0), np.eye(points.shape[1])
    pairs = itertools.combinations(axes[: 2 if upright else None], 2)
    turns = [points @ (np.outer(a, b) - np.outer(b, a)) for a, b in pairs]
    gauge = np.stack([points, *turns, *(np.broadcast_to(axis, points.shape) for axis in axes)], axis=-1)
    weight = np.ones(len(points))
    for _ in range(4):
        weighted = (gauge * weight[:, None, None]).reshape(points.size, -1).T
        normal, right = weighted @ gauge.reshape(points.size, -1), weighted @ errors.reshape(points.size, -1)
        motion = np.linalg.lstsq(normal, right, rcond=None)[0]
        left = errors - gauge[..., 1:] @ motion[1:]
        variance = (left**2).mean(axis=(1, 2))
        weight = 1 / np.maximum(variance / (4 * np.median(variance) + 1e-18), 1)
    return left, motion[0]

"""Starts in the frame of the known points: anchors, an earlier map's landmarks and known poses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..geometry import Transform, robust_align, rotate, spanned_dimensions
from ..models.motion import CLIMB
from ..smoother.priors import LandmarkPriors
from ..smoother.problem import Problem
from ..smoother.variables import YAW, State
from .placement import complete, steer
from .starts import likeliest

MOST_STRETCH = 1.3  # between known points and a map in metres, past which the points are not believed


def tied_down(problem: Problem, state: State, priors: LandmarkPriors, variance: float) -> tuple[Problem, State]:
    """The fit in the frame of the known points, which now act on it.

    Two known places bear on the scale as well, which so far has this relative variance.
    """
    known = problem.graph.known
    given = np.vstack([priors.mean[priors.given], known.pose[:, :3]])
    found = np.vstack([state.landmarks[priors.given, :3], known.poses(state.poses)[0][:, :3]])
    if spanned_dimensions(given[:, :2]) > 0:
        ruler = {name: (state.site[name], variance**0.5) for name in problem.scale_terms}
        ruler = ruler if variance < 1 else dict(problem.scale_terms)
        problem = replace(problem, terms={**problem.terms, **ruler})
    problem = replace(problem, priors=priors)
    state, inliers = _into_frame(problem, state, found, given)
    doubted = priors.given
    doubted[doubted] = ~inliers[: doubted.sum()] | (not priors.measured)
    return problem, likeliest(problem, _starts(problem, state, priors, doubted))


def _into_frame(problem: Problem, state: State, found: Floats, given: Floats) -> tuple[State, Bools]:
    """The map moved from where it has the known points (N, 3) to where they are, and (N,) which of them agree on that.

    It is scaled too if it has no scale, or they do not contradict the one it has. A given z may be NaN.
    """
    graph, inliers, high = problem.graph, np.ones(len(given), dtype=bool), np.isfinite(given[:, 2])
    handed = graph.oriented
    spatial = problem.dim == 3 and not handed and high.sum() > 2
    if problem.dim == 3 and not spatial and high.any():
        inverted = (found[high, 2] - found[high, 2].mean()) @ given[high, 2] < -1e-9
        sign = -1.0 if inverted and np.ptp(graph.altitude) < CLIMB else 1.0
        lift = np.median(given[high, 2] - sign * found[high, 2])
        state = state.transformed(Transform(np.diag([1, 1, sign]), np.array([0, 0, lift])))
    used = high if spatial else inliers.copy()
    found, given = found[used, : 2 + spatial], given[used, : 2 + spatial]
    if spanned_dimensions(given) == 0:
        turns = graph.known.pose[:, YAW] - graph.known.poses(state.poses)[0][:, YAW]
        matrix = rotate(np.eye(2), np.angle(np.nansum(np.exp(1j * turns))))
        return state.transformed(Transform(matrix, given[0, :2] - found[0, :2] @ matrix)), inliers
    transform, inliers[used] = robust_align(found, given, "similarity", mirror=not handed)
    if (state.signal.metric or graph.driven.any()) and not 1 / MOST_STRETCH < transform.scale < MOST_STRETCH:
        transform, inliers[used] = robust_align(found, given, "rigid", mirror=not handed)
    return state.transformed(transform), inliers


def _starts(problem: Problem, moved: State, priors: LandmarkPriors, doubted: Bools) -> Iterator[State]:
    """The map put on all the priors, or on those not doubted (L,); and one laid out from the known points alone."""
    for mean in [priors.mean, *([priors.without(doubted).mean] if doubted.any() else [])]:
        yield moved.with_positions(np.where(np.isnan(mean), moved.landmarks[:, :3], mean))
    yield from_known_points(problem, moved, priors)


def from_known_points(problem: Problem, moved: State, priors: LandmarkPriors) -> State:
    """A layout that starts from the priors and known poses, and keeps only the terms and heights of a state."""
    graph, known, dim = problem.graph, problem.graph.known, problem.dim
    positions, poses = np.where(np.isnan(priors.mean), moved.landmarks[:, :3], priors.mean), np.zeros_like(moved.poses)
    positions[~priors.given, :dim] = poses[:, :dim] = np.nan
    poses[known.nearest, :dim] = np.nan_to_num(known.pose[:, :dim])
    state = steer(graph, replace(moved.with_positions(positions), poses=poses), np.isfinite(poses[:, 0]))
    headed = known.take(np.isfinite(known.pose[:, YAW]))
    state.poses[headed.nearest, YAW] = headed.pose[:, YAW]
    return complete(problem, state)

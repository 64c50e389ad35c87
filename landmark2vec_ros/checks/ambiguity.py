"""Errors that a fit's marginals miss, because they belong to other layouts than the one that was found."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats
from ..initialization.geodesic import RARE
from ..initialization.placement import best_and_rival, distances, flattest, landmark_spheres
from ..smoother.factors import nearness_scale, readings
from ..smoother.problem import Problem
from ..smoother.variables import State

STRAIGHT = 3.0  # path sigmas of width within which a path may be a straight line
SHADOWS = 0.15  # variance that large shadows add, in squared nearness scales, if all of the noise is correlated
DECISIVE = 20.0  # margin of the loss that rules a mirror image out
PROMPT = 3.0  # usual intervals between scans, within which two count as read together
STRAYS = 0.2  # share of the landmarks that may be loose without putting the rest in doubt


def rival_variance(problem: Problem, state: State, path_sigma: float, *, framed: bool) -> Floats:
    """(L,) m² to add to the marginals of a fit whose keyframes are typically `path_sigma` off."""
    variance = _mirror_images(problem, state, path_sigma)
    variance += _shadows(problem, state) if state.signal.fades else _unexplained(problem, state)
    if not framed and not problem.graph.driven.any():
        variance += _loose_parts(problem, state)
    if "known" in problem.correlations:  # the part of a smooth error that moves the whole frame leaves no residual
        error = np.nan_to_num(problem.graph.known.sigma**2, nan=problem.dim * state.noise["known_noise"] ** 2)
        variance += problem.correlations["known"].share * np.median(error)
    return variance


def _mirror_images(problem: Problem, state: State, path_sigma: float) -> Floats:
    """(L,) the variance that a landmark's mirror image adds, by the odds that it is the right one.

    The odds are even where the path is straight to within its own error, since its kinks are then fitted noise.
    """
    seen, count = problem.graph.readings, len(state.landmarks)
    blind = np.bincount(seen.landmark, np.isfinite(seen.bearing), count) == 0
    landmarks, spheres, _ = landmark_spheres(problem, state, blind & problem.unanchored)
    variance = np.zeros(count)
    if len(landmarks):
        _, across, margin = best_and_rival(spheres, state.landmarks[landmarks, : problem.dim])
        evidence = problem.evidence[landmarks] / spheres.share.sum(axis=1)
        margin *= evidence * (flattest(spheres)[2] > STRAIGHT * path_sigma)
        variance[landmarks] = (across**2).sum(axis=1) * (1 - np.tanh(margin / 4)) / 2 * (margin < DECISIVE)
    return variance


def _loose_parts(problem: Problem, state: State) -> Floats:
    """(L,) a variance of the site's size where, without odometry, the map is in parts that nothing holds together.

    A part is of landmarks that are often read together. It takes two landmarks of each, read together more than
    once, to join two parts.
    """
    graph, seen, count = problem.graph, problem.graph.readings, len(state.landmarks)
    inliers, lapse = next(readings(problem, state)).inliers(), np.diff(graph.clock)
    close = graph.linked & (lapse <= PROMPT * np.median(lapse[graph.linked] if graph.linked.any() else 0.0))
    heard = sparse.csr_matrix((inliers * 1.0, (seen.nearest, seen.landmark)), shape=(len(graph), count))
    heard = sparse.vstack([heard, (heard[:-1] + heard[1:])[close]]).sign()
    together = sparse.triu(heard.T @ heard, 1)
    together = (together + together.T).tocoo()
    most = together.max(axis=1).toarray().ravel()
    often = together.copy()
    often.data = 1.0 * (often.data >= RARE * np.minimum(most[often.row], most[often.col]))
    part = connected_components(often > 0)[1]
    member = sparse.csr_matrix((np.ones(count), (np.arange(count), part)))
    touching = member.T @ ((together > 1) @ member).sign()
    part = connected_components(touching.minimum(touching.T) >= 2)[1][part]
    read = np.bincount(seen.landmark, minlength=count) > 0
    outside = 1 - np.bincount(part, read)[part] / read.sum()
    size = state.landmarks[read, :3].var(axis=0).sum() + np.median(distances(state, seen)) ** 2
    return np.where(outside > STRAYS, size * outside, 0.0)


def _shadows(problem: Problem, state: State) -> float:
    """A variance for shadows as large as the site, which move a transmitter and leave no residual.

    The small ones that do leave a residual are the evidence that there are any.
    """
    return SHADOWS * state.noise["correlated_share"] * nearness_scale(problem, state) ** 2


def _unexplained(problem: Problem, state: State) -> Floats:
    """(L,) a variance that rises to the size of the site as the fit fails to explain the readings.

    It may leave all of their variation unexplained, or write most of one landmark's off as outliers.
    """
    seen, factor, count = problem.graph.readings, next(readings(problem, state)), len(state.landmarks)
    heard = np.maximum(np.bincount(seen.landmark, minlength=count), 1)
    mean = np.bincount(seen.landmark, seen.level, count) / heard
    unexplained = np.median(np.abs(factor.residual)) / (np.median(np.abs(seen.level - mean[seen.landmark])) + 1e-12)
    written_off = np.bincount(seen.landmark, ~factor.inliers(), count) > heard / 2
    return (np.median(distances(state, seen)) * np.maximum(min(unexplained, 1) ** 4, written_off)) ** 2

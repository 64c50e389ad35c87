"""Expected errors, from how far the fit moves when it is given made-up noise."""

from __future__ import annotations

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats
from ..initialization.placement import best_and_rival, distances, flattest, landmark_spheres
from ..initialization.transmitters import nearness_scale
from .linearization import Linearization
from .noise import torn
from .problem import RARE, Problem
from .state import State
from .terms import all_terms, readings

DRAWS = 16  # at a time
BATCHES = 3
STRAIGHT = 5.0  # path sigmas of width within which a path may be a straight line
SHADOWS = 0.5  # variance that large shadows add, in squared nearness scales, if all of the noise is correlated
DECISIVE = 20.0  # margin of the loss that rules a mirror image out
PROMPT = 3.0  # usual intervals between scans, within which two count as read together
STRAYS = 0.2  # share of the landmarks that may be loose without putting the rest in doubt
INEFFICIENCY = 1.25  # robust weights overstate what a reading says by this factor, for normal noise


def sigmas(problem: Problem, state: State, *, framed: bool) -> tuple[Floats, Floats]:
    """RMS errors of the landmarks (L,) and keyframes (K,). Unless `framed`, those after the best alignment."""
    linear, rng = Linearization(problem, state, all_terms(problem, state), damped=False), np.random.default_rng(1)
    errors: Floats = np.zeros((len(linear.free), DRAWS * BATCHES))
    errors[linear.free] = INEFFICIENCY * np.hstack([linear.errors(DRAWS, rng) for _ in range(BATCHES)])
    poses, marks, _ = state.split(errors)
    dim, count = problem.dim, len(marks)
    errors = np.concatenate([marks[:, :dim], poses[:, :dim]])
    if not framed:
        points = np.concatenate([state.marks[:, :dim], state.poses[:, :dim]])
        errors = _aligned(errors, _gauge(problem, state, points), count)
    variance = (errors**2).sum(axis=1).mean(axis=1)
    doubt = problem.doubt + _ambiguity(problem, state, float(np.sqrt(np.median(variance[count:]))))
    doubt += _shadowing(problem, state) if state.signal.name == "rss" else _emptiness(problem, state)
    if not framed and not problem.graph.driven.any():
        doubt += _looseness(problem, state)
    return np.sqrt(variance[:count] + doubt * problem.free_marks[:, 0]), np.sqrt(variance[count:])


def _gauge(problem: Problem, state: State, points: Floats) -> Floats:
    """(N, dim, G) the motions of all points together that change no prediction."""
    points, driven = points - np.median(points, axis=0), problem.graph.driven.any()
    motions = [np.broadcast_to(axis, points.shape) for axis in np.eye(problem.dim)]
    upright = driven or np.isfinite(problem.graph.readings.bearing).any()
    for i, j in itertools.combinations(range(2 if upright else problem.dim), 2):
        motions.append(np.outer(points[:, i], np.eye(problem.dim)[j]) - np.outer(points[:, j], np.eye(problem.dim)[i]))
    return np.stack(motions, axis=-1)


def _aligned(errors: Floats, gauge: Floats, count: int) -> Floats:
    """Errors (N, dim, draws) less the gauge motion that best explains those of the well-placed landmarks.

    Those are the first `count` points. The path has a small say, which settles what one or two landmarks leave open.
    """
    say = np.where(np.arange(len(errors)) < count, 1.0, 0.01 / len(errors))
    weight = say
    for _ in range(4):
        weighted = (gauge * weight[:, None, None]).reshape(-1, gauge.shape[-1]).T
        motion = np.linalg.lstsq(
            weighted @ gauge.reshape(weighted.T.shape), weighted @ errors.reshape(-1, errors.shape[-1]), rcond=None
        )[0]
        errors = errors - gauge @ motion
        variance = (errors**2).mean(axis=(1, 2))
        weight = say / np.maximum(variance / (4 * np.median(variance[:count]) + 1e-18), 1)
    return errors


def _ambiguity(problem: Problem, state: State, path_sigma: float) -> Floats:
    """(L,) the variance that a landmark's mirror image adds, by the odds that it is the right one.

    The odds are even where the path is straight to within its own error, since its kinks are then fitted noise.
    """
    seen, count = problem.graph.readings, len(state.marks)
    blind = np.bincount(seen.landmark, np.isfinite(seen.bearing), count) == 0
    landmarks, spheres, _ = landmark_spheres(problem, state, blind & problem.free_marks[:, 0])
    variance = np.zeros(count)
    if len(landmarks):
        _, across, margin = best_and_rival(spheres, state.marks[landmarks, : problem.dim])
        evidence = np.bincount(seen.landmark, problem.weight, count)[landmarks] / spheres.share.sum(axis=1)
        margin *= evidence * (flattest(spheres)[2] > STRAIGHT * path_sigma)
        variance[landmarks] = (across**2).sum(axis=1) * (1 - np.tanh(margin / 4)) / 2 * (margin < DECISIVE)
    return variance


def _looseness(problem: Problem, state: State) -> Floats:
    """(L,) a variance of the site's size where, without odometry, the map is in parts that nothing holds together.

    A part is of landmarks that are often read together. It takes two landmarks of each to join two parts.
    """
    graph, seen, count = problem.graph, problem.graph.readings, len(state.marks)
    credible, lapse = next(readings(problem, state)).credible(), np.diff(graph.clock)
    close = graph.linked & (lapse <= PROMPT * np.median(lapse[graph.linked] if graph.linked.any() else 0.0))
    heard = sparse.csr_matrix((credible * 1.0, (seen.nearest, seen.landmark)), shape=(len(graph), count))
    heard = sparse.vstack([heard, (heard[:-1] + heard[1:])[close]]).sign()
    together = sparse.triu(heard.T @ heard, 1)
    together = (together + together.T).tocoo()
    most = together.max(axis=1).toarray().ravel()
    often = together.copy()
    often.data = 1.0 * (often.data >= RARE * np.minimum(most[often.row], most[often.col]))
    part = connected_components(often > 0)[1]
    member = sparse.csr_matrix((np.ones(count), (np.arange(count), part)))
    touching = member.T @ (together @ member).sign()
    part = connected_components(touching.minimum(touching.T) >= 2)[1][part]
    read = np.bincount(seen.landmark, minlength=count) > 0
    outside = 1 - np.bincount(part, read)[part] / read.sum()
    size = state.marks[read, :3].var(axis=0).sum() + np.median(distances(state, seen)) ** 2
    return np.where(outside > STRAYS, size * outside, 0.0)


def _shadowing(problem: Problem, state: State) -> float:
    """A variance for shadows as large as the site, which move a transmitter and leave no residual.

    The small ones that do leave a residual are the evidence that there are any.
    """
    return SHADOWS * state.model.correlated_share * nearness_scale(problem, state) ** 2


def _emptiness(problem: Problem, state: State) -> Floats:
    """(L,) a variance that rises to the size of the site as the fit fails to explain the readings.

    It may leave all of their variation unexplained, write most of one landmark's off as blunders, or be torn.
    """
    seen, term, count = problem.graph.readings, next(readings(problem, state)), len(state.marks)
    heard = np.maximum(np.bincount(seen.landmark, minlength=count), 1)
    mean = np.bincount(seen.landmark, seen.level, count) / heard
    unexplained = np.median(np.abs(term.residual)) / (np.median(np.abs(seen.level - mean[seen.landmark])) + 1e-12)
    written_off = np.bincount(seen.landmark, ~term.credible(), count) > heard / 2
    written_off |= torn(problem, state)
    return (np.median(distances(state, seen)) * np.maximum(min(unexplained, 1) ** 4, written_off)) ** 2

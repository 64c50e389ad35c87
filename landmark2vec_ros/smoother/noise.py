"""Noise learned from the residuals: its scales, its skew, and how far it stays correlated."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..models import robust_weight
from .linearization import Linearization
from .problem import Problem
from .state import State
from .terms import Term, readings

PROBES = 4
PRIOR_WEIGHT = 0.5  # residuals' worth of pull toward a typical scale, for each factor e away from it
FLOOR = 0.01  # of a typical scale; readings without noise would otherwise make the equations singular
CEILINGS = {  # times a typical scale; a path or a gain any looser would bend to absorb the readings' own errors
    **dict.fromkeys(("forward_noise", "side_noise", "yaw_noise", "turn_noise"), 4.0),
    "gain_spread": 10.0,
}
WALLS = 0.4  # m of persistent error in a typical range, which only obstacles explain
TORN = 0.05  # share of blunders, beyond twice the usual, that shows a fold
LOCAL = 0.2  # share of the scans, at most, that read a landmark which can be folded away
MOST_SKEW = 10.0
PAIRED = 1500  # readings whose neighbours show the correlation
NEIGHBOURS = (2, 3, 5, 9, 17, 33, 65, 129)


def learn_noise(problem: Problem, state: State, terms: Sequence[Term], linear: Linearization) -> dict[str, float]:
    """Better values of the noise scales that are learned.

    A fit absorbs part of the noise, so each scale is set by comparing its residuals with those that made-up noise
    of the assumed size leaves. This is the fixed point of restricted maximum likelihood.
    """
    if not problem.typical:
        return {}
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros(3))
    for term, expected in zip(terms, linear.expected_squares(PROBES, np.random.default_rng(0)), strict=True):
        credible = term.weight * term.credible()
        squares = np.stack([(term.residual * term.precision()) ** 2, expected, np.ones(len(expected))]) * credible
        for name, share in term.shares().items():
            sums[name] += (squares * share).sum(axis=1)
    scales = {}
    for name in sums.keys() & problem.typical.keys():
        (found, wanted, count), typical = sums[name], problem.typical[name]
        pull = PRIOR_WEIGHT * np.log(typical / state.noise[name])
        ratio = (found + max(pull, 0) + PRIOR_WEIGHT) / (wanted + max(-pull, 0) + PRIOR_WEIGHT)
        power = 1 - 0.5 * min(wanted / max(count, 1e-9), 1)  # residuals answer slowly where the fit absorbs most
        scales[name] = max(state.noise[name] * float(np.clip(ratio**power, 0.3, 3)), FLOOR * typical)
        scales[name] = min(scales[name], CEILINGS.get(name, np.inf) * typical)
    if {"skew", "noise"} <= problem.typical.keys():
        scales["skew"] = _skew(terms[0])
        for name in ("noise", "noise_growth"):
            scales[name] *= ((1 + state.noise["skew"]) / (1 + scales["skew"])) ** 0.5
    return scales


def _skew(term: Term) -> float:
    """The likeliest ratio of the two widths of a two-piece distribution: the cube root of that of their squares."""
    squares = robust_weight(term.residual / term.spread(term.residual)) * (term.residual / term.scale) ** 2
    squares *= term.credible()
    above, below = squares[term.residual > 0].sum(), squares[term.residual <= 0].sum()
    return float(np.clip(((above + 10) / (below + 10)) ** (1 / 3), 1, MOST_SKEW))


def learn_correlation(problem: Problem, state: State) -> State:
    """Fit `share * exp(-distance / length)` to the products of a landmark's residuals at nearby places."""
    seen, term = problem.graph.readings, next(readings(problem, state))
    score = term.residual * term.precision() * term.credible()
    score = (score - score.mean()) / max(score.std(), 1e-12)
    place = seen.poses(state.poses)[0][:, :3]
    extent = float(np.ptp(place, axis=0).max()) + 1e-3
    points = np.column_stack([place, 4 * extent * seen.landmark])
    some = np.arange(0, len(points), max(1, len(points) // PAIRED))
    apart, other = cKDTree(points).query(points[some], NEIGHBOURS, distance_upper_bound=2 * extent)
    paired = np.isfinite(apart) & (other != some[:, None])
    product, apart = score[np.broadcast_to(some[:, None], other.shape)[paired]] * score[other[paired]], apart[paired]
    lengths = extent * np.geomspace(0.002, 0.2, 15)
    shapes = np.exp(-apart / lengths[:, None])
    overlap, norm = shapes @ product, (shapes**2).sum(axis=1) + 1
    best = np.argmax(overlap / np.sqrt(norm))
    if overlap[best] < 4 * np.sqrt(norm[best]):  # no more than chance gives
        return state.with_noise(correlation_length=lengths[0], correlated_share=0.0)
    return state.with_noise(correlation_length=lengths[best], correlated_share=min(overlap[best] / norm[best], 0.95))


def discounted(problem: Problem, state: State) -> Problem:
    """The problem in which readings that share their error, taken on one pass of one place, count as fewer."""
    graph, seen = problem.graph, problem.graph.readings
    share, side = state.noise["correlated_share"], 2 * state.noise["correlation_length"]
    trust = problem.trust(seen.value)
    if not share:
        return replace(problem, weight=trust, patch=None)
    strides = np.where(graph.linked, np.linalg.norm(np.diff(state.poses[:, :3], axis=0), axis=1), side)
    travelled = np.append(0.0, np.cumsum(strides))
    along = (1 - seen.share) * travelled[seen.before] + seen.share * travelled[seen.after]
    line = np.sort(key := along + seen.landmark * (travelled[-1] + 2 * side))
    crowd = np.searchsorted(line, key + side / 2) - np.searchsorted(line, key - side / 2)
    patch = group(seen.landmark, *np.floor(seen.poses(state.poses)[0][:, :3].T / side + 0.5))
    weight = 1 / (1 + share * (np.maximum(crowd, np.median(crowd)) - 1))  # a lone reading may be a misread id
    return replace(problem, weight=trust * weight, patch=patch)


def is_obstructed(problem: Problem, state: State) -> bool:
    """Whether ranges err as they do through walls. The long ones follow corridors, and would straighten the map."""
    model = state.model
    spread = np.median(model.spread(problem.graph.readings.value)) * (1 + model.skew) / 2
    return bool(model.signal.metric and spread * np.sqrt(model.correlated_share) > WALLS)


def torn(problem: Problem, state: State) -> Bools:
    """(L,) the landmarks at a fold in a map without odometry, where scans to one side or the other cannot fit.

    They are read in only a small part of the site, and far more of their readings are blunders than is usual.
    """
    graph, count = problem.graph, len(state.marks)
    heard = np.bincount(graph.readings.landmark, minlength=count)
    blunders = np.bincount(graph.readings.landmark, ~next(readings(problem, state)).credible(), count)
    usual = np.median(blunders / np.maximum(heard, 1))
    return (blunders > (TORN + 2 * usual) * heard + 2) & (heard < LOCAL * len(graph)) & ~graph.driven.any()


def group(*columns: Floats | Ints) -> Ints:
    """Numbers from 0 that are equal where all the columns are."""
    key = np.zeros(len(columns[0]))
    for column in columns:
        key = key * (np.ptp(column) + 1) + column - column.min()
    return np.unique(key, return_inverse=True)[1]

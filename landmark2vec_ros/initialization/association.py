"""Data association: which passes of an id are of one landmark, and which are misread or of a second with that id.

One wrong reading that closes a loop can fold a whole map, and a robust loss cannot undo a start. So passes that share
no company with their id's others are withheld, and come back only if a fit without them can explain them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate
from ..mapping.residuals import grouped_quantiles
from ..models.geometry import length
from ..smoother.factors import readings
from ..smoother.graph import Graph
from ..smoother.marginals import error_draws
from ..smoother.problem import Problem
from ..smoother.variables import State
from .drives import reckoned
from .placement import distances, place_landmarks, sightings

PAUSE = 10.0  # s without an id, after which a new pass of it begins
MISSED = 12  # or this many of the usual intervals between its readings, if that is less
MARGIN = 1.0  # s either side of a rejected pass, for readings that its graph did not sample
ALIKE = 0.2  # cosine between the company of two passes, from which they are at one place
WORST_ODOMETRY = 0.3  # m of error for each m driven
PLAUSIBLE = 4.0  # standard deviations within which withheld readings are explained
RIVAL = 0.15  # share of an id's readings that makes a second landmark of them, and not a slip
FEWEST = 3  # readings at one place that are no slip, unless the sensor is so slow that passes are seldom longer
TWICE = "read at two places, so two landmarks have this id"
GLIMPSED = "only glimpsed, so it may be a misread id"


@dataclass(frozen=True)
class Rejections:
    """N passes that are not of the landmark whose id they bear."""

    landmark: Ints  # (N,)
    span: Floats  # (2, N) their first and last times on the clock
    reasons: dict[int, str]  # why a landmark is not to be on the map at all

    def sifted(self, graph: Graph) -> Graph:
        """A graph without the readings of those passes."""
        seen, clock, keep = graph.readings, _clock(graph), np.ones(len(graph.readings), dtype=bool)
        for landmark, first, last in zip(self.landmark, *self.span, strict=True):
            keep &= (seen.landmark != landmark) | (clock < first - MARGIN) | (clock > last + MARGIN)
        return graph if keep.all() else replace(graph, readings=seen.take(keep))


def associated(problem: Problem, blank: State, solve: Callable[[Problem], State]) -> tuple[Problem, State, Rejections]:
    """The problem without the passes that belong to none of its landmarks, and what `solve` makes of it."""
    graph, seen, count = problem.graph, problem.graph.readings, len(blank.landmarks)
    visit, place, lone = _visits(graph, count)
    apart = _apart_by_odometry(graph, blank, visit, lone)[seen.landmark]
    place = np.unique(np.where(apart, -1 - visit, place), return_inverse=True)[1]
    size = np.bincount(place)
    largest = np.zeros(count)
    np.maximum.at(largest, seen.landmark, size[place] + place / len(size))
    withheld = size[place] + place / len(size) < largest[seen.landmark]

    def without(unwanted: Bools) -> Problem:
        return problem.on(replace(graph, readings=seen.take(~unwanted))) if unwanted.any() else problem

    state, rejected = solve(part := without(withheld)), withheld & ~lone
    if rejected.any():
        as_fitted, all_told = (
            grouped_quantiles(_innovations(part, problem, each), place, len(size), [0.5])[0][place] > PLAUSIBLE
            for each in (state, place_landmarks(problem, state, np.bincount(seen.landmark, rejected, count) > 0))
        )
        # Ranges from one pass leave a mirror image open, so all of an id's passes may yet agree on another spot.
        rejected &= as_fitted & (np.bincount(seen.landmark, all_told & ~lone) > 0)[seen.landmark]
        if (withheld & ~lone & ~rejected).any():
            state = solve(without(rejected | (withheld & lone)))
    elsewhere = np.bincount(seen.landmark, rejected & (size[place] >= FEWEST))
    rival = (elsewhere > RIVAL * np.bincount(seen.landmark))[seen.landmark]
    reasons = dict.fromkeys(seen.landmark[lone & ~withheld & (size[place] < FEWEST)].tolist(), GLIMPSED)
    reasons |= dict.fromkeys(seen.landmark[rival].tolist(), TWICE)
    clock, (_, first, number) = _clock(graph)[rejected], np.unique(visit[rejected], True, True)
    span = grouped_quantiles(clock, number, len(first), [0.0, 1.0])
    return without(rejected), state, Rejections(seen.landmark[rejected][first], span, reasons)


def _clock(graph: Graph) -> Floats:
    seen = graph.readings
    return graph.clock[seen.before] + seen.share * (graph.clock[seen.after] - graph.clock[seen.before])


def _visits(graph: Graph, count: int) -> tuple[Ints, Ints, Bools]:
    """(N,) each reading's pass, its place, and whether that pass is so short that it may be a slip.

    A place is a number that the passes of one id in like company share.
    """
    clock, seen = _clock(graph), graph.readings
    by_time = np.argsort(clock, kind="stable")
    clock, landmark, chain = clock[by_time], seen.landmark[by_time], graph.chain[seen.nearest[by_time]]
    order = np.argsort(landmark, kind="stable")
    fresh = np.append(True, (np.diff(landmark[order]) != 0) | (np.diff(chain[order]) != 0))
    gaps = np.diff(clock[order])
    fresh[1:] |= gaps > min(PAUSE, MISSED * np.median(gaps[~fresh[1:]]) if not fresh.all() else 0.0)
    first, last = order[fresh], order[np.append(fresh[1:], True)]

    size = np.diff(np.append(np.flatnonzero(fresh), len(order)))
    usual = float(np.median(np.repeat(size, size)))
    lone, reach = size < min(FEWEST, usual / FEWEST), int(2 * usual) + 1  # to the ids either side
    low = np.maximum(first - reach, np.searchsorted(chain, chain[first]))
    high = np.minimum(last + reach + 1, np.searchsorted(chain, chain[first], "right"))
    owner = np.repeat(np.arange(len(first)), high - low)
    other = landmark[np.arange(len(owner)) + np.repeat(high - np.cumsum(high - low), high - low)]
    # A column for each pair of ids, so that only the passes of one id are ever compared.
    pair = np.unique(landmark[first][owner] * np.int64(count) + other, return_inverse=True)[1]
    company = sparse.csr_matrix(((other != landmark[first][owner]) * 1.0, (owner, pair)))
    norm = np.sqrt(np.asarray(company.power(2).sum(axis=1)).ravel())
    company = sparse.diags(1 / np.maximum(norm, 1)) @ company
    alike = company @ (sparse.diags(1.0 * ~lone) @ company).T  # a slip joins one place at most, and never two
    place = connected_components(sparse.diags(1.0 * ~lone) @ alike > ALIKE, directed=False)[1]
    likest = np.asarray(alike.argmax(axis=1)).ravel()
    joined = lone & (alike.max(axis=1).toarray().ravel() > ALIKE)
    place = np.where(joined, place[likest], place)
    place = np.unique(np.where((norm > 0) | lone, place, -1 - landmark[first]), return_inverse=True)[1]
    visit = np.empty(len(order), dtype=int)
    visit[by_time[order]] = np.cumsum(fresh) - 1
    return visit, place[visit], lone[visit]


def _apart_by_odometry(graph: Graph, blank: State, visit: Ints, lone: Bools) -> Bools:
    """(L,) the ids with two passes in a row that lie further apart than odometry can err on the way between them.

    If that holds of many ids, it is the odometry that is poor.
    """
    seen, poses = graph.readings, np.zeros((len(graph), 4))
    for nodes in graph.drives:
        poses[nodes] = reckoned(graph.between(nodes.start, nodes.stop), blank)
    distance, travel = distances(blank, seen), np.append(0, np.cumsum(length(np.diff(poses[:, :3], axis=0))))
    rows = np.flatnonzero(graph.driven[seen.nearest] & ~lone)
    rows = rows[np.lexsort((distance[rows], visit[rows]))]
    first = np.unique(visit[rows], return_index=True)[1]
    rows = rows[np.minimum(first + 1, np.append(first[1:], len(rows)) - 1)]  # nearly the nearest, which may be wild
    seen, distance = seen.take(rows), distance[rows]
    at, blind = seen.poses(poses)[0], np.isnan(seen.bearing)
    point = at[:, :2] + np.nan_to_num(rotate(sightings(blank, seen), at[:, 3]))
    gap = (
        np.linalg.norm(np.diff(point, axis=0), axis=1) - (slack := distance * np.where(blind, 1, 0.3))[1:] - slack[:-1]
    )
    paired = (np.diff(seen.landmark) == 0) & (np.diff(graph.chain[seen.nearest]) == 0)
    apart = np.zeros(len(blank.landmarks), dtype=bool)
    apart[seen.landmark[1:][paired & (gap > WORST_ODOMETRY * np.diff(travel[seen.nearest]) + 1)]] = True
    return apart & (apart.sum() <= max(len(np.unique(seen.landmark[1:][paired])) / 4, 1))


def _innovations(fitted: Problem, whole: Problem, state: State) -> Floats:
    """(N,) how far each reading of the whole problem is from a fit to part of it, in deviations of both."""
    free, errors = error_draws(fitted, state, 8)
    tiny = 1e-6  # so that the errors act as the linear ones that they are, however large
    moved = [list(readings(whole, state.stepped(free, tiny * error))) for error in errors.T]
    rows = np.arange(len(whole.graph.readings)), np.flatnonzero(np.isfinite(whole.graph.readings.bearing))
    misfit = np.zeros(len(rows[0]))
    for kind, factor in enumerate(readings(whole, state)):
        spread = np.mean([(each[kind].residual - factor.residual) ** 2 for each in moved], axis=0) / tiny**2
        whitened = np.abs(factor.residual) / np.sqrt(spread + factor.spread(factor.residual) ** 2)
        misfit[rows[kind]] = np.maximum(misfit[rows[kind]], whitened)
    return misfit

"""A layout from readings alone: classical scaling of the shortest ways between landmarks."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from ..arrays import Floats
from ..geometry import rotate
from ..smoother.problem import Problem
from ..smoother.variables import YAW, State
from .placement import distances, separation, sightings

PAIR_LAGS = (1, 2, 3)  # readings this far apart in time order are compared
PIVOTS = 100  # landmarks that the others are laid out from
RARE = 0.25  # a pair heard together less than this share as often as their usual pairs may be of misread ids


def geodesic_layout(problem: Problem, state: State) -> Floats:
    """Landmarks (L, dim) by classical scaling of the shortest ways between them; NaN off the largest network."""
    gaps = _neighbour_distances(problem, state)
    group = connected_components(gaps, directed=False)[1]
    members = np.flatnonzero(group == np.bincount(group).argmax())
    pivots = np.sort(np.random.default_rng(0).permutation(len(members))[:PIVOTS])
    squares = dijkstra(gaps, directed=False, indices=members[pivots])[:, members] ** 2
    squares -= squares[:, pivots].mean(axis=1, keepdims=True)
    squares -= squares.mean(axis=0)
    values, vectors = (part[..., ::-1][..., : problem.dim] for part in np.linalg.eigh(-squares[:, pivots] / 2))
    layout = np.full((len(state.landmarks), problem.dim), np.nan)
    layout[members] = 0.0
    layout[members, : len(values)] = -squares.T @ vectors / (2 * np.sqrt(np.maximum(values, 1e-3 * values[0] + 1e-9)))
    return layout


def _neighbour_distances(problem: Problem, state: State) -> sparse.csr_matrix:
    """(L, L) distances between landmarks that were read at nearly the same time.

    Two bearings give one outright. Otherwise it is at most the sum of the two ranges, and equal to that when the
    robot passes between them, so a low quantile of the sums is taken.
    """
    graph, count = problem.graph, len(state.landmarks)
    order = np.lexsort((np.random.default_rng(0).random(len(graph.readings.level)), graph.readings.nearest))
    seen = graph.readings.take(order)
    node, distance = seen.nearest, distances(state, seen)
    a = np.concatenate([np.arange(max(len(node) - lag, 0)) for lag in PAIR_LAGS])
    b = np.concatenate([np.arange(lag, len(node)) for lag in PAIR_LAGS])
    usable = (graph.chain[node[a]] == graph.chain[node[b]]) & (seen.landmark[a] != seen.landmark[b])
    a, b = a[usable], b[usable]
    poses = seen.poses(np.insert(graph.reckoned, 2, 0.0, axis=1))[0]
    point = poses[:, :2] + rotate(sightings(state, seen), poses[:, YAW])
    sighted = np.linalg.norm(point[a] - point[b], axis=1)
    exact = np.isfinite(sighted) & (graph.driven[node[a]] | (node[a] == node[b]))
    gap = np.where(exact, sighted, distance[a] + distance[b] + separation(graph, node[a], node[b]))

    pair = np.minimum(seen.landmark[a], seen.landmark[b]) * np.int64(count) + np.maximum(
        seen.landmark[a], seen.landmark[b]
    )
    order = np.lexsort((gap, pair))
    pairs, first, size = np.unique(pair[order], return_index=True, return_counts=True)
    chosen = order[first + np.minimum(size // 8 + 1, size - 1)]
    ends, most = np.divmod(pairs, count), np.zeros(count)
    for end in ends:
        np.maximum.at(most, end, size)
    rare = size < RARE * np.minimum(most[ends[0]], most[ends[1]])
    length = gap[chosen] * np.where(rare, 4, 1) + 1e-3
    return sparse.csr_matrix((length, ends), shape=(count, count))

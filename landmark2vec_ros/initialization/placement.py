"""Landmarks placed from the path, and the path from the landmarks. NaN stands for what is not placed yet."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate
from ..localization.trilateration import Spheres, descend, trilaterate
from ..models.geometry import length, sighting
from ..smoother.graph import Graph, Readings
from ..smoother.problem import Problem
from ..smoother.variables import YAW, State
from .transmitters import near_strongest, search_transmitters

LANDMARK_READINGS = 48  # that a landmark is placed from
POSE_READINGS = 8  # and a keyframe
PACE = 1.0  # m/s assumed of a robot without odometry, until its path is known
STEADY_GYRO = 20.0  # keyframes over which an IMU is taken not to drift
ROUNDS = 6  # of placing landmarks and keyframes in turn


def complete(problem: Problem, state: State) -> State:
    """Place whatever is not placed, working outward from what is."""
    for _ in range(ROUNDS):
        state = place_landmarks(problem, state, np.isnan(state.landmarks[:, 0]))
        state = place_path(problem, state, np.isnan(state.poses[:, 0]))
        if np.isfinite(state.landmarks[problem.graph.readings.landmark, 0]).all():
            break
    return replace(state, poses=_filled(state.poses), landmarks=_filled(state.landmarks))


def _filled(points: Floats) -> Floats:
    """Points with any NaN replaced by a spot near the others' middle, a different one for each."""
    middle = np.nansum(points, axis=0) / np.maximum(np.isfinite(points).sum(axis=0), 1)
    return np.where(np.isnan(points), middle + np.random.default_rng(0).normal(0, 0.1, points.shape), points)


def reseat(problem: Problem, state: State) -> State:
    """Move each landmark, and each scan that stands alone, out of any local minimum that it is caught in."""
    graph, seen = problem.graph, problem.graph.readings
    if state.signal.fades:
        return search_transmitters(problem, state)
    sighted = np.isfinite(seen.bearing)
    blind = np.bincount(seen.landmark, sighted, len(state.landmarks)) == 0
    state = place_landmarks(problem, state, blind & problem.unanchored)
    loose = ~graph.headed & (np.bincount(seen.nearest, minlength=len(graph)) > problem.dim)
    if problem.priors is not None:
        loose[graph.known.nearest] = False
    return place_path(problem, state, loose, pooled=False)


def place_landmarks(problem: Problem, state: State, wanted: Bools) -> State:
    """Put the wanted landmarks where their bearings point, or else where their distances fit best."""
    landmarks, spheres, votes = landmark_spheres(problem, state, wanted)
    if not len(landmarks):
        return state
    marks = state.landmarks.copy()
    found = best_and_rival(spheres, marks[landmarks, : problem.dim])[0]
    sighted = np.isfinite(votes[..., 0]).any(axis=1)
    found[sighted, :2] = np.nanmedian(votes[sighted], axis=1)
    if state.signal.fades:
        found = np.where(np.isnan(near := near_strongest(problem, state)[landmarks]), found, near)
    marks[landmarks, : problem.dim] = found
    return replace(state, landmarks=marks)


def landmark_spheres(problem: Problem, state: State, wanted: Bools) -> tuple[Ints, Spheres, Floats]:
    """The wanted landmarks (B,) that were read from placed spots, some such readings, and their targets (B, N, 2)."""
    seen = problem.graph.readings
    placed = np.isfinite(state.poses[seen.before, 0] + state.poses[seen.after, 0])
    rows = np.flatnonzero(wanted[seen.landmark] & placed)
    rows = rows[np.argsort(seen.landmark[rows], kind="stable")]
    landmarks, first, count = np.unique(seen.landmark[rows], return_index=True, return_counts=True)
    slot, used = np.arange(LANDMARK_READINGS), np.minimum(count, LANDMARK_READINGS)[:, None]
    seen = state.mounted(seen.take(rows[first[:, None] + slot % used * count[:, None] // used].ravel()))
    poses = seen.poses(state.poses)[0]
    votes = poses[:, :2] + rotate(sightings(state, seen), poses[:, YAW])
    height = state.landmarks[seen.landmark, 2] - poses[:, 2]
    spheres = _spheres(problem, state, seen, poses[:, :3], height, 0.0, slot < used)
    return landmarks, spheres, votes.reshape(len(landmarks), LANDMARK_READINGS, 2)


def place_path(problem: Problem, state: State, wanted: Bools, *, pooled: bool = True) -> State:
    """Put the wanted keyframes where their readings fit best, pooled with those just before and after."""
    graph = problem.graph
    rows = np.flatnonzero(np.isfinite(state.landmarks[graph.readings.landmark, 0]))
    if not len(rows) or not wanted.any():
        return state
    seen = graph.readings.take(rows)
    seen = seen.take(np.lexsort((distances(state, seen), seen.nearest)))
    nodes = np.flatnonzero(wanted)
    first, last = (np.searchsorted(seen.nearest, nodes, side) for side in ("left", "right"))
    slots = (first - np.maximum(POSE_READINGS - (last - first), 0) // 2)[:, None] + np.arange(POSE_READINGS)
    owner = seen.nearest[np.clip(slots, 0, len(rows) - 1)]
    used = graph.chain[owner] == graph.chain[nodes, None] if pooled else owner == nodes[:, None]
    used &= (slots >= 0) & (slots < len(rows))
    heard = used.any(axis=1)
    if not heard.any():
        return state
    nodes, owner, used = nodes[heard], owner[heard], used[heard]
    seen = seen.take(np.clip(slots[heard], 0, len(rows) - 1).ravel())
    centre = state.landmarks[seen.landmark, :3] - rotate(seen.arm, np.nan_to_num(state.poses[seen.nearest, YAW])) * (
        [0, 0, 1] if pooled else 1
    )
    slack = separation(graph, owner, nodes[:, None]).ravel()
    spheres = _spheres(problem, state, seen, centre, centre[:, 2], slack, used)
    poses = state.poses.copy()
    poses[nodes, : problem.dim] = best_and_rival(spheres, poses[nodes, : problem.dim])[0]
    state = replace(state, poses=poses)
    return steer(graph, state, wanted) if pooled else state


def steer(graph: Graph, state: State, wanted: Bools) -> State:
    """Give the wanted keyframes the headings that bearings, antennas or odometry's moves show."""
    seen, poses = graph.readings, state.poses.copy()
    place, reckoned = poses[:, 0] + 1j * poses[:, 1], graph.reckoned[:, 0] + 1j * graph.reckoned[:, 1]
    sight = rotate(sightings(state, seen), graph.reckoned[seen.before, 2] + seen.turned) @ [1, 1j]
    lever = rotate(seen.lever, graph.reckoned[seen.before, 2] + seen.turned) @ [1, 1j]
    offset, distance = state.landmarks[seen.landmark, :3] - poses[seen.nearest, :3], distances(state, seen)
    # An antenna that reads short, for the middle of them all, is on the landmark's side.
    nearer = np.clip(length(offset - seen.arm * [0, 0, 1]) - distance, -np.abs(lever), np.abs(lever)) / length(offset)
    sight = np.where(np.isnan(sight), nearer * lever, sight)
    votes = np.zeros(len(graph), dtype=complex)
    np.add.at(votes, seen.nearest, np.nan_to_num(offset[:, :2] @ [1, 1j] * sight.conj()))
    reach = float(np.median(distance))
    for chain in np.unique(graph.chain[graph.gyro]):
        votes[graph.chain == chain] = gaussian_filter1d(votes[graph.chain == chain], STEADY_GYRO)
    for chain in np.unique(graph.chain[graph.driven]):
        nodes = np.flatnonzero((graph.chain == chain) & np.isfinite(place))
        travelled = np.append(0.0, np.cumsum(np.abs(np.diff(reckoned[nodes]))))[: len(nodes)]
        behind = np.searchsorted(travelled, travelled - reach / 2)
        ahead = np.searchsorted(travelled, travelled + reach / 2).clip(max=len(nodes) - 1)
        moves = (place[nodes[ahead]] - place[nodes[behind]]) * (reckoned[nodes[ahead]] - reckoned[nodes[behind]]).conj()
        total = np.append(0, np.cumsum(votes[nodes] + moves))
        votes[nodes] = total[ahead + 1] - total[behind]
    poses[wanted, YAW] = (graph.reckoned[:, 2] + np.angle(votes))[wanted]
    return replace(state, poses=poses)


def separation(graph: Graph, first: Ints, second: Ints) -> Floats:
    """About how far apart keyframes of one chain are, before they are placed."""
    moved = np.linalg.norm(graph.reckoned[first, :2] - graph.reckoned[second, :2], axis=-1)
    return np.where(graph.driven[first], moved, PACE * np.abs(graph.clock[first] - graph.clock[second]))


def distances(state: State, seen: Readings) -> Floats:
    """(N,) the distances that readings imply."""
    model = state.model_of(seen)
    return model.distance(..., seen.value) / model.foreshortening(seen.bearing)


def sightings(state: State, seen: Readings) -> Floats:
    """(N, 2) where readings put their landmarks from the sensor, on the base frame's axes; NaN without a bearing."""
    return sighting(distances(state, seen), seen.bearing)


def best_and_rival(spheres: Spheres, current: Floats) -> tuple[Floats, Floats, Floats]:
    """The best points (B, D), the way to the best across the centres (B, D), and how much worse those fit (B,)."""
    centroid, normal, _ = flattest(spheres)
    radius = np.average(spheres.radii()[0], axis=1, weights=spheres.share)[:, None] + 1e-3

    def loss(position: Floats) -> Floats:
        return spheres.loss(spheres.residuals(position)[0])

    def settle(start: Floats) -> Floats:
        return descend(spheres, start, radius**2)[0].position

    def better(one: Floats, other: Floats, margin: float) -> Floats:
        return np.where((loss(other) < loss(one) - margin)[:, None], other, one)

    fresh = trilaterate(spheres).position
    fresh = settle(np.where(np.isnan(fresh), centroid, fresh) + 0.05 * radius * normal)
    unplaced = np.isnan(current)
    best = better(np.where(unplaced, fresh, current), fresh, 0.0)
    mirror = settle(best - 2 * normal * ((best - centroid) * normal).sum(axis=1, keepdims=True))
    winner = better(best, mirror, 0.1)
    return winner, mirror - best, np.abs(loss(mirror) - loss(best))


def flattest(spheres: Spheres) -> tuple[Floats, Floats, Floats]:
    """The centres' centroid (B, D), the upward axis that they spread least along (B, D), and that spread (B,)."""
    share = spheres.share / spheres.share.sum(axis=1, keepdims=True)
    centroid = (spheres.centre @ share[:, :, None])[..., 0]
    centred = spheres.centre - centroid[..., None]
    variance, axes = np.linalg.eigh((centred * share[:, None]) @ centred.transpose(0, 2, 1))
    return centroid, axes[..., 0] * np.where(axes[:, -1:, 0] < 0, -1, 1), np.sqrt(np.abs(variance[:, 0]))


def _spheres(
    problem: Problem, state: State, seen: Readings, centre: Floats, height: Floats, slack: Floats | float, used: Bools
) -> Spheres:
    """Readings (B * N,) from centres that may be off by `slack`, of which `used` (B, N) count."""
    model, distance, dim = state.model_of(seen), distances(state, seen), problem.dim
    noise = model.spread(distance) + slack * np.abs(model.gradient(..., distance))
    columns = (height if dim == 2 else 0 * distance, model.signal.falloff(distance), noise / model.slope)
    height, falloff, scale = (column.reshape(used.shape) for column in columns)
    centre = centre[:, :dim].reshape(*used.shape, dim).transpose(0, 2, 1)
    share = used * problem.trust(seen.value).reshape(used.shape)
    skew: Any = np.reshape(model.skew, used.shape) if np.ndim(model.skew) else model.skew
    return Spheres(model.signal, centre, height, falloff, scale, share, skew)

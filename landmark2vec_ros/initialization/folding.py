"""A search among the ways to fold a site that is ranged with no odometry to show its corners.

In corridors and through walls, the ranges that can be trusted tie the map together only locally, so descent keeps
whatever folds it began with. Here copies of a small sketch of the map are folded at random and relaxed, and the best
are kept. Points are complex numbers, in units of the longest range that is trusted.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage, sparse

from ..arrays import Floats, Ints
from ..geometry import align
from ..models import robust_loss, robust_weight
from ..smoother.correlation import group
from ..smoother.graph import Graph
from ..smoother.problem import Problem
from ..smoother.variables import State
from .placement import distances

CLEAR = 0.3  # the share of ranges, the shortest, that are trusted at an obstructed site
STRIDE = 0.1  # between the sketch's places
GAP = 3.0  # strides' worth of time, past which two places are not joined
NOISE = 0.03  # of a range that is too short; twice this for one that is too long
SURGE, SWERVE = 0.02, 0.04  # by how much a stride's length differs from the usual, and a stride from the last
HALF_TRUSTED = 0.8  # the range that counts half when it is too long
SEARCHES, COPIES = 8, 6  # searches that know nothing of each other, and the folds that each tries in a round
ROUNDS, WORK = 40, 100_000  # at most, and rounds times ranges
STEPS, RATE = 40, 0.07  # of one relaxation
UNTIMED = 0.3  # error allowed for where no steady pace shows the corners, and so all searches may miss them alike
TEMPERATURE = 5.0  # loss by which a rival is e times less likely; errors through walls are far from independent


@dataclass(frozen=True)
class Sketch:
    """Ranges among P points: the landmarks, and then places along the path at even times."""

    walls: bool  # whether the ranges may have come through walls
    sight: sparse.csr_matrix  # (N, P) from a place to a landmark
    value: Any  # (N, 1) the median of the ranges between them
    stride: sparse.csr_matrix  # (M, P) from a place to the next, for equal times
    swerve: sparse.csr_matrix  # (W, P) from a stride to the next

    @classmethod
    def of(cls, graph: Graph, ticks: Floats, place: Ints, count: int, ranges: Floats, walls: bool) -> Sketch:
        """The sketch of `count` landmarks, from keyframes' times in strides and places (K,), and ranges (N,)."""
        seen, size = graph.readings, np.bincount(place)
        pairs, pair = np.unique(place[seen.nearest] * count + seen.landmark, return_inverse=True)
        value = ndimage.median(ranges, pair, np.arange(len(pairs)))[:, None]
        lapse = np.diff(np.bincount(place, ticks) / size)
        joined = np.flatnonzero((np.diff(np.bincount(place, graph.chain) / size) == 0) & (lapse < GAP))
        point = sparse.identity(count + len(size), format="csr")
        stride = sparse.diags(1 / lapse[joined].clip(0.5), shape=(len(joined),) * 2).tocsr()
        stride = stride @ (point[count + joined + 1] - point[count + joined])
        onward = np.flatnonzero(np.diff(joined) == 1)
        parts = point[pairs % count] - point[count + pairs // count], value, stride, stride[onward + 1] - stride[onward]
        return cls(walls, *(part.astype(np.float32) for part in parts))

    def misfit(self, points: Any) -> tuple[Floats, Any]:
        """The losses (B,) of layouts (P, B), and their gradients. A long range is little more than an upper bound."""

        def term(matrix: sparse.csr_matrix, vector: Any, miss: Any, scale: Any, weight: Any = 1.0) -> tuple[Any, Any]:
            miss = miss / scale
            pull = weight * robust_weight(miss) * miss / (scale * (np.abs(vector) + 1e-6))
            return (weight * robust_loss(miss)).sum(axis=0), matrix.T @ (vector * pull)

        sight, stride, swerve = self.sight @ points, self.stride @ points, self.swerve @ points
        miss, length = np.abs(sight) - self.value, np.abs(stride)
        delayed = ((miss < 0) & self.walls).astype(np.float32)
        terms = (
            term(self.sight, sight, miss, NOISE * (1 + delayed), 1 / (1 + delayed * (self.value / HALF_TRUSTED) ** 4)),
            term(self.stride, stride, length - length.sum(axis=0) / max(len(length), 1), SURGE),
            term(self.swerve, swerve, np.abs(swerve), SWERVE),
        )
        loss, gradient = map(sum, zip(*terms, strict=True))
        return np.asarray(loss), gradient

    def relaxed(self, points: Any) -> tuple[Floats, Any]:
        """The losses (B,) and layouts (P, B) after some steps of Adam."""
        points, mean, square = points.astype(np.complex64), 0.0, 0.0
        for step in range(STEPS):
            loss, gradient = self.misfit(points)
            mean = 0.8 * mean + 0.2 * gradient
            square += (np.abs(gradient) ** 2 - square) / min(step + 1, 20)
            points -= mean * (RATE * (1 - step / STEPS) / (np.sqrt(square) + 1e-6))
        return loss, points


def refolded(problem: Problem, state: State, rng: np.random.Generator) -> tuple[State, Floats]:
    """The best fold found of a planar state, and (L,) the variance that the other searches' folds leave."""
    graph, count, seen = problem.graph, len(state.landmarks), problem.graph.readings
    rise = state.landmarks[seen.landmark, 2] - seen.arm[:, 2]
    level = np.sqrt(np.maximum(distances(state, seen) ** 2 - rise**2, 0.0))
    unit = float(np.quantile(level, CLEAR))
    landmarks, path = (points[:, :2] @ [1, 1j] / unit for points in (state.landmarks, state.poses))
    speed = np.abs(np.diff(path))[graph.linked].sum() / max(np.diff(graph.clock)[graph.linked].sum(), 1e-9)
    ticks = graph.clock * speed / STRIDE
    place = group(graph.chain, np.floor(ticks))
    start = np.append(landmarks, path[np.unique(place, return_index=True)[1]])
    loss, points = _search(
        Sketch.of(graph, ticks, place, count, level / unit, np.isfinite(problem.clear)), start, count, rng
    )

    layouts = unit * np.stack([points.T.real, points.T.imag], axis=-1).astype(float)
    best, odds = layouts[loss.argmin()], np.exp((loss.min() - loss) / TEMPERATURE)
    misses = np.array([align(rival, best[:count], "rigid")(rival) - best[:count] for rival in layouts[:, :count]])
    poses = np.column_stack([best[count + place], state.poses[:, 2:]])
    doubt = odds @ (misses**2).sum(axis=2) / odds.sum()
    doubt += (1 - graph.linked.mean()) * (UNTIMED * unit) ** 2
    return replace(state, poses=poses).with_positions(best[:count]), doubt


def _search(sketch: Sketch, start: Any, count: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    """The losses (SEARCHES,) and layouts (P, SEARCHES) that repeated folding of a layout (P,) leads to."""
    loss, points = sketch.relaxed(np.tile(start[:, None], SEARCHES))
    for _ in range(min(ROUNDS, WORK // len(sketch.value))):
        folds = [_folded(layout, count, rng) for layout in np.repeat(points.T, COPIES, axis=0)]
        new_loss, new = sketch.relaxed(np.column_stack(folds))
        best = new_loss.reshape(SEARCHES, COPIES).argmin(axis=1) + COPIES * np.arange(SEARCHES)
        loss, points = np.minimum(new_loss[best], loss), np.where(new_loss[best] < loss, new[:, best], points)
    return loss, points


def _folded(points: Any, count: int, rng: np.random.Generator) -> Any:
    """A layout (P,) with one part mirrored across the path, or turned about a place on it, or both."""
    path = points[count:]
    hinge = rng.choice(path)
    near = path[np.abs(path - hinge) < rng.uniform(0.3, 1.5)]
    along = np.exp(0.5j * np.angle(((near - near.mean()) ** 2).sum())) * rng.choice([-1, 1])
    local, turn = (points - hinge) / along, np.exp(1j * rng.normal(0, 0.8))
    folds = [
        (np.arange(len(points)) == np.abs(local[:count]).argmin(), local.conj()),  # the nearest landmark
        (np.abs(local.real) < rng.uniform(0.2, 1), local.conj()),  # a stretch of the corridor
        (local.real > 0, local.conj() * turn),  # all that lies ahead
        (local.real > 0, local * turn),
    ]
    return hinge + along * np.where(*folds[rng.integers(len(folds))], local)

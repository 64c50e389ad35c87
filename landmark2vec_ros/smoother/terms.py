"""The terms of the likelihood. Each kind of knowledge is one function from the unknowns to residuals."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..geometry import rotate, wrap
from ..initialization.transmitters import nearness_scale
from ..models import robust_loss, robust_weight
from ..models.motion import LONGEST_STEP
from .keyframes import Spots
from .problem import MOTION_NOISE, Problem
from .state import GAIN, SLOPE, YAW, State

Partials = Iterator[tuple[Any, Any]]  # a column of the unknowns, and the prediction's derivative by it, row by row

CLOSEST = 1e-3  # m; keeps directions defined
SHORTEST = 0.01  # s; keeps keyframes that nearly coincide from being infinitely stiff
GROSS = 8.0  # scales past which a residual is a blunder
KNOWN_POSE_NOISE = 0.02  # m and rad


@dataclass(frozen=True)
class Term:
    """N residuals of one kind, each a measurement minus its prediction."""

    residual: Floats
    scale: Any  # (N,) or a number: that of the noise, below the prediction
    partials: Callable[[], Partials]
    shares: Callable[[], dict[str, Any]] = dict  # by noise scale, the derivative of log `scale` by its logarithm
    robust: bool = True  # Student-t, or else normal
    skew: float = 1.0
    weight: Any = 1.0  # (N,) or a number: the share of an independent measurement that each counts as
    rows: Any = None  # the readings that the residuals are of, if they are

    def spread(self, residual: Floats) -> Floats:
        return self.scale * (np.where(residual > 0, self.skew, 1.0) if self.skew != 1 else np.ones(len(residual)))

    def loss(self, residual: Floats) -> float:
        """The negative log-likelihood of residuals under this term's noise, up to a constant."""
        standardized = residual / self.spread(residual)
        return float((self.weight * (robust_loss(standardized) if self.robust else standardized**2 / 2)).sum())

    def credible(self) -> Bools:
        """(N,) which residuals are noise rather than blunders."""
        return np.abs(self.residual) < GROSS * self.spread(self.residual)

    def precision(self) -> Floats:
        """(N,) the inverse deviations with which least squares descends `loss`, before `weight`."""
        spread = self.spread(self.residual)
        return np.sqrt(robust_weight(self.residual / spread)) / spread if self.robust else 1 / spread


def all_terms(problem: Problem, state: State) -> list[Term]:
    """Every term that has residuals. The first is that of the readings' levels."""
    kinds = (readings, nearness, odometry, smoothness, known_poses, priors)
    return [term for kind in kinds for term in kind(problem, state) if len(term.residual)]


def readings(problem: Problem, state: State) -> Iterator[Term]:
    """Levels follow the signal model of the distance from the sensor, and bearings point from it at the landmark."""
    seen, model = problem.graph.readings, state.model
    landmark, weight = seen.landmark, np.ones(len(seen.level)) if problem.weight is None else problem.weight
    poses, arm = seen.poses(state.poses)
    offset = state.marks[:, :3].take(landmark, axis=0) - poses[:, :3]
    distance = np.maximum(np.sqrt(np.einsum("ni,ni->n", offset, offset)), CLOSEST)
    shortening = model.foreshortening(seen.bearing) if model.depth else 1.0
    apparent = distance * shortening

    def level_partials() -> Partials:
        gradient, falloff = model.gradient(landmark, apparent), model.signal.falloff(apparent)
        pull = offset * (gradient * shortening / distance)[:, None]
        yield from _by_pose(state, seen, arm, -pull, 0.0)
        for axis in range(3):
            yield state.mark_column(landmark, axis), pull[:, axis]
        for name, axis, derivative in (("gain", GAIN, 1.0), ("slope", SLOPE, falloff)):
            yield state.mark_column(landmark, axis), derivative
            yield state.site_column(name), derivative
        if "depth" in problem.priors:
            aside = np.nan_to_num(seen.bearing - model.axis)
            yield state.site_column("depth"), gradient * distance * (np.cos(aside) - 1)
            yield state.site_column("axis"), gradient * distance * model.depth * np.sin(aside)

    scale = model.spread(distance)
    yield Term(
        seen.level - model.predict(landmark, apparent),
        scale,
        level_partials,
        lambda: {"noise": model.noise / scale, "noise_growth": 1 - model.noise / scale},
        skew=model.skew,
        weight=weight,
        rows=slice(None),
    )

    rows = np.flatnonzero(np.isfinite(seen.bearing))
    east, north = offset[rows, 0], offset[rows, 1]

    def bearing_partials() -> Partials:
        pull = np.column_stack([-north, east, 0 * east]) / np.maximum(east**2 + north**2, CLOSEST)[:, None]
        yield from _by_pose(state, seen.take(rows), arm[rows], -pull, -1.0)
        for axis in range(2):
            yield state.mark_column(landmark[rows], axis), pull[:, axis]

    residual = wrap(seen.bearing[rows] - np.arctan2(north, east) + poses[rows, YAW])
    yield Term(
        residual, model.bearing_noise, bearing_partials, lambda: {"bearing_noise": 1.0}, weight=weight[rows], rows=rows
    )


def nearness(problem: Problem, state: State) -> Iterator[Term]:
    """A transmitter is near where it was heard best. Path loss alone, through walls, pushes it out of the building."""
    if state.signal.name != "rss":
        return iter(())
    best, scale = problem.graph.strongest, nearness_scale(problem, state)

    def along(axis: int) -> Term:
        partials = [(state.mark_column(best.landmark, axis), 1.0), (state.pose_column(best.nearest, axis), -1.0)]
        residual = state.poses[best.nearest, axis] - state.marks[best.landmark, axis]
        return Term(residual, scale, lambda: iter(partials), robust=False)

    return map(along, range(problem.dim))


def odometry(problem: Problem, state: State) -> Iterator[Term]:
    """The step between two keyframes is odometry's, corrected for its bias. In 3-D, height is a random walk."""
    first, step, seconds = problem.graph.steps
    motion, yaw = state.motion, state.poses[first, YAW]
    seconds = np.maximum(seconds, SHORTEST)
    change = state.poses[first + 1] - state.poses[first]
    moved, expected = rotate(change[:, :2], -yaw), motion.correct(step, seconds)
    length, variance = np.hypot(step[:, 0], step[:, 1]), motion.variance(step, seconds)

    def difference(axis: int, derivative: Any) -> Partials:
        yield state.pose_column(first + 1, axis), derivative
        yield state.pose_column(first, axis), -derivative

    def shift(axis: int) -> Partials:
        heading, sign = yaw + axis * np.pi / 2, 1 - 2 * axis
        yield from difference(0, np.cos(heading))
        yield from difference(1, np.sin(heading))
        yield state.pose_column(first, YAW), sign * moved[:, 1 - axis]
        yield state.site_column("scale"), -expected[:, axis] / motion.scale
        yield state.site_column("slip"), sign * expected[:, 1 - axis]

    def turn() -> Partials:
        yield from difference(YAW, 1.0)
        yield state.site_column("turn_scale"), -step[:, 2]
        yield state.site_column("drift"), -length
        yield state.site_column("drift_rate"), -np.minimum(seconds, LONGEST_STEP)

    def shares(axis: int, *names: str) -> dict[str, Any]:
        silent = dict.fromkeys(MOTION_NOISE, 0.0)
        alone = {name: replace(motion, **(silent | {name: state.noise[name]})) for name in (*names, "idle_noise")}
        return {name: part.variance(step, seconds)[:, axis] / variance[:, axis] for name, part in alone.items()}

    scale = np.sqrt(variance)
    yield Term(expected[:, 0] - moved[:, 0], scale[:, 0], lambda: shift(0), lambda: shares(0, "forward_noise"))
    yield Term(expected[:, 1] - moved[:, 1], scale[:, 1], lambda: shift(1), lambda: shares(1, "side_noise"))
    yield Term(wrap(expected[:, 2] - change[:, YAW]), scale[:, 2], turn, lambda: shares(2, "yaw_noise", "turn_noise"))
    if problem.dim == 3:
        climb = state.noise["climb"] * np.sqrt(length + 0.1 * np.minimum(seconds, LONGEST_STEP))
        yield Term(-change[:, 2], climb, lambda: difference(2, 1.0), lambda: {"climb": 1.0})


def smoothness(problem: Problem, state: State) -> Iterator[Term]:
    """Without odometry, the velocity between timed scans is a random walk."""
    graph = problem.graph
    middle = 1 + np.flatnonzero(graph.linked[:-1] & graph.linked[1:] & ~graph.driven[1:-1])
    early, late = (np.maximum(graph.clock[middle + k] - graph.clock[middle + k - 1], SHORTEST) for k in (0, 1))
    stencil = {-1: 1 / early, 0: -1 / early - 1 / late, 1: 1 / late}
    scale = state.noise["acceleration"] * np.sqrt((early + late) / 2)

    def along(axis: int) -> Term:
        change = sum(factor * state.poses[middle + k, axis] for k, factor in stencil.items())
        partials = [(state.pose_column(middle + k, axis), factor) for k, factor in stencil.items()]
        return Term(-np.asarray(change), scale, lambda: iter(partials), lambda: {"acceleration": 1.0})

    return map(along, range(problem.dim))


def known_poses(problem: Problem, state: State) -> Iterator[Term]:
    """The path goes through the known poses."""

    def along(axis: int) -> Term:
        known = problem.graph.known.take(np.isfinite(problem.graph.known.pose[:, axis]))
        poses, arm = known.poses(state.poses)
        residual, unit = known.pose[:, axis] - poses[:, axis], np.eye(4)[axis]
        pull = np.broadcast_to(unit[:3], arm.shape)
        return Term(
            wrap(residual) if axis == YAW else residual,
            KNOWN_POSE_NOISE,
            lambda: _by_pose(state, known, arm, pull, unit[YAW]),
        )

    return map(along, [*range(problem.dim), YAW] if problem.posed else [])


def priors(problem: Problem, state: State) -> Iterator[Term]:
    """The site's terms are near their usual values, and each landmark's are near the site's."""
    names = list(problem.priors)
    mean, deviation = np.reshape([problem.priors[name] for name in names], (-1, 2)).T
    columns = np.array([state.site_column(name) for name in names])
    yield Term(mean - [state.site[name] for name in names], deviation, lambda: iter([(columns, 1.0)]), robust=False)

    def shrunk(axis: int, spread: str) -> Term:
        landmark = np.flatnonzero(problem.free_marks[:, axis])
        partials: list[tuple[Any, float]] = [(state.mark_column(landmark, axis), 1.0)]
        residual = -state.marks[landmark, axis]
        if spread == "height_spread":
            partials.append((state.site_column("height"), -1.0))
            residual += state.site["height"]
        return Term(residual, state.noise[spread], lambda: iter(partials), lambda: {spread: 1.0})

    yield shrunk(GAIN, "gain_spread")
    yield shrunk(SLOPE, "slope_spread")
    if problem.dim == 2:
        yield shrunk(2, "height_spread")


def _by_pose(state: State, spots: Spots, arm: Floats, by_position: Floats, by_yaw: float) -> Partials:
    """Derivatives by the position (N, 3) and yaw of some spots, passed on to the keyframes either side."""
    swing = by_yaw + by_position[:, 1] * arm[:, 0] - by_position[:, 0] * arm[:, 1]
    sides = [(spots.before, 1 - spots.share), (spots.after, spots.share)]
    for keyframe, share in sides if spots.share.any() else sides[:1]:
        for axis, derivative in enumerate([*by_position.T, swing]):
            yield state.pose_column(keyframe, axis), share * derivative

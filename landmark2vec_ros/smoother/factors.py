"""The factors of the likelihood. Each kind of knowledge is one function from the variables to residuals."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate, wrap
from ..models import robust_loss, robust_weight
from ..models.geometry import bearing_gradient, bearing_of, by_yaw, toward
from ..models.motion import BIAS_SPREAD, LONGEST_STEP, NOISE_TERMS
from .graph import PathPoints
from .problem import Correlation, Problem
from .variables import GAIN, MOUNT, YAW, State, own

Partials = Iterator[tuple[Any, Any]]  # a column of the variables, and the prediction's derivative by it, row by row

SHORTEST = 0.01  # s; keeps keyframes that nearly coincide from being infinitely stiff
GATE = 8.0  # scales past which a residual is an outlier
NEARNESS = 0.5  # of the typical distance to a transmitter: how far it may be from each place where it was heard best
LOOP_GATE = 4.0  # sigmas past which a loop closure is taken for a false match
LOOP_SHARE = 0.3  # of the variance of neighbouring loop closures, that they have in common
SHADOWED = 1e5  # see `all_factors`
PRIOR_READINGS = 25.0  # readings whose loss is about that of a prior that they outvote


@dataclass(frozen=True)
class Factor:
    """N residuals of one kind, each a measurement minus its prediction."""

    residual: Floats
    scale: Any  # (N,) or a number: that of the noise, below the prediction
    partials: Callable[[], Partials]
    shares: Callable[[], dict[str, Any]] = dict  # by noise scale, the derivative of log `scale` by its logarithm
    robust: bool = True  # Student-t, or else normal
    skew: Any = 1.0  # likewise
    correlation: Correlation | None = None  # for measurements, as opposed to beliefs
    emphasis: float = 1.0  # on its loss, which does not make it any more evidence of its own noise
    forfeit: float = 0.0  # the loss of measurements that were given up, so that rival fits can be compared

    @property
    def weight(self) -> Floats:
        return np.ones(len(self.residual)) if self.correlation is None else self.correlation.weight

    def spread(self, residual: Floats) -> Floats:
        return self.scale * (
            np.where(residual > 0, self.skew, 1.0) if np.any(self.skew != 1) else np.ones(len(residual))
        )

    def loss(self, residual: Floats) -> float:
        """The negative log-likelihood of residuals under this factor's noise, up to a constant."""
        return self.emphasis * (float(self.losses(residual).sum()) + self.forfeit)

    def losses(self, residual: Floats) -> Floats:
        """(N,) each residual's part of that, before any emphasis."""
        whitened = residual / self.spread(residual)
        return self.weight * (robust_loss(whitened) if self.robust else whitened**2 / 2)

    def inliers(self) -> Bools:
        """(N,) which residuals are noise rather than blunders."""
        return np.abs(self.residual) < GATE * self.spread(self.residual)

    def precision(self) -> Floats:
        """(N,) the inverse deviations with which least squares descends `loss`, before `weight`."""
        spread = self.spread(self.residual)
        return np.sqrt(robust_weight(self.residual / spread)) / spread if self.robust else 1 / spread


def all_factors(problem: Problem, state: State) -> list[Factor]:
    """Every factor that has residuals. The first is that of the readings' levels, if there are any.

    Walls bias the path loss of all transmitters together, which would bend the path. So the more of a fading signal's
    error persists, the more the factors of the path outweigh it, until it settles only what they leave open.
    """
    shadowed = state.signal.fades and not problem.graph.has_bearings
    emphasis = 1 + SHADOWED * max(model.correlated_share for model in state.models) ** 2 * shadowed
    of_site = [
        factor
        for kind in (readings, nearness, smoothness, spin, landmark_priors, signal_priors)
        for factor in kind(problem, state)
    ]
    kinds = (odometry, loop_closures, known_poses, motion_priors)
    of_path = [replace(factor, emphasis=emphasis) for kind in kinds for factor in kind(problem, state)]
    return [factor for factor in of_site + of_path if len(factor.residual)]


def readings(problem: Problem, state: State) -> Iterator[Factor]:
    """Levels follow the signal model of the distance from the sensor, and bearings point from it at the landmark."""
    seen, model = state.mounted(problem.graph.readings), state.model_of(problem.graph.readings)
    landmark, correlation = seen.landmark, problem.correlation("readings", len(seen))
    (poses, arm), measured = seen.poses(state.poses), problem.graph.readings.bearing
    offset = state.landmarks[:, :3].take(landmark, axis=0) - poses[:, :3]
    level, gradient, distance = model.linearize(..., offset, measured)

    def by_geometry(rows: Any, gradient: Floats, turning: float) -> Partials:
        """Those of some readings, given the derivatives by their landmarks' positions and by the heading."""
        some = seen if rows is ... else seen.take(rows)
        yield from _by_pose(state, some, arm[rows], -gradient, turning)
        for axis in range(3):
            yield state.landmark_column(some.landmark, axis), gradient[:, axis]
        if any(map(problem.frees, (*MOUNT, "delay"))):
            by_mount = rotate(-gradient * [1, 1, 0] + [0, 0, turning], -poses[rows, YAW])
            yield state.site_column("delay"), -np.einsum("ni,ni->n", by_mount, some.velocity)
            for name, derivative in zip(MOUNT, by_mount.T, strict=True):
                yield state.sensor_column(name, some.sensor), derivative

    def level_partials() -> Partials:
        yield from by_geometry(..., gradient, 0.0)
        for name, derivative in model.by_terms(..., distance, measured, camera=problem.frees("depth")):
            yield state.sensor_column(name, seen.sensor), derivative
            if name == "gain":
                yield state.landmark_column(landmark, GAIN), derivative

    def shares() -> dict[str, Any]:
        return _by_sensor(state, seen.sensor, noise=model.noise / scale, noise_growth=1 - model.noise / scale)

    scale = model.spread(distance)
    yield Factor(seen.level - level, scale, level_partials, shares, skew=model.skew, correlation=correlation)

    rows = np.flatnonzero(np.isfinite(seen.bearing))
    bearing, lean = toward(offset[rows], poses[rows, YAW], seen.bearing[rows], seen.lean[rows])
    yield Factor(
        wrap(bearing - bearing_of(offset[rows], poses[rows, YAW], lean)),
        np.broadcast_to(model.bearing_noise, len(seen))[rows],
        lambda: by_geometry(rows, bearing_gradient(offset[rows], lean), -1.0),
        lambda: _by_sensor(state, seen.sensor[rows], bearing_noise=1.0),
        correlation=correlation.take(rows),
    )


def nearness(problem: Problem, state: State) -> Iterator[Factor]:
    """A transmitter is near where it was heard best. Path loss alone, through walls, pushes it out of the building."""
    if not state.signal.fades or not len(problem.graph.readings):
        return iter(())
    best, scale = problem.graph.strongest, nearness_scale(problem, state)

    def along(axis: int) -> Factor:
        partials = [(state.landmark_column(best.landmark, axis), 1.0), (state.pose_column(best.nearest, axis), -1.0)]
        residual = state.poses[best.nearest, axis] - state.landmarks[best.landmark, axis]
        return Factor(residual, scale, lambda: iter(partials), robust=False)

    return map(along, range(problem.dim))


def nearness_scale(problem: Problem, state: State) -> float:
    """How far a transmitter is expected to be from where it was heard best, along each axis."""
    seen = problem.graph.readings
    distance = np.linalg.norm(state.landmarks[seen.landmark, :2] - state.poses[seen.nearest, :2], axis=1)
    return NEARNESS * float(np.median(distance)) + 1e-3


def odometry(problem: Problem, state: State) -> Iterator[Factor]:
    """The step between two keyframes is odometry's, corrected for its bias. Planar odometry says that z stays."""
    first, step, seconds = problem.graph.steps
    drive, yaw, seconds = problem.graph.chain[first], state.poses[first, YAW], np.maximum(seconds, SHORTEST)
    motion = replace(state.motion, drift=state.drift[drive])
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
        yield state.drift_column(drive), -step[:, 0]
        yield state.site_column("turn_scale"), -step[:, 2]

    def shares(axis: int, *names: str) -> dict[str, Any]:
        silent = dict.fromkeys(NOISE_TERMS, 0.0)
        alone = {name: replace(motion, **(silent | {name: state.noise[name]})) for name in (*names, "idle_noise")}
        return {name: part.variance(step, seconds)[:, axis] / variance[:, axis] for name, part in alone.items()}

    scale = np.sqrt(variance)
    yield Factor(expected[:, 0] - moved[:, 0], scale[:, 0], lambda: shift(0), lambda: shares(0, "forward_noise"))
    yield Factor(expected[:, 1] - moved[:, 1], scale[:, 1], lambda: shift(1), lambda: shares(1, "side_noise"))
    yield Factor(wrap(expected[:, 2] - change[:, YAW]), scale[:, 2], turn, lambda: shares(2, "yaw_noise", "turn_noise"))
    if problem.dim == 3:
        rise = problem.graph.altitude[first + 1] - problem.graph.altitude[first]
        climb = motion.climb_noise * np.sqrt(length + np.abs(rise) + 0.1 * np.minimum(seconds, LONGEST_STEP))
        partials = [*difference(2, 1.0), (state.site_column("scale"), -rise)]
        yield Factor(motion.scale * rise - change[:, 2], climb, lambda: iter(partials), _only("climb_noise"))


def smoothness(problem: Problem, state: State) -> Iterator[Factor]:
    """Without odometry, the velocity between timed scans is a random walk.

    That is in the ranges' own metres. In the map's, a larger scale of the ranges and a smaller path would always gain.
    """
    graph, ruler = problem.graph, next(iter(problem.scale_terms)) if state.signal.metric else "scale"
    middle = 1 + np.flatnonzero(graph.linked[:-1] & graph.linked[1:] & ~graph.driven[1:-1])
    early, late = (np.maximum(graph.clock[middle + k] - graph.clock[middle + k - 1], SHORTEST) for k in (0, 1))
    stencil = {-1: 1 / early, 0: -1 / early - 1 / late, 1: 1 / late}
    scale = state.noise["acceleration"] * np.sqrt((early + late) / 2)
    stretch = state.site[ruler] if state.signal.metric else 1.0

    def along(axis: int) -> Factor:
        change = sum(factor * state.poses[middle + k, axis] for k, factor in stencil.items())
        partials = [(state.pose_column(middle + k, axis), stretch * factor) for k, factor in stencil.items()]
        partials += [(np.array(state.site_column(ruler)), np.asarray(change))] * state.signal.metric
        return Factor(-stretch * np.asarray(change), scale, lambda: iter(partials), _only("acceleration"))

    return map(along, range(problem.dim))


def spin(problem: Problem, state: State) -> Iterator[Factor]:
    """Without odometry, the heading between timed scans turns as an IMU says, or else is a random walk."""
    graph = problem.graph
    headed = np.flatnonzero(graph.headed & ~graph.driven)
    first, second = (nodes[np.diff(graph.chain[headed]) == 0] for nodes in (headed[:-1], headed[1:]))
    turn, gyro = graph.reckoned[:, 2] - state.poses[:, YAW], graph.gyro[first]
    rate = np.where(gyro, state.noise["gyro_noise"], state.noise["spin"])
    yield Factor(
        wrap(turn[second] - turn[first]),
        rate * np.sqrt(np.maximum(graph.clock[second] - graph.clock[first], SHORTEST)),
        lambda: iter([(state.pose_column(second, YAW), 1.0), (state.pose_column(first, YAW), -1.0)]),
        lambda: {"gyro_noise": gyro, "spin": ~gyro},
    )


def loop_closures(problem: Problem, state: State) -> Iterator[Factor]:
    """Places that read alike are close together, unless the rest of the fit puts them far apart."""
    here, there = (end.earlier(state.site["delay"]) for end in problem.graph.loops)
    if not len(here):
        return iter(())
    (first, first_arm), (second, second_arm) = here.poses(state.poses), there.poses(state.poses)
    correlation = Correlation.among(np.bincount(here.patch)[here.patch], here.patch, LOOP_SHARE)
    closed = closed_loops(problem, state)
    forfeit = float(correlation.weight @ ~closed * robust_loss(np.array(LOOP_GATE)))
    correlation = replace(correlation, weight=correlation.weight * (closed + 1e-9))
    gap = rotate(
        (second - first)[:, :3], -first[:, YAW]
    )  # in a base frame, so that no turn of the map changes the loss

    def along(axis: int) -> Factor:
        unit, turning = rotate(np.eye(3)[axis], first[:, YAW]), (-gap[:, 1], gap[:, 0], 0.0)[axis]

        def partials() -> Partials:
            yield from _by_pose(state, here, first_arm, unit, turning)
            yield from _by_pose(state, there, second_arm, -unit)
            parting = rotate(there.velocity, second[:, YAW] - first[:, YAW]) - here.velocity
            yield state.site_column("delay"), parting[:, axis]

        return Factor(gap[:, axis], here.sigma, partials, correlation=correlation, forfeit=forfeit)

    return map(along, range(problem.dim))


def closed_loops(problem: Problem, state: State) -> Bools:
    """(N,) which loop closures the path agrees with."""
    here, there = (end.earlier(state.site["delay"]) for end in problem.graph.loops)
    gap = here.poses(state.poses)[0] - there.poses(state.poses)[0]
    return np.linalg.norm(gap[:, :2], axis=1) < LOOP_GATE * here.sigma


def known_poses(problem: Problem, state: State) -> Iterator[Factor]:
    """The path is near the known poses: within their stated sigma, or else within one that is learned."""

    def along(axis: int) -> Factor:
        rows = np.isfinite(problem.graph.known.pose[:, axis])
        known, correlation = problem.graph.known.take(rows), problem.correlation("known", len(rows)).take(rows)
        (poses, arm), unit = known.poses(state.poses), np.eye(4)[axis]
        residual, name = known.pose[:, axis] - poses[:, axis], "known_yaw_noise" if axis == YAW else "known_noise"
        learned = np.isnan(known.sigma) | (axis == YAW)
        return Factor(
            wrap(residual) if axis == YAW else residual,
            np.where(learned, state.noise[name], np.hypot(known.sigma / problem.dim**0.5, 1e-3)),
            lambda: _by_pose(state, known, arm, np.broadcast_to(unit[:3], arm.shape), unit[YAW]),
            lambda: {name: learned},
            correlation=correlation,
        )

    return map(along, [] if problem.priors is None else [*range(problem.dim), YAW])


def landmark_priors(problem: Problem, state: State) -> Iterator[Factor]:
    """Landmarks are near their anchors, or where an earlier map has them.

    A model that is slightly wrong strains every reading a little, so it takes a strain on the typical reading to
    outvote an anchor.
    """
    priors = problem.priors
    if priors is None:
        return
    landmark, axis = np.nonzero(np.isfinite(priors.mean))
    weight = np.maximum(problem.evidence[landmark] / PRIOR_READINGS * priors.measured, priors.weight)
    partials = [(state.landmark_column(landmark, 0) + axis, 1.0)]
    residual, scale = (priors.mean - state.landmarks[:, :3])[landmark, axis], priors.sigma[landmark] / problem.dim**0.5
    yield Factor(residual, scale, lambda: iter(partials), correlation=Correlation(weight, landmark, 0.0))


def motion_priors(problem: Problem, state: State) -> Iterator[Factor]:
    """Odometry's bias is near its usual values."""
    yield _term_priors(problem, state, [name for name in problem.terms if name in BIAS_SPREAD])
    drives = state.drift_column(np.arange(len(state.drift)))
    yield Factor(problem.drift[0] - state.drift, problem.drift[1], lambda: iter([(drives, 1.0)]))


def signal_priors(problem: Problem, state: State) -> Iterator[Factor]:
    """The site's terms of the signal are near their usual values, and each landmark's are near the site's."""
    yield _term_priors(problem, state, [name for name in problem.terms if name not in BIAS_SPREAD])

    def shrunk(axis: int, spread: str, sensor: Ints) -> Factor:
        unstated = True if problem.priors is None or axis > 2 else np.isnan(problem.priors.mean[:, axis])
        landmark = np.flatnonzero(problem.free_landmarks[:, axis] & unstated)
        partials: list[tuple[Any, float]] = [(state.landmark_column(landmark, axis), 1.0)]
        residual = -state.landmarks[landmark, axis]
        if spread == "height_spread":
            partials.append((state.site_column("height"), -1.0))
            residual += state.site["height"]
        scale = np.array([state.noise[own(spread, each)] for each in range(sensor.max() + 1)])[sensor[landmark]]
        return Factor(
            residual, scale, lambda: iter(partials), lambda: _by_sensor(state, sensor[landmark], **{spread: 1.0})
        )

    reader = np.zeros(len(state.landmarks), dtype=int)
    if len(state.sensors) > 1:
        reader[problem.graph.readings.landmark] = problem.graph.readings.sensor
    yield shrunk(GAIN, "gain_spread", reader)
    if problem.dim == 2:
        yield shrunk(2, "height_spread", 0 * reader)


def _term_priors(problem: Problem, state: State, names: list[str]) -> Factor:
    mean, deviation = np.reshape([problem.terms[name] for name in names], (-1, 2)).T
    columns = np.array([state.site_column(name) for name in names])
    return Factor(mean - [state.site[name] for name in names], deviation, lambda: iter([(columns, 1.0)]), robust=False)


def _only(name: str) -> Callable[[], dict[str, Any]]:
    """The `shares` of a factor whose scale is in proportion to one noise scale."""
    return lambda: {name: 1.0}


def _by_sensor(state: State, sensor: Ints, **shares: Any) -> dict[str, Any]:
    """The `shares` of a factor whose rows each have the noise scales of a sensor (N,)."""
    return {own(name, each): share * (sensor == each) for name, share in shares.items() for each in state.sensors}


def _by_pose(state: State, points: PathPoints, arm: Floats, by_position: Floats, by_heading: Any = 0.0) -> Partials:
    """Derivatives by the position (N, 3) and yaw of some points, passed on to the keyframes either side."""
    derivatives = [*by_position.T, by_heading + by_yaw(by_position, arm)]
    sides = [(points.before, 1 - points.share), (points.after, points.share)]
    for keyframe, share in sides if points.share.any() else sides[:1]:
        for axis, derivative in enumerate(derivatives):
            yield state.pose_column(keyframe, axis), share * derivative

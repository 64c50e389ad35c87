"""What is asked of a fit: the measurements, which variables are free, and what is believed of them beforehand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..models import MotionModel, Signal
from ..models.motion import BIAS_SPREAD, GOOD_WHEELS, NOISE_TERMS, steady_drift
from ..settings import TrainSettings
from .graph import Graph, Readings
from .priors import LandmarkPriors
from .variables import GAIN, LANDMARK, MOUNT, POSE, YAW, State, own, plain

TYPICAL_NOISE = {  # before any residual has been seen
    "spin": 0.5,  # rad per √s, of the heading of a robot without odometry
    "gyro_noise": 0.01,  # and of what an IMU makes of that
    "acceleration": MotionModel.acceleration,
    "climb_noise": MotionModel.climb_noise,
    "height_spread": 0.5,  # m between landmarks
    "known_noise": 0.1,  # m along each axis, of a known pose
    "known_yaw_noise": 0.02,  # rad
}
BEARING_NOISE = 0.03  # rad, likewise
MOUNT_SPREAD = (0.3, 0.3, 0.1)  # m and rad, by which a mount may be off what is stated, or off the origin
BEST_POSES = 0.02  # m; below that, a smooth error of known poses would pass for one of the readings
WIDEST_VIEW = 1.3  # rad either side of its axis, for a sensor that may be a camera


@dataclass(frozen=True)
class Correlation:
    """How N measurements of one kind repeat each other's errors."""

    weight: Floats  # (N,) the share of an independent measurement that each counts as
    patch: Ints  # (N,) measurements from one place have one number
    share: Any  # (N,) or a number: of their variance, that those have in common

    @classmethod
    def among(cls, crowd: Floats | Ints, patch: Ints, share: float) -> Correlation:
        """That of measurements which each share their error with a crowd (N,), themselves included."""
        return cls(1 / (1 + share * (crowd - 1)), patch, share)

    def take(self, rows: Ints | Bools) -> Correlation:
        return replace(
            self,
            weight=self.weight[rows],
            patch=self.patch[rows],
            share=np.broadcast_to(self.share, len(self.patch))[rows],
        )


@dataclass(frozen=True)
class Problem:
    """A graph, and the freedom that its variables have."""

    graph: Graph
    dim: int
    terms: Mapping[str, tuple[float, float]]  # mean and deviation of each site term that is free
    drift: Floats  # (2, D) the same of each drive's drift
    typical: Mapping[str, float]  # what is expected of each noise scale that is learned
    floors: Mapping[str, float]  # the least value of some of those
    free_landmarks: Bools  # (L, 4)
    scale_terms: Mapping[str, tuple[float, float]]  # the terms that are free only once known points give the scale
    priors: LandmarkPriors | None = None  # these and the known poses act once the map is in their frame
    clear: float = np.inf  # m; longer ranges are distrusted, as having come through walls
    correlations: Mapping[str, Correlation] = field(default_factory=dict)  # of "readings" and "known"
    path_held: bool = False

    def holding(self, *names: str) -> Problem:
        """The same, with these site terms and noise scales, of every sensor, left as they are."""
        terms = {name: prior for name, prior in self.terms.items() if plain(name) not in names}
        typical = {name: scale for name, scale in self.typical.items() if plain(name) not in names}
        return replace(self, terms=terms, typical=typical)

    def frees(self, name: str) -> bool:
        """Whether a term is fitted, for any sensor."""
        return name in map(plain, self.terms)

    def on(self, graph: Graph) -> Problem:
        return replace(self, graph=graph, correlations={})

    def correlation(self, kind: str, count: int) -> Correlation:
        """That of `count` measurements of a kind, which are independent until it has been learned."""
        if kind in self.correlations:
            return self.correlations[kind]
        weight = self.trust(self.graph.readings.value) if kind == "readings" else np.ones(count)
        return Correlation(weight, np.zeros(count, dtype=int), 0.0)

    @property
    def weight(self) -> Floats:
        """(N,) the share of an independent reading that each one counts as."""
        return self.correlation("readings", len(self.graph.readings)).weight

    @property
    def evidence(self) -> Floats:
        """(L,) independent readings of each landmark."""
        return np.bincount(self.graph.readings.landmark, self.weight, len(self.free_landmarks)).astype(float)

    @property
    def unanchored(self) -> Bools:
        """(L,) the landmarks that only their readings place."""
        return np.ones(len(self.free_landmarks), dtype=bool) if self.priors is None else ~self.priors.given

    def trust(self, value: Floats) -> Floats:
        """How much readings of these values count, from 0 to 1."""
        return 1 / (1 + (value / self.clear) ** 4)

    def free(self, state: State) -> Bools:
        """(U,) which variables are fitted."""
        graph = self.graph
        poses = np.zeros((len(graph), len(POSE)), dtype=bool)
        poses[:, : self.dim] = True
        poses[:, YAW] = graph.headed
        poses[1:] &= not self.path_held  # one stays free, as the solver needs a path to eliminate
        drift, terms = np.ones(self.drift.shape[1], dtype=bool), [name in self.terms for name in state.site]
        return np.concatenate([poses.ravel(), self.free_landmarks.ravel(), drift, terms])


def build_problem(
    graph: Graph, signal: Signal, count: int, sensors: int, settings: TrainSettings
) -> tuple[Problem, State]:
    """The problem of `count` landmarks before any known point acts, and a state that has nothing placed yet."""
    readings, driven, motion = graph.readings, bool(graph.driven.any()), asdict(MotionModel())
    height = float(np.median(readings.arm[:, 2])) if np.isnan(settings.landmark_height) else settings.landmark_height
    priors = {"height": (height, 0.0)} | {name: (motion[name], driven * BIAS_SPREAD[name]) for name in BIAS_SPREAD}
    if signal.fades and not len(graph.loops[0]):
        priors["delay"] = 0.0, 0.0
    if not np.isfinite(graph.known.pose[:, YAW]).any():
        priors["slip"] = 0.0, 0.0  # nothing but odometry says which way the base faces

    wheels = GOOD_WHEELS if signal.fades else {name: motion[name] for name in NOISE_TERMS}
    typical, noise = wheels | TYPICAL_NOISE, dict[str, float]()
    # Readings that fade cannot show that anything else is better than usual.
    floors = typical | {"bearing_noise": BEARING_NOISE} if signal.fades else {"known_noise": BEST_POSES}
    # Without odometry, a landmark's own offset would trade against its position.
    gain_spread = signal.gain_spread * bool(np.isnan(settings.gain) and (driven or not signal.metric))
    learned = {"bearing_noise": BEARING_NOISE, "gain_spread": gain_spread}
    if np.isnan(settings.noise):
        learned |= {"noise": signal.typical[2]} | ({"noise_growth": 0.01, "skew": 1.0} if signal.metric else {})
    for sensor in range(sensors):
        seen = readings.take(readings.sensor == sensor)
        carried = bool(graph.driven[seen.nearest].any())
        priors |= {own(name, sensor): prior for name, prior in _priors(seen, signal, carried, settings).items()}
        typical |= {own(name, sensor): scale for name, scale in learned.items()}
        noise |= {own("noise", sensor): settings.noise, own("correlated_share", sensor): 1.0}

    terms = {name: prior for name, prior in priors.items() if prior[1] > 0}
    ruler = "slope" if signal.metric else "scale" if driven else "gain"  # held, or the map would have no scale
    scale_terms = {ruler: terms.pop(ruler)} if ruler in terms else {}
    drift = np.reshape([steady_drift(graph.reckoned[drive]) for drive in graph.drives], (-1, 2)).T

    free = np.zeros((count, len(LANDMARK)), dtype=bool)
    free[:, : settings.dim] = True
    free[:, GAIN] = gain_spread > 0
    poses, landmarks = np.zeros((len(graph), len(POSE))), np.zeros((count, len(LANDMARK)))
    landmarks[:, 2] = height
    poses[:, : settings.dim] = landmarks[:, : settings.dim] = np.nan
    problem = Problem(graph, settings.dim, terms, drift, typical, floors, free, scale_terms)
    if signal.fades:
        problem = problem.holding("forward_noise", "side_noise", "idle_noise")
    site = {name: mean for name, (mean, _) in priors.items()}
    return problem, State(signal, poses, landmarks, drift[0], site, noise | typical)


def _priors(seen: Readings, signal: Signal, driven: bool, settings: TrainSettings) -> dict[str, tuple[float, float]]:
    """The mean and deviation of each term of the sensor that took some readings. A deviation of 0 holds it."""
    gain, slope = zip(signal.typical[:2], signal.site_spread, strict=True)
    if not np.isnan(settings.gain):
        gain = float(signal.level(np.array(settings.gain))), 0.0
    if signal.fades and not np.isnan(settings.exponent):
        slope = settings.exponent, 0.0
    bearing = seen.bearing[np.isfinite(seen.bearing)]
    axis = float(np.angle(np.exp(1j * bearing).sum()))
    camera = len(bearing) > 0 and bool(np.quantile(np.cos(bearing - axis), 0.02) > np.cos(WIDEST_VIEW))
    shown = driven * np.array([not signal.fades, not signal.fades, len(bearing) > 0])
    mount = {name: (0.0, spread) for name, spread in zip(MOUNT, (shown * MOUNT_SPREAD).tolist(), strict=True)}
    return {"gain": gain, "slope": slope, "depth": (0.0, 0.5 * camera), "axis": (axis * camera, 0.1 * camera)} | mount

"""What is asked of a fit: the measurements, which unknowns are free, and what is believed of them beforehand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..models import MotionModel, Signal
from ..settings import TrainSettings
from .keyframes import Graph
from .state import GAIN, MARK, POSE, SITE, SLOPE, YAW, State

MOTION_NOISE = ("forward_noise", "side_noise", "yaw_noise", "turn_noise", "idle_noise")
MOTION_BIAS = {"scale": 0.1, "turn_scale": 0.1, "drift": 0.02, "drift_rate": 0.01, "slip": 0.1}  # prior deviations
SIGNAL_PRIORS = {  # deviations of the site's gain and slope, then of a landmark's from those
    "range": (0.5, 0.1, 0.02, 0.0),
    "rss": (30.0, 0.7, 3.0, 0.1),
    "size": (30.0, 0.0, 1.0, 0.0),
}
RARE = 0.25  # a pair heard together less than this share as often as their usual pairs may be of misread ids
WIDEST_VIEW = 1.3  # rad either side of its axis, for a sensor that may be a camera


@dataclass(frozen=True)
class Problem:
    """A graph, and the freedom that its unknowns have."""

    graph: Graph
    dim: int
    priors: Mapping[str, tuple[float, float]]  # mean and deviation of each site term that is free
    typical: Mapping[str, float]  # what is expected of each noise scale that is learned
    free_marks: Bools  # (L, 5)
    scale_priors: Mapping[str, tuple[float, float]]  # of the terms that are free only once known points give the scale
    posed: bool = False  # whether the known poses act, which they can once the map is in their frame
    clear: float = np.inf  # m; longer ranges are distrusted, as having come through walls
    doubt: Floats | float = 0.0  # (L,) m², the variance that rival layouts add
    weight: Floats | None = None  # (N,) the share of an independent reading that each one counts as
    patch: Ints | None = None  # (N,) readings of one landmark from one place share a number, and part of their error

    def holding(self, *names: str) -> Problem:
        """The same, with these site terms and noise scales left as they are."""
        priors = {name: prior for name, prior in self.priors.items() if name not in names}
        typical = {name: scale for name, scale in self.typical.items() if name not in names}
        return replace(self, priors=priors, typical=typical)

    def on(self, graph: Graph) -> Problem:
        return replace(self, graph=graph, weight=None, patch=None)

    def trust(self, value: Floats) -> Floats:
        """How much readings of these values count, from 0 to 1."""
        return 1 / (1 + (value / self.clear) ** 4)

    def free(self) -> Bools:
        """(U,) which unknowns are fitted."""
        graph = self.graph
        poses = np.zeros((len(graph), len(POSE)), dtype=bool)
        poses[:, : self.dim] = True
        poses[:, YAW] = graph.driven
        poses[graph.readings.nearest[np.isfinite(graph.readings.bearing)], YAW] = True
        poses[graph.known.nearest[np.isfinite(graph.known.pose[:, YAW])], YAW] = True
        return np.concatenate([poses.ravel(), self.free_marks.ravel(), [name in self.priors for name in SITE]])


def pose_problem(graph: Graph, signal: Signal, count: int, settings: TrainSettings) -> tuple[Problem, State]:
    """The problem of `count` landmarks before any known point acts, and a state that has nothing placed yet."""
    readings, driven = graph.readings, bool(graph.driven.any())
    gain, slope, noise = signal.typical
    gain_prior, slope_prior, gain_spread, slope_spread = SIGNAL_PRIORS[signal.name]
    if not np.isnan(settings.gain):
        gain = float(signal.level(np.array(settings.gain)))
        gain_prior = gain_spread = 0.0
    if signal.metric and not driven:  # a landmark's own offset would trade against its position
        gain_spread = 0.0
    if signal.name == "rss" and not np.isnan(settings.exponent):
        slope, slope_prior, slope_spread = settings.exponent, 0.0, 0.0

    bearing = readings.bearing[np.isfinite(readings.bearing)]
    axis = float(np.angle(np.exp(1j * bearing).sum()))
    camera = len(bearing) > 0 and np.quantile(np.cos(bearing - axis), 0.02) > np.cos(WIDEST_VIEW)
    height = float(np.median(readings.arm[:, 2])) if np.isnan(settings.landmark_height) else settings.landmark_height

    motion = asdict(MotionModel())
    site = {"gain": float(gain), "slope": slope, "height": height, "depth": 0.0, "axis": axis * camera}
    site |= {name: motion[name] for name in MOTION_BIAS}
    deviations = {"gain": gain_prior, "slope": slope_prior, "depth": 0.5 * camera, "axis": 0.1 * camera}
    if driven:
        deviations |= MOTION_BIAS
        deviations["slip"] *= len(bearing) > 0 or bool(np.isfinite(graph.known.pose[:, YAW]).any())
    priors = {name: (site[name], deviation) for name, deviation in deviations.items() if deviation > 0}
    ruler = "slope" if signal.metric else "scale" if driven else "gain"  # held, or the map would have no scale
    scale_priors = {ruler: priors.pop(ruler)} if ruler in priors else {}

    typical = {name: motion[name] for name in MOTION_NOISE}
    typical |= {"bearing_noise": 0.03, "acceleration": 0.5, "climb": 0.1, "height_spread": 0.5}
    typical |= {"gain_spread": gain_spread, "slope_spread": slope_spread}
    scales = {
        "noise": settings.noise,
        "noise_growth": 0.0,
        "skew": 1.0,
        "correlation_length": 0.0,
        "correlated_share": 0.0,
    }
    if np.isnan(settings.noise):
        typical |= {"noise": noise} | ({"noise_growth": 0.01, "skew": 1.0} if signal.metric else {})

    free_marks = np.zeros((count, len(MARK)), dtype=bool)
    free_marks[:, : settings.dim] = True
    free_marks[:, GAIN], free_marks[:, SLOPE] = gain_spread > 0, slope_spread > 0
    poses, marks = np.zeros((len(graph), len(POSE))), np.zeros((count, len(MARK)))
    marks[:, 2] = height
    poses[:, : settings.dim] = marks[:, : settings.dim] = np.nan
    problem = Problem(graph, settings.dim, priors, typical, free_marks, scale_priors)
    if signal.name == "rss":  # too vague to show how odometry errs
        problem = problem.holding(*MOTION_NOISE)
    return problem, State(signal, poses, marks, site, scales | typical)

"""The map's metres, where ranges and odometry each have their own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..geometry import Transform
from ..initialization.placement import distances
from ..smoother.problem import Problem
from ..smoother.variables import State, own
from .residuals import grouped_quantiles

SCALE_ERROR = 0.02  # expected of good odometry, and of a camera's ranges


def in_metres(problem: Problem, state: State, metric: str) -> tuple[Problem, State, float]:
    """The map in the best metres that ranges and odometry give, and the relative variance of those.

    Only the ratio of the two is observable, and the best sensor speaks for the ranges. Each is expected to be off in
    scale by about its own relative noise; where they differ by more than that, either may be the wrong one.
    """
    odometry = max(state.noise["forward_noise"], SCALE_ERROR)
    if not state.signal.metric:
        gauged = problem.graph.driven.any() or not (state.signal.fades or "gain" in problem.scale_terms)
        return problem, state, SCALE_ERROR**2 if gauged else 1.0
    distance, noise = typical_ranges(problem, state)
    cameras = np.array([own("depth", sensor) in problem.terms for sensor in state.sensors])
    errors = np.nan_to_num(np.maximum(noise / np.maximum(distance, noise), SCALE_ERROR * cameras), nan=np.inf)
    ruler, terms = own("slope", int(errors.argmin())), {**problem.terms, **problem.scale_terms}
    problem = replace(problem, scale_terms={ruler: terms.pop(ruler)}, terms=terms)
    state, ranges = _scaled(state, abs(state.site[ruler]), problem.dim), float(errors.min())
    if not problem.graph.driven.any():
        return problem, state, ranges**2
    share, gap = ranges**2 / (ranges**2 + odometry**2), np.log(abs(state.site["scale"]))
    trust = {"ranges": 0.0, "odometry": 1.0, "auto": share}[metric]
    variance = ((1 - trust) * ranges) ** 2 + (trust * odometry) ** 2 + (gap / 2) ** 2 * (metric == "auto")
    return problem, _scaled(state, np.exp(-trust * gap), problem.dim), variance


def _scaled(state: State, factor: float, dim: int) -> State:
    return state.transformed(Transform(factor * np.eye(dim), np.zeros(dim)))


def typical_ranges(problem: Problem, state: State) -> tuple[Floats, Floats]:
    """(C,) each sensor's median range, and its noise on average over both sides; NaN if the graph has none of its."""
    seen = problem.graph.readings
    distance = grouped_quantiles(distances(state, seen), seen.sensor, len(state.sensors), [0.5])[0]
    noise = [model.spread(at) * (1 + model.skew) / 2 for model, at in zip(state.models, distance, strict=True)]
    return distance, np.array(noise)

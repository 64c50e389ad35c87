"""Noise scales learned from the residuals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats
from ..models import robust_weight
from .factors import Factor
from .linearization import Linearization
from .problem import Problem
from .variables import State, own

PROBES = 4
PRIOR_WEIGHT = 0.5  # residuals' worth of pull toward a typical scale, for each factor e away from it
FLOOR = 0.01  # of a typical scale; readings without noise would otherwise make the equations singular
MOST_SKEW = 10.0


def learn_noise(problem: Problem, state: State, factors: Sequence[Factor], linear: Linearization) -> dict[str, float]:
    """Better values of the noise scales that are learned.

    A fit absorbs part of the noise, so each scale is set by comparing its residuals with those that made-up noise
    of the assumed size leaves. This is the fixed point of restricted maximum likelihood.
    """
    if not problem.typical:
        return {}
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros(3))
    for factor, expected in zip(factors, linear.expected_squares(PROBES, np.random.default_rng(0)), strict=True):
        squares = np.stack([(factor.residual * factor.precision()) ** 2, expected, np.ones(len(expected))])
        inliers = factor.inliers()
        squares *= factor.weight * (inliers | (inliers.mean() < 0.5))
        for name, share in factor.shares().items():
            sums[name] += (squares * share).sum(axis=1)
    scales = {}
    for name in sums.keys() & problem.typical.keys():
        if not problem.typical[name]:
            continue
        (found, wanted, count), typical = sums[name], problem.typical[name]
        wanted = min(wanted, count)  # a scale is never less than its residuals, or it could shrink without end
        pull = PRIOR_WEIGHT * np.log(typical / state.noise[name])
        ratio = (found + max(pull, 0) + PRIOR_WEIGHT) / (wanted + max(-pull, 0) + PRIOR_WEIGHT)
        power = 1 - 0.5 * min(wanted / max(count, 1e-9), 1)  # residuals answer slowly where the fit absorbs most
        scales[name] = max(
            state.noise[name] * float(np.clip(ratio**power, 0.3, 3)), problem.floors.get(name, FLOOR * typical)
        )
    for sensor in state.sensors if {"skew", "noise"} <= problem.typical.keys() & {"skew", *sums} else ():
        scales[own("skew", sensor)] = skew = _skew(factors[0], problem.graph.readings.sensor == sensor)
        for name in ("noise", "noise_growth"):
            scales[own(name, sensor)] *= ((1 + state.models[sensor].skew) / (1 + skew)) ** 0.5
    return scales


def _skew(factor: Factor, rows: Bools) -> float:
    """The likeliest ratio of the two widths of a two-piece distribution: the cube root of that of their squares."""
    squares = robust_weight(factor.residual / factor.spread(factor.residual)) * (factor.residual / factor.scale) ** 2
    squares *= factor.inliers() & rows
    above, below = squares[factor.residual > 0].sum(), squares[factor.residual <= 0].sum()
    return float(np.clip(((above + 10) / (below + 10)) ** (1 / 3), 1, MOST_SKEW))

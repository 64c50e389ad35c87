"""Gauss-Newton descent on the robust likelihood, with the noise learned on the way."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from .factors import Factor, all_factors, readings
from .linearization import Linearization
from .noise import learn_noise
from .problem import Problem
from .variables import State

SETTLED = 5e-4  # fall of the loss per measurement at which descent stops
STEADY = 0.1  # relative change of the noise at which it has been learned


def descend(problem: Problem, state: State, steps: int, history: list[float] | None = None) -> State:
    """Take up to `steps` steps downhill, adding the loss per reading after each to `history`."""
    count = len(problem.graph.readings) + len(problem.graph.loops[0])
    if not count and problem.priors is None:
        return state
    factors = all_factors(problem, state)
    for _ in range(steps):
        linear = Linearization(problem, state, factors, damped=True)
        step, before = linear.step(), _loss(factors, factors)
        after = before
        for length in 4.0 ** -np.arange(4):
            trial = state.stepped(linear.free, length * step)
            moved = all_factors(problem, trial)
            if (loss := _loss(factors, moved)) < before:
                state, factors, after = trial, moved, loss
                break
        scales = learn_noise(problem, state, factors, linear)
        change = max((abs(np.log(scale / state.noise[name])) for name, scale in scales.items()), default=0.0)
        state = state.with_noise(**scales)
        if history is not None:
            history.append(_negative_log_likelihood(problem, state) / problem.weight.sum())
        if before - after <= SETTLED * count and change < STEADY:
            break
        factors = all_factors(problem, state)
    return state


def losses(problem: Problem, states: Sequence[State]) -> Floats:
    """Negative log-likelihoods of rival states, all under the noise of the one whose readings fit most tightly."""
    noise = min(states, key=lambda state: _negative_log_likelihood(problem, state)).noise
    return np.array([_negative_log_likelihood(problem, state.with_noise(**noise)) for state in states])


def _loss(noise: Sequence[Factor], residuals: Sequence[Factor]) -> float:
    return sum(factor.loss(other.residual) for factor, other in zip(noise, residuals, strict=True))


def _negative_log_likelihood(problem: Problem, state: State) -> float:
    """The loss with the readings' normalizing constants, so that it can be compared under different noise."""
    widths = (each.weight * np.log(each.scale * (1 + each.skew) / 2) for each in readings(problem, state))
    factors = all_factors(problem, state)
    return _loss(factors, factors) + sum(float(width.sum()) for width in widths)

"""Gauss-Newton descent on the robust likelihood, with the noise learned on the way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from ..arrays import Floats
from ..initialization.placement import reseat
from .linearization import Linearization
from .noise import learn_noise
from .problem import MOTION_NOISE, Problem
from .state import State
from .terms import Term, all_terms

SETTLED = 5e-4  # fall of the loss per reading at which descent stops
STEADY = 0.1  # relative change of the noise at which it has been learned
HOPELESS = 2.0  # loss per reading behind the best start, at which another is given up
LENGTHS = (1.0, 0.4, 0.1, 0.02)  # of a step, tried in turn


def descend(problem: Problem, state: State, steps: int, history: list[float] | None = None) -> State:
    """Take up to `steps` steps downhill, adding the loss per reading after each to `history`."""
    count = len(problem.graph.readings.level)
    if not count:
        return state
    for _ in range(steps):
        terms = all_terms(problem, state)
        linear = Linearization(problem, state, terms, damped=True)
        step, before = linear.step(), _loss(terms, terms)
        after = before
        for length in LENGTHS:
            trial = state.stepped(linear.free, length * step)
            moved = all_terms(problem, trial)
            if (loss := _loss(terms, moved)) < before:
                state, terms, after = trial, moved, loss
                break
        scales = learn_noise(problem, state, terms, linear)
        change = max((abs(np.log(scale / state.noise[name])) for name, scale in scales.items()), default=0.0)
        state = state.with_noise(**scales)
        if history is not None:
            history.append(_surprise(terms) / np.sum(terms[0].weight))
        if before - after < SETTLED * count and change < STEADY:
            break
    return state


def likeliest(problem: Problem, candidates: Iterable[State]) -> State:
    """The best of some starts. Each descends a little, and those still in the running descend further."""
    problem = problem.holding(*MOTION_NOISE, "gain_spread", "slope_spread")
    states = [descend(problem, state, 4) for state in candidates]
    scores = misfits(problem, states)
    running = scores < scores.min() + HOPELESS * len(problem.graph.readings.level)
    states = [descend(problem, reseat(problem, state), 6) for state in compress(states, running)]
    return states[int(np.argmin(misfits(problem, states)))]


def misfits(problem: Problem, states: Sequence[State]) -> Floats:
    """Negative log-likelihoods of rival states, all under the noise of the one whose readings fit most tightly."""
    noise = min(states, key=lambda state: _surprise(all_terms(problem, state))).noise
    return np.array([_surprise(all_terms(problem, state.with_noise(**noise))) for state in states])


def _loss(noise: Sequence[Term], residuals: Sequence[Term]) -> float:
    return sum(term.loss(other.residual) for term, other in zip(noise, residuals, strict=True))


def _surprise(terms: Sequence[Term]) -> float:
    """The loss with the readings' normalizing constants, so that it can be compared under different noise."""
    widths = (term.weight * np.log(term.scale * (1 + term.skew) / 2) for term in terms if term.rows is not None)
    return _loss(terms, terms) + sum(float(width.sum()) for width in widths)

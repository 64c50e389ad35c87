"""Nuisance terms that are kept only where the survey shows them. Otherwise they soak up what the models get wrong."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .factors import readings
from .marginals import error_draws
from .optimizer import descend
from .problem import Problem
from .variables import MOUNT, State, own, plain

SHOWN = 4.0  # standard deviations by which a mount must be off what is stated
NEGLIGIBLE = (0.025, 0.025, 0.01)  # and further by these m and rad, which a skid or a slow clock passes for
UNUSUAL = 3.0  # times the usual spread of the landmarks' offsets
CURED = 0.7  # share of the typical residual that such offsets may leave


def with_shown_mounts(problem: Problem, state: State) -> tuple[Problem, State]:
    """The fit with each sensor back where it is stated to be, unless the drive clearly puts it elsewhere."""
    if not any(map(problem.frees, MOUNT)):
        return problem, state
    free, errors = error_draws(problem, state, 16)
    sigma = np.sqrt(np.mean([(state.stepped(free, error).mounts - state.mounts) ** 2 for error in errors.T], axis=0))
    shown = (np.abs(state.mounts) > NEGLIGIBLE + SHOWN * sigma).any(axis=1)
    names = [own(name, sensor) for sensor in state.sensors if not shown[sensor] for name in MOUNT]
    terms = {name: prior for name, prior in problem.terms.items() if name not in names}
    return replace(problem, terms=terms), state.with_site(**dict.fromkeys(names, 0.0))


def with_shown_offsets(problem: Problem, state: State) -> tuple[Problem, State]:
    """The fit with the landmarks' own offsets of the usual size, unless larger ones remove most of the residuals.

    Behind racks and walls, an offset and a position further off would soak up the delays of each landmark.
    """
    usual = {name: scale for name, scale in problem.typical.items() if plain(name) == "gain_spread"}
    if not state.signal.metric or all(state.noise[name] <= UNUSUAL * scale for name, scale in usual.items()):
        return problem, state
    bound = problem.holding("gain_spread")
    held = descend(bound, replace(state, landmarks=state.landmarks * [1, 1, 1, 0]).with_noise(**usual), 10)
    before, after = (np.median(np.abs(next(readings(problem, each)).residual)) for each in (held, state))
    return (problem, state) if after < CURED * before else (bound, held)

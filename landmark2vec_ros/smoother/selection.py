"""Nuisance terms that are kept only where the survey shows them. Otherwise they soak up what the models get wrong."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..geometry import align
from .factors import readings
from .marginals import error_draws
from .optimizer import descend
from .problem import Problem
from .variables import MOUNT, State, own, plain

SHOWN = 4.0  # standard deviations by which a mount must be off what is stated
UNUSUAL = 3.0  # times the usual spread of the landmarks' offsets
CURED = 0.7  # share of the typical residual that such offsets may leave


def with_shown_mounts(problem: Problem, state: State) -> tuple[Problem, State]:
    """The fit with each sensor back where it is stated to be, unless the drive clearly puts it elsewhere."""
    if not any(map(problem.frees, MOUNT)):
        return problem, state
    sigmas = _sigmas(problem, state)
    sigma = np.array([[sigmas[own(name, each)] for name in MOUNT] for each in state.sensors])
    shown = (np.abs(state.mounts) > SHOWN * sigma).any(axis=1)
    names = [own(name, sensor) for sensor in state.sensors if not shown[sensor] for name in MOUNT]
    return _holding(problem, state, dict.fromkeys(names, 0.0))


def with_shown_delays(problem: Problem, state: State) -> tuple[Problem, State]:
    """The fit with no offset for a sensor's ranges where the survey cannot tell one from none.

    With no odometry, and among anchors that are close together, a path further out stands in for it.
    """
    if not state.signal.metric or problem.graph.driven.any() or problem.priors is None:
        return problem, state
    sigmas = _sigmas(problem, state)
    unshown = [name for name in problem.terms if plain(name) == "gain" and abs(state.site[name]) < sigmas[name]]
    problem, state = _holding(problem, state, dict.fromkeys(unshown, 0.0))
    return problem, descend(problem, state, 2 * bool(unshown))


def with_shown_offsets(problem: Problem, state: State) -> tuple[Problem, State, Floats]:
    """The fit with the landmarks' own offsets of the usual size, unless larger ones remove most of the residuals.

    Behind racks and walls, an offset and a position further off would soak up the delays of each landmark. Some of
    those pass for distance all the same, so the variance (L,) between the two fits is given too.
    """
    usual = {name: scale for name, scale in problem.typical.items() if plain(name) == "gain_spread"}
    if not state.signal.metric or all(state.noise[name] <= UNUSUAL * scale for name, scale in usual.items()):
        return problem, state, np.zeros(len(state.landmarks))
    bound = problem.holding("gain_spread")
    held = descend(bound, replace(state, landmarks=state.landmarks * [1, 1, 1, 0]).with_noise(**usual), 10)
    before, after = (np.median(np.abs(next(readings(problem, each)).residual)) for each in (held, state))
    if after < CURED * before:
        return problem, state, np.zeros(len(state.landmarks))
    rival, kept = state.landmarks[:, :2], held.landmarks[:, :2]
    return bound, held, ((align(rival, kept, "rigid")(rival) - kept) ** 2).sum(axis=1)


def _sigmas(problem: Problem, state: State) -> dict[str, float]:
    """The marginal deviations of the site's terms."""
    free, errors = error_draws(problem, state, 16)
    moved = [list(state.stepped(free, error).site.values()) for error in errors.T]
    return dict(zip(state.site, np.std(moved, axis=0).tolist(), strict=True))


def _holding(problem: Problem, state: State, values: dict[str, float]) -> tuple[Problem, State]:
    terms = {name: prior for name, prior in problem.terms.items() if name not in values}
    return replace(problem, terms=terms), state.with_site(**values)

"""Cheap layouts to descend from. None is best everywhere, so the likelihood chooses among them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from ..models.motion import NOISE_TERMS
from ..smoother.factors import readings
from ..smoother.optimizer import descend, losses
from ..smoother.problem import Problem
from ..smoother.variables import State
from .drives import drive_by_drive, reckoned
from .geodesic import geodesic_layout
from .growth import grown, stages
from .placement import complete, place_landmarks, reseat
from .pose_graph import with_closed_loops

HOPELESS = 2.0  # loss per reading behind the best start, at which another is given up


def starts(problem: Problem, blank: State) -> Iterator[State]:
    """Layouts of a state in which nothing is placed, each in a frame of its own."""
    graph, driven = problem.graph, problem.graph.driven.any()
    if "gain" in problem.terms and not blank.signal.metric:
        blank = with_plausible_gain(problem, blank)
    if driven and blank.signal.fades:
        yield complete(problem, with_closed_loops(problem, blank))
        return
    layout = geodesic_layout(problem, blank)
    yield complete(problem, blank.with_positions(layout))
    if graph.oriented:
        yield complete(problem, blank.with_positions(layout * [1, -1, 1][: problem.dim]))
    if driven:
        yield complete(problem, drive_by_drive(problem, blank, grown))


def likeliest(problem: Problem, candidates: Iterable[State]) -> State:
    """The best of some starts. Each descends a little, and those still in the running descend further."""
    problem = problem.holding(*NOISE_TERMS, "gain_spread", "known_noise")
    states = [descend(problem, state, 4) for state in candidates]
    scores = losses(problem, states)
    running = scores < scores.min() + HOPELESS * len(problem.graph.readings)
    states = [descend(problem, reseat(problem, state), 6) for state in compress(states, running)]
    return states[int(np.argmin(losses(problem, states)))]


def with_plausible_gain(problem: Problem, blank: State) -> State:
    """The gain, and with it the scale of all distances, that fits the first stretch of odometry best."""
    graph = problem.graph
    longest = max(graph.drives, key=lambda nodes: nodes.stop - nodes.start)
    drive = graph.between(longest.start, longest.stop)
    part = problem.on(drive.between(0, stages(drive)[0]))
    if not len(part.graph.readings):
        return blank
    state = replace(blank, poses=reckoned(part.graph, blank))
    level, everywhere = np.median(graph.readings.level), np.ones(len(blank.landmarks), dtype=bool)

    def misfit(gain: float) -> float:
        factor = next(readings(part, place_landmarks(part, state.with_site(gain=gain), everywhere)))
        return factor.loss(factor.residual)

    gains = level - blank.site["slope"] * blank.signal.falloff(np.geomspace(1, 64, 7))
    return blank.with_site(gain=min(gains.tolist(), key=misfit))

"""Cheap layouts to descend from. None is best everywhere, so the likelihood chooses among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from ..models.motion import NOISE_TERMS
from ..smoother.correlation import learn_correlations
from ..smoother.factors import readings
from ..smoother.optimizer import descend, losses
from ..smoother.problem import Problem
from ..smoother.variables import State, own
from .drives import drive_by_drive, reckoned
from .geodesic import geodesic_layout
from .growth import grown, stages
from .placement import complete, place_landmarks, reseat
from .pose_graph import with_closed_loops

HOPELESS = 2.0  # loss per reading behind the best start, at which another is given up


def starts(problem: Problem, blank: State) -> Iterator[State]:
    """Layouts of a state in which nothing is placed, each in a frame of its own."""
    graph, driven = problem.graph, problem.graph.driven.any()
    if driven:
        blank = _gauged_by_odometry(problem, blank)
    if driven and (blank.signal.fades or len(graph.loops[0])):
        yield complete(problem, with_closed_loops(problem, blank))
        if blank.signal.fades:
            return
    layout = geodesic_layout(problem, blank)
    yield complete(problem, blank.with_positions(layout))
    if graph.headed.any():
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


def learn(problem: Problem, state: State) -> tuple[Problem, State]:
    """Descend to the end while the noise is learned, and with it how much each measurement counts."""
    problem, state = learn_correlations(problem, descend(problem, state, 4))
    return problem, descend(problem, reseat(problem, state), 8)


def with_plausible_gain(problem: Problem, blank: State, place: Callable[[State], State]) -> State:
    """The gain, and with it the scale of all distances, that fits best once `place` has laid out a problem."""
    if "gain" not in problem.terms or blank.signal.metric or not len(problem.graph.readings):
        return blank

    def misfit(state: State) -> float:
        factor = next(readings(problem, place(state)))
        return factor.loss(factor.residual)

    seen = problem.graph.readings
    gains = np.median(seen.level) - blank.site["slope"] * blank.signal.falloff(np.geomspace(1, 64, 7))
    names = [own("gain", sensor) for sensor in blank.sensors]
    return min((blank.with_site(**dict.fromkeys(names, gain)) for gain in gains.tolist()), key=misfit)


def _gauged_by_odometry(problem: Problem, blank: State) -> State:
    """The state with the gain that suits the first stretch of the longest drive."""
    longest = max(problem.graph.drives, key=lambda nodes: nodes.stop - nodes.start)
    drive = problem.graph.between(longest.start, longest.stop)
    part, everywhere = problem.on(drive.between(0, stages(drive)[0])), np.ones(len(blank.landmarks), dtype=bool)
    poses = reckoned(part.graph, blank)
    return with_plausible_gain(
        part, blank, lambda state: place_landmarks(part, replace(state, poses=poses), everywhere)
    )

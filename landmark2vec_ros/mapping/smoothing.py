"""The steps from a survey to its most likely map, with the robot's poses as variables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..errors import DegenerateError
from ..initialization.association import Rejections, associated
from ..initialization.elevation import elevated
from ..initialization.folding import refolded
from ..initialization.known_points import from_known_points, tied_down
from ..initialization.loop_closure import find_loops
from ..initialization.placement import complete, reseat
from ..initialization.pose_graph import with_closed_loops
from ..initialization.reflection import reflected
from ..initialization.starts import learn, likeliest, starts, with_plausible_gain
from ..models import SIGNALS
from ..models.motion import BIAS_SPREAD, NOISE_TERMS
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother.correlation import learn_correlations
from ..smoother.graph import NO_LOOPS, Graph, Loops
from ..smoother.keyframes import MOST_KEYFRAMES, path_points, sample_graph
from ..smoother.optimizer import descend
from ..smoother.priors import LandmarkPriors
from ..smoother.problem import Problem, build_problem
from ..smoother.selection import with_shown_delays, with_shown_mounts, with_shown_offsets
from ..smoother.timeline import Timeline
from ..smoother.variables import MOUNT, State, plain
from ..survey import Survey
from .estimate import Estimate
from .metres import in_metres
from .outcome import PROMPT, estimate_of
from .site_shape import may_be_folded, shaped, with_heights

STAGE = "fitting the map"
LINEAR_DELAY = 0.3  # s of a precise signal's delay past which the fit starts again
MOST_HANGINGS, OVERSHOOT = 12, 1.5  # of the search for a longer one


def smooth(
    survey: Survey,
    priors: LandmarkPriors,
    settings: TrainSettings,
    progress: Progress = silent,
    fingerprints: Survey | None = None,
) -> Estimate:
    """Fit landmarks, path and models together. `fingerprints` holds a fading signal's readings in the same scans."""
    if not len(survey.value):
        raise DegenerateError("the survey has no readings; check the signal and the sources")
    timeline, rng, count = Timeline.of(survey, settings.dim), np.random.default_rng(settings.seed), len(survey.ids)
    signal = SIGNALS[survey.signal]
    loops = find_loops(survey, timeline) if signal.fades else _loops_between(survey, fingerprints, timeline)

    def coarsely(timeline: Timeline) -> tuple[Problem, State]:
        graph = sample_graph(survey, timeline, max(400, 2 * count), max(3000 // count, 30), rng, loops)
        return build_problem(graph, signal, count, len(survey.sensors), settings)

    # The loops' delay is linear only for a moment, so the graph is hung again.
    for _ in range(2 if len(loops) and signal.fades else 0):
        delay = with_closed_loops(*coarsely(timeline)).site["delay"]
        timeline = replace(timeline, delay=timeline.delay + delay)
        if abs(delay) < BIAS_SPREAD["delay"]:
            break
    problem, blank = coarsely(timeline)
    problem, coarse = problem.holding("delay") if signal.fades else problem, problem.graph
    progress(STAGE, 0.05)

    problem, state, rejections = _started(problem, blank)
    if abs(delay := _settled_delay(problem, state, timeline, coarsely)) > LINEAR_DELAY:
        timeline = replace(timeline, delay=timeline.delay + delay)
        problem, blank = coarsely(timeline)
        problem, state, rejections = _started(problem, blank)
    progress(STAGE, 0.4)
    problem, state = learn(problem, elevated(problem, state)[0])
    problem, state = shaped(problem, state, blank, settings)
    rivals: Floats = np.zeros(count)
    if folded := may_be_folded(problem, state):
        state, rivals = refolded(problem, state, rng)
        problem, state = with_heights(*learn(problem, state), settings)
    problem, state, hidden = with_shown_offsets(problem, state)
    state, overhead = elevated(problem, state)
    problem, state, ruler_variance = in_metres(problem, state, settings.metric)
    progress(STAGE, 0.6)

    if priors.given.any() or len(coarse.known):
        problem, state = tied_down(problem, state, priors, ruler_variance)
    if folded and np.isinf(problem.clear):
        state, variance = reflected(problem, state, rng)
        rivals = np.maximum(variance, rivals * (priors.given.sum() <= settings.dim))
    progress(STAGE, 0.7)

    history: list[float] = []
    if not signal.fades:  # hung again, as for the loops
        timeline, state = replace(timeline, delay=timeline.delay + state.site["delay"]), state.with_site(delay=0.0)
    fine = _fine_graph(survey, timeline, rng, loops)
    fine = fine if rejections is None else rejections.sifted(fine)
    problem, state = learn_correlations(problem.on(fine), _carried(problem, state, fine, timeline))
    state = descend(problem, state, 4, history)
    problem, state = with_shown_mounts(*learn_correlations(problem, state, no_less=bool(fine.driven.any())))
    problem, state = with_shown_delays(problem, descend(problem, reseat(problem, state), 8, history))
    progress(STAGE, 0.9)
    estimate = estimate_of(problem, state, timeline, rivals + (hidden + overhead) * problem.unanchored, ruler_variance)
    progress(STAGE, 1.0)
    if rejections is not None:
        estimate = replace(
            estimate, unfit={row: why for row, why in rejections.reasons.items() if not priors.given[row]}
        )
    return replace(estimate, curves={"loss per reading": np.array(history)})


def smooth_along(survey: Survey, priors: LandmarkPriors, settings: TrainSettings) -> Estimate:
    """The same fit for a survey whose known poses come from a better signal, so that they are the one start."""
    timeline, rng = Timeline.of(survey, settings.dim), np.random.default_rng(settings.seed)
    graph, signal = _fine_graph(survey, timeline, rng, NO_LOOPS), SIGNALS[survey.signal]
    problem, state = build_problem(graph, signal, len(survey.ids), len(survey.sensors), settings)
    problem = replace(problem, terms={**problem.terms, **problem.scale_terms}, priors=priors)
    place = partial(from_known_points, problem, priors=priors)
    problem, state = learn(*learn(problem, reseat(problem, place(with_plausible_gain(problem, state, place)))))
    problem, state = with_heights(problem, state, settings)
    return estimate_of(problem, state, timeline, np.zeros(len(survey.ids)), 0.0)


def _started(problem: Problem, blank: State) -> tuple[Problem, State, Rejections | None]:
    """The likeliest start, without any readings that are not of their landmarks."""

    def solve(part: Problem) -> State:
        return likeliest(part, starts(part, blank))

    return (problem, solve(problem), None) if blank.signal.fades else associated(problem, blank, solve)


def _settled_delay(
    problem: Problem, state: State, timeline: Timeline, hung: Callable[[Timeline], tuple[Problem, State]]
) -> float:
    """How much later the readings are than a timeline has them. A fit sees only the start of that, so it is repeated.

    Mounts are held meanwhile, since at a steady speed one further ahead passes for a delay.
    """
    total = 0.0
    for _ in range(MOST_HANGINGS):
        if abs(step := state.site["delay"]) < LINEAR_DELAY / 3:
            break
        total += OVERSHOOT * step
        later = replace(timeline, delay=timeline.delay + total)
        graph = hung(later)[0].graph
        unmounted = {name: 0.0 for name in state.site if plain(name) in (*MOUNT, "delay")}
        state = _carried(problem, state.with_site(**unmounted), graph, later)
        problem = problem.on(graph).holding(*MOUNT, *NOISE_TERMS)
        state = descend(problem, state, 4)
    return total + state.site["delay"]


def _fine_graph(survey: Survey, timeline: Timeline, rng: np.random.Generator, loops: Loops) -> Graph:
    keyframes = int(np.clip(len(survey) // 10, 2000, MOST_KEYFRAMES))
    return sample_graph(survey, timeline, keyframes, max(16_000 // len(survey.ids), 200), rng, loops)


def _loops_between(survey: Survey, fingerprints: Survey | None, timeline: Timeline) -> Loops:
    """The loops that another signal closes, but for those between places that the survey's own readings pin down."""
    if fingerprints is None:
        return NO_LOOPS
    loops, read = find_loops(fingerprints, timeline), np.sort(timeline.clock[survey.sizes > 0])
    blind = np.searchsorted(read, loops.clock - PROMPT) == np.searchsorted(read, loops.clock + PROMPT)
    rows = blind.any(axis=0)
    return Loops(loops.clock[:, rows], loops.sigma[rows], loops.patch[rows])


def _carried(problem: Problem, state: State, fine: Graph, timeline: Timeline) -> State:
    """A state of the coarse graph, on the keyframes of the fine one."""
    points = path_points(problem.graph, timeline, fine.clock)
    poses = points.poses(state.poses)[0]
    poses[~fine.driven & (problem.graph.clock[points.nearest] != fine.clock), : problem.dim] = np.nan
    return complete(problem.on(fine), replace(state, poses=poses))

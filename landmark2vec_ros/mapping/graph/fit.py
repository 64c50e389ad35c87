"""The steps from a survey to its most likely map."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...geometry import wrap
from ...progress import Progress, silent
from ...settings import TrainSettings
from ...signals import SIGNALS
from ...survey import Survey
from ..estimate import Estimate
from . import known
from .descent import descend, misfits
from .keyframes import Graph
from .noise import discounted, learn_correlation
from .placement import complete, distances, reseat
from .problem import MOTION_NOISE, Problem, pose_problem
from .starts import starts
from .state import YAW, State
from .timeline import Timeline
from .uncertainty import sigmas

STAGE = "fitting the map"
HEIGHT_EVIDENCE = 10.0  # fall of the loss, beyond one for each landmark, that shows landmarks to be raised


def fit_graph(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress = silent) -> Estimate:
    """Fit landmarks, path and models together. `anchors` (L, 3) is NaN wherever a coordinate is not known."""
    timeline, rng, count = Timeline.of(survey), np.random.default_rng(settings.seed), len(survey.ids)
    coarse = Graph.of(survey, timeline, max(400, 3 * count), max(3000 // count, 40), rng)
    problem, blank = pose_problem(coarse, SIGNALS[survey.signal], count, settings)
    progress(STAGE, 0.05)
    state = _best(problem, starts(problem, blank))
    progress(STAGE, 0.4)
    problem, state = _learn(problem, state)
    if settings.dim == 2 and np.isnan(settings.landmark_height):
        problem, state = _with_heights(problem, state)
    ratio = state.site["slope"] * state.site["scale"]
    progress(STAGE, 0.6)

    if np.isfinite(anchors[:, 0]).any() or survey.has_position.any():
        problem, state, anchors = _with_known_points(problem, state, anchors)
    framed = problem.posed and known.fixes_frame(problem, state, anchors)
    progress(STAGE, 0.7)

    fine = Graph.of(survey, timeline, min(max(2500, len(survey) // 10), 20_000), max(20_000 // count, 200), rng)
    problem, state = problem.on(fine), _carried(problem, state, fine, timeline)
    history: list[float] = []
    problem, state = _learn(problem, state, history)
    progress(STAGE, 0.9)
    sigma, keyframe_sigma = sigmas(problem, state, framed=framed)

    spots = fine.spots(timeline, timeline.clock)
    path = spots.poses(state.poses)[0]
    has_yaw = state.split(problem.free())[0][spots.nearest, YAW]
    path[:, YAW] = np.where(has_yaw, wrap(path[:, YAW]), np.nan)
    placed = timeline.driven | (fine.clock[spots.nearest] == timeline.clock)
    heard = (np.bincount(survey.landmark, minlength=count) > 0) | np.isfinite(anchors[:, 0])
    progress(STAGE, 1.0)
    return Estimate(
        np.where(heard[:, None], state.marks[:, :3], np.nan),
        np.where(heard, sigma, np.nan),
        state.model,
        np.where(placed[:, None], path, np.nan),
        np.where(placed, keyframe_sigma[spots.nearest], np.nan),
        state.motion,
        {"loss per reading": np.array(history)},
        {"range_to_odometry_scale": state.site["slope"] * state.site["scale"]}
        if "scale" in problem.priors and state.signal.metric
        else {},
    )


def _best(problem: Problem, candidates: Iterable[State]) -> State:
    """The likeliest of some starts, after each has descended a little."""
    problem = problem.holding(*MOTION_NOISE)
    states = [descend(problem, reseat(problem, descend(problem, state, 6)), 4) for state in candidates]
    scores = misfits(problem, states)
    return states[int(np.argmin(scores))]


def _learn(problem: Problem, state: State, history: list[float] | None = None) -> tuple[Problem, State]:
    """Descend to the end while the noise is learned, and with it how much each reading counts."""
    for _ in range(2):
        state = descend(discounted(problem, state), reseat(problem, state), 6, history)
        state = learn_correlation(problem, state)
    return discounted(problem, state), state


def _with_heights(problem: Problem, flat: State) -> tuple[Problem, State]:
    """The fit with a height for each landmark, if that explains the readings clearly better."""
    free_marks, level = problem.free_marks.copy(), flat.site["height"]
    free_marks[:, 2] = True
    guess = 0.5 * float(np.quantile(distances(flat, problem.graph.readings), 0.05))
    lifted = replace(problem, free_marks=free_marks, priors={**problem.priors, "height": (level, 3.0)})
    state = flat.with_positions(flat.marks[:, :3] + [0, 0, guess]).with_site(height=level + guess)
    state = descend(lifted, state, 8)
    scores = misfits(problem, [flat, state])
    if scores[0] - scores[1] < HEIGHT_EVIDENCE + len(flat.marks):
        return problem, flat
    return lifted, state.with_positions(
        np.column_stack([state.marks[:, :2], level + np.abs(state.marks[:, 2] - level)])
    )


def _with_known_points(problem: Problem, state: State, anchors: Floats) -> tuple[Problem, State, Floats]:
    """The fit in the frame of the known points and bent to them, and the anchors that were not outvoted."""
    state = known.into_frame(problem, state, anchors)
    anchors = np.where(
        known.believed(state, anchors, sigmas(problem, state, framed=False)[0])[:, None], anchors, np.nan
    )
    problem = known.pinned(problem, state, anchors)
    return problem, _best(problem, known.framed_starts(problem, state, anchors)), anchors


def _carried(problem: Problem, state: State, fine: Graph, timeline: Timeline) -> State:
    """A state of the coarse graph, on the keyframes of the fine one."""
    spots = problem.graph.spots(timeline, fine.clock)
    poses = spots.poses(state.poses)[0]
    poses[~fine.driven & (problem.graph.clock[spots.nearest] != fine.clock), : problem.dim] = np.nan
    return complete(problem.on(fine), replace(state, poses=poses))

"""The steps from a survey to its most likely map."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import DegenerateError
from ..geometry import Transform, wrap
from ..initialization.folding import refolded
from ..initialization.placement import complete, distances, regrown, reseat
from ..initialization.starts import starts
from ..models import SIGNALS
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother import known
from ..smoother.descent import descend, likeliest, misfits
from ..smoother.keyframes import MOST_KEYFRAMES, Graph
from ..smoother.noise import discounted, is_obstructed, learn_correlation, torn
from ..smoother.problem import Problem, pose_problem
from ..smoother.state import GAIN, YAW, State
from ..smoother.timeline import Timeline
from ..smoother.uncertainty import sigmas
from ..survey import Survey
from .estimate import Estimate

STAGE = "fitting the map"
HEIGHT_EVIDENCE = 10.0  # fall of the loss, beyond one for each landmark, that shows landmarks to be raised
LEAST_HEIGHT = 0.3  # m; lower heights cannot be told from a sensor's small nonlinearities
CLEAR = 0.3  # the share of ranges, the shortest, that are trusted at an obstructed site
MENDS = 3  # times, at most, that torn places are laid out again
SCALE_ERROR = 0.02  # expected of good odometry, and of a camera's ranges


def fit_graph(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress = silent) -> Estimate:
    """Fit landmarks, path and models together. `anchors` (L, 3) is NaN wherever a coordinate is not known."""
    if not len(survey.value):
        raise DegenerateError("the survey has no readings; check the signal and the sources")
    timeline, rng, count = Timeline.of(survey), np.random.default_rng(settings.seed), len(survey.ids)
    coarse = Graph.of(survey, timeline, keyframes=max(400, 2 * count), quota=max(3000 // count, 30), rng=rng)
    problem, blank = pose_problem(coarse, SIGNALS[survey.signal], count, settings)
    progress(STAGE, 0.05)
    state = likeliest(problem, starts(problem, blank))
    progress(STAGE, 0.4)
    problem, state = _learn(problem, state)
    if is_obstructed(problem, state):
        problem, state = _through_walls(problem, blank, rng)
    elif settings.dim == 2 and np.isnan(settings.landmark_height):
        problem, state = _with_heights(problem, state)
    if state.signal.metric and coarse.driven.any():
        state = _in_metres(problem, state, settings.metric)
    progress(STAGE, 0.6)

    if np.isfinite(anchors[:, 0]).any() or len(coarse.known.pose):
        problem, state, anchors = known.tied_down(problem, state, anchors)
    progress(STAGE, 0.7)

    keyframes = int(np.clip(len(survey) // 10, 2000, MOST_KEYFRAMES))
    fine = Graph.of(survey, timeline, keyframes=keyframes, quota=max(16_000 // count, 200), rng=rng)
    history: list[float] = []
    problem, state = _learn(problem.on(fine), _carried(problem, state, fine, timeline), history)
    state = _mended(problem, state)
    progress(STAGE, 0.9)
    estimate = _estimate(problem, state, timeline, anchors)
    progress(STAGE, 1.0)
    return replace(estimate, curves={"loss per reading": np.array(history)})


def _learn(problem: Problem, state: State, history: list[float] | None = None) -> tuple[Problem, State]:
    """Descend to the end while the noise is learned, and with it how much each reading counts."""
    state = learn_correlation(problem, descend(discounted(problem, state), state, 4, history))
    problem = discounted(problem, state)
    return problem, descend(problem, reseat(problem, state), 8, history)


def _mended(problem: Problem, state: State) -> State:
    """The state with its torn places laid out again from the sound map around them, if that fits better."""
    seen = problem.graph.readings
    for _ in range(MENDS):
        loose = np.bincount(seen.nearest, torn(problem, state)[seen.landmark], len(state.poses)) > 0
        if not loose.any():
            break
        inside = np.bincount(seen.landmark, loose[seen.nearest] - 0.5, len(state.marks)) > 0
        marks, poses = state.marks.copy(), state.poses.copy()
        marks[inside & problem.free_marks[:, 0], : problem.dim] = poses[loose, : problem.dim] = np.nan
        patched = regrown(problem, replace(state, marks=marks, poses=poses))
        for _ in range(2):
            patched = descend(problem, reseat(problem, patched), 2)
        if np.diff(misfits(problem, [state, patched]))[0] >= 0:
            break
        state = patched
    return state


def _through_walls(problem: Problem, blank: State, rng: np.random.Generator) -> tuple[Problem, State]:
    """The fit begun again with long ranges distrusted, and no offsets, which would soak up the walls' delays."""
    free_marks, clear = problem.free_marks.copy(), float(np.quantile(problem.graph.readings.value, CLEAR))
    free_marks[:, GAIN] = False
    problem = replace(problem.holding("gain"), free_marks=free_marks, clear=clear)
    problem = discounted(problem, blank)
    problem, state = _learn(problem, likeliest(problem, starts(problem, blank)))
    if problem.dim == 3 or problem.graph.driven.any() or np.isfinite(problem.graph.readings.bearing).any():
        return problem, state
    return _learn(*refolded(problem, state, rng))


def _with_heights(problem: Problem, flat: State) -> tuple[Problem, State]:
    """The fit with a height for each landmark, if that explains the readings clearly better."""
    free_marks, level = problem.free_marks.copy(), flat.site["height"]
    free_marks[:, 2] = True
    guess = 0.5 * float(np.quantile(distances(flat, problem.graph.readings), 0.05))
    lifted = replace(problem, free_marks=free_marks, priors={**problem.priors, "height": (level, 3.0)})
    state = flat.with_positions(flat.marks[:, :3] + np.array([0, 0, guess])).with_site(height=level + guess)
    state = descend(lifted, state, 6)
    rise, scores = np.abs(state.marks[:, 2] - level), misfits(problem, [flat, state])
    if scores[0] - scores[1] < HEIGHT_EVIDENCE + len(rise) or np.sqrt(np.mean(rise**2)) < LEAST_HEIGHT:
        return problem, flat
    return lifted, state.with_positions(np.column_stack([state.marks[:, :2], level + rise]))


def _in_metres(problem: Problem, state: State, metric: str) -> State:
    """The map, which is in the ranges' metres, scaled toward odometry's as far as odometry is trusted.

    Only the ratio of the two is observable. `auto` expects each to be off in scale by about its own relative noise.
    """
    value = problem.graph.readings.value
    ranges = max(float(np.median(state.model.spread(value) / value)), SCALE_ERROR * ("depth" in problem.priors))
    odometry = max(state.noise["forward_noise"], SCALE_ERROR)
    trust = {"ranges": 0.0, "odometry": 1.0, "auto": ranges**2 / (ranges**2 + odometry**2)}[metric]
    stretch = abs(state.site["scale"]) ** -trust
    return state.transformed(Transform(stretch * np.eye(problem.dim), np.zeros(problem.dim)))


def _carried(problem: Problem, state: State, fine: Graph, timeline: Timeline) -> State:
    """A state of the coarse graph, on the keyframes of the fine one."""
    spots = problem.graph.spots(timeline, fine.clock)
    poses = spots.poses(state.poses)[0]
    poses[~fine.driven & (problem.graph.clock[spots.nearest] != fine.clock), : problem.dim] = np.nan
    return complete(problem.on(fine), replace(state, poses=poses))


def _estimate(problem: Problem, state: State, timeline: Timeline, anchors: Floats) -> Estimate:
    """A fitted state, as the landmarks and scans of the survey."""
    graph = problem.graph
    sigma, keyframe_sigma = sigmas(problem, state, framed=known.fixes_frame(problem, state, anchors))
    spots = graph.spots(timeline, timeline.clock)
    path, has_yaw = spots.poses(state.poses)[0], state.split(problem.free())[0][spots.nearest, YAW]
    path[:, YAW] = np.where(has_yaw, wrap(path[:, YAW]), np.nan)
    placed = timeline.driven | (graph.clock[spots.nearest] == timeline.clock)
    heard = (np.bincount(graph.readings.landmark, minlength=len(sigma)) > 0) | np.isfinite(anchors[:, 0])
    both_scales = state.signal.metric and graph.driven.any()
    return Estimate(
        np.where(heard[:, None], state.marks[:, :3], np.nan),
        np.where(heard, sigma, np.nan),
        state.model,
        np.where(placed[:, None], path, np.nan),
        np.where(placed, keyframe_sigma[spots.nearest], np.nan),
        state.motion,
        figures={"range_to_odometry_scale": state.site["slope"] * state.site["scale"]} if both_scales else {},
    )

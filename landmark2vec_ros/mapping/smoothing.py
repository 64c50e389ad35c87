"""The steps from a survey to its most likely map, with the robot's poses as variables."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..checks.ambiguity import rival_variance
from ..errors import DegenerateError
from ..geometry import Transform, spanned_dimensions, wrap
from ..initialization.association import associated
from ..initialization.folding import CLEAR, refolded
from ..initialization.known_points import from_known_points, tied_down
from ..initialization.loop_closure import find_loops
from ..initialization.placement import complete, distances, reseat
from ..initialization.pose_graph import with_closed_loops
from ..initialization.reflection import reflected
from ..initialization.starts import likeliest, starts, with_plausible_gain
from ..models import SIGNALS
from ..models.motion import BIAS_SPREAD
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother.correlation import learn_correlations
from ..smoother.factors import GATE, closed_loops
from ..smoother.graph import NO_LOOPS, Graph, Loops
from ..smoother.keyframes import MOST_KEYFRAMES, path_points, sample_graph
from ..smoother.marginals import marginals
from ..smoother.optimizer import descend, losses
from ..smoother.priors import LandmarkPriors
from ..smoother.problem import Problem, build_problem
from ..smoother.selection import with_shown_delays, with_shown_mounts, with_shown_offsets
from ..smoother.timeline import Timeline
from ..smoother.variables import GAIN, YAW, State, own
from ..survey import Survey
from .estimate import Estimate
from .residuals import grouped_quantiles

STAGE = "fitting the map"
WALLS = 0.4  # m of persistent error in a typical range, which only obstacles explain
PROMPT = 1.5  # s within which a reading still says where the robot was
SCALE_ERROR = 0.02  # expected of good odometry, and of a camera's ranges
# By `fades`, the s of negative lag that chance gives, or an antenna that hears better ahead. A real one makes every
# live pose wait for later odometry.
SLIGHT_LAG = {False: 0.02, True: 1.5}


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

    def solve(part: Problem) -> State:
        return likeliest(part, starts(part, blank))

    problem, state, rejections = (problem, solve(problem), None) if signal.fades else associated(problem, count, solve)
    progress(STAGE, 0.4)
    problem, state = _learn(problem, state)
    rivals: Floats = np.zeros(count)
    flat, heights = problem, settings.dim == 2 and np.isnan(settings.landmark_height)
    problem, state = _with_heights(problem, state) if heights else (problem, state)
    foldable = settings.dim == 2 and signal.metric and not coarse.oriented and len(coarse.known) < len(coarse) / 2
    if obstructed := _is_obstructed(problem, state):
        problem, state = _through_walls(flat, blank)
    if foldable := foldable and (obstructed or _is_long(problem, state)):
        state, rivals = refolded(problem, state, rng)
        problem, state = _learn(problem, state)
        if heights and not obstructed and not problem.frees("height"):
            problem, state = _with_heights(problem, state)
    problem, state = with_shown_offsets(problem, state)
    problem, state, ruler_variance = _in_metres(problem, state, settings.metric)
    progress(STAGE, 0.6)

    if priors.given.any() or len(coarse.known):
        problem, state = tied_down(problem, state, priors, ruler_variance)
    if foldable and not obstructed:
        state, variance = reflected(problem, state, rng)
        rivals = np.maximum(variance, rivals * (priors.given.sum() <= settings.dim))
    progress(STAGE, 0.7)

    history: list[float] = []
    if not signal.fades:  # hung again, as for the loops
        timeline, state = replace(timeline, delay=state.site["delay"]), state.with_site(delay=0.0)
    fine = _fine_graph(survey, timeline, rng, loops)
    fine = fine if rejections is None else rejections.sifted(fine)
    problem, state = learn_correlations(problem.on(fine), _carried(problem, state, fine, timeline))
    state = descend(problem, state, 4, history)
    problem, state = with_shown_mounts(*learn_correlations(problem, state, no_less=bool(fine.driven.any())))
    problem, state = with_shown_delays(problem, descend(problem, reseat(problem, state), 8, history))
    progress(STAGE, 0.9)
    estimate = _estimate(problem, state, timeline, rivals, ruler_variance)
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
    problem, state = _learn(*_learn(problem, reseat(problem, place(with_plausible_gain(problem, state, place)))))
    if settings.dim == 2 and np.isnan(settings.landmark_height):
        problem, state = _with_heights(problem, state)
    return _estimate(problem, state, timeline, np.zeros(len(survey.ids)), 0.0)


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


def _learn(problem: Problem, state: State, history: list[float] | None = None) -> tuple[Problem, State]:
    """Descend to the end while the noise is learned, and with it how much each measurement counts."""
    problem, state = learn_correlations(problem, descend(problem, state, 4, history))
    return problem, descend(problem, reseat(problem, state), 8, history)


def _is_obstructed(problem: Problem, state: State) -> bool:
    """Whether all ranges err as they do through walls. The long ones follow corridors, and would straighten the map."""
    shares = np.array([model.correlated_share for model in state.models])
    return bool(state.signal.metric and np.nanmin(_typical_ranges(problem, state)[1] * shares**0.5) > WALLS)


def _typical_ranges(problem: Problem, state: State) -> tuple[Floats, Floats]:
    """(C,) each sensor's median range, and its noise on average over both sides; NaN if the graph has none of its."""
    seen = problem.graph.readings
    distance = grouped_quantiles(distances(state, seen), seen.sensor, len(state.sensors), [0.5])[0]
    noise = [model.spread(at) * (1 + model.skew) / 2 for model, at in zip(state.models, distance, strict=True)]
    return distance, np.array(noise)


def _through_walls(problem: Problem, blank: State) -> tuple[Problem, State]:
    """The fit begun again with long ranges distrusted. It has no offsets, which would soak up the walls' delays."""
    graph, free = problem.graph, problem.free_landmarks.copy()
    free[:, GAIN] = False
    clear = float(np.quantile(graph.readings.value, CLEAR))
    problem = replace(problem.on(graph).holding("gain"), free_landmarks=free, clear=clear)
    return _learn(problem, likeliest(problem, starts(problem, blank)))


def _is_long(problem: Problem, state: State) -> bool:
    """Whether a site reaches so far past its ranges that its parts may turn and flip on each other."""
    reach = float(np.quantile(distances(state, problem.graph.readings), 0.95))
    return bool(2 * reach < np.linalg.norm(np.ptp(state.landmarks[:, :2], axis=0)))


def _with_heights(problem: Problem, flat: State) -> tuple[Problem, State]:
    """The fit with a height for each landmark, if that explains the readings clearly better."""
    free, level = problem.free_landmarks.copy(), flat.site["height"]
    free[:, 2] = True
    guess = 0.5 * float(np.quantile(distances(flat, problem.graph.readings), 0.05))
    lifted = replace(problem, free_landmarks=free, terms={**problem.terms, "height": (level, 3.0)})
    state = flat.with_positions(flat.landmarks[:, :3] + np.array([0, 0, guess])).with_site(height=level + guess)
    state = descend(lifted, state, 6)
    rise, scores = np.abs(state.landmarks[:, 2] - level), losses(problem, [flat, state])
    if scores[0] - scores[1] < len(rise):
        return problem, flat
    return lifted, state.with_positions(np.column_stack([state.landmarks[:, :2], level + rise]))


def _in_metres(problem: Problem, state: State, metric: str) -> tuple[Problem, State, float]:
    """The map in the best metres that ranges and odometry give, and the relative variance of those.

    Only the ratio of the two is observable, and the best sensor speaks for the ranges. Each is expected to be off in
    scale by about its own relative noise; where they differ by more than that, either may be the wrong one.
    """
    odometry = max(state.noise["forward_noise"], SCALE_ERROR)
    if not state.signal.metric:
        gauged = problem.graph.driven.any() or not (state.signal.fades or "gain" in problem.scale_terms)
        return problem, state, SCALE_ERROR**2 if gauged else 1.0
    distance, noise = _typical_ranges(problem, state)
    cameras = np.array([own("depth", sensor) in problem.terms for sensor in state.sensors])
    errors = np.nan_to_num(np.maximum(noise / np.maximum(distance, noise), SCALE_ERROR * cameras), nan=np.inf)
    ruler, terms = own("slope", int(errors.argmin())), {**problem.terms, **problem.scale_terms}
    problem = replace(problem, scale_terms={ruler: terms.pop(ruler)}, terms=terms)
    state, ranges = _scaled(state, abs(state.site[ruler]), problem.dim), float(errors.min())
    if not problem.graph.driven.any():
        return problem, state, ranges**2
    share, gap = ranges**2 / (ranges**2 + odometry**2), np.log(abs(state.site["scale"]))
    trust = {"ranges": 0.0, "odometry": 1.0, "auto": share}[metric]
    variance = ((1 - trust) * ranges) ** 2 + (trust * odometry) ** 2 + (gap / 2) ** 2 * (metric == "auto")
    return problem, _scaled(state, np.exp(-trust * gap), problem.dim), variance


def _scaled(state: State, factor: float, dim: int) -> State:
    return state.transformed(Transform(factor * np.eye(dim), np.zeros(dim)))


def _carried(problem: Problem, state: State, fine: Graph, timeline: Timeline) -> State:
    """A state of the coarse graph, on the keyframes of the fine one."""
    points = path_points(problem.graph, timeline, fine.clock)
    poses = points.poses(state.poses)[0]
    poses[~fine.driven & (problem.graph.clock[points.nearest] != fine.clock), : problem.dim] = np.nan
    return complete(problem.on(fine), replace(state, poses=poses))


def _estimate(problem: Problem, state: State, timeline: Timeline, rivals: Floats, ruler_variance: float) -> Estimate:
    """A fitted state, as the landmarks and scans of the survey."""
    graph, priors = problem.graph, problem.priors
    known = np.vstack([graph.known.pose[:, :2], np.empty((0, 2)) if priors is None else priors.mean[priors.given, :2]])
    scaled = spanned_dimensions(known) > 0
    framed = scaled or bool(np.isfinite(graph.known.pose[:, YAW]).any())
    found = marginals(problem, state, framed=framed)
    rivals = rivals + rival_variance(problem, state, float(np.sqrt(np.median(found.keyframes))), framed=framed)
    positions, sigma = state.landmarks[:, :3], np.sqrt(found.landmarks + rivals)
    if priors is not None and priors.measured:  # an anchor that was not outvoted stays just where it was stated
        held = np.linalg.norm((positions - priors.mean)[:, :2], axis=1) < GATE * priors.sigma
        positions = np.where(held[:, None] & np.isfinite(priors.mean), priors.mean, positions)
        sigma = np.where(held, priors.sigma, sigma)
    path_variance = found.keyframes
    if not graph.driven.any():  # nothing has checked the ranges' metres
        ruler_variance = max(ruler_variance, SCALE_ERROR**2)
    if priors is not None and scaled:
        if not len(graph.known):  # the frame hangs on these landmarks, for its shift and for its turn
            path_variance = path_variance + 2 * rivals[priors.given].mean() / priors.given.sum()
        ruler_variance = priors.scale_sigma**2

    # A slow scan is stamped after it was taken. Any other delay is odometry's, since readings cannot come early.
    delay = timeline.delay + state.site["delay"]
    lag = min(delay, 0.0) if state.signal.fades else delay
    if -SLIGHT_LAG[state.signal.fades] < lag < 0:
        lag = 0.0
    points = path_points(graph, timeline, timeline.clock - lag * timeline.driven)
    path, has_yaw = points.poses(state.poses)[0], graph.headed[points.nearest]
    path[:, YAW] = np.where(has_yaw, wrap(path[:, YAW]), np.nan)
    between = (points.before < points.after) & (graph.clock[points.after] - graph.clock[points.before] <= PROMPT)
    placed = timeline.driven | between | (graph.clock[points.nearest] == timeline.clock)
    heard = (problem.evidence > 0) | ~problem.unanchored
    figures = {}
    if (state.signal.fades and graph.driven.any()) or len(graph.loops[0]):
        closed = closed_loops(problem, state)
        figures = {"loop_closures": float(closed.sum()), "false_loop_closures": float((~closed).sum())}
    if state.signal.metric and graph.driven.any():
        figures["range_to_odometry_scale"] = state.site[next(iter(problem.scale_terms))] * state.site["scale"]
    if np.isnan(graph.known.sigma).any():
        figures["known_pose_sigma"] = state.noise["known_noise"] * problem.dim**0.5
    models = [replace(model, axis=model.axis + state.mounts[each, 2]) for each, model in enumerate(state.models)]
    return Estimate(
        np.where(heard[:, None], positions, np.nan),
        np.where(heard, sigma, np.nan),
        models[0],
        np.where(placed[:, None], path, np.nan),
        np.where(placed, np.sqrt(path_variance[points.nearest]), np.nan),
        replace(state.motion, delay=delay - lag, lag=lag, scale=state.motion.scale if graph.driven.any() else 1.0),
        float(np.sqrt(min(found.scale, SCALE_ERROR**2 if state.signal.metric else 1.0) + ruler_variance)),
        figures=figures,
        others=tuple(models[1:]),
        mounts=state.mounts,
    )

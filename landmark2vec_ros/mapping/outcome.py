"""What a fitted state says of the landmarks, the scans and the models, with their errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..checks.ambiguity import rival_variance
from ..geometry import spanned_dimensions, wrap
from ..smoother.factors import GATE, closed_loops
from ..smoother.keyframes import path_points
from ..smoother.marginals import marginals
from ..smoother.problem import Problem
from ..smoother.timeline import Timeline
from ..smoother.variables import YAW, State
from .estimate import Estimate
from .metres import SCALE_ERROR

PROMPT = 1.5  # s within which a reading still says where the robot was
# By `fades`, the s of negative lag that chance gives, or an antenna that hears better ahead. A real one makes every
# live pose wait for later odometry.
SLIGHT_LAG = {False: 0.02, True: 1.5}


def estimate_of(problem: Problem, state: State, timeline: Timeline, rivals: Floats, ruler_variance: float) -> Estimate:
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

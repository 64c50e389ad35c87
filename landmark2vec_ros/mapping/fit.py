"""The default method: the most likely map, given the readings and whatever else is known.

The robot's positions are a nuisance in that likelihood, and there are two ways to be rid of them. Where odometry,
bearings or precise readings pin each one down, the smoother solves for them. Signal strength alone leaves each one
vague, and solving for them would then bias the map, so `layout` integrates them out.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..errors import require
from ..geometry import Transform, align
from ..landmark_map import LandmarkMap, Points
from ..models import SIGNALS
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother.priors import LandmarkPriors
from ..smoother.timeline import Timeline
from ..survey import Survey
from .anchors import anchor_table
from .estimate import Estimate
from .framing import has_bearings, moved, transformed
from .residuals import radius
from .smoothing import smooth, smooth_along

COHERENCE = 8.0  # times its own size, the length of path over which a layout's error stays the same
MOSTLY = 0.9  # share of the readings that must be from known positions for the rest to be spared


def fit(
    survey: Survey,
    anchors: Floats,
    settings: TrainSettings,
    progress: Progress = silent,
    earlier: LandmarkMap | None = None,
    fingerprints: Survey | None = None,
) -> Estimate:
    """Place the landmarks and scans of a survey. `anchors` (L, 3) is NaN wherever a coordinate is not known.

    An `earlier` map is a prior on the landmarks if it is in true metres and nothing else says what those are.
    `fingerprints` has a fading signal's readings, which close loops; the survey's scans are named by its rows.
    """
    if SIGNALS[survey.signal].fades and not has_bearings(survey):
        driven = Timeline.of(survey).driven if survey.odometry else np.zeros(len(survey), dtype=bool)
        if driven[survey.scan].mean() < 0.5:
            return _mostly_by_layout(survey, driven, anchors, settings, progress)
    priors = LandmarkPriors.of_anchors(anchors)
    unstated = not priors.given.any() and not survey.has_position.any() and settings.metric == "auto"
    if earlier is not None and earlier.scale_known and earlier.handedness_known and unstated:
        priors = LandmarkPriors.of_map(earlier, survey.ids)
    fingerprints = None if fingerprints is None else fingerprints.take(survey.scan_names)
    with _one_thread():
        return smooth(survey, priors, settings, progress, fingerprints)


def fit_along(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress, placed: Points) -> Estimate:
    """`fit` for a survey whose known poses, and the landmarks already `placed`, come from a better signal."""
    anchors = np.where(np.isnan(held := anchor_table(placed, survey.ids)), anchors, held)
    if SIGNALS[survey.signal].fades and not has_bearings(survey):
        if survey.has_position[survey.scan].mean() < MOSTLY:
            return _by_layout(replace(survey, odometry={}), anchors, settings, progress)
        survey = replace(survey.keep_readings(survey.has_position[survey.scan]), odometry={})
    with _one_thread():
        return smooth_along(survey, LandmarkPriors.of_anchors(anchors), settings)


def _mostly_by_layout(
    survey: Survey, driven: Bools, anchors: Floats, settings: TrainSettings, progress: Progress
) -> Estimate:
    """The layout of a survey in which odometry covers few scans (S,). Their path gives metres, if nothing else does."""
    estimate = _by_layout(replace(survey, odometry={}), anchors, settings, progress)
    rows = np.flatnonzero(driven & np.isfinite(estimate.path[:, 0]))
    if np.isfinite(anchors).any() or survey.has_position.any() or not (len(rows) and moved(part := survey.take(rows))):
        return estimate
    with _one_thread():
        along = smooth(part, LandmarkPriors.of_anchors(anchors), settings)
    source, target = estimate.path[rows, :2], along.path[:, :2]
    scale = 1 / align(target, source, "similarity").scale  # the other way round, the layout's noise would shrink it
    rigid = align(scale * source, target, "rigid")
    estimate = transformed(estimate, Transform(scale * rigid.matrix, rigid.shift))
    estimate.path[rows, 3] = along.path[:, 3]
    error = max(float(np.median(estimate.path_sigma[rows])), radius(estimate.path[rows, :2] - target))
    error /= np.sqrt(max(np.linalg.norm(np.diff(target, axis=0), axis=1).sum() / (COHERENCE * error), 1.0))
    return replace(
        estimate, motion=along.motion, scale_sigma=float(np.hypot(along.scale_sigma, error / radius(target)))
    )


def _by_layout(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress) -> Estimate:
    require("torch", "mapping from signal strength without odometry")
    from ..initialization.layout.fit import fit_variational

    with _one_thread():
        return fit_variational(survey, anchors, settings, progress)


def _one_thread() -> Any:
    return require("threadpoolctl").threadpool_limits(1, "blas")  # on narrow matrices, threads only cost time

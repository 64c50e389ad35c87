"""The default method: the most likely map, given the readings and whatever else is known.

The robot's positions are a nuisance in that likelihood, and there are two ways to be rid of them. Where odometry,
bearings or precise readings pin each one down, the smoother solves for them. Signal strength alone leaves each one
vague, and solving for them would then bias the map, so `layout` integrates them out.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import require
from ..landmark_map import LandmarkMap, Points
from ..models import SIGNALS
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother.priors import LandmarkPriors
from ..survey import Survey
from .anchors import anchor_table
from .estimate import Estimate
from .framing import has_bearings
from .smoothing import smooth, smooth_along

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
    if SIGNALS[survey.signal].fades and not survey.odometry and not has_bearings(survey):
        return _by_layout(survey, anchors, settings, progress)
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


def _by_layout(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress) -> Estimate:
    require("torch", "mapping from signal strength without odometry")
    from ..initialization.layout.fit import fit_variational

    with _one_thread():
        return fit_variational(survey, anchors, settings, progress)


def _one_thread() -> Any:
    return require("threadpoolctl").threadpool_limits(1, "blas")  # on narrow matrices, threads only cost time

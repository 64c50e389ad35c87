"""The default method: the most likely map, given the readings and whatever else is known.

The robot's positions are a nuisance in that likelihood, and there are two ways to be rid of them. Where odometry,
bearings or precise readings pin each one down, `graph` solves for them. Signal strength alone leaves each one vague,
and solving for them would then bias the map, so `variational` integrates them out.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..errors import require
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..survey import Survey
from .estimate import Estimate


def fit(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress = silent) -> Estimate:
    """Place the landmarks and scans of a survey. `anchors` (L, 3) is NaN wherever a coordinate is not known."""
    if survey.signal == "rss" and not survey.odometry and not np.isfinite(survey.bearing).any():
        from ..initialization.layout.fit import fit_variational  # imports torch

        return fit_variational(survey, anchors, settings, progress)
    from .smoothing import fit_graph

    with require("threadpoolctl").threadpool_limits(1, "blas"):  # on its narrow matrices, threads only cost time
        return fit_graph(survey, anchors, settings, progress)

"""The default method: the most likely map, given the readings and whatever else is known.

The robot's positions are a nuisance in that likelihood, and there are two ways to be rid of them. Where odometry,
bearings or precise readings pin each one down, the smoother solves for them. Signal strength alone leaves each one
vague, and solving for them would then bias the map, so `layout` integrates them out.
"""

from __future__ import annotations

from ..arrays import Floats
from ..errors import require
from ..landmark_map import LandmarkMap
from ..models import SIGNALS
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother.priors import LandmarkPriors
from ..survey import Survey
from .estimate import Estimate
from .framing import has_bearings
from .smoothing import smooth


def fit(
    survey: Survey,
    anchors: Floats,
    settings: TrainSettings,
    progress: Progress = silent,
    earlier: LandmarkMap | None = None,
) -> Estimate:
    """Place the landmarks and scans of a survey. `anchors` (L, 3) is NaN wherever a coordinate is not known.

    An `earlier` map is a prior on the landmarks if it is in true metres and nothing else says what those are.
    """
    if SIGNALS[survey.signal].fades and not survey.odometry and not has_bearings(survey):
        require("torch", "mapping from signal strength without odometry")
        from ..initialization.layout.fit import fit_variational

        return fit_variational(survey, anchors, settings, progress)
    priors = LandmarkPriors.of_anchors(anchors)
    unstated = not priors.given.any() and not survey.has_position.any() and settings.metric == "auto"
    if earlier is not None and earlier.scale_known and earlier.handedness_known and unstated:
        priors = LandmarkPriors.of_map(earlier, survey.ids)
    with require("threadpoolctl").threadpool_limits(1, "blas"):  # on its narrow matrices, threads only cost time
        return smooth(survey, priors, settings, progress)

"""What the localizers learn from a survey once its landmarks and scans are placed."""

from __future__ import annotations

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..survey import Survey


def learn_localizers(
    landmark_map: LandmarkMap,
    survey: Survey | None,
    path: Floats | None,
    path_sigma: Floats | None,
    settings: TrainSettings,
    progress: Progress = silent,
) -> LandmarkMap:
    return landmark_map

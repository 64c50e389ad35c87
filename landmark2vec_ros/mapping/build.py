"""From a survey to a map."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np

from ..geometry import spanned_dimensions
from ..landmark_map import OWN_FRAME, LandmarkMap, Points, Quality
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..survey import Survey
from .estimate import Estimate
from .export import export_map


@dataclass(frozen=True)
class MappingResult:
    """A map, with the scans that it was fitted to and the fit itself, all numbered against its ids."""

    map: LandmarkMap
    survey: Survey | None  # None for a map of anchors alone
    estimate: Estimate


def build_map(
    survey: Survey | None,
    settings: TrainSettings,
    *,
    signal: str | None = None,
    anchors: Points | None = None,
    align_to: LandmarkMap | None = None,
    progress: Progress = silent,
) -> MappingResult:
    """Make a map."""
    from .fit import fit

    assert survey is not None
    stated = np.full((len(survey.ids), 3), np.nan)
    for name, position in zip(anchors.ids, anchors.positions, strict=True) if anchors else ():
        if name in survey.ids:
            stated[survey.ids.index(name)] = position
    estimate = fit(survey, stated, settings, progress)
    keep = np.flatnonzero(np.isfinite(estimate.positions[:, 0]))
    estimate = replace(
        estimate, positions=estimate.positions[keep], sigma=estimate.sigma[keep], model=estimate.model.take(keep)
    )
    survey = survey.on_landmarks([survey.ids[row] for row in keep])
    known = np.vstack([stated[:, :2], survey.known[:, :2]])
    span = spanned_dimensions(known[np.isfinite(known[:, 0])])
    landmark_map = LandmarkMap(
        survey.ids,
        estimate.positions,
        estimate.sigma,
        np.arange(len(keep)),
        estimate.model,
        settings.dim,
        (settings.frame_id or survey.known_frame or "map") if span else OWN_FRAME,
        bool(span or survey.odometry or estimate.model.signal.metric),
        bool(span > 1 or survey.odometry or np.isfinite(survey.bearing).any()),
        estimate.motion,
        asdict(settings),
        Quality(dict(estimate.figures)),
        networks={"landmark2vec": export_map(estimate.positions[:, : settings.dim], survey, settings.n)},
    )
    return MappingResult(landmark_map, survey, estimate)

"""A fit that is checked against its own readings, and done again without those that proved wrong."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..errors import DegenerateError
from ..landmark_map import Quality
from ..mapping.estimate import Estimate
from ..mapping.framing import has_bearings, moved
from ..mapping.residuals import Residuals, radius
from ..models import SIGNALS
from ..settings import TrainSettings
from ..survey import Survey
from .anchor_check import Fit, fit_with_anchors
from .changes import moved_landmarks
from .screening.screen import NO_GEOMETRY, Screened

CURED = 0.8  # of their residuals, under which a fit to the later readings shows that landmarks did move
UNEXPLAINED = 0.05  # a map that explains less of the readings than this has no geometry behind it
FEWEST = 50  # scans of RSS alone; a map fits fewer even if they are all from one spot
CONVINCING = 0.5  # and it must explain this much of readings that showed no geometry by themselves


def checked_fit(
    fit: Fit, survey: Survey, anchors: Floats, screened: Screened, settings: TrainSettings, quality: Quality
) -> tuple[Estimate, Floats, Ints]:
    """The estimate, the anchors (L, 3) that it trusts, and the scan (L,) from which each landmark's readings count."""
    if screened.placeless and np.isfinite(anchors[:, 0]).all():
        quality.warnings.append("The anchors are unchecked, since the readings do not change with place.")
        return fit(survey, anchors), anchors, np.zeros(len(anchors), dtype=int)
    estimate, trusted = fit_with_anchors(fit, survey, anchors, settings, findings := Quality())
    data, free = Residuals.of(survey, estimate), np.isnan(trusted[:, 0])
    needed = UNEXPLAINED if moved(survey) and not screened.placeless else CONVINCING
    if screened.doubtful and data.explained < needed and not has_bearings(survey):
        raise DegenerateError(NO_GEOMETRY)

    since = moved_landmarks(data, estimate) * np.isfinite(survey.scan_t).all()
    if since.any():
        later = survey.keep_readings(survey.scan >= since[survey.landmark])
        again = fit_with_anchors(fit, later, anchors, settings, new_findings := Quality())
        changed = later.keep_readings(since[later.landmark] > 0)
        if Residuals.of(changed, again[0]).typical < CURED * Residuals.of(changed, estimate).typical:
            (estimate, trusted), findings = again, new_findings
        else:
            since[:] = 0
    elif free.any() and (doubt := _doubt(survey, data)):
        findings.warnings.append(f"The map is not to be trusted: {doubt}.")
        estimate = replace(estimate, sigma=np.maximum(estimate.sigma, free * radius(estimate.positions)))
    elif screened.doubtful and not (estimate.model.signal.fades or moved(survey) or has_bearings(survey)):
        # Mixed-up ids fit a symmetric layout, whose residuals show only a part of how far the true one is.
        least = 2 * radius(estimate.positions) * np.sqrt(1 - data.explained)
        estimate = replace(estimate, sigma=np.maximum(estimate.sigma, free * least))
    for row in np.flatnonzero(since):
        when = f"about {since[row] / len(survey):.0%} of the way through the survey"
        quality.suspect[survey.ids[row]] = f"moved or changed {when}; only its later readings are used"
    quality.figures.update(findings.figures)
    quality.suspect.update(findings.suspect)
    quality.warnings.extend(findings.warnings)
    return estimate, trusted, since


def too_few_scans(survey: Survey) -> str:
    """Why a survey is too short for any map of it to be trusted, or nothing."""
    few = SIGNALS[survey.signal].fades and len(survey) < FEWEST and not (moved(survey) or has_bearings(survey))
    return f"{len(survey)} distinct scans are too few to show that the robot moved" if few else ""


def _doubt(survey: Survey, data: Residuals) -> str:
    """Why a fit may have no geometry behind it, or nothing."""
    unexplained = data.explained < UNEXPLAINED and not has_bearings(survey)
    return too_few_scans(survey) or ("it explains almost nothing of the readings" if unexplained else "")

"""Scans that too few landmarks place. With no odometry they tell nothing of the map, and could fold it."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools, Ints
from ...landmark_map import Quality
from ...models import SIGNALS
from ...survey import Survey

NEAR = 1.5  # s either side of a scan, within which other readings help to place it
LEAST_LEFT = 0.3  # share of the readings; a sensor that leaves fewer is slow, and relies on a smooth path throughout


def without_underdetermined(survey: Survey, dim: int, quality: Quality) -> Survey:
    """The survey with those scans emptied. An id that only they read is named in `quality`."""
    free = ~np.isin(survey.drive, list(survey.odometry)) & ~survey.has_position & np.isfinite(survey.scan_t)
    if SIGNALS[survey.signal].fades or not (free & (survey.sizes <= dim)).any():
        return survey
    # Each landmark gives a distance, and each bearing but the one that the heading takes gives a direction.
    sighted = np.isfinite(survey.bearing)
    known = _distinct(survey, np.ones(len(sighted), dtype=bool)) + np.maximum(_distinct(survey, sighted) - 1, 0)
    keep = ~(free & (known <= dim))[survey.scan]
    if keep.all() or keep.mean() < LEAST_LEFT:
        return survey
    for row in np.setdiff1d(survey.landmark, survey.landmark[keep]):
        quality.left_out[survey.ids[row]] = "read only where too few other landmarks were, and with no odometry"
    return survey.keep_readings(keep)


def _distinct(survey: Survey, counted: Bools) -> Ints:
    """(S,) how many landmarks have some of the readings (R,) near each scan in time."""
    t = np.nan_to_num(survey.scan_t - np.nanmin(survey.scan_t))
    t += survey.drive * (t.max() + 4 * NEAR)
    order = np.lexsort((t[survey.scan[counted]], survey.landmark[counted]))
    at, landmark = t[survey.scan[counted]][order], survey.landmark[counted][order]
    gap = np.ones(len(at) + 1, dtype=bool)
    gap[1:-1] = (np.diff(landmark) != 0) | (np.diff(at) > 2 * NEAR)
    return np.searchsorted(np.sort(at[gap[:-1]]), t + NEAR, "right") - np.searchsorted(np.sort(at[gap[1:]]), t - NEAR)

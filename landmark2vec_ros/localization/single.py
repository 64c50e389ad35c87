"""Fixes from one scan at a time, with no heading."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..survey import Scan, Survey
from .fix import FIX, NO_FIX, UNKNOWN_YAW_VARIANCE, Fix, Fixes
from .single_batch import Batch, Method
from .trilateration_method import by_trilateration
from .wcl import weighted_centroid

PLANE_VARIANCE = 1e-4  # m², of z where the robot moves in a plane
FINEST_VARIANCE = 1e-8  # m²
WIDEST_VARIANCE = 1e6  # m²; filters downstream overflow on much more


@dataclass(frozen=True)
class SingleLocalizer:
    """One method on one map. A scan gets the same fix alone as in a survey, and unknown ids are ignored."""

    landmark_map: LandmarkMap
    method: Method

    def locate(self, scan: Scan) -> Fix:
        batch = Batch.of_scan(self.landmark_map, scan)
        pose, covariance = _no_fixes(1) if batch is None else self._poses(batch)
        return Fix(scan.stamp, pose[0], covariance[0], NO_FIX if np.isnan(pose[0, 0]) else FIX)

    def locate_all(self, survey: Survey) -> Fixes:
        pose, covariance = _no_fixes(len(survey))
        for scans, batch in Batch.of_survey(self.landmark_map, survey):
            pose[scans], covariance[scans] = self._poses(batch)
        return Fixes(survey.scan_t, pose, covariance, np.where(np.isnan(pose[:, 0]), NO_FIX, FIX))

    def _poses(self, batch: Batch) -> tuple[Floats, Floats]:
        """Poses (B, 4) and covariances (B, 4, 4) that are fit to publish, or NaN."""
        with np.errstate(all="ignore"):  # absurd readings overflow, and end as no fix
            found = self.method(batch)
            count, dim = found.position.shape
            total = found.covariance.trace(axis1=1, axis2=2)[:, None, None]
            spread = (found.covariance + found.covariance.transpose(0, 2, 1)) * np.minimum(0.5, WIDEST_VARIANCE / total)
        pose, covariance = np.zeros((count, 4)), np.zeros((count, 4, 4))
        pose[:, :dim], pose[:, 3] = found.position, np.nan
        covariance[:, 2, 2], covariance[:, 3, 3] = PLANE_VARIANCE, UNKNOWN_YAW_VARIANCE
        covariance[:, :dim, :dim] = spread + FINEST_VARIANCE * np.eye(dim)
        failed = ~np.isfinite(found.position[:, 0] + total[:, 0, 0])
        pose[failed] = covariance[failed] = np.nan
        return pose, covariance


def single_localizer(landmark_map: LandmarkMap, method: str = "auto") -> SingleLocalizer:
    """The localizer of a name: auto, wcl, trilateration or neural."""
    best = partial(by_trilateration, landmark_map)
    if method == "wcl":
        return SingleLocalizer(landmark_map, lambda batch: best(batch).about(weighted_centroid(landmark_map, batch)))
    return SingleLocalizer(landmark_map, best)


def _no_fixes(count: int) -> tuple[Floats, Floats]:
    return np.full((count, 4), np.nan), np.full((count, 4, 4), np.nan)

"""Fixes from one scan at a time, with no heading."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..papers.neural import NeuralLocalizer
from ..papers.wcl import weighted_centroid
from ..radio_map.field import Field
from ..radio_map.likelihood import Likelihood
from ..radio_map.likelihood_cells import from_arrays
from ..settings import LocalizeSettings
from ..survey import Scan, Survey
from .fix import FIX, NO_FIX, UNKNOWN_YAW_VARIANCE, Fix, Fixes
from .single_batch import Batch, Located, Method
from .trilateration_method import by_trilateration, with_bearings, with_departures

PLANE_VARIANCE = 1e-4  # m², of z where the robot moves in a plane
FINEST_VARIANCE = 1e-8  # m²
WIDEST_VARIANCE = 1e7  # m²; anything wider is no fix, and filters downstream overflow on much more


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
            spread = 0.5 * (found.covariance + found.covariance.transpose(0, 2, 1))
            usable = np.isfinite(found.position.sum(axis=1)) & (spread.trace(axis1=1, axis2=2) < WIDEST_VARIANCE)
        pose, covariance = np.zeros((count, 4)), np.zeros((count, 4, 4))
        pose[:, :dim], pose[:, 3] = found.position, np.nan
        covariance[:, 2, 2], covariance[:, 3, 3] = PLANE_VARIANCE, UNKNOWN_YAW_VARIANCE
        covariance[:, :dim, :dim] = spread + FINEST_VARIANCE * np.eye(dim)
        pose[~usable] = covariance[~usable] = np.nan
        return pose, covariance


def single_localizer(landmark_map: LandmarkMap, method: str = "auto") -> SingleLocalizer:
    """The localizer of a name: auto, wcl, trilateration or neural.

    WCL and the network give a bare position. Its covariance is the error that the default's belief expects of it.
    """
    LocalizeSettings(method=method)  # refuses any other name
    if method == "trilateration":
        return SingleLocalizer(landmark_map, _widened(landmark_map, method, partial(by_trilateration, landmark_map)))
    default = _widened(landmark_map, "auto", _default(landmark_map))
    if method == "auto":
        return SingleLocalizer(landmark_map, default)
    estimate = NeuralLocalizer(landmark_map) if method == "neural" else partial(weighted_centroid, landmark_map)
    return SingleLocalizer(landmark_map, lambda batch: default(batch).about(estimate(batch)))


def _default(landmark_map: LandmarkMap) -> Method:
    """Bearings where a scan has them; else the cells, which a map has if they beat trilateration on its survey."""
    field = Field(landmark_map)
    method: Method
    if "cell_position" in landmark_map.arrays:
        method = Likelihood(*from_arrays(landmark_map.arrays), landmark_map.device)
    elif field.learned:
        method = partial(with_departures, field, landmark_map)
    else:
        method = partial(by_trilateration, landmark_map)
    return partial(with_bearings, landmark_map, method)


def _widened(landmark_map: LandmarkMap, name: str, method: Method) -> Method:
    """A method with its covariances scaled as the survey showed that they must be."""
    factor = float(landmark_map.arrays.get(f"widening_{name}", 1.0))

    def widened(batch: Batch) -> Located:
        found = method(batch)
        return Located(found.position, factor * found.covariance)

    return widened


def _no_fixes(count: int) -> tuple[Floats, Floats]:
    return np.full((count, 4), np.nan), np.full((count, 4, 4), np.nan)

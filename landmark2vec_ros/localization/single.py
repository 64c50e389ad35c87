"""Fixes from one scan at a time, with no heading."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..papers.neural import NeuralLocalizer
from ..papers.wcl import weighted_centroid
from ..radio_map.likelihood import Likelihood
from ..settings import LocalizeSettings
from ..survey import Scan, Survey
from .batch import Batch, Located
from .by_model import by_model, with_departures
from .fix import FINEST_VARIANCE, FIX, NO_FIX, PLANE_VARIANCE, UNKNOWN_YAW_VARIANCE, WIDEST_VARIANCE, Fix, Fixes


class SingleLocalizer:
    """One method on one map: auto, wcl, trilateration or neural. A scan gets the same fix alone as in a survey.

    WCL and the network give a bare position. Its covariance is the error that the default's belief expects of it.
    """

    def __init__(self, landmark_map: LandmarkMap, method: str = "auto") -> None:
        LocalizeSettings(method=method)  # refuses any other name
        self._map, self._method = landmark_map, method
        self._point = NeuralLocalizer(landmark_map) if method == "neural" else partial(weighted_centroid, landmark_map)
        self.likelihood = None if method == "trilateration" else Likelihood.of(landmark_map)

    def locate(self, scan: Scan) -> Fix:
        batch = Batch.of_scan(self._map, scan)
        pose, covariance = _no_fixes(1) if batch is None else self._poses(batch)
        return Fix(scan.stamp, pose[0], covariance[0], NO_FIX if np.isnan(pose[0, 0]) else FIX)

    def locate_all(self, survey: Survey) -> Fixes:
        pose, covariance = _no_fixes(len(survey))
        for scans, batch in Batch.of_survey(self._map, survey):
            pose[scans], covariance[scans] = self._poses(batch)
        return Fixes(survey.scan_t, pose, covariance, np.where(np.isnan(pose[:, 0]), NO_FIX, FIX))

    def _poses(self, batch: Batch) -> tuple[Floats, Floats]:
        """Poses (B, 4) and covariances (B, 4, 4) that are fit to publish, or NaN."""
        with np.errstate(all="ignore"):  # absurd readings overflow, and end as no fix
            found = self._locate(batch)
            count, dim = found.position.shape
            spread = 0.5 * (found.covariance + found.covariance.transpose(0, 2, 1))
            usable = np.isfinite(found.position.sum(axis=1)) & (spread.trace(axis1=1, axis2=2) < WIDEST_VARIANCE)
        pose, covariance = np.zeros((count, 4)), np.zeros((count, 4, 4))
        pose[:, :dim], pose[:, 3] = found.position, np.nan
        covariance[:, 2, 2], covariance[:, 3, 3] = PLANE_VARIANCE, UNKNOWN_YAW_VARIANCE
        covariance[:, :dim, :dim] = spread + FINEST_VARIANCE * np.eye(dim)
        pose[~usable] = covariance[~usable] = np.nan
        return pose, covariance

    def _locate(self, batch: Batch) -> Located:
        if self._method == "trilateration":
            return by_model(self._map, batch, bearings=False)
        sighted = np.isfinite(batch.bearing).sum(axis=1) >= 2
        count, dim = len(sighted), self._map.dim
        found = Located(np.empty((count, dim)), np.empty((count, dim, dim)))
        for bearings in set(sighted.tolist()):
            part = batch.take(rows := sighted == bearings)
            by_cells = None if bearings else self.likelihood
            located = by_cells.locate(part) if by_cells else with_departures(self._map, part, bearings)
            found.position[rows], found.covariance[rows] = located.position, located.covariance
        return found if self._method == "auto" else found.about(self._point(batch))


def _no_fixes(count: int) -> tuple[Floats, Floats]:
    return np.full((count, 4), np.nan), np.full((count, 4, 4), np.nan)

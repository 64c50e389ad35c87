"""Fixes from one scan at a time."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import wrap
from ..landmark_map import LandmarkMap
from ..papers.neural import NeuralLocalizer
from ..papers.wcl import weighted_centroid
from ..radio_map.likelihood import Likelihood
from ..settings import LocalizeSettings
from ..survey import Scan, Survey
from .batch import Batch, Located, outer
from .by_model import by_model, shows_heading, with_departures
from .fix import (
    FINEST_VARIANCE,
    FIX,
    GATE,
    KNOWN_YAW,
    NO_FIX,
    PLANE_VARIANCE,
    WIDEST_VARIANCE,
    Fix,
    Fixes,
    drop_heading,
)
from .layers import Layers
from .lever_arm import at_base, without_heading


class SingleLocalizer:
    """One method on one map: auto, wcl, trilateration or neural. A scan gets the same fix alone as in a survey.

    Each signal is solved on its own, and the results are fused. WCL and the network give a bare position, from one
    layer. Its covariance is the error that the default's belief expects of it.
    """

    def __init__(self, landmark_map: LandmarkMap, method: str = "auto") -> None:
        LocalizeSettings(method=method)  # refuses any other name
        self._map, self._method, self.layers = landmark_map, method, Layers(landmark_map)
        self._point = NeuralLocalizer(landmark_map) if method == "neural" else partial(weighted_centroid, landmark_map)
        layers = () if method == "trilateration" else enumerate(landmark_map.layers)
        by_cells = {number: Likelihood.of(landmark_map.only(layer)) for number, layer in layers}
        self.likelihoods = {number: likelihood for number, likelihood in by_cells.items() if likelihood}
        signals = [layer.sensor.signal for layer in landmark_map.layers]
        self._signal = np.array([signals.index(signal) for signal in signals])  # by layer

    def locate(self, scan: Scan) -> Fix:
        readings = self.layers.of_scan(scan)
        return self.fixes(np.array([scan.stamp]), np.zeros(len(readings), dtype=np.intp), readings)[0]

    def locate_all(self, survey: Survey) -> Fixes:
        return self.fixes(survey.scan_t, *self.layers.of_survey(survey))

    def poses(self, count: int, scan: Ints, readings: Batch) -> Located:
        """Poses (count, 4) with sound covariances, or NaN, from levelled readings and the scan (R,) of each."""
        dim, axes = self._map.dim, np.array([*range(self._map.dim), 3])
        found = Located(np.full((count, dim + 1), np.nan), np.full((count, dim + 1, dim + 1), np.nan))
        with np.errstate(all="ignore"):  # absurd readings overflow, and end as no fix
            for scans, part in self._parts(scan, readings):
                spread = (part.covariance + part.covariance.transpose(0, 2, 1)) / 2 + FINEST_VARIANCE * np.eye(dim + 1)
                sound = np.isfinite(part.position.sum(axis=1)) & (spread.trace(axis1=1, axis2=2) < WIDEST_VARIANCE)
                _fuse(found, scans[sound], Located(part.position[sound], spread[sound]))
            if self._method in ("wcl", "neural"):
                self._take_points(found, scan, readings)
        pose, covariance = np.zeros((count, 4)), np.zeros((count, 4, 4))
        covariance[:, 2, 2] = PLANE_VARIANCE
        pose[:, axes], covariance[:, axes[:, None], axes] = found.position, found.covariance
        unsolved = np.isnan(pose[:, 0])
        pose[unsolved] = covariance[unsolved] = np.nan
        return Located(pose, covariance)

    def fixes(self, t: Floats, scan: Ints, readings: Batch) -> Fixes:
        """Those of scans with stamps (S,), from their readings and the scan (R,) of each."""
        found, tilt = self.poses(len(t), scan, readings.levelled()), readings.tilt(scan, len(t))
        pose, covariance = found.position, found.covariance
        pose[:, 3] = wrap(pose[:, 3])
        drop_heading(pose, covariance, covariance[:, 3, 3] > KNOWN_YAW**2)
        return Fixes(t, pose, covariance, np.where(np.isnan(pose[:, 0]), NO_FIX, FIX), tilt=tilt)

    def _batches(self, scan: Ints, readings: Batch, own: Bools) -> Iterator[tuple[Ints, Batch]]:
        if not own.all():
            scan, readings = scan[own], readings[own]
        return readings.in_scans(scan, len(self._map.ids))

    def _parts(self, scan: Ints, readings: Batch) -> Iterator[tuple[Ints, Located]]:
        """Scans (B,) with their poses (B, D + 1) by one signal: by the cells of one layer, or by the models of all."""
        signal, left = self._signal[readings.layer], np.ones(len(scan), dtype=bool)
        for number, likelihood in self.likelihoods.items():
            own = left & (readings.layer == number)
            own &= np.bincount(scan, own & np.isfinite(readings.bearing))[scan] < 2
            for scans, batch in self._batches(scan, readings, own):
                yield scans, at_base(without_heading(likelihood.locate(batch)), batch.mount[:, 0, :2])
            left &= (signal != self._signal[number]) | (np.bincount(scan, own)[scan] == 0)
        solve = by_model if self._method == "trilateration" else with_departures
        for number in set(self._signal.tolist()):
            for scans, batch in self._batches(scan, readings, left & (signal == number)):
                headed = shows_heading(batch) & (self._method != "trilateration")
                for heading in set(headed.tolist()):
                    rows = slice(None) if (headed == heading).all() else headed == heading
                    yield scans[rows], solve(self._map, batch[rows], heading)

    def _take_points(self, found: Located, scan: Ints, readings: Batch) -> None:
        """Put a bare method's positions in the place of poses: the network's, or WCL's by the finest layer heard."""
        points = np.full(found.position[:, :-1].shape, np.nan)
        for number in [0] if self._method == "neural" else np.argsort(-self.layers.resolution).tolist():
            for scans, batch in self._batches(scan, readings, readings.layer == number):
                points[scans] = self._point(batch)
        offset = points - found.position[:, :-1]
        about = without_heading(Located(points + 0 * offset, found.covariance[:, :-1, :-1] + outer(offset)))
        found.position[:], found.covariance[:] = about.position, about.covariance


def _fuse(found: Located, scans: Ints, other: Located) -> None:
    """Multiply some of the poses by independent estimates. Of two that disagree, the wider is widened until it fits."""
    pose, covariance = other.position, other.covariance
    if (both := np.isfinite(found.position[scans, 0])).any():
        first, second = found.covariance[scans[both]], covariance[both]
        gap = (pose[both] - found.position[scans[both]])[..., None]
        headless = np.maximum(first[:, -1, -1], second[:, -1, -1]) > 1
        gap[:, -1] = wrap(gap[:, -1])
        apart = gap[:, :-1].transpose(0, 2, 1) @ np.linalg.solve((first + second)[:, :-1, :-1], gap[:, :-1])
        widening = 1 + (apart / GATE**2 * 2) ** 2
        wider = np.linalg.det(first[:, :-1, :-1]) > np.linalg.det(second[:, :-1, :-1])
        first, second = np.where(wider[:, None, None], [first * widening, second], [first, second * widening])
        vaguer = first[:, -1, -1] > second[:, -1, -1]
        first[headless & vaguer, -1, -1] = second[headless & ~vaguer, -1, -1] = WIDEST_VARIANCE  # it says nothing
        gain = first @ np.linalg.inv(first + second)
        fused = gain @ second
        pose[both] = found.position[scans[both]] + (gain @ gap)[..., 0]
        covariance[both] = (fused + fused.transpose(0, 2, 1)) / 2
    found.position[scans], found.covariance[scans] = pose, covariance

"""Trilateration as a localizer: from a map's signal model and its uncertainty to spheres, and back to the base."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..radio_map.field import Field
from .single_batch import Batch, Located, Method
from .trilateration import Spheres, trilaterate
from .trilateration_bearings import resect

FARTHEST = 1e6  # m; drivers say "no echo" with the largest float, whose square overflows
COMMON_SHARE = 0.5  # of the landmarks' variance, taken as common to those of one scan, so that it does not average out


def by_trilateration(landmark_map: LandmarkMap, batch: Batch, departure: Floats | float = 0.0) -> Located:
    """From distances alone. `departure` (B, N) is how far above the model each level is known to lie."""
    spheres = _spheres(landmark_map, batch, departure)
    return batch.at_base(_on_map(landmark_map, batch, spheres, trilaterate(spheres)))


def with_departures(field: Field, landmark_map: LandmarkMap, batch: Batch) -> Located:
    """Trilaterate, look up what the survey showed at that position, and trilaterate again without it."""
    rough = by_trilateration(landmark_map, batch)
    departure, _ = field.departure(batch.landmark, np.nan_to_num(rough.position)[:, None])
    return by_trilateration(landmark_map, batch, departure)


def with_bearings(landmark_map: LandmarkMap, otherwise: Method, batch: Batch) -> Located:
    """By distances and bearings where a scan has enough bearings to fix a pose, and else by another method."""
    sighted = np.isfinite(batch.bearing)
    if not sighted.any():
        return otherwise(batch)
    needed = 3 if landmark_map.model.signal.name == "rss" else 2  # signal strength says too little of distance
    enough = (batch.shares(landmark_map.device) * sighted).sum(axis=1) > needed - 0.5
    count, dim = len(enough), landmark_map.dim
    found = Located(np.empty((count, dim)), np.empty((count, dim, dim)))
    for rows, method in ((enough, lambda part: _by_resection(landmark_map, otherwise, part)), (~enough, otherwise)):
        if rows.any():
            part = method(batch.take(rows))
            found.position[rows], found.covariance[rows] = part.position, part.covariance
    return found


def _by_resection(landmark_map: LandmarkMap, otherwise: Method, batch: Batch) -> Located:
    """Bearings lie in the plane, so in three dimensions the height comes from the other method."""
    spheres = _spheres(landmark_map, batch, 0.0)
    radius, _ = spheres.radii()
    noise = np.hypot(landmark_map.model.bearing_noise, landmark_map.sigma[batch.landmark] / (1.5 * radius + 1e-3))
    if landmark_map.dim == 2:
        return _on_map(landmark_map, batch, spheres, resect(spheres, batch.bearing, noise, batch.sensor[..., :2]))
    found = otherwise(batch)
    height, doubt = spheres.centre[:, 2] - np.nan_to_num(found.position[:, 2:]), found.covariance[:, 2, 2, None]
    blur = spheres.signal.falloff_gradient(radius) ** 2 * doubt * (height**2 + doubt) / (radius**2 + doubt)
    flat = replace(spheres, centre=spheres.centre[:, :2], height=height, scale=np.sqrt(spheres.scale**2 + blur))
    plan = _on_map(landmark_map, batch, flat, resect(flat, batch.bearing, noise, batch.sensor[..., :2]))
    found.position[:, :2], found.covariance[:, :2, :2] = plan.position, plan.covariance
    found.covariance[:, 2, :2] = found.covariance[:, :2, 2] = 0.0
    return found


def _spheres(landmark_map: LandmarkMap, batch: Batch, departure: Floats | float) -> Spheres:
    """The spheres that the sensor lies on. Their noise includes each landmark's own uncertainty."""
    model, dim, landmark = landmark_map.model, landmark_map.dim, batch.landmark
    signal, slope = model.signal, model.slope[landmark]
    falloff = (signal.level(batch.value) - departure - model.gain[landmark]) / slope
    radius: Floats = np.maximum(signal.distance(falloff), 0.0)
    if model.depth or radius.max() > FARTHEST:
        followed = np.minimum(radius, FARTHEST) / model.foreshortening(batch.bearing)
        falloff, radius = np.where(followed == radius, falloff, signal.falloff(followed)), followed
    misplaced = landmark_map.sigma[landmark] * signal.falloff_gradient(radius)
    scale = np.sqrt((model.spread(radius) / slope) ** 2 + misplaced * misplaced / dim)
    centre = landmark_map.positions.T[:, landmark]
    centre[2] -= batch.sensor[..., 2]
    height = centre[2] if dim == 2 else np.zeros(landmark.shape)
    share = batch.shares(landmark_map.device)
    return Spheres(signal, centre[:dim].transpose(1, 0, 2), height, falloff, scale, share, model.skew)


def _on_map(landmark_map: LandmarkMap, batch: Batch, spheres: Spheres, found: Located) -> Located:
    """Add the error that the heard landmarks share, led by the best placed of them."""
    precision = spheres.share / (landmark_map.sigma[batch.landmark] ** 2 + 1e-12)
    return found.blurred(COMMON_SHARE / landmark_map.dim * spheres.share.sum(axis=1) / precision.sum(axis=1))

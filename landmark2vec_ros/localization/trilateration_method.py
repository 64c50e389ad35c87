"""Trilateration as a localizer: from a map's signal model and uncertainty to spheres, and back to the base."""

from __future__ import annotations

import numpy as np

from ..landmark_map import LandmarkMap
from .single_batch import Batch, Located
from .trilateration import Spheres, trilaterate


def spheres_of(landmark_map: LandmarkMap, batch: Batch) -> Spheres:
    """The spheres that the sensor lies on. Their noise includes each landmark's own uncertainty."""
    model, dim, landmark = landmark_map.model, landmark_map.dim, batch.landmark
    signal, slope = model.signal, model.slope[landmark]
    falloff = (signal.level(batch.value) - model.gain[landmark]) / slope
    radius = np.maximum(signal.distance(falloff), 0.0)
    if model.depth:
        radius = radius / model.foreshortening(batch.bearing)
        falloff = signal.falloff(radius)
    misplaced = landmark_map.sigma[landmark] * signal.falloff_gradient(radius)
    scale = np.sqrt((model.spread(radius) / slope) ** 2 + misplaced * misplaced / dim)
    centre = landmark_map.positions.T[:, landmark]
    centre[2] -= batch.sensor[..., 2]
    height = centre[2] if dim == 2 else np.zeros(landmark.shape)
    share = batch.shares(landmark_map.device)
    return Spheres(signal, centre[:dim].transpose(1, 0, 2), height, falloff, scale, share, model.skew)


def by_trilateration(landmark_map: LandmarkMap, batch: Batch) -> Located:
    return trilaterate(spheres_of(landmark_map, batch))

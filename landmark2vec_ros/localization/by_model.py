"""Single fixes from the signal model: from a map and its uncertainty to spheres, and back to the base."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from .batch import Batch, Located
from .trilateration import Spheres, trilaterate


def by_model(landmark_map: LandmarkMap, batch: Batch, bearings: bool, departure: Floats | float = 0.0) -> Located:
    """From distances, and from bearings if asked. `departure` (B, N) is how far above the model each level lies.

    A reading's noise includes its landmark's own uncertainty.
    """
    model, dim, landmark = landmark_map.model, landmark_map.dim, batch.landmark
    signal, slope, misplaced = model.signal, model.slope[landmark], landmark_map.sigma[landmark] ** 2 / dim
    falloff: Floats = (signal.level(batch.value) - departure - model.gain[landmark]) / slope
    radius: Floats = np.maximum(signal.distance(falloff), 0.0)
    if model.depth:
        radius = radius / model.foreshortening(batch.bearing)
        falloff = signal.falloff(radius)
    scale = np.sqrt((model.spread(radius) / slope) ** 2 + misplaced * signal.falloff_gradient(radius) ** 2)
    centre = landmark_map.positions.T[:, landmark]
    centre[2] -= batch.mount[..., 2]
    height, share = centre[2] if dim == 2 else np.zeros(landmark.shape), batch.shares(landmark_map.device)
    spheres = Spheres(signal, centre[:dim].transpose(1, 0, 2), height, falloff, scale, share, model.skew)
    if bearings:
        scale = np.sqrt(model.bearing_noise**2 + misplaced / (radius**2 + 1e-6))
        spheres = replace(spheres, bearing=batch.bearing, bearing_scale=scale, mount=batch.mount[..., :2])
    found = trilaterate(spheres)
    found = Located(found.position, landmark_map.radio_map.model_widening * found.covariance)
    return found if bearings else batch.at_base(found)


def with_departures(landmark_map: LandmarkMap, batch: Batch, bearings: bool) -> Located:
    """Solve, look up the radio map's departures from the model at that position, and solve again without them."""
    found, cells = by_model(landmark_map, batch, bearings), landmark_map.radio_map.cells
    if cells is None:
        return found
    return by_model(landmark_map, batch, bearings, cells.at(batch.landmark, np.nan_to_num(found.position)))

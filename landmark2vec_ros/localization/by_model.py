"""Single fixes from the signal model: from a map and its uncertainty to spheres, and back to the base."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from .batch import Batch, Located
from .map_error import MapError
from .trilateration import Spheres, trilaterate


class ModelFixes:
    """Trilateration on one map."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map, self._map_error = landmark_map, MapError(landmark_map)

    def plain(self, batch: Batch) -> Located:
        """From distances and the signal model alone."""
        return self._solve(batch, 0.0, bearings=False)

    def refined(self, batch: Batch, *, bearings: bool) -> Located:
        """Solve, look up the radio map's departures from the model at that position, and solve again without them."""
        found, cells = self._solve(batch, 0.0, bearings=bearings), self._map.radio_map.cells
        if cells is None:
            return found
        return self._solve(batch, cells.at(batch.landmark, np.nan_to_num(found.position)), bearings=bearings)

    def _solve(self, batch: Batch, departure: Floats | float, *, bearings: bool) -> Located:
        spheres = self._spheres(batch, departure)
        if bearings:
            misplaced = self._map.sigma[batch.landmark] ** 2 / self._map.dim / (spheres.radii()[0] ** 2 + 1e-6)
            scale = np.sqrt(self._map.model.bearing_noise**2 + misplaced)
            spheres = replace(spheres, bearing=batch.bearing, bearing_scale=scale, mount=batch.sensor[..., :2])
        found = trilaterate(spheres)
        found = Located(found.position, self._map.radio_map.model_widening * found.covariance)
        found = found.blurred(self._map_error.of_groups(batch.landmark, spheres.share)[0])
        return found if bearings else batch.at_base(found)

    def _spheres(self, batch: Batch, departure: Floats | float) -> Spheres:
        """The spheres that the sensor lies on. Their noise includes each landmark's own uncertainty."""
        model, dim, landmark = self._map.model, self._map.dim, batch.landmark
        signal, slope = model.signal, model.slope[landmark]
        falloff: Floats = (signal.level(batch.value) - departure - model.gain[landmark]) / slope
        radius: Floats = np.maximum(signal.distance(falloff), 0.0)
        if model.depth:
            radius = radius / model.foreshortening(batch.bearing)
            falloff = signal.falloff(radius)
        misplaced = self._map.sigma[landmark] * signal.falloff_gradient(radius)
        scale = np.sqrt((model.spread(radius) / slope) ** 2 + misplaced * misplaced / dim)
        centre = self._map.positions.T[:, landmark]
        centre[2] -= batch.sensor[..., 2]
        height = centre[2] if dim == 2 else np.zeros(landmark.shape)
        share = batch.shares(self._map.device)
        return Spheres(signal, centre[:dim].transpose(1, 0, 2), height, falloff, scale, share, model.skew)

"""What each landmark reads where: the signal model, plus the departures from it that the survey showed."""

from __future__ import annotations

from itertools import product

import numpy as np

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap


class Field:
    """A map's expected levels, continuous in position. Where the survey showed no departures, the model's own.

    The departures are stored on a regular grid in the map's D dimensions, as its `field_*` arrays.
    """

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map, arrays = landmark_map, landmark_map.arrays
        self.learned = "field_departure" in arrays
        if self.learned:
            shape = arrays["field_variance"].shape
            self._origin, self._step = arrays["field_origin"], float(arrays["field_step"])
            self._departure, self._variance = arrays["field_departure"].ravel(), arrays["field_variance"].ravel()
            self._last = np.array(shape) - 1.000001
            self._strides = np.cumprod([1, *shape[:0:-1]])[::-1]
            self._corners = np.array(list(product((0, 1), repeat=len(shape))), dtype=bool)
            self._corner_offsets = self._corners @ self._strides

    def expected(self, landmark: Ints, position: Floats) -> tuple[Floats, Floats]:
        """Levels of landmarks (...) at sensor positions (..., 3), and a reading's variance; the two broadcast."""
        model, offset = self._map.model, position - self._map.positions[landmark]
        distance = np.sqrt((offset * offset).sum(axis=-1))
        level, variance = model.predict(landmark, distance), model.spread(distance) ** 2
        if not self.learned:
            return level, variance
        departure, left = self.departure(landmark, position)
        return level + departure, variance * left

    def departure(self, landmark: Ints, position: Floats) -> tuple[Floats, Floats]:
        """Of a learned field: levels above the model's, and the share of the model's variance that is left."""
        spot = np.minimum(np.maximum((position[..., : self._map.dim] - self._origin) / self._step, 0.0), self._last)
        node = spot.astype(np.intp)
        beyond = (spot - node)[..., None, :]
        weight = np.where(self._corners, beyond, 1 - beyond).prod(axis=-1)
        corners = (node @ self._strides)[..., None] + self._corner_offsets
        entries = corners * len(self._map.ids) + landmark[..., None]
        return (weight * self._departure[entries]).sum(axis=-1), (weight * self._variance[corners]).sum(axis=-1)

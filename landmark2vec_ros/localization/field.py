"""What each landmark reads where: the signal model, plus the departures from it that the survey showed."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap


class Field:
    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map = landmark_map

    def expected(self, landmark: Ints, position: Floats) -> tuple[Floats, Floats]:
        """Levels of landmarks (...) at sensor positions (..., 3), and a reading's variance; the two broadcast."""
        model = self._map.model
        distance = np.linalg.norm(position - self._map.positions[landmark], axis=-1)
        return model.predict(landmark, distance), model.spread(distance) ** 2

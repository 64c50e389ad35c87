"""How far the map's own errors may put a pose off, which no reading can show. Its `scale_sigma` is left out."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap

SURVEYED = 0.4  # of a landmark's sigma: what still matters if its readings were fitted along a known path
COHERENCE = 0.35  # of the site's radius: landmarks closer than this turn together, and so are no shorter a baseline


class MapError:
    """The error of a pose that is fitted to some of a map's landmarks."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._places = landmark_map.positions[:, 0] + 1j * landmark_map.positions[:, 1]
        sigma = landmark_map.sigma
        self._variance = np.minimum(sigma, SURVEYED * sigma + 2 * landmark_map.radio_map.path_sigma) ** 2
        self._centre, self._extent = self._places.mean(), self._places.var()
        self._of_group = lru_cache(self._group)

    def of_groups(self, landmark: Ints, share: Floats) -> tuple[Floats, Floats, Floats]:
        """(B,) for groups of landmarks (B, N) with shares: m² along each axis at their centre x + iy, rad² about it."""
        places, count = self._places[landmark], share.sum(axis=1)
        centre = (share * places).sum(axis=1) / count
        variance = count / (share / (self._variance[landmark] + 1e-12)).sum(axis=1)  # the best placed lead the fit
        baseline = (share * np.abs(places - centre[:, None]) ** 2).sum(axis=1) / count + COHERENCE**2 * self._extent
        return 2 * variance / count, centre, variance / (count * baseline + variance)

    def variances(self, landmarks: frozenset[int], x: float, y: float) -> tuple[float, float]:
        """The variances of each axis and of the heading at a position. The first grows away from a tight group."""
        shift, centre, turn = self._of_group(landmarks) if landmarks else (0.0, 0.0, 0.0)
        return shift + turn * abs(complex(x, y) - centre) ** 2, turn

    def anywhere(self, x: float, y: float) -> float:
        """The mean squared distance from a position to the landmarks, m²."""
        return float(abs(complex(x, y) - self._centre) ** 2 + self._extent)

    def _group(self, landmarks: frozenset[int]) -> list[Any]:
        return [each.item() for each in self.of_groups(np.array([sorted(landmarks)]), np.ones((1, len(landmarks))))]

"""How far the map's own errors may put a pose off, which no reading can show. Its `scale_sigma` is left out."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap

SHARED = 0.05  # of a landmark's squared sigma: what its neighbours share with it, and so never averages out
SURVEYED = 0.4  # of a landmark's sigma: what still matters if its readings were fitted along a known path
COHERENCE = 0.35  # of the site's radius: landmarks closer than this turn together, and so are no shorter a baseline


class MapError:
    """The error of a pose that is fitted to some of a map's landmarks."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._places = landmark_map.positions[:, 0] + 1j * landmark_map.positions[:, 1]
        sigma = landmark_map.sigma
        self._variance = np.minimum(sigma, SURVEYED * sigma + 2 * landmark_map.radio_map.path_sigma) ** 2
        self._centre, self._extent = self._places.mean(), self._places.var()

    def variances(self, landmark: Ints, share: Floats, position: Floats) -> tuple[Floats, Floats]:
        """(B,) m² along each axis and rad² of the heading, at positions (B, 2+), from landmarks (B, N) with shares.

        The first grows away from a tight group.
        """
        places, count = self._places[landmark], share.sum(axis=1)
        centre = (share * places).sum(axis=1) / count
        variance = count / (share / (self._variance[landmark] + 1e-12)).sum(axis=1)  # the best placed lead the fit
        baseline = (share * np.abs(places - centre[:, None]) ** 2).sum(axis=1) / count + COHERENCE**2 * self._extent
        turn = variance / (count * baseline + variance)
        lever = np.abs(position[:, 0] + 1j * position[:, 1] - centre)
        return variance * (SHARED + 2 / count) + turn * lever**2, turn

    def anywhere(self, x: float, y: float) -> float:
        """The mean squared distance from a position to the landmarks, m²."""
        return float(abs(complex(x, y) - self._centre) ** 2 + self._extent)

"""How far the map's own errors may put a pose off, which no reading can show."""

from __future__ import annotations

from statistics import median_low

import numpy as np

from ...landmark_map import LandmarkMap

SHARED = 0.05  # of a landmark's squared sigma: what its neighbours share with it, and so never averages out
DILUTION = 2.0  # of the rest, which averages out over the landmarks: it would be 1 if they stood on all sides
COHERENCE = 0.35  # of the site's radius: landmarks closer than this turn together, and so are no shorter a baseline
SURVEYED = 0.4  # of a landmark's sigma: what still matters if its readings were fitted along a known path
MOUNTING = 0.017  # m and rad; no sensor's pose on the robot is known better


class MapError:
    """The error of a pose that is fitted to some of a map's landmarks."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        places = landmark_map.positions[:, 0] + 1j * landmark_map.positions[:, 1]
        sigma, path_sigma = landmark_map.sigma, landmark_map.arrays.get("path_sigma", np.inf)
        sigma = np.minimum(sigma, SURVEYED * sigma + 2 * path_sigma)
        self._places, self._variances = places.tolist(), (sigma**2).tolist()
        self._centre, self._extent = complex(places.mean()), float(places.var())

    def variances(self, landmarks: set[int], x: float, y: float) -> tuple[float, float]:
        """The variances of each axis and of the heading at a position. The first grows away from a tight group."""
        if not landmarks:
            return MOUNTING**2, MOUNTING**2
        count, places = len(landmarks), [self._places[row] for row in landmarks]
        centre = sum(places) / count
        squared_sigma = median_low(self._variances[row] for row in landmarks)  # vague ones have little say in the pose
        baseline = sum(abs(place - centre) ** 2 for place in places) / count + COHERENCE**2 * self._extent
        turn = squared_sigma / count / baseline if baseline else 0.0
        shift = squared_sigma * (SHARED + DILUTION / count) + turn * abs(complex(x, y) - centre) ** 2
        return MOUNTING**2 + shift, MOUNTING**2 + min(turn, 1.0)

    def anywhere(self, x: float, y: float) -> float:
        """The mean squared distance from a position to the landmarks, m²."""
        return abs(complex(x, y) - self._centre) ** 2 + self._extent

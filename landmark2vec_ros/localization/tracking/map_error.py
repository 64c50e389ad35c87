"""How far the map's own errors may put a pose off, which no reading can show."""

from __future__ import annotations

from ...landmark_map import LandmarkMap

SHARED = 0.5  # of a landmark's squared sigma: what its neighbours share with it, and so never averages out
COHERENCE = 0.35  # of the site's radius: landmarks closer than this turn together, and so are no shorter a baseline
MOUNTING = 0.017  # m; no sensor's place on the robot is known better


class MapError:
    """The error of a pose that is fitted to some of a map's landmarks."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        places = landmark_map.positions[:, 0] + 1j * landmark_map.positions[:, 1]
        self._places, self._variances = places.tolist(), (landmark_map.sigma**2).tolist()
        self._centre, self._extent = complex(places.mean()), float(places.var())

    def variance(self, landmarks: set[int], x: float, y: float) -> float:
        """The variance on each axis at a position, m². It grows with the distance from a tight group."""
        if not landmarks:
            return MOUNTING**2
        count, places = len(landmarks), [self._places[row] for row in landmarks]
        centre, squared_sigma = sum(places) / count, sum(self._variances[row] for row in landmarks) / count
        baseline = sum(abs(place - centre) ** 2 for place in places) / count + COHERENCE**2 * self._extent
        leverage = abs(complex(x, y) - centre) ** 2 / baseline if baseline else 0.0
        return MOUNTING**2 + squared_sigma * (SHARED + (1 + leverage) / count)

    def anywhere(self, x: float, y: float) -> float:
        """The mean squared distance from a position to the landmarks, m²."""
        return abs(complex(x, y) - self._centre) ** 2 + self._extent

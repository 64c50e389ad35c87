"""How far the map's own errors may put a pose off, which no reading can show. Its `scale_sigma` is left out."""

from __future__ import annotations

from statistics import median_low

from ...landmark_map import LandmarkMap

COHERENCE = 0.35  # of the site's radius: landmarks closer than this turn together, and so are no shorter a baseline
MOUNTING = 0.017  # m and rad; no sensor's pose on the robot is known better


class MapError:
    """The error of a pose that is fitted to some of a map's landmarks."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        places = landmark_map.positions[:, 0] + 1j * landmark_map.positions[:, 1]
        self._places, self._sigmas = places.tolist(), landmark_map.sigma.tolist()
        self._path_error = 2 * min(layer.radio_map.path_sigma for layer in landmark_map.layers)
        self._centre, self._extent = complex(places.mean()), float(places.var())

    def variances(self, landmarks: set[int], x: float, y: float, in_lane: bool = False) -> tuple[float, float]:
        """The variances of each axis and of the heading at a position. The first grows away from a tight group.

        In a lane of the survey, the map errs no more than the survey's path did.
        """
        if not landmarks:
            return MOUNTING**2, MOUNTING**2
        count, places = len(landmarks), [self._places[row] for row in landmarks]
        centre = sum(places) / count
        variance = median_low(self._sigmas[row] for row in landmarks) ** 2 / count  # vague ones have little say
        baseline = sum(abs(place - centre) ** 2 for place in places) / count + COHERENCE**2 * self._extent
        turn = variance / (baseline + variance + 1e-12)
        shift = 2 * variance + turn * abs(complex(x, y) - centre) ** 2
        return MOUNTING**2 + (min(shift, self._path_error**2) if in_lane else shift), MOUNTING**2 + turn

    def anywhere(self, x: float, y: float) -> float:
        """The mean squared distance from a position to the landmarks, m²."""
        return abs(complex(x, y) - self._centre) ** 2 + self._extent

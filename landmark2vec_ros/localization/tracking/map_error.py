"""How far the map's own errors may put a pose off, which no reading can show. Its `scale_sigma` is left out."""

from __future__ import annotations

import math
from statistics import median_low

import numpy as np

from ...arrays import Floats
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
        dim, self._middle = landmark_map.dim, landmark_map.positions.mean(axis=0)
        centred = (landmark_map.positions - self._middle)[:, :dim]
        spread, axes = np.linalg.eigh(centred.T @ centred)
        self._normal, self._thickness = np.pad(axes[:, 0], (0, 3 - dim)), math.sqrt(abs(spread[0]))
        self._across, reach = np.outer(self._normal, self._normal), np.sqrt(self._extent)
        noises = (each.model.spread(reach) / np.abs(each.model.gradient(0, reach)) for each in landmark_map.layers)
        self._noise = float(min(noises))  # m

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

    def mirror(self, position: Floats) -> Floats:
        """(3, 3) what a position's mirror image adds to its covariance, if the landmarks lie in a plane or a line.

        Readings with no odometry tell the two apart only by how far the landmarks stand out of it.
        """
        height = float((position - self._middle) @ self._normal)
        distance = math.sqrt(self.anywhere(position[0], position[1]) + height**2)
        contrast = 2 * height * self._thickness / (distance * self._noise + 1e-12)
        return 2 * height**2 * math.exp(-(contrast**2)) * self._across

    def anywhere(self, x: float, y: float) -> float:
        """The mean squared distance from a position to the landmarks, m²."""
        return abs(complex(x, y) - self._centre) ** 2 + self._extent

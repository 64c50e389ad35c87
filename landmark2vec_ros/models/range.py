"""Ranges from UWB, WiFi round trips, lasers or cameras."""

import numpy as np

from ..arrays import Bools, Floats

NEAREST = 0.05  # m; keeps a strength finite


class Range:
    """metres = offset + scale * distance."""

    name = "range"
    unit = "m"
    level_unit = "m"
    metric = True
    fades = False
    term_names = ("offset", "scale")
    typical = (0.0, 1.0, 0.1)
    site_spread = (0.5, 0.1)
    landmark_spread = (0.02, 0.0)

    def is_reading(self, value: Floats) -> Bools:
        return np.isfinite(value) & (value > 0)

    def level(self, value: Floats) -> Floats:
        return value

    value = falloff = distance = level

    def falloff_gradient(self, distance: Floats) -> Floats:
        return np.ones_like(distance)

    def strength(self, value: Floats) -> Floats:
        return 1 / np.maximum(value, NEAREST)

"""Ranges from UWB, WiFi round trips, lasers or cameras."""

from typing import ClassVar

import numpy as np

from ...arrays import Floats
from ...limits import MAX_RANGE
from ..signal import Signal, Unit

NEAREST = 0.05  # m; keeps a strength finite


class Range(Signal):
    """metres = offset + scale * distance."""

    name = "range"
    code = 1
    unit = "m"
    level_unit = "m"
    metric = True
    fades = False
    term_names = ("offset", "scale")
    typical = (0.0, 1.0, 0.1)
    site_spread = (0.5, 0.1)
    gain_spread = 0.02
    simulated_noise = 0.1

    column_names = ("range", "distance")
    field_names = ("range", "ranges", "dist", "distance", "distances", "distancem", "dis", "distest", "disarr")
    measures = ("value", "position", "corners", "box")
    other_units: ClassVar = {"cm": Unit(0.01), "mm": Unit(0.001)}
    ordinary = (0.0, MAX_RANGE)

    def likely_unit(self, example: float) -> tuple[str, str]:
        return "mm", "too long for metres, and look like millimetres"

    def level(self, value: Floats) -> Floats:
        return value

    def value(self, level: Floats) -> Floats:
        return level

    def falloff(self, distance: Floats) -> Floats:
        return distance

    def distance(self, falloff: Floats) -> Floats:
        return falloff

    def falloff_gradient(self, distance: Floats) -> Floats:
        return np.ones_like(distance)

    def strength(self, value: Floats) -> Floats:
        return 1 / np.maximum(value, NEAREST)

"""Received signal strength: the path-loss model, equation 10 of the Landmark2Vec paper."""

import math
from typing import ClassVar

import numpy as np

from ...arrays import Bools, Floats
from ..signal import Signal, Unit

DECIBELS = 10 / math.log(10)  # per unit of natural logarithm
NEAREST = 0.1  # m; keeps the logarithm finite


class LogDistance(Signal):
    """A level that falls by 10 dB times the slope for each tenfold distance."""

    metric = False

    def falloff(self, distance: Floats) -> Floats:
        return -DECIBELS * np.log(np.maximum(distance, NEAREST))

    def falloff_gradient(self, distance: Floats) -> Floats:
        return -DECIBELS / np.maximum(distance, NEAREST)

    def distance(self, falloff: Floats) -> Floats:
        return np.exp(-falloff / DECIBELS)


class Rss(LogDistance):
    """dBm = gain - 10 * exponent * log10(distance)."""

    name = "rss"
    code = 0
    unit = "dBm"
    level_unit = "dBm"
    fades = True
    term_names = ("gain", "exponent")
    typical = (-40.0, 2.5, 6.0)
    site_spread = (30.0, 0.7)
    gain_spread = 3.0
    simulated_noise = 4.0

    column_names = ("rssi", "rss")
    field_names = ("rssi", "rssis", "dbm", "signallevel", "strengths", "rss", "signalstrength")
    # Approximate: drivers differ in how they turn dBm into a link quality.
    other_units: ClassVar = {"percent": Unit(0.5, -100.0, 100.0), "fraction": Unit(50.0, -100.0, 1.0)}
    ordinary = (-140.0, 0.0)
    telltale = (-150.0, -10.0)
    window = 1.0
    cached = True

    def is_reading(self, value: Floats) -> Bools:
        return (value < 0) & (value > -150)

    def in_another_unit(self, value: Floats) -> Bools:
        return (value > 0) & (value < 100)

    def likely_unit(self, example: float) -> tuple[str, str]:
        return "fraction" if example <= 1 else "percent", "not dBm, and look like a link quality"

    def level(self, value: Floats) -> Floats:
        return value

    def value(self, level: Floats) -> Floats:
        return level

    def strength(self, value: Floats) -> Floats:
        gain, exponent, _ = self.typical
        return np.exp((value - gain) / (exponent * DECIBELS))

"""Apparent size: the inverse linear model, section V-B of the Landmark2Vec paper."""

import numpy as np

from ...arrays import Floats
from .rss import DECIBELS, LogDistance


class Size(LogDistance):
    """size = size at 1 m / distance, which in decibels is path loss with an exponent of 1."""

    name = "size"
    code = 2
    unit = "px"
    level_unit = "dB"
    fades = False
    term_names = ("gain", "exponent")
    typical = (20.0, 1.0, 0.2)
    site_spread = (30.0, 0.0)
    gain_spread = 1.0
    simulated_noise = 0.2

    column_names = ("size",)
    measures = ("value", "corners", "box")

    def level(self, value: Floats) -> Floats:
        return DECIBELS * np.log(value)

    def value(self, level: Floats) -> Floats:
        return np.exp(level / DECIBELS)

    def strength(self, value: Floats) -> Floats:
        return value

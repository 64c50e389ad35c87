"""Units of readings, and the signs that a wrong one was declared."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..limits import MAX_RANGE


class Unit(NamedTuple):
    """A value in the signal's own unit is `scale * raw + offset`."""

    signal: str
    scale: float = 1.0
    offset: float = 0.0


UNITS = {
    "dBm": Unit("rss"),
    "percent": Unit("rss", 0.5, -100.0),  # approximate: drivers differ in how they turn dBm into a quality
    "fraction": Unit("rss", 50.0, -100.0),
    "m": Unit("range"),
    "cm": Unit("range", 0.01),
    "mm": Unit("range", 0.001),
    "px": Unit("size"),
}
ORDINARY = {"rss": (-140.0, 0.0), "range": (0.0, MAX_RANGE), "size": (0.0, math.inf)}  # open; nothing here is suspect


def in_another_unit(signal: str, value: Floats) -> Bools:
    """Which values (N,) are neither readings in the signal's unit nor codes for "unheard"."""
    if signal == "rss":
        return (value > 0) & (value < 100)
    return np.isfinite(value) & (value >= ORDINARY[signal][1])


def likely_unit(signal: str, example: float) -> str:
    """The unit that a value of `in_another_unit` is probably in."""
    return "mm" if signal != "rss" else "fraction" if example <= 1 else "percent"


def unit_advice(signal: str, example: float) -> str:
    """What to tell a user whose values are mostly in another unit, like this one."""
    fault = (
        "not dBm, and look like a link quality" if signal == "rss" else "too long for metres, and look like millimetres"
    )
    return f"values such as {example:g} are {fault}; set unit: {likely_unit(signal, example)}"

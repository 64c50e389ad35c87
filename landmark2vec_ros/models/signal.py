"""What every kind of signal provides. A new one is a file in `signals/` with a subclass of `Signal`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from ..arrays import Bools, Floats


class Unit(NamedTuple):
    """A value in the signal's own unit is `scale * raw + offset`."""

    scale: float = 1.0
    offset: float = 0.0
    full_scale: float = math.inf  # a raw number past this is a code, as is 0


class Signal(ABC):
    """A kind of measurement that obeys `level(value) = gain + slope * falloff(distance) + noise`.

    The level is the scale on which the noise is about additive; gain and slope belong to a landmark.
    """

    name: str
    code: int  # its number in a message, which never changes
    unit: str  # of a value
    level_unit: str
    metric: bool  # whether readings alone give distances in metres
    fades: bool  # whether walls and multipath matter as much as distance, so that a reading says more of the place
    term_names: tuple[str, str]  # gain and slope, as columns of landmarks.csv
    typical: tuple[float, float, float]  # gain, slope and noise before anything has been learned
    site_spread: tuple[float, float]  # deviations of a site's gain and slope from those; 0 if the term is fixed
    gain_spread: float  # and of a landmark's gain from its site's
    simulated_noise: float  # in the level's unit

    # How it arrives. Names are in lower case and without underscores, the likeliest first.
    column_names: tuple[str, ...] = ()  # of a table's values
    field_names: tuple[str, ...] = ()  # of a message's
    measures: tuple[str, ...] = ("value",)  # the settings of a source that can give it
    other_units: ClassVar[Mapping[str, Unit]] = {}
    ordinary = (0.0, math.inf)  # open interval of values that need no second look
    telltale: tuple[float, float] | None = None  # and of values that show it to be this signal
    window = 0.5  # s over which single readings form a scan
    cached = False  # whether drivers repeat a whole scan from a cache

    def is_reading(self, value: Floats) -> Bools:
        """False for NaN, infinities and the codes that drivers use for "unheard"."""
        return np.isfinite(value) & (value > 0)

    def in_another_unit(self, value: Floats) -> Bools:
        """Which values are neither readings in the signal's unit nor codes for "unheard"."""
        return np.isfinite(value) & (value >= self.ordinary[1])

    def likely_unit(self, example: float) -> tuple[str, str]:
        """The unit that a value of `in_another_unit` is probably in, and what is wrong with such values."""
        return next(iter(self.other_units), self.unit), f"too large for {self.unit}"

    @abstractmethod
    def level(self, value: Floats) -> Floats: ...

    @abstractmethod
    def value(self, level: Floats) -> Floats:
        """The inverse of `level`."""

    @abstractmethod
    def falloff(self, distance: Floats) -> Floats: ...

    @abstractmethod
    def falloff_gradient(self, distance: Floats) -> Floats: ...

    @abstractmethod
    def distance(self, falloff: Floats) -> Floats:
        """The inverse of `falloff`."""

    @abstractmethod
    def strength(self, value: Floats) -> Floats:
        """A positive weight near 1 / distance: the "magnitude" that Landmark2Vec and WCL work on."""

"""What every kind of signal provides."""

from typing import Protocol

from ..arrays import Bools, Floats


class Signal(Protocol):
    """A kind of measurement that obeys `level(value) = gain + slope * falloff(distance) + noise`.

    The level is the scale on which the noise is about additive; gain and slope belong to a landmark.
    """

    name: str
    unit: str  # of a value
    level_unit: str
    metric: bool  # whether readings alone give distances in metres
    fades: bool  # whether walls and multipath matter as much as distance, so that a reading says more of the place
    term_names: tuple[str, str]  # gain and slope, as columns of landmarks.csv
    typical: tuple[float, float, float]  # gain, slope and noise before anything has been learned
    site_spread: tuple[float, float]  # deviations of a site's gain and slope from those; 0 if the term is fixed
    landmark_spread: tuple[float, float]  # and of a landmark's from its site's

    def is_reading(self, value: Floats) -> Bools:
        """False for NaN, infinities and the codes that drivers use for "unheard"."""

    def level(self, value: Floats) -> Floats: ...

    def value(self, level: Floats) -> Floats:
        """The inverse of `level`."""

    def falloff(self, distance: Floats) -> Floats: ...

    def falloff_gradient(self, distance: Floats) -> Floats: ...

    def distance(self, falloff: Floats) -> Floats:
        """The inverse of `falloff`."""

    def strength(self, value: Floats) -> Floats:
        """A positive weight near 1 / distance: the "magnitude" that Landmark2Vec and WCL work on."""

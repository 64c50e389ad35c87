"""A signal's model for one site: what each landmark should read, and how readings scatter about that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from .geometry import length
from .signal import Signal

TAIL = 4.0  # degrees of freedom of the Student-t noise


def robust_loss(standardized: Floats) -> Floats:
    """Student-t negative log-likelihood, up to a constant, of residuals divided by their scale."""
    return 0.5 * (TAIL + 1) * np.log1p(standardized**2 / TAIL)


def robust_weight(standardized: Floats) -> Floats:
    """The weight that makes least squares descend `robust_loss`."""
    return (TAIL + 1) / (TAIL + standardized**2)


def rescaled_terms(signal: Signal, gain: Any, slope: Any, scale: float) -> tuple[Any, Any]:
    """The gain and slope that predict the same levels on a map that is `scale` times as large."""
    before, after = signal.falloff(np.outer([1.0, scale], [1e3, 2e3]))
    rescaled = slope * float(np.diff(before)[0] / np.diff(after)[0])
    return gain + slope * float(before[0]) - rescaled * float(after[0]), rescaled


@dataclass(frozen=True)
class SignalModel:
    """The fitted terms of a signal. Arrays are per landmark (L,), and the rest are plain numbers."""

    signal: Signal
    gain: Floats
    slope: Floats
    noise: float  # scale of a residual, in the level's unit
    noise_growth: float = 0.0  # added to that per metre of distance
    skew: float = 1.0  # how many times wider the scatter is above the prediction than below: ranges through walls
    bearing_noise: float = 0.05  # rad
    depth: float = 0.0  # 0 if a value follows distance, 1 if it follows depth along `axis`, as a camera's may
    axis: float = 0.0  # rad, the bearing that such a camera looks along
    correlation_length: float = 0.0  # m driven before a landmark's residual is fresh evidence again
    correlated_share: float = 0.0  # of the residual variance, the part that persists over that length
    gain_sigma: float = 0.0  # how far all the gains may be off together, where no survey measured them
    slope_sigma: float = 0.0  # and the slopes
    noise_sigma: float = 0.0  # and the natural logarithm of the noise

    @classmethod
    def typical(cls, signal: Signal, count: int) -> SignalModel:
        """The model of `count` landmarks about which nothing has been learned."""
        gain, slope, noise = signal.typical
        return cls(signal, np.full(count, gain), np.full(count, slope), noise)

    @classmethod
    def per_reading(cls, models: Sequence[SignalModel], sensor: Ints, landmark: Ints) -> SignalModel:
        """One model for readings by several sensors of one signal. Its terms are by reading, so index it with `...`."""
        if len(models) == 1:
            return models[0].take(landmark)
        terms: dict[str, Any] = {}
        for spec in fields(cls)[1:]:
            table = np.array([getattr(model, spec.name) for model in models])
            terms[spec.name] = table[sensor, landmark] if table.ndim > 1 else table[sensor]
        return cls(models[0].signal, **terms)

    def take(self, landmarks: Ints) -> SignalModel:
        return replace(self, gain=self.gain[landmarks], slope=self.slope[landmarks])

    def foreshortening(self, bearing: Floats) -> Floats:
        """The factor from a landmark's distance to the one that its value follows, at measured bearings."""
        cosine = np.maximum(np.cos(np.nan_to_num(bearing - self.axis)), 0.1)
        return 1 + self.depth * (cosine - 1)

    def predict(self, landmark: Any, distance: Floats) -> Floats:
        """Levels expected of landmarks (an index) at distances; the two broadcast."""
        return self.gain[landmark] + self.slope[landmark] * self.signal.falloff(distance)

    def linearize(self, landmark: Any, offset: Floats, bearing: Any = np.nan) -> tuple[Floats, Floats, Floats]:
        """What sensors read of landmarks at offsets (..., 3) from them, as in `geometry`, and at measured bearings.

        Gives the levels (...), their derivatives (..., 3) by the landmarks' positions, and the distances (...).
        """
        distance, factor = length(offset), self.foreshortening(bearing) if np.any(self.depth) else 1.0
        rate = self.gradient(landmark, distance * factor) * factor / distance
        return self.predict(landmark, distance * factor), offset * rate[..., None], distance

    def by_terms(self, landmark: Any, distance: Floats, bearing: Floats, *, camera: bool) -> list[tuple[str, Any]]:
        """Derivatives of those levels by gain and slope, and for a camera by `depth` and `axis`."""
        if not camera:
            return [("gain", 1.0), ("slope", self.signal.falloff(distance))]
        followed, aside = distance * self.foreshortening(bearing), np.nan_to_num(bearing - self.axis)
        rate = self.gradient(landmark, followed) * distance
        by_view = [("depth", rate * (np.cos(aside) - 1)), ("axis", rate * self.depth * np.sin(aside))]
        return [("gain", 1.0), ("slope", self.signal.falloff(followed)), *by_view]

    def gradient(self, landmark: Any, distance: Floats) -> Floats:
        """The derivative of `predict` by distance."""
        return self.slope[landmark] * self.signal.falloff_gradient(distance)

    def distance(self, landmark: Any, value: Floats) -> Floats:
        """Distances at which the landmarks would give these values."""
        falloff = (self.signal.level(value) - self.gain[landmark]) / self.slope[landmark]
        return np.maximum(self.signal.distance(falloff), 0.0)

    def spread(self, distance: Floats, residual: Floats | None = None) -> Floats:
        """The noise scale at distances; given residuals (level minus prediction), that on their side."""
        scale = self.noise + self.noise_growth * distance
        if residual is None or (np.isscalar(self.skew) and self.skew == 1):
            return scale
        return np.where(residual > 0, self.skew * scale, scale)

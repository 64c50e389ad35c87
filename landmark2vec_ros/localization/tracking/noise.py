"""Learning a sensor's noise from its innovations, where the map only guesses it or there is no odometry."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats, Ints
from ...models import robust_weight
from ...models.model import TAIL
from ..layers import Layers
from .monitor import Innovations

GAUSSIAN = (TAIL + 3) / (TAIL + 1)  # the variance of a Gaussian as informative as a Student-t of scale one
INFORMATION = 2 * TAIL / (TAIL + 3)  # of one Student-t residual, about the logarithm of its scale
MOST_INFORMATION = 200.0  # older readings are forgotten
COASTING_SIGMA = 0.7  # of the noise's logarithm, at least: with no odometry, a survey takes some motion for noise
FARTHEST = 3.0  # standard deviations from the guess


class NoiseScales:
    """For each sensor a factor on the map's noise, by recursive maximum likelihood."""

    def __init__(self, layers: Layers) -> None:
        self._sigma = max(model.noise_sigma for model in layers.models)
        self._landmarks = len(layers.map.ids)
        self._log_scale, self._information = np.zeros((2, layers.most_sensors))
        self._log_scale += self._sigma  # too wide is soon mended, but too narrow fixes a wrong calibration

    def variances(self, channel: Ints) -> Floats:
        """(M,) the factors on the variances of channels. Bearings have none."""
        return np.exp(2 * self._log_scale[channel // (2 * self._landmarks)] * (1 - channel % 2))

    def observe(self, innovations: Innovations, coasting: bool) -> None:
        if not (sigma := max(self._sigma, COASTING_SIGMA * coasting)):
            return
        sensor, whitened = innovations.channel // (2 * self._landmarks), innovations.whitened * np.sqrt(GAUSSIAN)
        share, size = innovations.noise_share * (1 - innovations.channel % 2), len(self._log_scale)
        score = np.bincount(sensor, share * (robust_weight(whitened) * whitened**2 - 1), size)
        self._information += np.bincount(sensor, INFORMATION * share**2, size)
        self._log_scale += score / (self._information + sigma**-2 + np.abs(score))
        self._log_scale.clip(-FARTHEST * sigma, FARTHEST * sigma, out=self._log_scale)
        self._information.clip(0.0, MOST_INFORMATION, out=self._information)

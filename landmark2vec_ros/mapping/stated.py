"""A map of what the user states, with no recording: anchors and signal parameters."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..landmark_map import Points, Quality
from ..models import SIGNALS, SignalModel
from ..settings import TrainSettings
from ..smoother.priors import ANCHOR_SIGMA
from .anchors import with_heights
from .estimate import Estimate

GUESSED_NOISE = 1.0  # standard deviation of the natural logarithm of a site's noise over the typical one


def stated_model(signal: str, count: int, settings: TrainSettings) -> SignalModel:
    """The model of `count` landmarks with the parameters that the settings state, and typical ones for the rest."""
    kind = SIGNALS[signal]
    gain = float(kind.level(np.array(settings.gain)))
    stated = np.array([gain, np.nan if kind.metric else settings.exponent, settings.noise])
    gain, slope, noise = np.where(np.isnan(stated), kind.typical, stated).tolist()
    return SignalModel(kind, np.full(count, gain), np.full(count, slope), noise)


def stated_estimate(anchors: Points, signal: str, settings: TrainSettings, quality: Quality) -> Estimate:
    """The anchors as they are. What the settings leave open of their signal, the localizers calibrate."""
    count, kind = len(anchors.ids), SIGNALS[signal]
    unstated = np.isnan([settings.gain, np.nan if kind.metric else settings.exponent, settings.noise])
    gain, slope, noise = (unstated * [*kind.site_spread, GUESSED_NOISE]).tolist()
    model = replace(stated_model(signal, count, settings), gain_sigma=gain, slope_sigma=slope, noise_sigma=noise)
    if gain and not kind.metric:
        quality.warnings.append("The gain is not stated, so each fix has to solve for it, and will be wider.")
    quality.advice.append("Record a drive and train with the same anchors, to check them and learn the signal model.")
    positions = with_heights(anchors.positions, settings)
    return Estimate(positions, np.full(count, ANCHOR_SIGMA), model, np.empty((0, 4)), np.empty(0))

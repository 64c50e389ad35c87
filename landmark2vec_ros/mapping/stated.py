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

GUESSED_GAIN = 10.0  # dB by which a typical gain may be off


def stated_model(signal: str, count: int, settings: TrainSettings) -> SignalModel:
    """The model of `count` landmarks with the parameters that the settings state, and typical ones for the rest."""
    kind = SIGNALS[signal]
    gain = float(kind.level(np.array(settings.gain)))
    stated = np.array([gain, np.nan if kind.metric else settings.exponent, settings.noise])
    gain, slope, noise = np.where(np.isnan(stated), kind.typical, stated).tolist()
    return SignalModel(kind, np.full(count, gain), np.full(count, slope), noise)


def stated_estimate(anchors: Points, signal: str, settings: TrainSettings, quality: Quality) -> Estimate:
    """The anchors as they are. Without a stated gain the noise is widened to cover the guess."""
    count = len(anchors.ids)
    model = stated_model(signal, count, settings)
    if np.isnan(settings.gain) and not model.signal.metric:
        model = replace(model, noise=float(np.hypot(model.noise, GUESSED_GAIN)))
        quality.warnings.append("The gain is not stated, so a typical one stands in and fixes will be wide.")
    quality.advice.append("Record a drive and train with the same anchors, to check them and learn the signal model.")
    positions = with_heights(anchors.positions, settings)
    return Estimate(positions, np.full(count, ANCHOR_SIGMA), model, np.empty((0, 4)), np.empty(0))

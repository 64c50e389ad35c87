"""The signal model that fits a given geometry."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models import SIGNALS, robust_weight
from ..settings import TrainSettings
from ..survey import Survey
from .estimate import Estimate
from .residuals import Residuals
from .stated import stated_model

ROUNDS = 4  # of reweighting
EXPONENTS = (1.0, 6.0)
EXPONENT_SPREAD = 0.3  # between the landmarks of a site, before any reading
INDEPENDENT = 30  # readings that those of one landmark are worth at most, since they share its shadowing
MEDIAN_NOISE = 0.74  # the median absolute residual of the Student-t noise, in scales


def with_model(survey: Survey, estimate: Estimate, settings: TrainSettings) -> Estimate:
    """The estimate with the model that fits its geometry: each landmark's gain and exponent, unless stated.

    Ranges share one offset and sizes have an exponent of 1.
    """
    signal, model = SIGNALS[survey.signal], stated_model(survey.signal, len(survey.ids), settings)
    data = Residuals.of(survey, replace(estimate, model=model))
    falloff, slope, gain = signal.falloff(data.distance), model.slope, model.gain
    weight, noise = np.ones_like(falloff), signal.typical[2]
    for _ in range(ROUNDS):
        if signal.fades and np.isnan(settings.exponent):
            centred = falloff - (data.mean(weight * falloff) / data.mean(weight))[data.landmark]
            rise, run = (np.bincount(data.landmark, weight * centred * by, len(gain)) for by in (data.level, centred))
            prior = (noise / EXPONENT_SPREAD) ** 2 * np.maximum(1, data.counts / INDEPENDENT)
            slope = np.clip((rise + prior * rise.sum() / (run.sum() + 1e-9)) / (run + prior), *EXPONENTS)
        excess = data.level - slope[data.landmark] * falloff
        if np.isnan(settings.gain):
            common = float(np.median(excess))
            own = np.bincount(data.landmark, weight * (excess - common), len(gain))
            gain = common + own / (np.bincount(data.landmark, weight, len(gain)) + 1) * (not signal.metric)
        residual = excess - gain[data.landmark]
        noise = max(float(np.median(np.abs(residual))) / MEDIAN_NOISE, signal.typical[2] / 100)
        weight = robust_weight(residual / noise)
    noise = noise if np.isnan(settings.noise) else settings.noise
    return replace(estimate, model=replace(model, gain=gain, slope=slope, noise=noise))

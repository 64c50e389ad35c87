"""Calibrating the cells' likelihood on places that they were not made from."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from ..arrays import Floats, Ints
from ..localization.batch import Located
from ..localization.layers import Layers
from .kriging import BLOCK, FOLDS, Kriging
from .likelihood import Likelihood
from .model import Calibration
from .places import Placed

WORTHWHILE = 0.05  # share of the readings' variance that departures must explain; with less, the site is open space
FADING = 3.5  # dB; scatter past this is what the cells are there to explain
SURVEYED_ODDS = 4.0  # natural logarithm of the odds that a robot between walls is at a place of the survey
TAIL, TEMPERATURE = 14.0, 0.6  # as in `Calibration`, between walls
LEAST_WIDENING = 0.65  # a survey predicts itself better than it predicts another day


def surveyed_odds(kriging: Kriging) -> float:
    return SURVEYED_ODDS if kriging.explained > WORTHWHILE else 0.0


def calibrate(kriging: Kriging, placed: Placed, rng: np.random.Generator) -> tuple[Calibration, Ints, float] | None:
    """The calibration, the held-out scans (N,), and the mean error on them; None if too few can be held out."""
    landmark_map, site, calibration = kriging.landmark_map, kriging.site, _default(kriging, placed)
    crowd, fold = np.bincount(site.place_of)[site.place_of], site.places.block[site.place_of] % FOLDS
    variance = site.resolution**2 + placed.sigma**2
    order = np.argsort(rng.random(len(crowd)) * crowd * variance)  # even over places, and the best placed first
    parts: list[tuple[Ints, Floats, Floats, Floats]] = []
    for number in range(FOLDS):
        held = order[fold[order] == number][:BLOCK]
        if len(held) and (fold != number).any() and sum(len(part[0]) for part in parts) < 2 * BLOCK:
            likelihood = Likelihood(landmark_map, kriging.without(number).cells(surveyed_odds(kriging)), calibration)
            for rows, batch in Layers(landmark_map).batches(placed.survey.take(held)):
                cell, score, evidence = likelihood.posterior(batch)
                found = likelihood.moments(cell, score)[0]
                parts.append((held[rows], found.position, found.covariance, evidence.misfit))
    if not parts:
        return None
    scans, position, covariance, misfit = (np.concatenate(column) for column in zip(*parts, strict=True))
    truth, weight = placed.position[scans, : landmark_map.dim], 1 / variance[scans]
    widening = max(needed_widening(Located(position, covariance), truth, weight), LEAST_WIDENING)
    calibration = replace(calibration, widening=widening, usual_misfit=max(float(np.median(misfit)), 0.1))
    return calibration, scans, float(np.average(np.linalg.norm(position - truth, axis=1), weights=weight))


def needed_widening(found: Located, truth: Floats, weight: Floats) -> float:
    """The factor on the covariances with which the 95 % ellipses hold that share of weighted (B,) truths (B, D)."""
    answered = np.isfinite(found.position[:, 0] + found.covariance.sum(axis=(1, 2)))
    if not answered.any():
        return 1.0
    error = (found.position - truth)[answered, :, None]
    squares = (error.transpose(0, 2, 1) @ np.linalg.pinv(found.covariance[answered]) @ error).ravel()
    order = np.argsort(squares)
    below = np.cumsum(weight[answered][order])
    return float(np.interp(0.95 * below[-1], below, squares[order]) / chdtri(truth.shape[1], 0.05))


def _default(kriging: Kriging, placed: Placed) -> Calibration:
    site, survey = kriging.site, placed.survey
    fewest = max(3.0, float(np.percentile(survey.sizes, 5)) / 2) if survey.complete.mean() > 0.5 else np.inf
    scales = site.floor, float(np.clip(site.noise, 0.5, FADING)), fewest
    if kriging.explained <= WORTHWHILE:  # the model holds, so faint readings are as good as loud ones
        return Calibration(*scales, 0.0, 3 * TAIL, TEMPERATURE)
    # Positions that were inferred from the very readings make the cells sharper than the site is.
    inferred = not survey.odometry and np.median(placed.sigma) > site.resolution / 2
    return Calibration(*scales, 1.0, TAIL, TEMPERATURE * (2 if inferred else 1))

"""Landmarks that were moved during the survey: the same places read differently before and after."""

from __future__ import annotations

import numpy as np

from ..arrays import Ints
from ..mapping.estimate import Estimate
from ..mapping.residuals import Residuals, grouped_quantiles, radius

CUTS = 15  # moments tried
CELLS = 4  # places across the path's radius
PLACES = 6  # visited both before and after, that a verdict needs
READINGS = 3  # at a place on either side
CHANGE = 1.8  # of the median absolute residual, by which a typical place's reading must change
NUDGE = 0.25  # m; and by more than a move of this length would make it
OUTSTANDING = 3.5  # and times as much as other landmarks' do


def moved_landmarks(data: Residuals, estimate: Estimate) -> Ints:
    """(L,) the scan from which a moved landmark stands where it does now, or 0. Scans are in time order."""
    since, clearest = np.zeros(data.landmarks, dtype=int), np.zeros(data.landmarks)
    spots = np.nan_to_num(estimate.path[data.scan, :3])
    if not len(spots) or not radius(spots):
        return since
    cells = ((spots - spots.min(axis=0)) * CELLS / radius(spots)).astype(int)
    keys = np.ravel_multi_index((data.landmark, *cells.T), (data.landmarks, *(cells.max(axis=0) + 1)))
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    owner, residual = data.landmark[first], data.residual / data.model.noise
    nudge = NUDGE * np.abs(data.model.gradient(..., data.distance)) / data.model.noise
    least = max(CHANGE * float(np.median(np.abs(residual))), float(np.median(nudge)))
    for cut in np.unique(np.linspace(0, len(estimate.path), CUTS + 2).astype(int)[1:-1]):
        side = 2 * place + (data.scan >= cut)
        count, total = (np.bincount(side, terms, 2 * len(owner)).reshape(-1, 2) for terms in (None, residual))
        both = count.min(axis=1) >= READINGS
        gap = np.abs(np.diff(total[both] / count[both], axis=1))[:, 0]
        judged = np.bincount(owner[both], minlength=data.landmarks) >= PLACES
        if judged.sum() > 2:
            change = grouped_quantiles(gap, owner[both], data.landmarks, [0.5])[0]
            limit = max(least, OUTSTANDING * float(np.median(change[judged])))
            # At the true moment no place mixes the two positions, so the change explains the most.
            clarity = np.bincount(owner[both], gap**2 / (1 / count[both]).sum(axis=1), data.landmarks)
            clearer = judged & (change > limit) & (clarity > clearest)
            since[clearer], clearest[clearer] = cut, clarity[clearer]
    return since

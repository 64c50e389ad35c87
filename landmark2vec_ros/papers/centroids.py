"""The paper's supervised methods (section II): landmarks from the known positions of scans."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..models import SIGNALS
from ..survey import Survey


def weighted_centroids(survey: Survey, path: Floats, power: float = 1.0) -> Floats:
    """Equation 2: landmarks (L, k) from the positions (S, k) of scans. NaN stands for unknown on both sides."""
    return _centroids(strengths(survey, power).T, path)


def centroid_path(survey: Survey, positions: Floats, power: float = 1.0) -> Floats:
    """Equation 3: the positions (S, k) of scans from landmarks (L, k). NaN stands for unknown on both sides."""
    return _centroids(strengths(survey, power), positions)


def strengths(survey: Survey, power: float = 1.0) -> sparse.csr_matrix:
    """(S, L) the weight of each reading. The paper's power is 1; a higher one favours the strongest readings."""
    strength = SIGNALS[survey.signal].strength(survey.value) ** power
    entries, shape = (strength, survey.landmark, survey.starts), (len(survey), len(survey.ids))
    return sparse.csr_matrix(entries, shape, copy=True)  # scipy sorts indices in place, which would be the survey's


def _centroids(weights: sparse.spmatrix, points: Floats) -> Floats:
    total = weights @ np.isfinite(points).astype(float)
    return weights @ np.nan_to_num(points) / np.where(total > 0, total, np.nan)

"""Scans as sparse vectors, for telling which were taken near each other."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .arrays import Floats
from .mapping.ranking import direction
from .models import SIGNALS
from .survey import Survey


def tables(survey: Survey, values: Floats) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Two matrices (S, L) with the same entries: 1 where a scan heard a landmark, and the mean of `values` (R,)."""
    shape, cells = (len(survey), len(survey.ids)), (survey.scan, survey.landmark)
    heard, mean = (sparse.csr_matrix((data, cells), shape) for data in (np.ones(len(values)), values))
    mean.data /= heard.data
    heard.data[:] = 1.0
    return heard, mean


def fingerprints(survey: Survey) -> sparse.csr_matrix:
    """(S, L) each level above the weakest, and 0 if unheard. Scans taken nearby are close in these."""
    signal = SIGNALS[survey.signal]
    nearness = direction(signal) * signal.level(survey.value)
    low, high = np.quantile(nearness, [0.01, 0.99])
    return tables(survey, np.clip(nearness, low, high) - low + 0.1 * (high - low) + 1e-6)[1]

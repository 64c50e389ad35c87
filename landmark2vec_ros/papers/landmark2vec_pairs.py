"""Landmark2Vec's training pairs (section III-B of the paper), and their L × L sum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats, Ints
from ..mapping.ranking import strongest
from ..survey import Survey


@dataclass(frozen=True)
class Pairs:
    """An input and a target for each of S scans. A scan that heard fewer than two landmarks has no weight."""

    centre: Ints  # (S,) the strongest landmark: where the input vector is 1
    context: Ints  # (S, n - 1) the next strongest
    weight: Floats  # (S, n - 1) the target vector there, which sums to 1
    landmarks: int

    @property
    def usable(self) -> Bools:
        """(S,) whether each scan gives a pair."""
        return self.weight[:, 0] > 0

    def summed(self, chosen: Bools) -> sparse.coo_matrix:
        """(L, L) the sum of input × target over the chosen scans (S,): all that the loss needs to know of them."""
        cells = (self.centre[:, None].astype(np.int64) * self.landmarks + self.context).ravel()
        weight = (self.weight * chosen[:, None]).ravel()
        if self.landmarks**2 <= len(cells):
            return sparse.coo_matrix(np.bincount(cells, weight, self.landmarks**2).reshape(self.landmarks, -1))
        total = sparse.csr_matrix((weight, divmod(cells, self.landmarks)), shape=(self.landmarks, self.landmarks))
        total.eliminate_zeros()
        return total.tocoo()


def make_pairs(survey: Survey, n: int) -> Pairs:
    """The pair of each scan, from its `n` strongest landmarks."""
    landmark, strength = strongest(survey, max(2, min(n, len(survey.ids))))
    total = strength[:, 1:] @ np.ones(strength.shape[1] - 1)
    weight = strength[:, 1:] / np.where(total > 0, total, 1.0)[:, None]
    return Pairs(landmark[:, 0], landmark[:, 1:], weight, len(survey.ids))

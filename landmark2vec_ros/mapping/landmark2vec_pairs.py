"""Landmark2Vec's training pairs (section III-B of the paper), and their L × L sum."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats, Ints
from ..signals import SIGNALS
from ..survey import Survey

BLOCK = 100_000  # readings ranked at a time, which then stay in the processor's cache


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


def strongest(survey: Survey, n: int) -> tuple[Ints, Floats]:
    """Each scan's `n` strongest landmarks (S, n) and their strengths (S, n), which are 0 past its last landmark."""
    signal = SIGNALS[survey.signal]
    sign = np.sign(np.diff(signal.strength(np.array([1.0, 2.0]))))
    landmark, strength = np.zeros((len(survey), n), dtype=np.int32), np.zeros((len(survey), n))
    for scans, heard, value in _rectangles(survey):
        landmark[scans], best = _largest(sign * value, heard, n)
        strength[scans] = signal.strength(sign * best) * (best > -np.inf)
    return landmark, strength


def _rectangles(survey: Survey) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Blocks of scans of one size: their indices (B,), landmarks (B, size) and values (B, size)."""
    sizes = survey.sizes
    for size in np.flatnonzero(np.bincount(sizes)[1:]) + 1:
        scans = np.flatnonzero(sizes == size)
        landmark, value = (np.lib.stride_tricks.sliding_window_view(c, size) for c in (survey.landmark, survey.value))
        for block in np.array_split(scans, -(-len(scans) * size // BLOCK)):
            yield block, landmark[survey.starts[block]], value[survey.starts[block]]


def _largest(key: Floats, landmark: Ints, n: int) -> tuple[Ints, Floats]:
    """The `n` landmarks of each row with the largest keys, and those keys; a landmark counts once. Spoils `key`."""
    first = np.arange(len(key)) * key.shape[1]
    chosen, best = np.empty((n, len(key)), dtype=np.int32), np.empty((n, len(key)))
    for rank in range(n):
        rows, column = np.arange(len(key)), key.argmax(axis=1)
        while len(rows):
            cell = first[rows] + column
            found, top = landmark.take(cell), key.take(cell)
            chosen[rank, rows], best[rank, rows] = found, top
            key.put(cell, -np.inf)
            rows = rows[(chosen[:rank].take(rows, axis=1) == found).any(axis=0) & (top > -np.inf)]
            column = key[rows].argmax(axis=1)
    return chosen.T, best.T

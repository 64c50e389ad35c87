"""The leading landmarks of each scan, found without sorting the survey."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats, Ints
from ..models import SIGNALS, Signal
from ..survey import Survey

BLOCK = 200_000  # readings ranked at a time, which then stay in the processor's cache


def direction(signal: Signal) -> float:
    """1 if a larger value means a nearer landmark, and -1 if a farther one."""
    return float(np.sign(np.diff(signal.strength(np.array([1.0, 2.0]))))[0])


def strongest(survey: Survey, n: int) -> tuple[Ints, Floats]:
    """Each scan's `n` strongest landmarks (S, n) and their strengths (S, n), which are 0 past its last landmark."""
    signal = SIGNALS[survey.signal]
    sign = direction(signal)
    landmark, best = largest(survey, survey.value if sign > 0 else -survey.value, n)
    return landmark, np.where(best > -np.inf, signal.strength(sign * best), 0.0)


def largest(survey: Survey, key: Floats, n: int) -> tuple[Ints, Floats]:
    """Each scan's `n` landmarks (S, n) with the largest of the readings' keys (R,), and those keys, or else -inf.

    A landmark that a scan holds twice counts once.
    """
    landmark, best = np.zeros((n, len(survey)), dtype=np.int32), np.full((n, len(survey)), -np.inf)
    for scans, size in _blocks_of_one_size(survey.sizes):
        first = survey.starts[scans]
        keys = np.lib.stride_tricks.sliding_window_view(key, size)[first]
        chosen = np.empty((min(n, size), len(scans)), dtype=np.int32)
        for rank in range(len(chosen)):
            rows, column = np.arange(len(scans)), keys.argmax(axis=1)
            while len(rows):
                cell = rows * size + column
                found, top = survey.landmark.take(first[rows] + column), keys.take(cell)
                chosen[rank][rows], best[rank][scans[rows]] = found, top
                keys.put(cell, -np.inf)
                rows = rows[(chosen[:rank].take(rows, axis=1) == found).any(axis=0) & (top > -np.inf)]
                column = keys[rows].argmax(axis=1)
            landmark[rank][scans] = chosen[rank]
    return landmark.T, best.T


def _blocks_of_one_size(sizes: Ints) -> Iterator[tuple[Ints, int]]:
    for size in (np.flatnonzero(np.bincount(sizes)[1:]) + 1).tolist():
        scans = np.flatnonzero(sizes == size)
        for block in np.array_split(scans, -(-len(scans) * size // BLOCK)):
            yield block, size

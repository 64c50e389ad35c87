"""Several ids of one transmitter, such as the networks of one access point, found from their readings."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, Ints
from ...fingerprints import tables
from ...survey import Survey

PAIRS = 20_000_000  # of readings in one scan, compared in all
TOGETHER = 0.7  # share of either id's scans that must hold the other
FEWEST = 10  # scans that hold both
APART = 2.5  # dB by which the levels of one device differ at most, about their mean difference


@dataclass(frozen=True)
class Devices:
    """Which of L ids share a transmitter."""

    head: Ints  # (L,) the id that stands for each one's device in the fit
    offset: Floats  # (L,) dB by which it is stronger than that

    @classmethod
    def separate(cls, count: int) -> Devices:
        return cls(np.arange(count), np.zeros(count))

    @property
    def fitted_row(self) -> Ints:
        """(L,) each id's row in the merged survey."""
        return np.unique(self.head, return_inverse=True)[1]

    def merge(self, survey: Survey) -> Survey:
        """The survey with one id for each device. Another id's reading fills in where a scan lacks the head's."""
        twin = self.head != np.arange(len(self.head))
        if not twin.any():
            return survey
        head, borrowed = self.head[survey.landmark], twin[survey.landmark]
        cell = survey.scan.astype(np.int64) * len(twin) + head
        rows = np.flatnonzero(borrowed)
        rows = rows[np.unique(cell[rows], return_index=True)[1]]
        keep = ~borrowed
        keep[rows[~np.isin(cell[rows], cell[keep])]] = True
        merged = replace(survey, landmark=head.astype(np.int32), value=survey.value - self.offset[survey.landmark])
        return merged.keep_readings(keep).on_landmarks([survey.ids[row] for row in np.flatnonzero(~twin)])


def find_devices(vectors: Survey, anchors: Floats, rng: np.random.Generator) -> Devices:
    """Group RSS ids whose levels rise and fall as one, unless anchors (L, 3) put them apart."""
    devices = Devices.separate(len(vectors.ids))
    order = rng.permutation(len(vectors))
    sample = vectors.take(order[np.cumsum(vectors.sizes[order] ** 2) <= PAIRS])
    heard, level = tables(sample, sample.value)
    times = np.asarray(heard.sum(axis=0)).ravel()
    both = (heard.T @ heard).tocoo()
    often = (both.row < both.col) & (
        both.data >= np.maximum(FEWEST, TOGETHER * np.maximum(times[both.row], times[both.col]))
    )
    a, b, n = both.row[often], both.col[often], both.data[often]
    if not len(n):
        return devices
    sums, squares, products = level.T @ heard, level.power(2).T @ heard, level.T @ level
    mean, square = (
        np.asarray(pairs.tocsr()[a, b]).ravel() / n for pairs in (sums - sums.T, squares + squares.T - 2 * products)
    )
    alike = np.flatnonzero(square - mean**2 < APART**2)

    columns, members = level.tocsc(), np.ones(len(times), dtype=int)
    precedence = np.where(np.isfinite(anchors[:, 0]), np.inf, times)
    for pair in alike[np.argsort(-np.maximum(precedence[a], precedence[b])[alike], kind="stable")]:
        head, twin = (a[pair], b[pair]) if precedence[a[pair]] >= precedence[b[pair]] else (b[pair], a[pair])
        free = devices.head[head] == head and devices.head[twin] == twin and members[twin] == 1
        if not free or np.linalg.norm(anchors[head, :2] - anchors[twin, :2]) > 0:
            continue
        first, second = (slice(columns.indptr[column], columns.indptr[column + 1]) for column in (head, twin))
        _, here, there = np.intersect1d(columns.indices[first], columns.indices[second], True, return_indices=True)
        levels = columns.data[first][here], columns.data[second][there]
        if _agree_nearby(*levels):
            devices.head[twin], devices.offset[twin] = head, np.mean(levels[1] - levels[0])
            members[head] += 1
    return devices


def _agree_nearby(first: Floats, second: Floats) -> bool:
    """Whether two series of levels agree where they are strongest, which is where close neighbours part."""
    difference = first - second - np.mean(first - second)
    nearest = np.argsort(first + second)[-max(FEWEST // 2, len(first) // 100) :]
    return bool(np.sqrt(np.mean(difference[nearest] ** 2)) <= 2 * difference.std() + 1e-9)

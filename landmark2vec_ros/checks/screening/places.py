"""Whether readings depend on place, judged before any map exists.

Scans that agree on some landmarks were taken near each other, so they should agree on the rest as well.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...mapping.ranking import direction, largest
from ...models import SIGNALS
from ...survey import Survey
from .scans import VECTOR, tables

SAMPLE = 1000  # vectors compared
UNUSUAL = 200  # and in a second look
FEWEST = 30  # vectors, or predicted readings of a landmark, that a verdict needs
FOLDS = 4
NEIGHBOURS = 8
MARGIN = 0.1  # of correlation, by which true readings beat shuffled ones
FAINT = 0.15  # of a signal's typical noise: a smaller change with place is that of a robot that stands
RIDING = 0.3  # of the other landmarks' correlation
LEADERS = 4  # a standing robot hears fewer landmarks than this, and under a third of all, as the strongest
STEADY = 5.0  # dB; and its strongest reading varies by less than this
VISIT = 20.0  # dB over a landmark's usual level that show a drive past it, however long the robot was parked
ALWAYS = 0.7  # share of the scans that hear what rides along


@dataclass(frozen=True)
class PlaceEvidence:
    """What the vectors say of themselves."""

    placeless: bool  # the readings do not change with place
    riders: Bools  # (L,) strong and heard all along, yet the same everywhere


def place_evidence(vectors: Survey, rng: np.random.Generator) -> PlaceEvidence:
    """Judge a sample of the vectors and, as the robot may have been parked for most of them, the most unusual ones.

    Too few vectors give no verdict.
    """
    usable = np.flatnonzero(vectors.sizes >= VECTOR)
    if len(usable) < max(FEWEST, len(vectors) / 2):
        return PlaceEvidence(False, np.zeros(len(vectors.ids), dtype=bool))
    evidence = _judge(vectors.take(rng.permutation(usable)[:SAMPLE]), rng)
    if not evidence.placeless or len(usable) <= UNUSUAL:
        return evidence
    departure, times = _departures(vectors)
    surprise = departure**2 / (2 * departure.var() + 1e-18) - np.log(times / len(vectors))
    unusual = np.argsort(np.bincount(vectors.scan, surprise)[usable] / vectors.sizes[usable])[-UNUSUAL:]
    return _judge(vectors.take(usable[unusual]), rng)


def seems_to_stand(vectors: Survey) -> bool:
    """Whether readings are all from one spot, in the cases that `place_evidence` cannot judge.

    Those are a handful of scans, and RSS, whose fading and channel hopping can pass for a change of place.
    """
    if not SIGNALS[vectors.signal].fades:
        level = SIGNALS[vectors.signal].level(vectors.value)
        return bool(len(vectors) < FEWEST and _departures(vectors)[0].std() < FAINT * level.std())
    times = np.bincount(vectors.landmark)
    usual = np.bincount(vectors.landmark, vectors.value) / np.maximum(times, 1)
    leading, levels = largest(vectors, vectors.value, 1)
    leader, best = leading[vectors.sizes > 0, 0], levels[vectors.sizes > 0, 0]
    share = np.unique(leader, return_counts=True)[1] / len(leader)
    leaders = np.exp(-share @ np.log(share))
    visited = np.unique(leader[(best > usual[leader] + VISIT) | (times[leader] < len(leader) / 2)])
    return bool(leaders < min(LEADERS, len(vectors.ids) / 3) and best.std() < STEADY and len(visited) < LEADERS)


def _departures(vectors: Survey) -> tuple[Floats, Ints]:
    """(R,) each reading's level less its landmark's mean, and how many readings that landmark has."""
    level, times = SIGNALS[vectors.signal].level(vectors.value), np.bincount(vectors.landmark)[vectors.landmark]
    return level - np.bincount(vectors.landmark, level)[vectors.landmark] / times, times


def _judge(sample: Survey, rng: np.random.Generator) -> PlaceEvidence:
    """Compare how well vectors predict each other with a copy whose values are shuffled within each."""
    signal, count = SIGNALS[sample.signal], len(sample.ids)
    nearness = direction(signal) * signal.level(sample.value)
    moments = _moments(sample, nearness)
    shuffled = _moments(sample, nearness[np.lexsort([rng.random(len(nearness)), sample.scan])])
    pooled = moments.sum(axis=1)
    overall = float(_correlation(pooled))
    change = overall * np.sqrt(pooled[1] / max(pooled[0], 1))
    flat = overall < max(float(_correlation(shuffled.sum(axis=1))), 0.0) + MARGIN or change < FAINT * signal.typical[2]

    heard = np.bincount(sample.landmark, minlength=count)
    strong = np.bincount(sample.landmark, nearness, count) > np.median(nearness) * heard
    suspects = strong & (heard > ALWAYS * len(sample)) & (moments[0] >= FEWEST)
    riders = suspects & (_correlation(moments) < RIDING * overall) & (overall > 3 * MARGIN)
    return PlaceEvidence(bool(flat and pooled[0] >= FEWEST * VECTOR), riders)


def _moments(sample: Survey, nearness: Floats) -> Floats:
    """(4, L) count, and sums of actual², predicted² and their product, of levels about each landmark's mean.

    A reading is predicted by the scans most like its own in the landmarks of the other folds.
    """
    count = len(sample.ids)
    low, high = np.quantile(nearness, [0.01, 0.99])
    heard, features = tables(sample, np.clip(nearness, low, high) - low + 0.1 * (high - low))
    cells = features.tocoo()
    times = np.bincount(cells.col, minlength=count)
    centred = features.copy()
    centred.data = cells.data - (np.bincount(cells.col, cells.data, count) / np.maximum(times, 1))[cells.col]
    fold = np.argsort(np.argsort(-times, kind="stable")) % FOLDS
    grams = [(part @ part.T).astype(np.float32).toarray() for part in (features[:, fold == f] for f in range(FOLDS))]
    neighbours, whole = min(NEIGHBOURS, len(sample) // 10), sum(grams)
    moments = np.zeros((4, count))
    for number, gram in enumerate(grams):
        others = whole - gram
        distance = others.diagonal() - 2 * others
        np.fill_diagonal(distance, np.inf)
        own = np.flatnonzero(fold[cells.col] == number)
        if not len(own):
            continue
        nearest = np.argpartition(distance, neighbours, axis=1)[cells.row[own], :neighbours]
        at = nearest.ravel(), np.repeat(cells.col[own], neighbours)
        total, votes = (np.asarray(table[at]).reshape(-1, neighbours).sum(axis=1) for table in (centred, heard))
        actual, predicted = centred.data[own] * (votes > 0), total / (votes + 1)
        terms = votes > 0, actual**2, predicted**2, actual * predicted
        moments += [np.bincount(cells.col[own], term, count) for term in terms]
    return moments


def _correlation(moments: Floats) -> Floats:
    return moments[3] / np.sqrt(moments[1] * moments[2] + 1e-18)

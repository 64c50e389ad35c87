"""Whether readings depend on place, judged before any map exists.

Scans that agree on some landmarks were taken near each other, so they should agree on the rest as well.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...fingerprints import fingerprints
from ...mapping.ranking import largest
from ...mapping.residuals import grouped_quantiles
from ...models import SIGNALS
from ...survey import Survey
from .scans import VECTOR

SAMPLE = 1000  # vectors compared
UNUSUAL = 200  # and in a second look
FEWEST = 30  # vectors, or predicted readings of a landmark, that a verdict needs
NEIGHBOURS = 8
FOLDS = 4  # of the landmarks; each is predicted from the others
MARGIN = 0.1  # of correlation, by which readings that change with place beat chance
FAINT = 0.15  # of the spread of all levels: a landmark's change less than this if the robot stands
RIDING = 0.3  # of the other landmarks' correlation
LEADERS = 4  # a standing robot hears fewer landmarks than this, and under half of all, as the strongest
STEADY = 5.0  # dB; and its strongest reading varies by less than this
VISIT = 20.0  # dB over a landmark's usual level that show a drive past it, however long the robot was parked
CONTINUOUS = 0.5  # of the steps between readings with mixed-up ids, under which those of a drive stay
OFTEN = 0.25  # share of the scans that must hear what rides along
ABRUPT = 10.0  # dB; or else by which nearly all of its readings must clear the weakest that the receiver hears


@dataclass(frozen=True)
class PlaceEvidence:
    """What the vectors say of themselves."""

    placeless: bool  # the readings do not change with place
    doubtful: bool  # or no more than if their ids were mixed up, as with a few landmarks set out evenly
    riders: Bools  # (L,) often heard, yet the same everywhere


def place_evidence(vectors: Survey, rng: np.random.Generator) -> PlaceEvidence:
    """Judge a sample of the vectors and, as the robot may have been parked for most of them, the most unusual ones.

    Too few vectors give no verdict.
    """
    usable = np.flatnonzero(vectors.sizes >= VECTOR)
    if len(usable) < max(FEWEST, len(vectors) / 2):
        return PlaceEvidence(False, False, np.zeros(len(vectors.ids), dtype=bool))
    evidence = _judge(vectors.take(rng.permutation(usable)[:SAMPLE]), OFTEN, rng)
    if not evidence.placeless:
        return replace(evidence, doubtful=evidence.doubtful and not _continuous(vectors, rng))
    departure, times = _departures(vectors)
    improbable = departure**2 / (2 * departure.var() + 1e-18) - np.log(times / len(vectors))
    unusual = np.argsort(np.bincount(vectors.scan, improbable)[usable] / vectors.sizes[usable])[-UNUSUAL:]
    return _judge(vectors.take(usable[unusual]), 1 - OFTEN, rng)  # or the dock's landmarks would seem to ride


def seems_to_stand(vectors: Survey) -> bool:
    """Whether readings are all from one spot, in the cases that `place_evidence` cannot judge.

    Those are a handful of scans, and RSS, whose fading and channel hopping can pass for a change of place.
    """
    if not SIGNALS[vectors.signal].fades:
        return bool(len(vectors) < FEWEST and _faint(vectors))
    departure, times = _departures(vectors)
    leader, best = (column[:, 0] for column in largest(vectors, vectors.value, 1))
    share = np.unique(leader, return_counts=True)[1] / len(leader)
    passed = (vectors.landmark == leader[vectors.scan]) & ((departure > VISIT) | (times < len(vectors) / 2))
    few_leaders = np.exp(-share @ np.log(share)) < min(LEADERS, len(vectors.ids) / 2)
    return bool(few_leaders and best.std() < STEADY and len(np.unique(vectors.landmark[passed])) < LEADERS)


def _continuous(vectors: Survey, rng: np.random.Generator) -> bool:
    """Whether each id's precise readings follow on from each other, as they could not if ids were mixed up."""
    order = np.argsort(vectors.landmark, kind="stable")
    actual, chance = (np.abs(np.diff(each.value[order])).mean() for each in (vectors, _shuffled(vectors, rng)))
    return not SIGNALS[vectors.signal].fades and bool(actual < CONTINUOUS * chance)


def _shuffled(vectors: Survey, rng: np.random.Generator) -> Survey:
    return replace(vectors, value=vectors.value[np.lexsort([rng.random(len(vectors.value)), vectors.scan])])


def _faint(vectors: Survey) -> bool:
    """Whether each landmark's level changes far less than the landmarks differ, as by drift or people passing."""
    return bool(_departures(vectors)[0].std() < FAINT * SIGNALS[vectors.signal].level(vectors.value).std())


def _departures(vectors: Survey) -> tuple[Floats, Ints]:
    """(R,) each reading's level less its landmark's mean, and how many readings that landmark has."""
    level, times = SIGNALS[vectors.signal].level(vectors.value), np.bincount(vectors.landmark)[vectors.landmark]
    return level - np.bincount(vectors.landmark, level)[vectors.landmark] / times, times


def _judge(sample: Survey, often: float, rng: np.random.Generator) -> PlaceEvidence:
    """Compare how well vectors predict each other with a copy whose values are shuffled within each."""
    shuffled = _shuffled(sample, rng)
    moments = _moments(sample)
    pooled = moments.sum(axis=1)
    overall, chance = float(_correlation(pooled)), float(_correlation(_moments(shuffled).sum(axis=1)))
    enough = bool(pooled[0] >= FEWEST * VECTOR)
    placeless = enough and bool(overall < MARGIN + 2 / np.sqrt(pooled[0]) or _faint(sample))

    suspects = np.bincount(sample.landmark, minlength=len(sample.ids)) > often * len(sample)
    if SIGNALS[sample.signal].fades and often == OFTEN:  # a fixed one fades on its way out of reach
        weakest = grouped_quantiles(sample.value, sample.landmark, len(sample.ids), [0.1])[0]
        suspects |= weakest > np.quantile(sample.value, 0.01) + ABRUPT
    riders = suspects & (moments[0] >= FEWEST) & (_correlation(moments) < RIDING * overall) & (overall > RIDING)
    return PlaceEvidence(placeless, placeless or (enough and overall < chance + MARGIN), riders)


def _moments(sample: Survey) -> Floats:
    """(4, L) count, and sums of actual², predicted² and their product, of levels about each landmark's mean.

    The landmarks are split in folds, and a reading is predicted by the scans most like its own in the other folds.
    """
    count, features = len(sample.ids), fingerprints(sample)
    heard = features.sign()
    cells, centred, times = features.tocoo(), features.copy(), heard.getnnz(axis=0)
    centred.data = cells.data - (np.bincount(cells.col, cells.data, count) / np.maximum(times, 1))[cells.col]
    fold = np.argsort(np.argsort(-times, kind="stable")) % FOLDS
    neighbours, moments = min(NEIGHBOURS, len(sample) // 10), np.zeros((4, count))
    for number in np.unique(fold[cells.col]):
        gram = (features[:, fold != number] @ features[:, fold != number].T).toarray()
        distance = gram.diagonal() - 2 * gram
        np.fill_diagonal(distance, np.inf)
        own = np.flatnonzero(fold[cells.col] == number)
        nearest = np.argpartition(distance, neighbours, axis=1)[cells.row[own], :neighbours]
        at = nearest.ravel(), np.repeat(cells.col[own], neighbours)
        total, votes = (np.asarray(table[at]).reshape(-1, neighbours).sum(axis=1) for table in (centred, heard))
        actual, predicted = centred.data[own] * (votes > 0), total / (votes + 1)
        terms = votes > 0, actual**2, predicted**2, actual * predicted
        moments += [np.bincount(cells.col[own], term, count) for term in terms]
    return moments


def _correlation(moments: Floats) -> Floats:
    return moments[3] / np.sqrt(moments[1] * moments[2] + 1e-18)

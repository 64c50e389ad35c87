"""Short-lived ids, such as the changing addresses of phones: those that were not there when the robot came again."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools, Ints
from ...fingerprints import fingerprints
from ...survey import Survey

PLACES = 300  # that the scans are sorted into, at most
MISSES = 10  # scans of other visits that should have heard an id, and did not, for it to be absent
CROWD = 0.25  # share of all ids that must be absent for them to be passers-by
FLOOD = 0.75  # share of all ids that must be absent or seldom heard for that alone to count against one


def short_lived(vectors: Survey, rng: np.random.Generator) -> Bools:
    """(L,) the ids that are taken for passers-by, as they were absent on other visits to their places.

    An id's life runs from its first reading to its last, and its rate is the share of the scans at its places that
    heard it in between. A fixed access point that scans often miss has a low rate and a long life, so it stays.
    Passers-by come in crowds: a few absent ids are likelier to be at the edge of reception. An id that is heard once
    or twice shows no rate, and goes only in a flood of its kind.
    """
    count, scans = len(vectors.ids), len(vectors)
    heard = np.bincount(vectors.landmark, minlength=count)
    place = _places(vectors, heard, rng)
    turn = np.argsort(np.lexsort([vectors.scan_t, vectors.drive]))  # each scan's rank in time
    visits = np.sort(place * scans + turn)
    born, died = np.full(count, scans), np.zeros(count, dtype=np.int64)
    np.minimum.at(born, vectors.landmark, turn[vectors.scan])
    np.maximum.at(died, vectors.landmark, turn[vectors.scan])
    pairs, hits = np.unique(place[vectors.scan] * count + vectors.landmark, return_counts=True)
    where, who = divmod(pairs, count)

    def scans_there(first: Ints | int, last: Ints | int) -> Ints:
        """For each id and place of it, the scans there between two turns."""
        start, stop = (np.searchsorted(visits, where * scans + np.clip(at, 0, scans)) for at in (first, last + 1))
        return stop - start

    born, died, total = born[who], died[who], scans_there(0, scans)
    margin = (died - born) // 2  # over which a fixed one may fade in and out on one visit
    other_visits = total - scans_there(born - margin, died + margin)
    during, missed, revisited, total = (
        np.bincount(who, tally, count)
        for tally in (scans_there(born, died), other_visits, hits * (other_visits > 0), total)
    )
    rate = (heard - 2) / np.maximum(during - 2, 1)  # the first and last readings only mark out its life
    absent = (rate * missed > MISSES) & (revisited > heard / 2)
    doubtful, ids = absent | (heard * MISSES < total), np.count_nonzero(heard)
    if doubtful.sum() > FLOOD * ids:
        rare = doubtful | (heard > 0) & (heard <= np.median(heard[doubtful]))
        if rare.sum() < ids:
            return rare
    return absent & (absent.sum() > CROWD * ids)


def _places(vectors: Survey, heard: Ints, rng: np.random.Generator) -> Ints:
    """(S,) which of some random scans each one reads most like, going mainly by the ids that are often heard."""
    places = min(PLACES, len(vectors) // (2 * MISSES) + 1)
    features = (
        fingerprints(vectors).multiply(np.sqrt(heard)).tocsr()[:, heard >= min(len(vectors) / places, heard.max())]
    )
    centres = features[rng.permutation(len(vectors))[:places]].toarray()
    blocks = np.array_split(np.arange(len(vectors)), places)
    return np.concatenate(
        [(2 * features[rows] @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1) for rows in blocks]
    )

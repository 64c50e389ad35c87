"""Short-lived ids, such as the changing addresses of phones: those that were not there when the robot came again."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools
from ...mapping.ranking import direction, largest, strongest
from ...models import SIGNALS
from ...survey import Survey

COMPANY = 4  # an id is compared with the one that is this far down its scan, ranked by how often they are heard
RARE = 0.1  # and is in question if heard less than this share as often
ABSENT = 2.0  # scans at its place before and after its life, for each one during it
SPORADIC = 0.1  # or the share of all the scans there that heard it
ENOUGH = 10  # scans without it that either verdict needs
MOST = 0.8  # of the ids that are heard about as often, which must be missed like that to pass for a crowd
SWAMP = 3.0  # or times as many as all the ids that are heard more often
CROWD = 0.1  # of all ids, that such a crowd must make up


def short_lived(vectors: Survey) -> tuple[Bools, Bools]:
    """(L,) rare ids that most scans at their places lack, and (L,) those that are taken for passers-by.

    A place is the set of scans that share their strongest common landmark. In a sparse survey, where places hold
    few scans, being rare proves nothing. Passers-by come in crowds: a few such ids are likelier to be weak or
    faulty landmarks.
    """
    count, scan, landmark = len(vectors.ids), vectors.scan, vectors.landmark
    heard = np.bincount(landmark, minlength=count).astype(float)
    leader = strongest(vectors, 1)[0][:, 0]
    led = np.bincount(leader)
    dwell = np.minimum(1.0, np.median(led[led > 0]) / led[leader])  # so that a parked robot makes no id common
    common = np.bincount(landmark, dwell[scan], count).astype(float)[landmark]
    rare = common < RARE * np.abs(largest(vectors, common, COMPANY)[1]).min(axis=1)[scan]
    if not rare.any():
        return np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)
    nearness = direction(SIGNALS[vectors.signal]) * vectors.value
    place = largest(vectors, np.where(rare, -np.inf, nearness), 1)[0][:, 0].astype(np.int64)
    occupied = np.flatnonzero(vectors.sizes)
    visits = np.sort(place[occupied] * len(vectors) + occupied)

    born, died = np.empty((2, count), dtype=np.int64)
    born[landmark[::-1]], died[landmark] = scan[::-1], scan
    pairs, hits = np.unique(place[scan[rare]] * count + landmark[rare], return_counts=True)
    where, who = divmod(pairs, count)
    total = np.bincount(place[occupied], minlength=count)[where]
    first = where * len(vectors)
    during = np.searchsorted(visits, first + died[who], "right") - np.searchsorted(visits, first + born[who])
    absent = total - during >= np.maximum(ABSENT * during, ENOUGH)
    sporadic = (hits < SPORADIC * total) & (total - hits >= ENOUGH)
    brief = np.bincount(who, hits * (absent | sporadic), count) > heard / 2

    doubtful, octave = np.bincount(who, hits, count) > heard / 2, np.log2(np.maximum(heard, 1)).astype(int)
    missed, ids = np.bincount(octave, brief), np.bincount(octave, heard > 0)
    lasting = np.cumsum((ids - missed)[::-1])[::-1] - (ids - missed)  # ids in the octaves above
    swamped = (missed > SWAMP * lasting) & (lasting > 0)
    passing = (doubtful & (missed > MOST * ids)[octave]) | (swamped[octave] & (heard > 0))
    return brief, passing & (passing.sum() >= CROWD * np.count_nonzero(heard))

"""Which scans are handed on: each piece of evidence once, and no more of them than a map needs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Bools, Floats, Ints
from ...survey import Survey

BLOCK = 20_000  # scans hashed at a time
WINDOW = 1.0  # s; readings that came one at a time are compared in windows of this length
VECTOR = 3  # readings that make a scan a vector, which no other equals by chance
MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], dtype=np.uint64)


def select_scans(survey: Survey, readings: int, rng: np.random.Generator) -> tuple[Survey, int]:
    """The survey without its repeated scans, thinned to about this many readings; and the number of repeats.

    Where odometry links it to the other scans, a repeat stays, emptied, so that it gets a pose.
    """
    repeated = _repeats(survey)
    linked = repeated & np.isin(survey.drive, list(survey.odometry))
    chosen = thin(survey, np.flatnonzero(~repeated | linked), readings, rng)
    if len(chosen) < len(survey):
        survey = survey.take(chosen)
    if (emptied := linked[chosen]).any():
        survey = replace(survey.keep_readings(~emptied[survey.scan]), complete=survey.complete & ~emptied)
    return survey, int(repeated.sum())


def thin(survey: Survey, scans: Ints, readings: int, rng: np.random.Generator) -> Ints:
    """A random choice, in order, of these scans with about this many readings. Known positions get up to half."""
    sizes, known = survey.sizes[scans], survey.has_position[scans]
    total, labelled = int(sizes.sum()), int(sizes[known].sum())
    if total <= readings:
        return scans
    for_known = min(labelled, max(readings / 2, readings - (total - labelled)))
    share = np.where(known, for_known / max(labelled, 1), (readings - for_known) / max(total - labelled, 1))
    return scans[rng.random(len(scans)) < share]


def as_vectors(survey: Survey) -> Survey:
    """The readings alone, as vectors: the scans themselves or, if they are too small, short windows of them."""
    if not survey.sizes.all():
        survey = survey.take(np.flatnonzero(survey.sizes))
    if np.median(survey.sizes) >= VECTOR or not np.isfinite(survey.scan_t).all():
        return survey
    fresh = (np.diff(np.floor(survey.scan_t / WINDOW)) != 0) | (np.diff(survey.drive) != 0)
    starts = survey.starts[np.concatenate([[True], fresh, [True]])]
    return Survey.build(survey.signal, survey.ids, starts, survey.landmark, survey.value)


def _repeats(survey: Survey) -> Bools:
    """(S,) scans that only repeat another.

    Of a run of equal scans the first counts, as that is when it was measured. Without times, equal scans anywhere
    count once for each known position. Either way, with no odometry a copy with a known position beats one without.
    """
    digest, known = _digests(survey), survey.has_position
    repeated = np.append(False, (np.diff(digest) == 0) & (np.diff(survey.drive) == 0)) & (survey.sizes > 1)
    run = np.cumsum(~repeated) - 1
    labelled = np.flatnonzero(known & ~np.isin(survey.drive, list(survey.odometry)))
    runs, first_known = np.unique(run[labelled], return_index=True)
    repeated[np.flatnonzero(~repeated)[runs]] = True
    repeated[labelled[first_known]] = False

    untimed = np.flatnonzero(~repeated & np.isnan(survey.scan_t) & (survey.sizes >= VECTOR))
    digest, known = digest[untimed], known[untimed]
    placed = digest.copy()
    for axis in np.nan_to_num(survey.known[untimed, :3]).T:
        placed = _mix(placed, axis)
    repeated[untimed] = True
    repeated[untimed[np.unique(placed, return_index=True)[1]]] = False
    repeated[untimed[~known & np.isin(digest, digest[known])]] = True
    return repeated


def _digests(survey: Survey) -> NDArray[Any]:
    """(S,) a 64-bit hash of each scan's ids, values and bearings, whatever their order."""
    digests = []
    for first in range(0, len(survey), BLOCK):
        starts = survey.starts[first : first + BLOCK + 1]
        rows = slice(starts[0], starts[-1])
        mixed = _mix(_mix(survey.landmark[rows].astype(np.uint64), survey.value[rows]), survey.bearing[rows])
        digests.append(np.diff(np.append(np.uint64(0), np.cumsum(mixed))[starts - starts[0]]))
    return np.concatenate(digests)


def _mix(state: NDArray[Any], numbers: Floats) -> NDArray[Any]:
    state = state * MIXERS[0] + np.array(numbers, dtype=float).view(np.uint64)
    for mixer in MIXERS[1:]:
        state = (state ^ (state >> np.uint64(31))) * mixer
    return state

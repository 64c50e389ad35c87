"""Loop closure by fingerprints: where a drive comes back, or another one passes, the readings are alike."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints
from ..models import SIGNALS
from ..smoother.correlation import group
from ..smoother.graph import NO_LOOPS, Loops
from ..smoother.timeline import Timeline
from ..survey import Survey

SPACING = 1.0  # m of travel between the places that are compared; more where scans are sparser
MOST_PLACES = 4000  # past that, they are spaced more widely
WINDOW = 1.5  # spacings either way over which a place's scans are averaged
FARTHEST = 5  # spacings; a match is at least as alike as places this far apart along a drive typically are
SPREAD = 0.4  # along each axis, of matched places, as a share of the distance that their likeness suggests


def find_loops(survey: Survey, timeline: Timeline) -> Loops:
    """Pairs of places along the drives with odometry, each the other's best match on a different pass."""
    scans = np.flatnonzero(timeline.driven & (survey.sizes > 0))
    if len(scans) < 4 * FARTHEST:
        return NO_LOOPS
    scans = scans[np.argsort(timeline.clock[scans], kind="stable")]
    clock, chain = timeline.clock[scans], timeline.chain[scans]
    strides = np.linalg.norm(np.diff(timeline.reckon(clock)[:, :2], axis=0), axis=1) * (np.diff(chain) == 0)
    spacing = max(SPACING, strides.sum() / MOST_PLACES, float(np.median(strides)))
    travel = np.append(0.0, np.cumsum(strides)) / spacing + chain * 4 * FARTHEST
    drives = np.split(travel, 1 + np.flatnonzero(np.diff(chain)))
    # Near a drive's end all windows hold the same scans, so the end itself stands for them.
    stops = [[drive[0], *np.arange(drive[0] + 2 * WINDOW, drive[-1] - 2 * WINDOW), drive[-1]] for drive in drives]
    places = np.unique(np.searchsorted(travel, np.concatenate(stops)))

    fingerprints = _fingerprints(survey.take(scans), _windows(travel, places))
    product, same = fingerprints @ fingerprints.T, chain[places] == chain[places, None]
    power = product.diagonal()  # between drives, a receiver's gain may differ, so only the directions are compared
    unlike = 1 - product / np.where(same, (power + power[:, None]) / 2, np.sqrt(power * power[:, None]))
    pairs = _mutual_matches(unlike, travel[places])
    distance = _suggested_distance(unlike, chain[places], pairs)
    if not (near := distance < FARTHEST).any():
        return NO_LOOPS
    pairs = pairs[:, near]
    return Loops(clock[places][pairs], SPREAD * spacing * distance[near], group(*pairs // (2 * FARTHEST)))


def _windows(travel: Floats, places: Ints) -> sparse.csr_matrix:
    """(P, S) weights of the scans around some of them (P,), given the travel at each scan (S,) in spacings."""
    low, high = (np.searchsorted(travel, travel[places] + side * 2 * WINDOW) for side in (-1, 1))
    place = np.repeat(np.arange(len(places)), high - low)
    scan = np.arange(len(place)) + np.repeat(high - np.cumsum(high - low), high - low)
    weight = np.exp(-0.5 * ((travel[scan] - travel[places][place]) / WINDOW) ** 2)
    return sparse.csr_matrix((weight / np.bincount(place, weight)[place], (place, scan)), (len(places), len(travel)))


def _fingerprints(survey: Survey, windows: sparse.csr_matrix) -> Floats:
    """(P, L) the root of each landmark's mean strength at a place; a little less if scans miss it, often by chance."""
    columns = np.ones(len(survey.value)), np.log(SIGNALS[survey.signal].strength(survey.value))
    shape = len(survey), len(survey.ids)
    tables = (sparse.csr_matrix((column, survey.landmark, survey.starts), shape) for column in columns)
    heard, total = ((windows @ table).astype(np.float32).toarray() for table in tables)
    return np.exp(total / (2 * heard + 1e-12)) * (heard / heard.max(axis=1, keepdims=True)) ** 0.25


def _mutual_matches(unlike: Floats, travel: Floats) -> Ints:
    """(2, N) each place's best match on another pass, with its own best match on the first, if that is close by."""

    def best_near(places: Ints, matched: Ints) -> Ints:
        around = np.clip(places[:, None] + np.arange(-FARTHEST, FARTHEST + 1), 0, len(unlike) - 1)
        return around[np.arange(len(places)), unlike[matched[:, None], around].argmin(axis=1)]

    place = np.arange(len(unlike))
    second = np.where(np.abs(travel - travel[:, None]) > 2 * FARTHEST, unlike, np.inf).argmin(axis=1)
    first = best_near(place, second)
    mutual = (np.abs(first - place) <= 1) & (best_near(second, place) == second)
    mutual &= np.abs(travel[first] - travel[second]) > 2 * FARTHEST
    return np.unique(np.sort(np.stack([first, second])[:, mutual], axis=0), axis=1)


def _suggested_distance(unlike: Floats, drive: Ints, pairs: Ints) -> Floats:
    """(N,) how many spacings apart places on one pass are, if they are as unlike as these pairs (2, N).

    That variogram has one shape for the site, and is as steep as the passes show it to be around each pair.
    """
    lags = np.arange(1, FARTHEST + 1)
    along = [np.where(drive[lag:] == drive[:-lag], unlike.diagonal(lag), np.nan) for lag in lags]
    if not np.isfinite(along[-1]).any():
        return np.full(pairs.shape[1], np.inf)
    variogram = np.maximum.accumulate([np.nanmedian(values) for values in along]) + 1e-9
    gradient = np.pad(np.nan_to_num(along[-1] / variogram[-1], nan=1.0), FARTHEST, constant_values=1.0)
    local = (gradient[pairs] + gradient[pairs + FARTHEST]).mean(axis=0) / 2
    return np.interp(unlike[pairs[0], pairs[1]] / (local + 1e-9), variogram, lags)

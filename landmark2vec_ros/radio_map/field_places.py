"""A survey condensed into places: scans taken close together that also sound alike."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate
from ..landmark_map import LandmarkMap
from ..survey import Survey

MAX_PLACES = 3000
MAX_ENTRIES = 6_000_000  # places or grid nodes, times landmarks
COARSEST = 0.03  # resolution, as a share of the survey's extent
BINS_PER_RESOLUTION = 4
MAX_VOICES = 8  # places in one bin: other floors, receivers or ways of facing
SAME_VOICE = 0.08  # cosine distance within which the scans of a bin are one place
BELOW_WEAKEST = 3.0  # dB from a survey's first percentile down to its floor
OUTLYING = 3.0  # times the 90th percentile, at which departures are clipped
FOLDS = 5
BLOCK_BINS = 2.0  # side of a block of places that is held out together


@dataclass(frozen=True)
class Placed:
    """S non-empty scans, numbered against a map, with where they were taken."""

    survey: Survey
    path: Floats  # (S, 4) of the base, as `Estimate.path`
    sigma: Floats  # (S,) expected RMS error of its position; 0 if known

    @classmethod
    def of(cls, survey: Survey, path: Floats, path_sigma: Floats, limit: int, rng: np.random.Generator) -> Placed:
        """A sample of the scans that a path (S, 4) places."""
        usable = np.flatnonzero(np.isfinite(path[:, 0] + path_sigma) & (survey.sizes > 0))
        chosen = usable[_sample(path_sigma[usable], limit, rng)]
        return cls(survey, path, path_sigma).take(chosen)

    @property
    def base(self) -> Floats:
        """(S, 3) the base's positions."""
        return np.nan_to_num(self.path[:, :3])

    @cached_property
    def position(self) -> Floats:
        """(S, 3) the sensor's positions; over the base where the heading is unknown."""
        return self.base + np.nan_to_num(rotate(self.survey.sensor[self.survey.starts[:-1]], self.path[:, 3]))

    def sample(self, limit: int, rng: np.random.Generator) -> Placed:
        return self.take(_sample(self.sigma, limit, rng))

    def distances(self, landmark_map: LandmarkMap) -> Floats:
        """(R,) the distance that each reading follows."""
        survey = self.survey
        distance = np.linalg.norm(self.position[survey.scan] - landmark_map.positions[survey.landmark], axis=1)
        return distance * landmark_map.model.foreshortening(survey.bearing)

    def take(self, scans: Ints) -> Placed:
        return Placed(self.survey.take(scans), self.path[scans], self.sigma[scans])


@dataclass(frozen=True)
class Places:
    """What was heard of L landmarks at each of P places."""

    position: Floats  # (P, 3)
    sigma: Floats  # (P,) expected RMS error of the position
    count: Floats  # (P,) distinct scans
    heard: Floats  # (P, L) share of the scans that hold each landmark
    departure: Floats  # (P, L) mean level above the model's, times `heard`
    voice: Floats  # (P, L) the mean fingerprint as a unit vector; (P, 1) where fingerprints cannot tell floors apart
    block: Ints  # (P,) neighbours that are held out together, numbered at random

    def take(self, places: Ints | Bools) -> Places:
        return Places(*(getattr(self, spec.name)[places] for spec in fields(self)))

    @property
    def fold(self) -> Ints:
        """(P,) for cross-validation."""
        return self.block % FOLDS

    @cached_property
    def unlikeness(self) -> Floats:
        """(P, P) cosine distances between fingerprints."""
        return 1 - self.voice @ self.voice.T


@dataclass(frozen=True)
class Condensed:
    """A survey's places, and the scales that it was condensed on."""

    places: Places
    place_of: Ints  # (S,) of each scan
    resolution: float  # about the error of a fix from the model alone
    floor: float  # a level just under what the receiver hears
    noise: float  # standard deviation of a reading about the model


def condense(landmark_map: LandmarkMap, placed: Placed, rng: np.random.Generator) -> Condensed:
    """Bin the scans as finely as the readings resolve and the limits allow, and split each bin by fingerprint."""
    model, survey, count = landmark_map.model, placed.survey, len(landmark_map.ids)
    level = model.signal.level(survey.value)
    distance = placed.distances(landmark_map)
    range_noise = np.median(model.spread(distance) / np.abs(model.gradient(survey.landmark, distance)))
    extent = float(np.linalg.norm(np.ptp(placed.position, axis=0))) or np.inf
    resolution = min(float(range_noise / np.sqrt(max(np.median(survey.sizes), 9))), COARSEST * extent)
    departure = level - model.predict(survey.landmark, distance)
    widest = OUTLYING * np.percentile(np.abs(departure), 90)
    departure = np.clip(departure, -widest, widest)
    floor = float(np.percentile(level, 1)) - BELOW_WEAKEST

    def by_scan(values: Floats) -> sparse.csr_matrix:
        repeats = _repeats(survey.scan.astype(np.int64) * count + survey.landmark)
        entries = (values / repeats).astype(np.float32), (survey.scan, survey.landmark)
        return sparse.csr_matrix(entries, shape=(len(survey), count))

    layered = model.signal.name == "rss" and survey.complete.mean() > 0.5
    voice = by_scan(np.maximum(level - floor, 1.0)) if layered else sparse.csr_matrix(np.ones((len(survey), 1), "f4"))
    voice = sparse.diags(1 / np.sqrt(_dots(voice, voice))) @ voice
    size, alike, limit = resolution / BINS_PER_RESOLUTION, SAME_VOICE, min(MAX_PLACES, MAX_ENTRIES // count)
    while True:
        bins = bin_of(placed.position[:, : landmark_map.dim], size)
        if bins.max() < limit:
            place_of = _split(bins, voice, alike, rng)
            if place_of.max() < limit:
                break
            alike *= 1.4
        size *= 1.3

    signature = np.bincount(survey.scan, level * rng.random(count)[survey.landmark])
    fresh = 1 / _repeats(signature + place_of)  # a cached scan counts once, however often it was repeated
    weight = fresh / (placed.sigma**2 + size**2)
    weight /= np.bincount(place_of, weight)[place_of]
    mean = sparse.csr_matrix((weight, (place_of, np.arange(len(survey)))))
    position, voices = mean @ placed.position, (mean @ voice).astype(np.float32).toarray()
    blocks = bin_of(position[:, : landmark_map.dim], BLOCK_BINS * size)
    places = Places(
        position,
        np.sqrt(mean @ placed.sigma**2),
        np.bincount(place_of, fresh).astype(float),
        (mean @ by_scan(np.ones(len(level)))).astype(np.float32).toarray(),
        (mean @ by_scan(departure)).astype(np.float32).toarray(),
        voices / np.linalg.norm(voices, axis=1, keepdims=True),
        rng.permutation(blocks.max() + 1)[blocks],
    )
    return Condensed(places, place_of, max(resolution, size), floor, float(departure.std()) or model.noise)


def bin_of(points: Floats, size: float) -> Ints:
    """(N,) a number from 0 up for the square or cube that each point (N, D) lies in."""
    corner = np.floor((points - points.min(axis=0)) / size)
    strides = np.cumprod([1.0, *(corner.max(axis=0)[:-1] + 1)])
    return np.unique(corner @ strides, return_inverse=True)[1]


def _split(bins: Ints, voice: sparse.csr_matrix, alike: float, rng: np.random.Generator) -> Ints:
    """(S,) places. In each bin, a scan unlike all leaders so far becomes one; all join the leader most like them."""
    order = rng.permutation(len(bins))
    nearest, choice = np.full(len(bins), np.inf), np.zeros(len(bins), dtype=int)
    for number in range(MAX_VOICES):
        unled = order[nearest[order] > alike]
        if not len(unled):
            break
        leader = np.full(bins.max() + 1, -1)
        leader[bins[unled]] = unled
        scans = np.flatnonzero(leader[bins] >= 0)
        gap = 1 - _dots(voice[scans], voice[leader[bins[scans]]])
        closer = gap < nearest[scans]
        nearest[scans[closer]], choice[scans[closer]] = gap[closer], number
    return np.unique(bins * MAX_VOICES + choice, return_inverse=True)[1]


def _sample(sigma: Floats, limit: int, rng: np.random.Generator) -> Ints:
    """Sorted indices of up to `limit` scans, those with a known position first."""
    return np.sort(np.argsort(rng.random(len(sigma)) + (sigma > 0))[:limit])


def _dots(first: sparse.csr_matrix, second: sparse.csr_matrix) -> Floats:
    return np.asarray(first.multiply(second).sum(axis=1)).ravel()


def _repeats(keys: Ints | Floats) -> Ints:
    """How often each entry's key occurs."""
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]

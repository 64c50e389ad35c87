"""A survey condensed into places: scans taken close together that also read alike."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from ..arrays import Bools, Floats, Ints
from ..fingerprints import fingerprints, tables
from ..landmark_map import LandmarkMap
from ..models.geometry import length, sensor_position
from ..smoother.correlation import group
from ..survey import Survey

MAX_PLACES = 3000
MAX_ENTRIES = 6_000_000  # places or grid nodes, times landmarks
BINS_PER_RESOLUTION = 4
PLACES_PER_BIN = 8  # at most: other floors, receivers or ways of facing
SAME_FINGERPRINT = 0.08  # cosine distance within which the scans of a bin are one place


@dataclass(frozen=True)
class Placed:
    """S non-empty scans, numbered against a map, with where they were taken."""

    survey: Survey
    path: Floats  # (S, 4) of the base, as `Estimate.path`
    sigma: Floats  # (S,) expected RMS error of its position; 0 if known

    @property
    def base(self) -> Floats:
        """(S, 3) the base's positions."""
        return np.nan_to_num(self.path[:, :3])

    @cached_property
    def position(self) -> Floats:
        """(S, 3) the sensor's positions; over the base where the heading is unknown."""
        return sensor_position(self.path, self.survey.mount[self.survey.starts[:-1]])

    def sample(self, limit: int, rng: np.random.Generator) -> Placed:
        """Up to `limit` of the scans, those with a known position first."""
        return self.take(np.sort(np.argsort(rng.random(len(self.sigma)) + ~self.survey.has_position)[:limit]))

    def distances(self, landmark_map: LandmarkMap) -> Floats:
        """(R,) the distance that each reading follows."""
        survey = self.survey
        distance = length(landmark_map.positions[survey.landmark] - self.position[survey.scan])
        return distance * landmark_map.model.foreshortening(survey.bearing)

    def take(self, scans: Ints) -> Placed:
        return Placed(self.survey.take(scans), self.path[scans], self.sigma[scans])


@dataclass(frozen=True)
class Places:
    """What was heard of L landmarks at each of P places."""

    position: Floats  # (P, 3)
    sigma: Floats  # (P,) expected RMS error of the position
    count: Floats  # (P,) scans
    heard: Floats  # (P, L) share of the scans that hold each landmark
    departure: Floats  # (P, L) mean level above the model's, times `heard`
    fingerprint: Floats  # (P, L) the mean loudness as a unit vector; (P, 1) where that cannot tell floors apart
    block: Ints  # (P,) neighbours that are held out together, numbered at random

    def take(self, places: Ints | Bools) -> Places:
        return Places(*(getattr(self, spec.name)[places] for spec in fields(self)))

    @cached_property
    def dissimilarity(self) -> Floats:
        """(P, P) cosine distances between fingerprints."""
        return 1 - self.fingerprint @ self.fingerprint.T


@dataclass(frozen=True)
class Condensed:
    """A survey's places, and the scales that it was condensed on."""

    places: Places
    place_of: Ints  # (S,) of each scan
    resolution: float  # about the error of a fix from the model alone
    floor: float  # a level just under what the receiver hears
    noise: float  # RMS of a reading about the model


def condense(landmark_map: LandmarkMap, placed: Placed, rng: np.random.Generator) -> Condensed:
    """Bin the scans as finely as the readings resolve and the limits allow, and split each bin by fingerprint."""
    model, survey, count = landmark_map.model, placed.survey, len(landmark_map.ids)
    level, distance = model.signal.level(survey.value), placed.distances(landmark_map)
    range_noise = np.median(model.spread(distance) / np.abs(model.gradient(survey.landmark, distance)))
    resolution = float(range_noise / max(np.sqrt(np.median(survey.sizes)), 3))
    departure, floor = level - model.predict(survey.landmark, distance), float(np.percentile(level, 1)) - 3
    layered = model.signal.fades and survey.complete.mean() > 0.5
    loud = fingerprints(survey) if layered else sparse.csr_matrix(np.ones((len(survey), 1)))
    fingerprint = sparse.diags(1 / np.sqrt(_dots(loud, loud))) @ loud
    size, alike, limit = resolution / BINS_PER_RESOLUTION, SAME_FINGERPRINT, min(MAX_PLACES, MAX_ENTRIES // count)
    offsets = (placed.position - placed.position.min(axis=0)).T[: landmark_map.dim]
    while True:
        bins = group(*np.floor(offsets / size))
        if bins.max() < limit:
            place_of = _split(bins, fingerprint, alike, rng)
            if place_of.max() < limit:
                break
            alike *= np.sqrt(2)
        size *= np.cbrt(2)

    weight = 1 / (placed.sigma**2 + size**2)
    mean = sparse.csr_matrix((weight / np.bincount(place_of, weight)[place_of], (place_of, np.arange(len(survey)))))
    heard, departures, means = (
        (mean @ rows).astype(np.float32).toarray() for rows in (*tables(survey, departure), fingerprint)
    )
    position, sigma = mean @ placed.position, np.sqrt(mean @ placed.sigma**2)
    blocks = group(*np.floor((position - position.min(axis=0)).T[: landmark_map.dim] / (2 * size)))
    block = rng.permutation(blocks.max() + 1)[blocks]
    places = Places(position, sigma, np.bincount(place_of) * 1.0, heard, departures, unit(means), block)
    return Condensed(
        places, place_of, max(resolution, size), floor, float(np.sqrt(np.mean(departure**2))) or model.noise
    )


def unit(vectors: Floats) -> Floats:
    """Rows (P, L) scaled to a length of one, unless they are zero."""
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9))


def _split(bins: Ints, fingerprint: sparse.csr_matrix, alike: float, rng: np.random.Generator) -> Ints:
    """(S,) places. In each bin, a scan unlike all leaders so far becomes one; all join the leader most like them."""
    order = rng.permutation(len(bins))
    nearest, choice = np.full(len(bins), np.inf), np.zeros(len(bins), dtype=int)
    for number in range(PLACES_PER_BIN):
        unled = order[nearest[order] > alike]
        if not len(unled):
            break
        leader = np.full(bins.max() + 1, -1)
        leader[bins[unled]] = unled
        scans = np.flatnonzero(leader[bins] >= 0)
        gap = 1 - _dots(fingerprint[scans], fingerprint[leader[bins[scans]]])
        closer = gap < nearest[scans]
        nearest[scans[closer]], choice[scans[closer]] = gap[closer], number
    return np.unique(bins * PLACES_PER_BIN + choice, return_inverse=True)[1]


def _dots(first: sparse.csr_matrix, second: sparse.csr_matrix) -> Floats:
    return np.asarray(first.multiply(second).sum(axis=1)).ravel()

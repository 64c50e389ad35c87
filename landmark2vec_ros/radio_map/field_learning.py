"""Learning how the readings depart from the model: in level, and in how often a landmark is heard."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap
from .field_kriging import Kernel, Neighbourhoods, choose_kernel
from .field_places import MAX_ENTRIES, Condensed, Places

HEARING_BINS = 24
FAINT = 0.04  # of the best chance to be heard; below it, a landmark's level is not worth estimating
MAX_NODES = 4000
NODES_PER_RESOLUTION = 1.5
BLOCK = 1_000_000  # entries computed at a time
WORTHWHILE = 0.05  # share of the readings' variance that a field must explain at held-out places


@dataclass(frozen=True)
class Surface:
    """Interpolates what a survey's places heard, and fades to the signal model away from them."""

    landmark_map: LandmarkMap
    places: Places
    kernel: Kernel
    hearing: tuple[Floats, Floats]  # levels that the model expects, and how often a scan then holds the landmark

    @classmethod
    def learn(cls, landmark_map: LandmarkMap, site: Condensed, places: Places, rng: np.random.Generator) -> Surface:
        expected = model_levels(landmark_map, places.position)
        bins = np.digitize(expected, np.linspace(expected.min(), expected.max(), HEARING_BINS)).ravel()
        count = np.bincount(bins)
        seen = count >= min(20, count.max())
        level, chance = (np.bincount(bins, column.ravel())[seen] / count[seen] for column in (expected, places.heard))
        surface = cls(landmark_map, places, Kernel(site.resolution, 1.0), (level, chance))
        values = places.departure
        if places.voice.shape[1] > 1:  # going unheard counts as a departure down to the floor
            values = values + surface._oftener * np.maximum(expected - site.floor, 0)
        return replace(surface, kernel=choose_kernel(places, values, site.resolution, rng))

    @property
    def faint(self) -> float:
        return FAINT * float(self.hearing[1].max())

    def weights(self, positions: Floats, like: Ints, held_out: bool = False) -> tuple[sparse.csr_matrix, Floats]:
        """As `Neighbourhoods.weights`, for positions (T, 3) that sound like the places `like` (T,)."""
        return Neighbourhoods.around(self.places, positions, like, self.kernel.length, held_out).weights(self.kernel)

    def at(self, positions: Floats, weights: sparse.csr_matrix) -> tuple[Floats, Floats, Floats]:
        """(T, L) at positions (T, 3): the model's levels, departures from them, and the chances to be heard."""
        expected = model_levels(self.landmark_map, positions)
        chance = np.maximum(self._chance(expected) + weights @ self._oftener, 0)
        return expected, weights @ self.places.departure / np.maximum(chance, self.faint), chance

    def held_out_gain(self, rng: np.random.Generator) -> tuple[float, float]:
        """At held-out places: the variance of a reading that departures explain, and the share that kriging claims."""
        places = self.places
        tried = rng.permutation(len(places.count))[: BLOCK // max(len(self.landmark_map.ids), 1000)]
        weights, claimed = self.weights(places.position[tried], tried, held_out=True)
        guess, heard = self.at(places.position[tried], weights)[1], places.heard[tried]
        return float((guess * (2 * places.departure[tried] - heard * guess)).sum() / heard.sum()), float(claimed.mean())

    def blocks(self, count: int) -> list[Ints]:
        """Indices of `count` targets, in parts that are small enough for `weights` and `at`."""
        return np.array_split(np.arange(count), 1 + count * max(len(self.landmark_map.ids), 400) // BLOCK)

    def _chance(self, expected: Floats) -> Floats:
        return np.interp(expected, *self.hearing).astype(np.float32)

    @cached_property
    def _oftener(self) -> Floats:
        return self.places.heard - self._chance(model_levels(self.landmark_map, self.places.position))


def model_levels(landmark_map: LandmarkMap, positions: Floats) -> Floats:
    """(P, L) levels that the signal model expects at positions (P, 3)."""
    return landmark_map.model.predict(slice(None), cdist(positions, landmark_map.positions)).astype(np.float32)


def grid_over(landmark_map: LandmarkMap, points: Floats, margin: float, resolution: float) -> tuple[Floats, float]:
    """Nodes (X, Y, [Z,] 3) around points (N, 3), and their step. In two dimensions z is that of the first point."""
    dim = landmark_map.dim
    low, high = points[:, :dim].min(axis=0) - margin, points[:, :dim].max(axis=0) + margin
    step, budget = resolution / NODES_PER_RESOLUTION, min(MAX_NODES, MAX_ENTRIES // len(landmark_map.ids))
    while np.prod(counts := np.ceil((high - low) / step) + 1) > budget:
        step *= 1.05
    axes = [start + step * np.arange(count) for start, count in zip(low, counts, strict=True)]
    nodes = np.meshgrid(*axes, indexing="ij")
    return np.stack([*nodes, np.full(nodes[0].shape, points[0, 2])][:3], axis=-1), step


def learn_field(landmark_map: LandmarkMap, site: Condensed, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
    """How often landmarks are heard and, if departures carry over to held-out places, the arrays of a `Field`."""
    places = replace(site.places, voice=np.ones((len(site.places.count), 1), dtype=np.float32))
    surface = Surface.learn(landmark_map, site, places, rng)
    hearing = dict(zip(("hearing_level", "hearing_chance"), surface.hearing, strict=True))
    gained, typical = surface.held_out_gain(rng)
    if gained <= WORTHWHILE * site.noise**2:
        return hearing

    grid, step = grid_over(landmark_map, places.position, 2 * surface.kernel.length, site.resolution)
    nodes = grid.reshape(-1, 3)
    departure, explained = np.empty((len(nodes), len(landmark_map.ids)), dtype=np.float16), np.empty(len(nodes))
    for rows in surface.blocks(len(nodes)):
        weights, explained[rows] = surface.weights(nodes[rows], np.zeros(len(rows), dtype=int))
        departure[rows] = surface.at(nodes[rows], weights)[1]
    left = 1 - min(gained / site.noise**2, 0.9) * np.minimum(explained / typical, 1)
    return hearing | {
        "field_origin": nodes[0, : landmark_map.dim],
        "field_step": np.array(step),
        "field_departure": departure.reshape(*grid.shape[:-1], -1),
        "field_variance": left.reshape(grid.shape[:-1]).astype(np.float32),
    }

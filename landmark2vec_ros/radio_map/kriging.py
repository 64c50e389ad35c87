"""From places to cells: a Gaussian process of the departures, solved on each target's nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap
from .model import ALWAYS, Cells, RadioMap
from .places import MAX_ENTRIES, Condensed, Places, unit

NEIGHBOURS = 20  # that a prediction is solved on: the most alike of four times as many nearest places
FINGERPRINT_LENGTH = 1.5  # cosine distance over which places decorrelate
LENGTHS = (1.0, 3.0, 9.0)  # that are tried, in resolutions
NOISES = (0.25, 1.0, 4.0, 100.0)  # likewise: a scan's variance, as a multiple of the variance that neighbours share
FOLDS = 5
BLOCK = 400  # targets that are solved at a time, and places that are held out to choose the kernel
MAX_NODES = 4000  # of the grid
MARGIN = 0.1  # of the site's width, that the grid reaches past it
RARELY = 0.04  # of the best chance to be heard; below it, a landmark's departure shrinks to zero


@dataclass(frozen=True)
class Kriging:
    """Interpolates what a survey's places heard, and fades to the signal model away from them."""

    landmark_map: LandmarkMap
    site: Condensed
    prior: RadioMap  # with the chance to be heard at each level of the model
    oftener: Floats  # (P, L) how much more often than that each place heard each landmark
    length: float  # over which departures decorrelate
    noise: float
    explained: float = 0.0  # share of the readings' variance about the model, at held-out places

    @classmethod
    def learn(cls, landmark_map: LandmarkMap, site: Condensed, rng: np.random.Generator) -> Kriging:
        """With the kernel that best predicts held-out places."""
        places, level = site.places, model_levels(landmark_map, site.places.position)
        bins = np.digitize(level, np.linspace(level.min(), level.max(), NEIGHBOURS)).ravel()
        count = np.bincount(bins)
        seen = count >= min(NEIGHBOURS, count.max())
        levels, chances = (np.bincount(bins, column.ravel())[seen] / count[seen] for column in (level, places.heard))
        prior = RadioMap(hearing_level=levels, hearing_chance=chances)
        oftener = places.heard - prior.chance_at(level).astype(np.float32)
        values, keyed = places.departure, places
        if places.fingerprint.shape[1] > 1:
            # Going unheard is a departure down to the floor. Half the landmarks say which places are alike, and the
            # other half are predicted, or the answer would leak.
            values = (values + oftener * np.maximum(level - site.floor, 0))[:, 1::2]
            keyed = replace(places, fingerprint=unit(places.fingerprint[:, ::2]))
        tried = rng.permutation(len(values))[:BLOCK]
        near = _Neighbours(keyed, places.position[tried], tried, 2 * site.resolution, held_out=True)

        def error(kernel: tuple[float, float]) -> float:
            return float(((near.weights(*kernel) @ values - values[tried]) ** 2).sum())

        kernel = min(product(site.resolution * np.array(LENGTHS), NOISES), key=error)
        kriging = cls(landmark_map, site, prior, oftener, *kernel)
        guess, heard = kriging._predict(places.position[tried], near.weights(*kernel))[0], places.heard[tried]
        gained = (guess * (2 * places.departure[tried] - heard * guess)).sum() / heard.sum()
        return replace(kriging, explained=float(np.clip(gained / site.noise**2, 0, 1)))

    def without(self, fold: int) -> Kriging:
        """The same process, told nothing of one fold's places."""
        kept = self.site.places.block % FOLDS != fold
        return replace(self, site=replace(self.site, places=self.site.places.take(kept)), oftener=self.oftener[kept])

    def cells(self, log_odds: float) -> Cells:
        """A cell for each place, and a grid over the site. `log_odds` favour the places for a single fix."""
        landmark_map, places, dim = self.landmark_map, self.site.places, self.landmark_map.dim
        nodes, spacing = self._grid()
        nearest = cKDTree(places.position).query(nodes)[1]
        position, like = np.vstack([places.position, nodes]), np.append(np.arange(len(places.count)), nearest)
        shape = len(landmark_map.ids), len(like)
        departure, heard = np.empty(shape, dtype=np.float16), np.empty(shape, dtype=np.uint8)
        for first in range(0, len(like), BLOCK):
            rows = slice(first, first + BLOCK)
            near = _Neighbours(places, position[rows], like[rows], self.length)
            above, chance = self._predict(position[rows], near.weights(self.length, self.noise))
            departure[:, rows], heard[:, rows] = above.T, np.rint(ALWAYS * np.minimum(chance.T, 1))

        visits = np.sqrt(places.count)
        mass = np.append(np.exp(log_odds) * visits / visits.sum(), np.full(len(nodes), 1 / len(nodes)))
        variance = places.sigma[like] ** 2 / dim
        surveyed = np.arange(len(like)) < len(places.count)
        layout = position[:, :dim], float(position[0, 2]), spacing, surveyed
        return Cells(*layout, np.log(mass), variance, self.explained, departure, heard)

    def _predict(self, positions: Floats, weights: sparse.csr_matrix) -> tuple[Floats, Floats]:
        """(T, L) departures and chances to be heard at positions (T, 3)."""
        chance = self.prior.chance_at(model_levels(self.landmark_map, positions)) + weights @ self.oftener
        least = RARELY * self.prior.hearing_chance.max()
        return weights @ self.site.places.departure / np.maximum(chance, least), np.maximum(chance, 0)

    def _grid(self) -> tuple[Floats, float]:
        """Nodes (G, 3) around the places and the well-placed landmarks, and their spacing."""
        landmark_map, points, dim = self.landmark_map, self.site.places.position, self.landmark_map.dim
        if landmark_map.model.signal.fades:  # a fix can lie only among the cells
            points = np.vstack([points, landmark_map.positions[landmark_map.sigma < MARGIN * np.ptp(points, 0).max()]])
        margin = self.site.resolution + MARGIN * np.ptp(points[:, :dim], axis=0).mean()
        low, high = points[:, :dim].min(axis=0) - margin, points[:, :dim].max(axis=0) + margin
        spacing, budget = self.site.resolution / 1.5, min(MAX_NODES, MAX_ENTRIES // len(landmark_map.ids))
        while np.prod(counts := np.ceil((high - low) / spacing) + 1) > budget:
            spacing *= 1.05
        nodes = low + spacing * np.indices(counts.astype(int)).reshape(dim, -1).T
        return np.column_stack([nodes, np.full(len(nodes), points[0, 2])])[:, :3], float(spacing)


class _Neighbours:
    """The K places that speak for each of T targets (T, 3), which read like the places `like` (T,)."""

    def __init__(self, places: Places, targets: Floats, like: Ints, length: float, held_out: bool = False) -> None:
        distance, near = cKDTree(places.position).query(targets, range(1, min(4 * NEIGHBOURS, len(places.count)) + 1))
        unlike = places.dissimilarity[like[:, None], near] / FINGERPRINT_LENGTH
        if held_out:
            unlike[(places.block[near] - places.block[like, None]) % FOLDS == 0] = np.inf
        best = np.argsort(distance / length + unlike, axis=1)[:, :NEIGHBOURS]
        members, self._distance, self._unlike = (np.take_along_axis(each, best, 1) for each in (near, distance, unlike))
        spots = (places.position[members] - targets[:, None]).astype(np.float32)
        self._apart = np.sqrt(sum((spots[:, :, None, axis] - spots[:, None, :, axis]) ** 2 for axis in range(3)))
        self._alike = np.exp(places.dissimilarity[members[:, :, None], members[:, None]] / -FINGERPRINT_LENGTH)
        usable = np.isfinite(self._unlike)
        self._alike *= usable[:, None] & usable[:, :, None]
        self._members, self._count = members, places.count

    def weights(self, length: float, noise: float) -> sparse.csr_matrix:
        """The (T, P) weights of the places' values in the targets'."""
        targets, size = self._members.shape
        among = self._alike * np.exp(self._apart / np.float32(-length))
        among = among + (noise / np.sqrt(self._count))[self._members][:, None] * np.eye(size)
        toward = np.exp(-self._distance / length - self._unlike)
        weight = np.linalg.solve(among, toward[..., None])[..., 0]
        entries = weight.astype(np.float32).ravel(), self._members.ravel(), np.arange(targets + 1) * size
        return sparse.csr_matrix(entries, shape=(targets, len(self._count)))


def model_levels(landmark_map: LandmarkMap, positions: Floats) -> Floats:
    """(P, L) levels that the signal model expects of sensors at positions (P, 3)."""
    return landmark_map.model.predict(slice(None), cdist(positions, landmark_map.positions)).astype(np.float32)

"""Kriging between a survey's places: a Gaussian process, solved on each target's nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ..arrays import Floats, Ints
from .field_places import Places

NEIGHBOURS = 20
SHORTLIST = 80  # nearest places, of which the most alike become the neighbours
VOICE_LENGTH = 1.5  # cosine distance over which places decorrelate
BLUR = 0.2  # share of plain averaging in the weights; kriging's negative ones would erase rarely heard landmarks
TRIALS = 400  # held-out places that choose the kernel
LENGTHS = (1.0, 3.0, 9.0)  # in resolutions
NOISES = (0.25, 1.0, 4.0, 100.0)
NEVER = 1e3  # lengths away: where a place that may not be used is put


@dataclass(frozen=True)
class Kernel:
    """How departures from the model correlate: exponentially with distance, and with unlikeness of fingerprint."""

    length: float
    noise: float  # variance of one scan's departure, as a multiple of the variance that neighbours share

    def correlation(self, distance: Floats, unlikeness: Floats) -> Floats:
        return np.exp(-distance / self.length - unlikeness / VOICE_LENGTH)


@dataclass(frozen=True)
class Neighbourhoods:
    """The K places that speak for each of T targets."""

    places: Places
    members: Ints  # (T, K)
    distance: Floats  # (T, K) from the target
    unlikeness: Floats  # (T, K) to the target
    spacing: Floats  # (T, K, K) distances among the members
    discord: Floats  # (T, K, K) unlikeness among them

    @classmethod
    def around(
        cls, places: Places, targets: Floats, like: Ints, length: float, held_out: bool = False
    ) -> Neighbourhoods:
        """Neighbours of targets (T, 3) that sound like the places `like` (T,); if `held_out`, from other folds."""
        distance, near = cKDTree(places.position).query(targets, range(1, min(SHORTLIST, len(places.count)) + 1))
        unlikeness = places.unlikeness[like[:, None], near]
        if held_out:
            distance[places.fold[near] == places.fold[like, None]] = NEVER * length
        best = np.argsort(distance / length + unlikeness / VOICE_LENGTH, axis=1)[:, :NEIGHBOURS]
        members, distance, unlikeness = (np.take_along_axis(column, best, 1) for column in (near, distance, unlikeness))
        spots = (places.position[members] - targets[:, None]).astype(np.float32)
        spacing = np.sqrt(sum((spots[:, :, None, axis] - spots[:, None, :, axis]) ** 2 for axis in range(3)))
        spacing += (distance >= NEVER * length)[:, None] * (1 - np.eye(best.shape[1])) * (NEVER * length)
        discord = places.unlikeness[members[:, :, None], members[:, None]]
        return cls(places, members, distance, unlikeness, np.maximum(spacing, spacing.transpose(0, 2, 1)), discord)

    def weights(self, kernel: Kernel) -> tuple[sparse.csr_matrix, Floats]:
        """The (T, P) weights of the places' values in the targets', and the share (T,) of variance they explain."""
        places, (targets, size) = self.places, self.members.shape
        noise = kernel.noise / np.sqrt(places.count) + places.sigma / kernel.length
        among = kernel.correlation(self.spacing, self.discord) + noise[self.members][:, None] * np.eye(size)
        toward = kernel.correlation(self.distance, self.unlikeness)
        weight = np.linalg.solve(among, toward[..., None])[..., 0]
        plain = toward / (toward.sum(axis=1, keepdims=True) + 1e-30) * weight.sum(axis=1, keepdims=True)
        blended = ((1 - BLUR) * weight + BLUR * plain).astype(np.float32)
        entries = blended.ravel(), self.members.ravel(), np.arange(targets + 1) * size
        return sparse.csr_matrix(entries, shape=(targets, len(noise))), (weight * toward).sum(axis=1)


def choose_kernel(places: Places, values: Floats, resolution: float, rng: np.random.Generator) -> Kernel:
    """The kernel that best predicts values (P, L) at held-out places.

    Half of the landmarks say which places are alike and the other half are predicted, or the answer would leak.
    """
    if places.voice.shape[1] > 1:
        voice = places.voice[:, ::2] + np.float32(1e-6)
        places, values = replace(places, voice=voice / np.linalg.norm(voice, axis=1, keepdims=True)), values[:, 1::2]
    tried = rng.permutation(len(values))[:TRIALS]
    near = Neighbourhoods.around(places, places.position[tried], tried, 2 * resolution, held_out=True)
    kernels = [Kernel(length * resolution, noise) for length, noise in product(LENGTHS, NOISES)]
    trust = 1 / (resolution**2 + places.sigma[tried] ** 2)
    errors = [trust @ ((near.weights(kernel)[0] @ values - values[tried]) ** 2).sum(axis=1) for kernel in kernels]
    return kernels[int(np.argmin(errors))]

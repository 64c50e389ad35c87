"""Cheap layouts to start from. No one of them is best on every site, so several are tried."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from ...arrays import Floats
from ...papers.centroids import centroid_path, strengths, weighted_centroids
from ...settings import TrainSettings
from ...survey import Survey

MOST_POINTS = 1500  # embedded directly; the other landmarks follow from the scans that hear them

# Whether to lay out scans rather than landmarks, the power of the strengths, and the neighbours that count (0: all).
RECIPES = ((False, 1.0, 8), (True, 0.5, 0), (False, 0.5, 12), (False, 1.0, 0))


def layouts(survey: Survey, settings: TrainSettings, rng: np.random.Generator) -> Iterator[Floats]:
    """Landmark positions (L, dim), each in a frame and unit of its own; the most dependable come first."""
    for of_scans, power, neighbours in RECIPES:
        profiles = strengths(survey, power) if of_scans else strengths(survey, power).T.tocsr()
        wanted = min(MOST_POINTS, max(400, len(survey.ids)))
        chosen = rng.permutation(np.flatnonzero(profiles.getnnz(axis=1)))[:wanted]
        points = np.full((profiles.shape[0], settings.dim), np.nan)
        points[chosen] = scale_down(dissimilarity(profiles[chosen], neighbours), settings.dim)
        yield completed(survey, weighted_centroids(survey, points) if of_scans else points)


def completed(survey: Survey, positions: Floats) -> Floats:
    """Positions (L, dim) with each NaN replaced by the middle of the scans that hear that landmark."""
    for _ in range(10):
        missing = np.isnan(positions)
        if not missing.any():
            break
        positions = np.where(missing, weighted_centroids(survey, centroid_path(survey, positions)), positions)
    return np.where(np.isnan(positions), np.nanmean(positions, axis=0), positions)


def dissimilarity(profiles: sparse.csr_matrix, neighbours: int) -> Floats:
    """(N, N) distances between the directions of N rows; with `neighbours`, along chains of near ones (Isomap)."""
    product = (profiles @ profiles.T).toarray()
    length = np.sqrt(np.diag(product))
    direct = np.sqrt(np.maximum(2 - 2 * product / np.outer(length, length), 1e-6))
    if 0 < neighbours < len(direct) - 1:
        near = direct <= np.partition(direct, neighbours, axis=1)[:, neighbours, None]
        links = near | (minimum_spanning_tree(direct).toarray() > 0)
        direct = shortest_path(sparse.csr_matrix(direct * links), directed=False)
    np.fill_diagonal(direct, 0)
    return direct


def scale_down(distance: Floats, dim: int) -> Floats:
    """Points (N, dim) with about these distances: classical scaling, then SMACOF that favours the short ones."""
    count = len(distance)
    gram = -0.5 * distance**2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = eigh(gram, subset_by_index=(max(count - dim, 0), count - 1))
    points = np.pad((vectors * np.sqrt(np.abs(values)))[:, ::-1], ((0, 0), (0, dim - len(values))))
    weight = 1 / (distance + 0.05 * distance.mean() + 1e-9)
    np.fill_diagonal(weight, 0)
    solve = np.linalg.inv(np.diag(weight.sum(axis=1)) - weight + 1 / count)
    for _ in range(40):
        pull = weight * distance / (cdist(points, points) + 1e-9)
        np.fill_diagonal(pull, 0)
        points = solve @ (pull.sum(axis=1)[:, None] * points - pull @ points)
    return points

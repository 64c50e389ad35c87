"""How well a layout is determined, and how far the site departs from the model."""

from __future__ import annotations

import itertools

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, orth
from scipy.spatial import cKDTree

from ...arrays import Bools, Floats
from ...mapping.calibration import EXPONENT_SPREAD
from ...mapping.estimate import Estimate
from ...mapping.residuals import Residuals, radius
from ...models.signals.rss import DECIBELS
from ...survey import Survey
from .blocks import blocks
from .likelihood import GAIN_SPREAD

NEIGHBOURS = 5
MOST_LANDMARKS = 400  # of a block whose errors are worked out together


def shadowed_share(survey: Survey, estimate: Estimate) -> float:
    """The correlation of a landmark's residuals in scans that lie side by side: 0 if the model is the whole truth."""
    data = Residuals.of(survey, estimate)
    residual = sparse.csr_matrix((data.residual, (data.scan, data.landmark)), (len(survey), len(survey.ids)))
    order = np.arange(2, max(3, min(NEIGHBOURS + 2, len(survey) + 1)))
    near = cKDTree(estimate.path[:, :3]).query(estimate.path[:, :3], order)[1] % len(survey)
    product = sum(residual.multiply(residual[scans]).sum() for scans in near.T)
    power = sum(residual.power(2).multiply(residual[scans] != 0).sum() for scans in near.T)
    return float(product / (power + 1e-9))


def sampling_sigma(survey: Survey, estimate: Estimate, anchored: Bools, dim: int) -> Floats:
    """(L,) the RMS error that independent noise leaves, from the Fisher information with the scans eliminated.

    In a block that no known point ties down, it is the error after the best similarity.
    """
    extent, model = radius(estimate.positions[:, :dim]) + 1e-6, estimate.model
    precision = np.full(len(survey.ids), 1e-3 / extent**2)
    for block in blocks(survey, estimate.path[:, :dim]):
        for columns in np.array_split(np.arange(len(block.landmarks)), 1 + len(block.landmarks) // MOST_LANDMARKS):
            rows, known = block.landmarks[columns], survey.has_position[block.scans]
            offset = estimate.positions[rows] - estimate.path[block.scans, None, :3]
            squared = (offset**2).sum(axis=2, keepdims=True) + 0.01
            by_position = -DECIBELS * model.slope[rows, None] * offset[..., :dim] / squared
            by_terms = [np.ones_like(squared), -DECIBELS / 2 * np.log(squared / extent**2)]
            heard = np.isfinite(block.levels[:, columns, None])
            jacobian = np.concatenate([by_position, *by_terms], axis=2) * heard / model.noise

            spreads = np.tile([extent] * dim + [GAIN_SPREAD, EXPONENT_SPREAD], (len(rows), 1))
            spreads[anchored[rows], :dim] *= 1e-3
            shared = np.kron(np.ones((len(rows), len(rows))), np.diag([0.0] * dim + [100.0, 1.0]))  # the site's terms
            information = _information(jacobian, known, extent) + np.linalg.inv(np.diag(spreads.ravel() ** 2) + shared)
            placed = np.tile(np.arange(dim + 2) < dim, len(rows))
            covariance = np.linalg.inv(information)[np.ix_(placed, placed)]
            if known.sum() + anchored[rows].sum() < 2 and len(rows) > dim + 1:
                gauge = _similarities(estimate.positions[rows, :dim])
                keep = np.eye(len(gauge)) - gauge @ gauge.T
                covariance = keep @ covariance @ keep
            precision[rows] += 1 / np.diag(covariance).reshape(-1, dim).sum(axis=1)
    return precision**-0.5


def _information(jacobian: Floats, known: Bools, extent: float) -> Floats:
    """(Lk, Lk) the Schur complement that eliminates the unknown scans, from derivatives (S, L, k) by landmark terms."""
    free, dim = jacobian[~known], jacobian.shape[2] - 2
    own = free[..., :dim].transpose(0, 2, 1) @ free[..., :dim] + np.eye(dim) * dim / extent**2
    whitened = np.linalg.inv(np.linalg.cholesky(own)) @ free[..., :dim].transpose(0, 2, 1)
    coupling = (whitened[..., None] * free[:, None]).reshape(-1, jacobian[0].size)
    by_landmark = jacobian.transpose(1, 2, 0) @ jacobian.transpose(1, 0, 2)
    return block_diag(*by_landmark) - coupling.T @ coupling


def _similarities(positions: Floats) -> Floats:
    """(L * dim, k) an orthonormal basis of the ways to shift, turn and scale positions (L, dim)."""
    centred, axes = positions - positions.mean(axis=0), np.eye(positions.shape[1])
    turns = [centred @ (np.outer(a, b) - np.outer(b, a)) for a, b in itertools.combinations(axes, 2)]
    moves = [centred, *turns, *(np.broadcast_to(axis, centred.shape) for axis in axes)]
    return orth(np.column_stack([move.ravel() for move in moves]))

"""The normal equations, solved by eliminating the path: its block is banded, but for loop closures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.linalg.lapack import dtbtrs
from scipy.sparse.linalg import splu

from ..arrays import Bools, Floats
from .factors import Factor
from .variables import POSE

DIRECT_WORK = 2e9  # multiplications that forming the Schur complement may take; past that, conjugate gradients
DIRECT_SIZE = 4e7  # numbers that it may hold in memory
CG_STEPS = 300
CG_TOLERANCE = 1e-3
ROUNDING = 1e-13  # of the diagonal, added to it so that the factorization cannot fail


def jacobian(factors: Sequence[Factor], row_scales: Sequence[Floats], free: Bools) -> sparse.csr_matrix:
    """The derivatives of all predictions by the free variables, with each row scaled."""
    number = np.maximum(np.cumsum(free) - 1, 0).astype(np.int32)
    data, indices, widths = [], [], []
    for factor, row_scale in zip(factors, row_scales, strict=True):
        partials = [(column, value, free[column]) for column, value in factor.partials()]
        partials = [partial for partial in partials if partial[2].any()]
        values = np.empty((len(row_scale), len(partials)))
        columns = np.empty(values.shape, dtype=np.int32)
        for place, (column, value, is_free) in enumerate(partials):
            values[:, place], columns[:, place] = value * is_free * row_scale, number[column]
        data.append(values.ravel())
        indices.append(columns.ravel())
        widths.append(np.full(len(values), len(partials)))
    starts = np.cumsum(np.concatenate([[0], *widths]))
    matrix = sparse.csr_matrix((np.concatenate(data), np.concatenate(indices), starts), (len(starts) - 1, free.sum()))
    matrix.eliminate_zeros()
    return matrix


class NormalEquations:
    """JᵀJ + diag(damping) = [[A, B], [Bᵀ, C]], with A the block of the first `path_size` variables."""

    def __init__(self, matrix: sparse.csr_matrix, damping: Floats, path_size: int) -> None:
        hessian = matrix.T.tocsr() @ matrix
        self.damping = damping + ROUNDING * hessian.diagonal()
        hessian += sparse.diags(self.damping, format="csr")
        self.size, rest, top = path_size, matrix.shape[1] - path_size, hessian[:path_size]
        block, self.coupling, corner = top[:, :path_size].tocoo(), top[:, path_size:], hessian[path_size:, path_size:]
        below, self._factor = block.row - block.col, None
        if below.max(initial=0) < 4 * len(POSE):  # no loop is closed, so only neighbours in time are joined
            band = np.zeros((below.max(initial=0) + 1, path_size))
            band[below[below >= 0], block.col[below >= 0]] = block.data[below >= 0]
            self._factor = linalg.cholesky_banded(band, lower=True, check_finite=False)
            self._solve_path = partial(linalg.cho_solve_banded, (self._factor, True), check_finite=False)
        else:
            symmetric = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
            self._solve_path = splu(block.tocsc(), "MMD_AT_PLUS_A", **symmetric).solve
        direct = path_size * rest**2 < DIRECT_WORK and path_size * rest < DIRECT_SIZE
        self._solve_rest = self._direct(corner) if direct else self._iterative(corner)

    def solve(self, right: Floats) -> Floats:
        """Solutions (U, N) for right-hand sides (U, N)."""
        path, rest = right[: self.size], right[self.size :]
        if len(rest):
            rest = self._solve_rest(rest - self.coupling.T @ self._solve_path(path))
        return np.vstack([self._solve_path(path - self.coupling @ rest), rest])

    def _direct(self, corner: sparse.csr_matrix) -> Callable[[Floats], Floats]:
        """Factorize the Schur complement C − BᵀA⁻¹B."""
        if not corner.shape[0]:
            return np.asarray
        if self._factor is None:
            eliminated = self.coupling.T @ self._solve_path(self.coupling.toarray(order="F"))
        else:
            half = dtbtrs(self._factor, self.coupling.toarray(order="F"), uplo="L", overwrite_b=True)[0]
            half[np.abs(half) < 1e-30] = 0  # it decays along the chains, and subnormal numbers are slow
            eliminated = half.T @ half
        factors = linalg.lu_factor(corner.toarray() - eliminated, check_finite=False)
        return lambda right: linalg.lu_solve(factors, right, check_finite=False)

    def _iterative(self, corner: sparse.csr_matrix) -> Callable[[Floats], Floats]:
        """Conjugate gradients on the Schur complement, preconditioned by C, for all right-hand sides at once."""
        precondition = splu(corner.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0.0).solve

        def solve(right: Floats) -> Floats:
            solution, residual, direction = np.zeros_like(right), right.copy(), precondition(right)
            size = first = (residual * direction).sum(axis=0)
            for _ in range(CG_STEPS):
                if (size <= CG_TOLERANCE**2 * first).all():
                    break
                image = corner @ direction - self.coupling.T @ self._solve_path(self.coupling @ direction)
                length = size / np.maximum((direction * image).sum(axis=0), 1e-300)
                solution += length * direction
                residual -= length * image
                improved = precondition(residual)
                size, previous = (residual * improved).sum(axis=0), size
                direction = improved + size / np.maximum(previous, 1e-300) * direction
            return solution

        return solve

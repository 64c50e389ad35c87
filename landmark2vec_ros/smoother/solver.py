"""The normal equations, solved by eliminating the path: its block is banded, because keyframes form chains."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy import linalg, sparse
from scipy.linalg.lapack import dtbtrs
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from ..arrays import Bools, Floats, Ints
from .factors import Factor
from .variables import POSE

DIRECT_WORK = 2e9  # multiplications that forming the Schur complement may take; past that, conjugate gradients
DIRECT_SIZE = 4e7  # numbers that it may hold in memory
CG_STEPS = 300
CG_TOLERANCE = 1e-3
ROUNDING = 1e-11  # of the diagonal, added to it so that the factorization cannot fail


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


def _narrowest(block: sparse.csr_matrix) -> tuple[Ints, sparse.coo_matrix]:
    """An order of the path's variables in which their block has a narrow band, and the block in that order."""
    entries = block.tocoo()
    if (entries.row - entries.col).max(initial=0) < 4 * len(POSE):  # no loop is closed, so time order will do
        return np.arange(block.shape[0]), entries
    order = reverse_cuthill_mckee(block, symmetric_mode=True)
    return order, block[order][:, order].tocoo()


class NormalEquations:
    """JᵀJ + diag(damping) = [[A, B], [Bᵀ, C]], with A = FFᵀ the banded block of the first `path_size` variables."""

    def __init__(self, matrix: sparse.csr_matrix, damping: Floats, path_size: int) -> None:
        hessian = matrix.T.tocsr() @ matrix
        rest = matrix.shape[1] - path_size
        diagonal = damping + ROUNDING * hessian.diagonal()
        self.order, block = _narrowest(hessian[:path_size, :path_size])
        lower = block.row >= block.col
        below, column = (block.row - block.col)[lower], block.col[lower]
        band = np.zeros((below.max(initial=0) + 1, path_size))
        band[below, column] = block.data[lower]
        band[0] += diagonal[self.order]
        self.factor = linalg.cholesky_banded(band, lower=True, check_finite=False)
        self.coupling = hessian[:path_size, path_size:][self.order]
        corner = hessian[path_size:, path_size:] + sparse.diags(diagonal[path_size:])
        direct = path_size * rest**2 < DIRECT_WORK and path_size * rest < DIRECT_SIZE
        self._solve_rest = self._direct(corner) if direct else self._iterative(corner)

    def solve(self, right: Floats) -> Floats:
        """Solutions (U, N) for right-hand sides (U, N)."""
        path, rest = right[self.order], right[len(self.order) :]
        if len(rest):
            rest = self._solve_rest(rest - self.coupling.T @ self._solve_path(path))
        path[self.order] = self._solve_path(path - self.coupling @ rest)
        return np.vstack([path, rest])

    def _solve_path(self, right: Floats) -> Floats:
        return linalg.cho_solve_banded((self.factor, True), right, check_finite=False)

    def _direct(self, corner: sparse.csr_matrix) -> Callable[[Floats], Floats]:
        """Factorize the Schur complement C − BᵀA⁻¹B."""
        if not corner.shape[0]:
            return np.asarray
        half = dtbtrs(self.factor, self.coupling.toarray(order="F"), uplo="L", overwrite_b=True)[0]
        half[np.abs(half) < 1e-30] = 0  # it decays along the chains, and subnormal numbers are slow
        factors = linalg.lu_factor(corner.toarray() - half.T @ half, check_finite=False)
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

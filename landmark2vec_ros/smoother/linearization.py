"""The fit near one state, as a linear problem: its next step, and its response to made-up noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..models.geometry import length
from .factors import Factor
from .problem import Problem
from .solver import NormalEquations, jacobian
from .variables import YAW, State

LEEWAY = 10.0  # a variable that nothing determines is uncertain by this many typical distances, or radians


class Linearization:
    """Weighted least squares in the free variables. `damped` shortens the steps that curvature would spoil."""

    def __init__(self, problem: Problem, state: State, factors: Sequence[Factor], *, damped: bool) -> None:
        self.problem, self.state, self.factors, self.free = problem, state, factors, problem.free(state)
        self.precisions = [factor.precision() for factor in factors]
        roots = [np.sqrt(factor.emphasis * factor.weight) for factor in factors]
        scales = [precision * root for precision, root in zip(self.precisions, roots, strict=True)]
        self.roots, self.jacobian = np.concatenate(roots), jacobian(factors, scales, self.free)
        damping = self._damping(scales[0] if damped and np.isfinite(problem.clear) else None)[self.free]
        if not damped:  # or the holds on all of a loose part's variables would add up to a firm one
            damping /= len(state.poses)
        self.equations = NormalEquations(self.jacobian, damping, int(self.free[: state.poses.size].sum()))

    def step(self) -> Floats:
        """The Gauss-Newton step of the free variables."""
        whitened = [each.residual * precision for each, precision in zip(self.factors, self.precisions, strict=True)]
        return self.equations.solve(self.jacobian.T @ (self.roots * np.concatenate(whitened))[:, None])[:, 0]

    def errors(self, count: int, rng: np.random.Generator) -> Floats:
        """(U, count) the errors that draws of the assumed noise cause in the free variables."""
        return self._fit(self._draw(count, rng), rng)

    def expected_squares(self, count: int, rng: np.random.Generator) -> list[Floats]:
        """For each factor, the mean square (N,) of the whitened residuals that draws of the assumed noise leave."""
        noise = self._draw(count, rng)
        left = noise - self.jacobian @ self._fit(noise, rng) / self.roots[:, None]
        ends = np.cumsum([len(factor.residual) for factor in self.factors])
        return np.split(np.einsum("ni,ni->n", left, left) / count, ends[:-1])

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Whitened noise for every row, of which measurements from one patch share a part."""
        draws = []
        for factor in self.factors:
            draw, tied = _signs(rng, len(factor.residual), count), factor.correlation
            if tied is not None and np.any(tied.share):
                common = _signs(rng, tied.patch.max() + 1, count)[tied.patch]
                share = np.reshape(tied.share, (-1, 1))
                draw = np.sqrt(1 - share) * draw + np.sqrt(share) * common
            draws.append(draw)
        return np.vstack(draws)

    def _fit(self, noise: Floats, rng: np.random.Generator) -> Floats:
        hold = np.sqrt(self.equations.damping)[:, None] * _signs(rng, self.jacobian.shape[1], noise.shape[1])
        return self.equations.solve(self.jacobian.T @ (self.roots[:, None] * noise) + hold)

    def _damping(self, level_scale: Floats | None) -> Floats:
        """(U,) a faint hold on every variable, and the curvature of ranges through walls that Gauss-Newton omits."""
        state, graph, seen = self.state, self.problem.graph, self.problem.graph.readings
        distance = length(state.landmarks[seen.landmark, :3] - state.poses[seen.nearest, :3]) + 1e-3
        damping = np.full(len(self.free), 1e-6)
        poses, landmarks, *_ = state.split(damping)
        reach = distance.mean() if len(seen) else np.ptp(state.poses[:, :2]) + 1
        poses[:, :3] = landmarks[:, :3] = (LEEWAY * reach) ** -2
        poses[:, YAW] = LEEWAY**-2
        if level_scale is not None:
            bend = -(level_scale**2) * self.factors[0].residual * state.model_of(seen).gradient(..., distance)
            bend /= distance
            poses[:, :3] += (np.maximum(np.bincount(seen.nearest, bend, len(poses)), 0) * ~graph.driven)[:, None]
            landmarks[:, :3] += np.maximum(np.bincount(seen.landmark, bend, len(landmarks)), 0)[:, None]
        return damping


def _signs(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    return 2.0 * rng.integers(2, size=(rows, columns), dtype=np.int8) - 1

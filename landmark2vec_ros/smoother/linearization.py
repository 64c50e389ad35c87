"""The fit near one state, as a linear problem: its next step, and its response to made-up noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from .problem import Problem
from .solver import NormalEquations, jacobian
from .state import YAW, State
from .terms import Term

LEEWAY = 10.0  # an unknown that nothing determines is uncertain by this many typical distances, or radians
BENDING = 0.02  # of the curvature that damps a step at an open site; all of it would keep a large map from unbending


class Linearization:
    """Weighted least squares in the free unknowns. `damped` shortens the steps that curvature would spoil."""

    def __init__(self, problem: Problem, state: State, terms: Sequence[Term], *, damped: bool) -> None:
        self.problem, self.state, self.terms, self.free = problem, state, terms, problem.free()
        self.precisions = [term.precision() for term in terms]
        self.roots = np.concatenate([np.broadcast_to(np.sqrt(term.weight), len(term.residual)) for term in terms])
        scales = [precision * np.sqrt(term.weight) for term, precision in zip(terms, self.precisions, strict=True)]
        self.jacobian = jacobian(terms, scales, self.free)
        self.damping = self._damping(scales[0] if damped else None)[self.free]
        self.equations = NormalEquations(self.jacobian, self.damping, int(self.free[: state.poses.size].sum()))

    def step(self) -> Floats:
        """The Gauss-Newton step of the free unknowns."""
        whitened = [term.residual * precision for term, precision in zip(self.terms, self.precisions, strict=True)]
        return self.equations.solve(self.jacobian.T @ (self.roots * np.concatenate(whitened))[:, None])[:, 0]

    def errors(self, count: int, rng: np.random.Generator) -> Floats:
        """(U, count) the errors that draws of the assumed noise cause in the free unknowns."""
        return self._fit(self._draw(count, rng), rng)

    def expected_squares(self, count: int, rng: np.random.Generator) -> list[Floats]:
        """For each term, the mean square (N,) of the whitened residuals that draws of the assumed noise leave."""
        noise = self._draw(count, rng)
        left = noise - self.jacobian @ self._fit(noise, rng) / self.roots[:, None]
        ends = np.cumsum([len(term.residual) for term in self.terms])
        return np.split(np.einsum("ni,ni->n", left, left) / count, ends[:-1])

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Whitened noise for every row, of which readings from one patch share a part."""
        share, patch = self.state.noise["correlated_share"], self.problem.patch
        draws = []
        for term in self.terms:
            draw = _signs(rng, len(term.residual), count)
            if term.rows is not None and patch is not None:
                common = _signs(rng, patch.max() + 1, count)[patch[term.rows]]
                draw = np.sqrt(1 - share) * draw + np.sqrt(share) * common
            draws.append(draw)
        return np.vstack(draws)

    def _fit(self, noise: Floats, rng: np.random.Generator) -> Floats:
        hold = np.sqrt(self.damping)[:, None] * _signs(rng, len(self.damping), noise.shape[1])
        return self.equations.solve(self.jacobian.T @ (self.roots[:, None] * noise) + hold)

    def _damping(self, level_scale: Floats | None) -> Floats:
        """(U,) a faint hold on every unknown, and on loose points the curvature that Gauss-Newton leaves out."""
        state, graph, seen = self.state, self.problem.graph, self.problem.graph.readings
        distance = np.linalg.norm(state.marks[seen.landmark, :3] - state.poses[seen.nearest, :3], axis=1) + 1e-3
        damping = np.full(len(self.free), 1e-6)
        poses, marks, _ = state.split(damping)
        poses[:, :3] = marks[:, :3] = (LEEWAY * distance.mean()) ** -2
        poses[:, YAW] = LEEWAY**-2
        if level_scale is not None:
            bend = -(level_scale**2) * self.terms[0].residual * state.model.gradient(seen.landmark, distance) / distance
            bend *= 1.0 if np.isfinite(self.problem.clear) else BENDING
            poses[:, :3] += (np.maximum(np.bincount(seen.nearest, bend, len(poses)), 0) * ~graph.driven)[:, None]
            marks[:, :3] += np.maximum(np.bincount(seen.landmark, bend, len(marks)), 0)[:, None]
        return damping


def _signs(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    return 2.0 * rng.integers(2, size=(rows, columns), dtype=np.int8) - 1

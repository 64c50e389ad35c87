"""Robust trilateration of many points at once, from readings that depend on their distance to known points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..models import Signal, robust_loss, robust_weight
from .single_batch import Located, outer

MAX_STEPS = 30
FULL_STEPS = 8  # later steps shrink, which ends any oscillation
CONVERGED = 0.1  # squared length of a last step, in standard deviations
CLEAN_MISFIT = 2.0  # `_misfit` of residuals that are as wide as their stated scale
MIRROR_LOSS = 25.0  # a mirror image that starts this much worse than the solution is no rival
AGREEING = 4.5  # scales within which a reading agrees with a solution
GROSS = 0.2  # of the ranges: where no majority agrees, residuals past this contradict any position
INEFFICIENCY = 1.25  # the robust weights' overstatement of what a reading says
TINY = 1e-12


class Problem(Protocol):
    """B least-squares problems of N residuals each, for `descend`."""

    @property
    def share(self) -> Floats: ...

    def take(self, rows: Ints | Bools) -> Problem: ...

    def residuals(self, state: Floats, /) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Spheres:
    """B problems, each with N readings that put one unknown point in D dimensions at a distance from a centre."""

    signal: Signal
    centre: Floats  # (B, D, N)
    height: Floats  # (B, N) of a centre off those dimensions
    falloff: Floats  # (B, N) the measured `signal.falloff(distance)`
    scale: Floats  # (B, N) its noise
    share: Floats  # (B, N) weight as evidence; 0 pads a problem, and its other entries must still be finite
    skew: float = 1.0  # as in `SignalModel`

    def take(self, rows: Ints | Bools) -> Spheres:
        columns = (self.centre, self.height, self.falloff, self.scale, self.share)
        centre, height, falloff, scale, share = (column[rows] for column in columns)
        return Spheres(self.signal, centre, height, falloff, scale, share, self.skew)

    def residuals(self, position: Floats) -> tuple[Floats, Floats]:
        """At positions (B, D): residuals (B, N) in scales, and the gradients (B, D, N) of the predictions in them."""
        offset = position[:, :, None] - self.centre
        distance = np.sqrt((offset * offset).sum(axis=1) + (self.height * self.height + TINY))
        residual = self.falloff - self.signal.falloff(distance)
        scale = self.scale if self.skew == 1 else np.where(residual > 0, self.skew * self.scale, self.scale)
        return residual / scale, offset * (self.signal.falloff_gradient(distance) / (scale * distance))[:, None]

    def radii(self) -> tuple[Floats, Floats]:
        """(B, N) the measured distances, and their noise."""
        radius = np.maximum(self.signal.distance(self.falloff), 0.0)
        return radius, self.scale / np.abs(self.signal.falloff_gradient(radius))

    def loss(self, residual: Floats) -> Floats:
        return (self.share * robust_loss(residual)).sum(axis=1)


def trilaterate(spheres: Spheres) -> Located:
    """The points that explain the readings, by Student-t likelihood.

    Where the centres leave a mirror image or an arc open, the result lies between the candidates and its covariance
    spans them. Where the readings contradict every position, it is NaN.
    """
    radius, radius_noise = spheres.radii()
    weight = spheres.share / (radius_noise * (radius + radius_noise)) ** 2
    total = weight.sum(axis=1, keepdims=True)
    weight /= total
    reach = (weight * (radius * radius + radius_noise * radius_noise)).sum(axis=1)  # a typical radius, squared
    start, centroid, normal = _closed_form(spheres, radius, weight, total[:, 0])
    found, residual = descend(spheres, start, reach[:, None])
    found = unbent(found, reach)

    mirror = found.position - 2 * normal * ((found.position - centroid) * normal).sum(axis=1, keepdims=True)
    loss = spheres.loss(residual)
    rivalled = np.flatnonzero(spheres.loss(spheres.residuals(mirror)[0]) < loss + MIRROR_LOSS)
    if len(rivalled):
        rivals = spheres.take(rivalled)
        other, other_residual = descend(rivals, mirror[rivalled], reach[rivalled, None])
        odds = 0.5 + 0.5 * np.tanh(0.5 * (loss[rivalled] - rivals.loss(other_residual)))
        _mix(found, rivalled, unbent(other, reach[rivalled]), odds)
        residual[rivalled] = np.where(odds[:, None] > 0.5, other_residual, residual[rivalled])
    alone = np.flatnonzero(spheres.share.sum(axis=1) < 1.5)
    if len(alone):
        found.position[alone] = centroid[alone]
        found.covariance[alone] = reach[alone, None, None] / centroid.shape[1] * np.eye(centroid.shape[1])
    return judged(found, residual, spheres.share, radius_noise / (radius + radius_noise), centroid.shape[1])


def judged(found: Located, residual: Floats, share: Floats, relative_noise: Floats, unknowns: int) -> Located:
    """Solutions as they are where a majority outvotes any odd reading; else widened, or NaN if the misfit is gross.

    `residual` (B, N) is in scales, and `relative_noise` (B, N) is a scale as a share of its range.
    """
    odd = np.abs(residual) > AGREEING
    if not odd.any():
        return found
    count, against = share.sum(axis=1), (share * odd).sum(axis=1)
    split = (against > 0) & (count - against <= np.maximum(unknowns + 0.5, count / 2))
    widening = np.where(split, (share * residual**2).sum(axis=1), 1.0)
    gross = split & ((share * (residual * relative_noise) ** 2).sum(axis=1) > GROSS**2 * count)
    return Located(np.where(gross[:, None], np.nan, found.position), found.covariance * widening[:, None, None])


def _misfit(residual: Floats, share: Floats) -> Floats:
    """(B, 1) how many times wider than stated the bulk of the residuals' (B, N) variance is; at least 1.

    A geometric mean, which a few outliers barely move. Scaling by it lets the far readings of a poor start pull.
    """
    typical = (share * np.log1p(residual * residual)).sum(axis=1, keepdims=True) / share.sum(axis=1, keepdims=True)
    return np.maximum(np.exp(typical) / CLEAN_MISFIT, 1.0)


def _closed_form(spheres: Spheres, radius: Floats, weight: Floats, total: Floats) -> tuple[Floats, Floats, Floats]:
    """A start from the squared ranges, the centres' centroid, and the axis they spread least along: each (B, D).

    About the centroid, radius² - |centre|² = |x|² - 2 centre·x is linear in x. Along an axis too thin for that,
    the mean of the same equation gives the distance from the others.
    """
    centroid = spheres.centre @ weight[:, :, None]
    centre = spheres.centre - centroid
    weighted = centre * weight[:, None]
    scatter = weighted @ centre.transpose(0, 2, 1)
    spread, axes = np.linalg.eigh(np.where(np.isfinite(scatter), scatter, 0.0))
    excess = radius * radius - spheres.height * spheres.height - (centre * centre).sum(axis=1)
    moment = (excess[:, None] @ weighted.transpose(0, 2, 1) @ axes)[:, 0]
    length = np.maximum((weight * excess).sum(axis=1), 0.0)
    blur = 1 / (total * (length + spread[:, -1]) + TINY)  # a spread below this says nothing through the noise
    along = -0.5 * moment / (spread + blur[:, None])
    across = np.sqrt(np.maximum(length - (along[:, 1:] ** 2).sum(axis=1), 0.0) + 0.01 / np.sqrt(total))
    along[:, 0] = np.where(spread[:, 0] > 100 * blur, along[:, 0], np.copysign(across, along[:, 0]))
    return (centroid + axes @ along[:, :, None])[..., 0], centroid[..., 0], axes[..., 0]


def descend(problem: Problem, start: Floats, vagueness: Floats) -> tuple[Located, Floats]:
    """Reweighted Gauss-Newton from starts (B, U); also gives the residuals (B, N). Each problem stops on its own.

    `vagueness` (B, U or 1) is the variance of an unknown that no reading bears on. It also damps the steps.
    """
    count, unknowns = start.shape
    state, covariance, residuals = start.copy(), np.empty((count, unknowns, unknowns)), np.empty(problem.share.shape)
    rows, here, prior = np.arange(count), start, np.eye(unknowns) / vagueness[:, None]
    ridge = 1 + 1e-9 * np.eye(unknowns)  # a very vague prior alone would be lost in rounding
    for number in range(1, MAX_STEPS + 1):
        residual, gradient = problem.residuals(here)
        widening = _misfit(residual, problem.share)
        weighted = gradient * (problem.share * robust_weight(residual / np.sqrt(widening)) / widening)[:, None]
        inverse = np.linalg.inv(ridge * (weighted @ gradient.transpose(0, 2, 1)) + prior)
        pull = weighted @ residual[:, :, None]
        step = inverse @ pull
        here = here + min(1.0, FULL_STEPS / number) * step[..., 0]
        moving = (step * pull).sum(axis=(1, 2)) > CONVERGED
        if number < MAX_STEPS and moving.all():
            continue
        state[rows], covariance[rows], residuals[rows] = here, inverse, residual
        if not moving.any():
            break
        rows, here, prior, problem = rows[moving], here[moving], prior[moving], problem.take(moving)
    return Located(state, INEFFICIENCY * covariance), residuals


def unbent(found: Located, reach: Floats) -> Located:
    """Widen long ellipses, which are really arcs of squared radius `reach` (B,) and so leave their tangent."""
    bend = found.covariance.trace(axis1=1, axis2=2) ** 2 / reach
    return found.blurred(np.minimum(bend, reach))


def _mix(found: Located, rows: Ints, other: Located, odds: Floats) -> None:
    """Replace some rows of a solution by the moments of its mixture with another, which has probability `odds`."""
    gap, share = other.position - found.position[rows], odds[:, None, None]
    found.position[rows] += odds[:, None] * gap
    found.covariance[rows] = (1 - share) * (found.covariance[rows] + share * outer(gap)) + share * other.covariance

"""Robust trilateration of many points at once, from distances to known points and any bearings of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate, wrap
from ..models import Signal, SignalModel, robust_loss, robust_weight
from ..models.geometry import TINY, bearing_gradient, bearing_of, by_yaw
from .batch import Located, outer
from .fix import GATE

MAX_STEPS = 30
CONVERGED = 0.1  # squared length of a last step, in standard deviations
GROSS = 0.2  # of the ranges: where no majority agrees, residuals past this contradict any position
INEFFICIENCY = 1.25  # the robust weights' overstatement of what a reading says


@dataclass(frozen=True)
class Spheres:
    """B problems, each with N readings that put one unknown point in D dimensions at a distance from a centre.

    With bearings the point is a base, whose yaw is one more unknown, and a problem has M = 2 N residuals; else M = N.
    """

    signal: Signal
    centre: Floats  # (B, D, N)
    height: Floats  # (B, N) of a centre off those dimensions
    falloff: Floats  # (B, N) the measured `signal.falloff(distance)`
    scale: Floats  # (B, N) its noise
    share: Floats  # (B, N) weight as evidence; 0 pads a problem, and its other entries must still be finite
    skew: float = 1.0  # as in `SignalModel`
    bearing: Floats | None = None  # (B, N) rad, NaN where a reading has none
    bearing_scale: Floats | float = 1.0  # (B, N) its noise
    mount: Floats | None = None  # (B, N, 2) the sensor's position on the base; given with the bearings

    def take(self, rows: Ints | Bools) -> Spheres:
        columns = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return replace(self, **{name: column[rows] for name, column in columns.items() if np.ndim(column)})

    @cached_property
    def weight(self) -> Floats:
        """(B, M) the share of each residual."""
        return self.share if self.bearing is None else np.hstack([self.share, self.share * np.isfinite(self.bearing)])

    def state_at(self, position: Floats) -> Floats:
        """(B, U) the unknowns at positions (B, D), with the yaw that the bearings give there."""
        if self.bearing is None:
            return position
        turn = np.exp(1j * bearing_of(self._offsets(position), self.bearing))
        return np.column_stack([position, np.angle(np.nansum(self.share * turn, axis=1))])

    def residuals(self, state: Floats) -> tuple[Floats, Floats]:
        """At unknowns (B, U): whitened residuals (B, M), and the gradients (B, U, M) of the predictions in them."""
        dim, offset = self.centre.shape[1], self._offsets(state)
        model = SignalModel(self.signal, np.zeros(1), np.ones(1), 1.0, skew=self.skew)
        if self.mount is not None:
            offset[..., :2] -= (arm := rotate(self.mount, state[:, dim:]))
        falloff, gradient, distance = model.linearize(0, offset)
        residual = self.falloff - falloff
        scale = self.scale * model.spread(distance, residual)
        if self.bearing is None:
            return residual / scale, gradient.transpose(0, 2, 1)[:, :dim] / -scale[:, None]
        residual = np.hstack([residual, np.nan_to_num(wrap(self.bearing - bearing_of(offset, state[:, dim:])))])
        scale, gradient = np.hstack([scale, self.bearing_scale]), -np.hstack([gradient, bearing_gradient(offset)])
        turning = by_yaw(gradient, np.hstack([arm, arm])) - np.repeat([0, 1], arm.shape[1])
        return residual / scale, np.dstack([gradient[..., :dim], turning]).transpose(0, 2, 1) / scale[:, None]

    def radii(self) -> tuple[Floats, Floats]:
        """(B, N) the measured distances, and their noise."""
        radius = np.maximum(self.signal.distance(self.falloff), 0.0)
        return radius, self.scale / np.abs(self.signal.falloff_gradient(radius))

    def loss(self, residual: Floats) -> Floats:
        """(B,) the Student-t loss of whitened residuals (B, M)."""
        return (self.weight * robust_loss(residual)).sum(axis=1)

    def _offsets(self, state: Floats) -> Floats:
        """(B, N, 3) from the points to the centres; a view whose readings are contiguous, for speed."""
        count, dim, size = self.centre.shape
        offset = np.empty((count, 3, size))
        offset[:, 2] = self.height
        offset[:, :dim] = self.centre - state[:, :dim, None]
        return offset.transpose(0, 2, 1)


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
    found, residual = _refine(spheres, start, reach)

    mirror = found.position - 2 * normal * ((found.position - centroid) * normal).sum(axis=1, keepdims=True)
    loss = spheres.loss(residual)
    rows = np.flatnonzero(spheres.loss(spheres.residuals(spheres.state_at(mirror))[0]) < loss + GATE**2)
    if len(rows):
        rivals = spheres.take(rows)
        other, other_residual = _refine(rivals, mirror[rows], reach[rows])
        odds = 0.5 + 0.5 * np.tanh(0.5 * (loss[rows] - rivals.loss(other_residual)))[:, None]
        gap, share = other.position - found.position[rows], odds[:, None]
        found.position[rows] += odds * gap
        found.covariance[rows] = (1 - share) * (found.covariance[rows] + share * outer(gap)) + share * other.covariance
        residual[rows] = np.where(odds > 0.5, other_residual, residual[rows])
    return _judged(spheres, found, residual, radius_noise / (radius + radius_noise))


def descend(spheres: Spheres, start: Floats, prior_variance: Floats) -> tuple[Located, Floats]:
    """Reweighted Gauss-Newton from unknowns (B, U); also gives the residuals (B, M). Each problem stops on its own.

    `prior_variance` (B, U or 1) is that of an unknown that no reading bears on. It also damps the steps.
    """
    count, unknowns = start.shape
    state, covariance, residuals = start.copy(), np.empty((count, unknowns, unknowns)), np.empty(spheres.weight.shape)
    rows, here, prior = np.arange(count), start, np.eye(unknowns) / prior_variance[:, None]
    ridge = 1 + 1e-9 * np.eye(unknowns)  # a very wide prior alone would be lost in rounding
    for number in range(1, MAX_STEPS + 1):
        residual, gradient = spheres.residuals(here)
        weighted = gradient * (spheres.weight * robust_weight(residual))[:, None]
        inverse = np.linalg.inv(ridge * (weighted @ gradient.transpose(0, 2, 1)) + prior)
        score = weighted @ residual[:, :, None]
        step = inverse @ score
        here = here + step[..., 0]
        moving = (step * score).sum(axis=(1, 2)) > CONVERGED
        if number < MAX_STEPS and moving.all():
            continue
        state[rows], covariance[rows], residuals[rows] = here, inverse, residual
        if not moving.any():
            break
        rows, here, prior, spheres = rows[moving], here[moving], prior[moving], spheres.take(moving)
    return Located(state, INEFFICIENCY * covariance), residuals


def _refine(spheres: Spheres, start: Floats, reach: Floats) -> tuple[Located, Floats]:
    """`descend` from positions (B, D). A long ellipse is widened: it is an arc of squared radius `reach` (B,)."""
    state, dim = spheres.state_at(start), start.shape[1]
    found, residual = descend(spheres, state, np.where(np.arange(state.shape[1]) < dim, reach[:, None], 1.0))
    covariance = found.covariance[:, :dim, :dim]
    bend = covariance.trace(axis1=1, axis2=2) ** 2 / reach
    return Located(found.position[:, :dim], covariance).blurred(np.minimum(bend, reach)), residual


def _judged(spheres: Spheres, found: Located, residual: Floats, relative_noise: Floats) -> Located:
    """Solutions as they are where a majority of the readings are inliers; else widened, or NaN if the misfit is gross.

    `residual` (B, M) is whitened, and `relative_noise` (B, N) is a range's noise as a share of it.
    """
    outlier, weight, unknowns = np.abs(residual) > GATE, spheres.weight, found.position.shape[1]
    if not outlier.any():
        return found
    if spheres.bearing is not None:
        relative_noise, unknowns = np.hstack([relative_noise, spheres.bearing_scale]), unknowns + 1
    count, against = weight.sum(axis=1), (weight * outlier).sum(axis=1)
    split = (against > 0) & (count - against <= np.maximum(unknowns + 0.5, count / 2))
    widening = np.where(split, (weight * residual**2).sum(axis=1), 1.0)
    gross = split & ((weight * (residual * relative_noise) ** 2).sum(axis=1) > GROSS**2 * count)
    return Located(np.where(gross[:, None], np.nan, found.position), found.covariance * widening[:, None, None])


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

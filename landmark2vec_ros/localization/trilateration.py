"""Robust trilateration of many points at once, from distances to known points and any bearings of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate, wrap
from ..models import Signal, SignalModel, robust_loss, robust_weight
from ..models.geometry import TINY, bearing_gradient, bearing_of, by_yaw, length, toward
from .batch import Located, outer
from .fix import GATE

MAX_STEPS = 30
CONVERGED = 0.1  # squared length of a last step, in standard deviations
GROSS = 0.2  # of the ranges: where no majority agrees, residuals past this contradict any position
ROBUST_VARIANCE = 1.25  # an estimate's variance over the inverse of its robustly weighted information


@dataclass(frozen=True)
class Spheres:
    """B problems, each with N readings that put one unknown point in D dimensions at a distance from a centre.

    With mounts the point is on a base, whose yaw is one more unknown, and a gain may be the last. With bearings a
    problem has M = 2 N residuals; else M = N.
    """

    signal: Signal
    centre: Floats  # (B, D, N)
    height: Floats  # (B, N) of a centre off those dimensions
    falloff: Floats  # (B, N) the measured `signal.falloff(distance)`
    scale: Floats  # (B, N) its noise
    share: Floats  # (B, N) weight as evidence; 0 pads a problem, and its other entries must still be finite
    skew: Floats | float = 1.0  # (B, N) as in `SignalModel`
    bearing: Floats | None = None  # (B, N) rad, NaN where a reading has none
    bearing_scale: Floats | float = 1.0  # (B, N) its noise
    lean: Floats | float = 0.0  # (B, N) as in `geometry.levelled`
    mount: Floats | None = None  # (B, N, 2) the sensors on the base, from the point; needed with bearings
    by_gain: Floats | None = None  # (B, N) what one standard deviation of an unknown gain adds to `falloff`

    def take(self, rows: Ints | Bools) -> Spheres:
        columns = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return replace(self, **{name: column[rows] for name, column in columns.items() if np.ndim(column)})

    @cached_property
    def weight(self) -> Floats:
        """(B, M) the share of each residual."""
        return self.share if self.bearing is None else np.hstack([self.share, self.share * np.isfinite(self.bearing)])

    def state_at(self, position: Floats) -> Floats:
        """(B, U) the unknowns at positions (B, D), with the gain and the yaw that the readings suggest there."""
        offset, columns = self._offsets(position), [position]
        if self.mount is not None:
            if self.bearing is not None:
                turn = np.exp(1j * bearing_of(offset, self.bearing))
            else:  # each lever arm points to the centres that it brings nearer
                (radius, noise), distance = self.radii(), length(offset)
                toward = (offset[..., 0] + 1j * offset[..., 1]) * np.clip((distance - radius) / noise, -GATE, GATE)
                turn = toward * (self.mount[..., 0] - 1j * self.mount[..., 1]) / (distance * noise)
            columns.append(np.angle(np.nansum(self.share * turn, axis=1)))
        if self.by_gain is not None:
            weighted = self.share * self.by_gain / self.scale**2
            excess = (weighted * (self.falloff - self.signal.falloff(length(offset)))).sum(axis=1)
            columns.append(excess / ((weighted * self.by_gain).sum(axis=1) + 1))
        return np.column_stack(columns)

    def residuals(self, state: Floats) -> tuple[Floats, Floats]:
        """At unknowns (B, U): whitened residuals (B, M), and the gradients (B, U, M) of the predictions in them."""
        dim, offset = self.centre.shape[1], self._offsets(state)
        if self.mount is not None:
            offset[..., :2] -= (arm := rotate(self.mount, yaw := state[:, dim, None]))
        falloff, gradient, _ = SignalModel(self.signal, np.zeros(1), np.ones(1), 1.0).linearize(0, offset)
        residual = self.falloff - falloff
        if self.by_gain is not None:
            residual -= self.by_gain * state[:, -1:]
        scale = np.where(residual > 0, self.skew * self.scale, self.scale)
        if self.bearing is not None:
            bearing, lean = toward(offset, yaw, self.bearing, self.lean)
            aside = np.nan_to_num(wrap(bearing - bearing_of(offset, yaw, lean)))
            residual, scale = np.hstack([residual, aside]), np.hstack([scale, self.bearing_scale])
            gradient, arm = np.hstack([gradient, bearing_gradient(offset, lean)]), np.hstack([arm, arm])
        rows, levels = [gradient.transpose(0, 2, 1)[:, :dim]], offset.shape[1]
        if self.mount is not None:
            rows.append((by_yaw(gradient, arm) + (np.arange(scale.shape[1]) >= levels))[:, None])
        if self.by_gain is not None:
            rows.append(np.pad(-self.by_gain, ((0, 0), (0, scale.shape[1] - levels)))[:, None])
        return residual / scale, (np.hstack(rows) if rows[1:] else rows[0]) / -scale[:, None]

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
    """The points that explain the readings, and with mounts their yaws, by Student-t likelihood.

    Where the centres leave a mirror image or an arc open, the result lies between the candidates and its covariance
    spans them. Where the readings contradict every position, it is NaN.
    """
    (radius, radius_noise), dim = _radii(spheres), spheres.centre.shape[1]
    weight = spheres.share / (radius_noise * (radius + radius_noise)) ** 2
    total = weight.sum(axis=1, keepdims=True)
    weight /= total
    reach = (weight * (radius * radius + radius_noise * radius_noise)).sum(axis=1)  # a typical radius, squared
    start, centroid, normal = _closed_form(spheres, radius, weight, total[:, 0])
    found, residual = _refine(spheres, start, reach)

    point = found.position[:, :dim]
    mirror = point - 2 * normal * ((point - centroid) * normal).sum(axis=1, keepdims=True)
    loss = spheres.loss(residual)
    rows = np.flatnonzero(spheres.loss(spheres.residuals(spheres.state_at(mirror))[0]) < loss + GATE**2)
    if len(rows):
        rivals = spheres.take(rows)
        other, other_residual = _refine(rivals, mirror[rows], reach[rows])
        odds = 0.5 + 0.5 * np.tanh(0.5 * (loss[rows] - rivals.loss(other_residual)))[:, None]
        gap, share = other.position - found.position[rows], odds[:, None]
        gap[:, dim:] = wrap(gap[:, dim:])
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
        if spheres.by_gain is not None:
            score[:, -1] -= prior[:, -1, -1:] * here[:, -1:]
        step = inverse @ score
        here = here + step[..., 0]
        moving = (step * score).sum(axis=(1, 2)) > CONVERGED
        if number < MAX_STEPS and moving.all():
            continue
        state[rows], covariance[rows], residuals[rows] = here, inverse, residual
        if not moving.any():
            break
        rows, here, prior, spheres = rows[moving], here[moving], prior[moving], spheres.take(moving)
    return Located(state, ROBUST_VARIANCE * covariance), residuals


def _refine(spheres: Spheres, start: Floats, reach: Floats) -> tuple[Located, Floats]:
    """`descend` from positions (B, D). A long ellipse is widened: it is an arc of squared radius `reach` (B,)."""
    state, dim = spheres.state_at(start), start.shape[1]
    found, residual = descend(spheres, state, np.where(np.arange(state.shape[1]) < dim, reach[:, None], 1.0))
    bend, size = found.covariance[:, :dim, :dim].trace(axis1=1, axis2=2) ** 2 / reach, dim + (spheres.mount is not None)
    pose = Located(found.position[:, :size], found.covariance[:, :size, :size])
    return pose.blurred(np.minimum(bend, reach), dim), residual


def _radii(spheres: Spheres) -> tuple[Floats, Floats]:
    """Those of the spheres, without the unknown gain that they imply at the weighted centroid of their centres."""
    if spheres.by_gain is None or spheres.signal.metric:
        return spheres.radii()
    weight = spheres.share / spheres.radii()[0] ** 2
    centroid = (spheres.centre @ weight[:, :, None])[..., 0] / weight.sum(axis=1, keepdims=True)
    return replace(spheres, falloff=spheres.falloff - spheres.by_gain * spheres.state_at(centroid)[:, -1:]).radii()


def _judged(spheres: Spheres, found: Located, residual: Floats, relative_noise: Floats) -> Located:
    """Solutions as they are where a majority of the readings are inliers; else widened, or NaN if the misfit is gross.

    `residual` (B, M) is whitened, and `relative_noise` (B, N) is a range's noise as a share of it.
    """
    outlier, weight, unknowns = np.abs(residual) > GATE, spheres.weight, found.position.shape[1]
    if not outlier.any():
        return found
    if spheres.bearing is not None:
        relative_noise = np.hstack([relative_noise, spheres.bearing_scale])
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
    square = np.maximum((weight * excess).sum(axis=1), 0.0)
    blur = 1 / (total * (square + spread[:, -1]) + TINY)  # a spread below this says nothing through the noise
    along = -0.5 * moment / (spread + blur[:, None])
    across = np.sqrt(np.maximum(square - (along[:, 1:] ** 2).sum(axis=1), 0.0) + 0.01 / np.sqrt(total))
    along[:, 0] = np.where(spread[:, 0] > 100 * blur, along[:, 0], np.copysign(across, along[:, 0]))
    return (centroid + axes @ along[:, :, None])[..., 0], centroid[..., 0], axes[..., 0]

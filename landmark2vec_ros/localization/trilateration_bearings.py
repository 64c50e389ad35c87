"""Position from distances and bearings together. The heading is solved for too, and then dropped."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate, wrap
from .single_batch import Located
from .trilateration import TINY, Spheres, descend, judged, unbent


@dataclass(frozen=True)
class Sightings:
    """B problems of N distances and N bearings. The unknowns are the base's x, y and yaw."""

    spheres: Spheres
    bearing: Floats  # (B, N) rad; any finite number where there is none
    noise: Floats  # (B, N) rad
    mount: Floats  # (B, N, 2) the sensor's position in the base frame
    share: Floats  # (B, 2 N) of the distances and then the bearings

    def take(self, rows: Ints | Bools) -> Sightings:
        return Sightings(
            self.spheres.take(rows), self.bearing[rows], self.noise[rows], self.mount[rows], self.share[rows]
        )

    def residuals(self, state: Floats) -> tuple[Floats, Floats]:
        """As `Spheres.residuals`, with 2 N residuals of three unknowns."""
        count, size = self.bearing.shape
        lever = rotate(self.mount, state[:, -1:]).transpose(0, 2, 1)
        centre = self.spheres.centre - lever
        x, y = (centre[:, axis] - state[:, axis, None] for axis in range(2))
        scale = (x * x + y * y + TINY) * self.noise
        gradient = np.zeros((count, 3, 2 * size))
        distance_residual, gradient[:, :-1, :size] = replace(self.spheres, centre=centre).residuals(state[:, :-1])
        gradient[:, 0, size:], gradient[:, 1, size:], gradient[:, -1, size:] = y / scale, -x / scale, -1 / self.noise
        lever = np.tile(lever, 2)
        gradient[:, -1] += gradient[:, 1] * lever[:, 0] - gradient[:, 0] * lever[:, 1]
        bearing_residual = wrap(self.bearing + state[:, -1:] - np.arctan2(y, x)) / self.noise
        return np.concatenate([distance_residual, bearing_residual], axis=1), gradient


def resect(spheres: Spheres, bearing: Floats, noise: Floats, mount: Floats) -> Located:
    """The base's positions in a plane, from problems that each have two or more bearings (B, N; NaN for none)."""
    sighted = spheres.share * np.isfinite(bearing)
    sightings = Sightings(spheres, np.nan_to_num(bearing), noise, mount, np.hstack([spheres.share, sighted]))
    radius, radius_noise = spheres.radii()
    weight = sighted / (radius_noise**2 + (radius * noise) ** 2)
    weight /= weight.sum(axis=1, keepdims=True)
    reach = (weight * (radius**2 + radius_noise**2)).sum(axis=1)
    start = _overlay(sightings, radius, weight)
    vagueness = np.ones_like(start)
    vagueness[:, :-1] = reach[:, None]
    pose, residual = descend(sightings, start, vagueness)
    found = unbent(Located(pose.position[:, :-1], pose.covariance[:, :-1, :-1]), reach)
    relative_noise = np.hstack([radius_noise / (radius + radius_noise), noise])
    return judged(found, residual, sightings.share, relative_noise, start.shape[1])


def _overlay(sightings: Sightings, radius: Floats, weight: Floats) -> Floats:
    """(B, 3) the poses that best lay what was seen over the map, with points of the plane as complex numbers."""
    spheres, mount = sightings.spheres, sightings.mount
    across = np.sqrt(np.maximum(radius**2 - spheres.height**2, 0.0))
    seen = mount[..., 0] + 1j * mount[..., 1] + across * np.exp(1j * sightings.bearing)
    mapped = spheres.centre[:, 0] + 1j * spheres.centre[:, 1]
    seen_mean, mapped_mean = ((weight * points).sum(axis=1, keepdims=True) for points in (seen, mapped))
    yaw = np.angle((weight * (mapped - mapped_mean) * np.conj(seen - seen_mean)).sum(axis=1, keepdims=True))
    base = mapped_mean - seen_mean * np.exp(1j * yaw)
    return np.hstack([base.real, base.imag, yaw])

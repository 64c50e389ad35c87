"""From pixels to directions, and from a square's corners to its direction and apparent size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..errors import InputError
from .rigid import Vector

Pixel: TypeAlias = tuple[float, float]

ITERATIONS = 30  # at most, to invert a lens model
CONVERGED = 1e-6  # of the focal length: a thousandth of a pixel
NOWHERE: Vector = (math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class Camera:
    """A pinhole camera behind a lens, with the models and coefficients of sensor_msgs/CameraInfo."""

    fx: float
    fy: float
    cx: float
    cy: float
    model: str = ""  # "" for no distortion
    distortion: tuple[float, ...] = ()

    @classmethod
    def of(cls, intrinsics: Sequence[float], model: str, distortion: Sequence[float]) -> Camera:
        """A camera from fx, fy, cx, cy and a lens model."""
        fx, fy, cx, cy = map(float, intrinsics)
        if not (fx > 0 and fy > 0):
            raise InputError("the camera's focal length is not positive; calibrate the camera or set intrinsics")
        if model != "equidistant" and not any(distortion):
            return cls(fx, fy, cx, cy)
        if model not in ("plumb_bob", "rational_polynomial", "equidistant"):
            raise InputError(f"the distortion model {model!r} is not known; detect on rectified images")
        return cls(fx, fy, cx, cy, model, (*map(float, distortion), *[0.0] * 8)[: 4 if model == "equidistant" else 8])

    @classmethod
    def from_info(cls, info: Any, rectified: bool) -> Camera:
        """The camera of a CameraInfo from ROS 2 or ROS 1, for pixels of its rectified or its raw image."""
        k, d, p = (info.k, info.d, info.p) if hasattr(info, "k") else (info.K, info.D, info.P)
        rectified = rectified and p[0] > 0
        fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if rectified else (k[0], k[4], k[2], k[5])
        across, down = max(info.binning_x, 1), max(info.binning_y, 1)
        intrinsics = fx / across, fy / down, (cx - info.roi.x_offset) / across, (cy - info.roi.y_offset) / down
        return cls.of(intrinsics, "" if rectified else info.distortion_model, () if rectified else d)

    def ray(self, pixel: Pixel) -> Vector:
        """A vector along a pixel's line of sight, in the optical frame."""
        x, y = (pixel[0] - self.cx) / self.fx, (pixel[1] - self.cy) / self.fy
        if not self.model:
            return x, y, 1.0
        return self._through_fisheye(x, y) if self.model == "equidistant" else self._through_lens(x, y)

    def _through_fisheye(self, x: float, y: float) -> Vector:
        k1, k2, k3, k4 = self.distortion
        angle = radius = math.hypot(x, y)
        for _ in range(ITERATIONS):
            square, before = angle * angle, angle
            angle = radius / (1 + square * (k1 + square * (k2 + square * (k3 + square * k4))))
            if abs(angle - before) < CONVERGED:
                sine = math.sin(angle) / radius if radius else 1.0
                return x * sine, y * sine, math.cos(angle)
        return NOWHERE

    def _through_lens(self, seen_x: float, seen_y: float) -> Vector:
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion
        x, y = seen_x, seen_y
        for _ in range(ITERATIONS):
            r2, before_x, before_y = x * x + y * y, x, y
            shrink = (1 + r2 * (k4 + r2 * (k5 + r2 * k6))) / (1 + r2 * (k1 + r2 * (k2 + r2 * k3)))
            x, y = (
                shrink * (seen_x - 2 * p1 * x * y - p2 * (r2 + 2 * x * x)),
                shrink * (seen_y - 2 * p2 * x * y - p1 * (r2 + 2 * y * y)),
            )
            if abs(x - before_x) + abs(y - before_y) < CONVERGED:
                return x, y, 1.0
        return NOWHERE


def sight_square(rays: Sequence[Vector]) -> tuple[Vector, float]:
    """The unit vector to a square's centre, and its side divided by its range, from the rays to its corners in order.

    The diagonals cross at the centre. Seen along that line, the half-diagonals are a linear image of two equal,
    perpendicular vectors, and the larger singular value of that map is what no tilt of the square has shortened.
    """
    a, b, c, d = rays
    x, y, z = _cross(_cross(a, c), _cross(b, d))
    length = math.copysign(math.hypot(x, y, z), x * a[0] + y * a[1] + z * a[2])
    if not abs(length) > 0:
        return NOWHERE, math.nan
    centre = x / length, y / length, z / length
    (ux, uy, uz), (vx, vy, vz) = _half_diagonal(a, c, centre), _half_diagonal(b, d, centre)
    uu, vv, uv = ux * ux + uy * uy + uz * uz, vx * vx + vy * vy + vz * vz, ux * vx + uy * vy + uz * vz
    return centre, math.sqrt(uu + vv + math.hypot(uu - vv, 2 * uv))


def _half_diagonal(near: Vector, far: Vector, centre: Vector) -> Vector:
    """Half a diagonal, across the line of sight and per unit of range. Perspective makes it a harmonic mean."""
    x, y, z = centre
    (ax, ay, az), (bx, by, bz) = near, far
    depth_a, depth_b = ax * x + ay * y + az * z, bx * x + by * y + bz * z
    ax, ay, az = ax / depth_a - x, ay / depth_a - y, az / depth_a - z
    one, other = math.hypot(ax, ay, az), math.hypot(bx / depth_b - x, by / depth_b - y, bz / depth_b - z)
    scale = 2 * other / (one + other)
    return ax * scale, ay * scale, az * scale


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]

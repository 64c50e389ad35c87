"""Where a sensor is, and what it sees of a landmark: the geometry that every estimator shares.

A pose is (..., 4): x, y, z and yaw of the base. An offset is (..., 3), from a sensor to a landmark in the map's frame.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import rotate, wrap

TINY = 1e-12  # m²; keeps directions defined where a sensor stands on a landmark
MOST_LEAN = 5.0  # tangent
STEEPEST = 0.99  # sine


def sensor_position(pose: Floats, mount: Floats) -> Floats:
    """(..., 3) where sensors mounted at (..., 3) are. An unknown z is 0, and with no yaw a sensor is over the base."""
    base = np.where(np.isnan(pose[..., :3]), [np.nan, np.nan, 0.0], pose[..., :3])
    return base + np.nan_to_num(rotate(mount, pose[..., 3]))


def length(offset: Floats) -> Floats:
    """(...) the distances that offsets span."""
    return np.sqrt(np.einsum("...i,...i->...", offset, offset) + TINY)


def rotated(vectors: Floats, angles: Floats) -> Floats:
    """Vectors (..., 3) turned by roll and pitch (..., 2), or by those and yaw (..., 3), about the fixed axes."""
    axes, cos, sin = [vectors[..., 0], vectors[..., 1], vectors[..., 2]], np.cos(angles), np.sin(angles)
    for axis in range(angles.shape[-1]):
        a, b, c, s = (axis + 1) % 3, (axis + 2) % 3, cos[..., axis], sin[..., axis]
        axes[a], axes[b] = c * axes[a] - s * axes[b], s * axes[a] + c * axes[b]
    return np.stack(axes, axis=-1)


def levelled(mount: Floats, bearing: Floats, facing: Floats, tilt: Floats) -> tuple[Floats, Floats, Floats]:
    """Mounts (..., 3) and bearings (...) of a base with roll and pitch (..., 2), on the axes of a level one.

    A bearing puts its landmark in a plane through the sensor. That plane's level line gives the new bearing, and the
    third result (...) is the tangent of its lean from upright. A plane that lies nearly flat gives no bearing.
    """
    if not (tilt.any() or facing[..., :2].any()):
        return mount, wrap(bearing + facing[..., 2]) if facing.any() else bearing, np.zeros(bearing.shape)
    if np.isnan(bearing).all():
        return rotated(mount, tilt), bearing, np.zeros(bearing.shape)
    left = np.stack([-np.sin(bearing), np.cos(bearing), np.zeros(bearing.shape)], axis=-1)
    x, y, z = np.moveaxis(rotated(rotated(left, facing), tilt), -1, 0)
    upright = rotated(rotated(np.array([0.0, 0.0, 1.0]), facing), tilt)[..., 2]
    sign, lean = np.where(upright < 0, -1.0, 1.0), z / np.sqrt(x * x + y * y + TINY)
    usable = np.abs(lean) < MOST_LEAN
    return (
        rotated(mount, tilt),
        np.where(usable, np.arctan2(-sign * x, sign * y), np.nan),
        np.where(usable, sign * lean, 0),
    )


def bearing_of(offset: Floats, yaw: Any, lean: Any = 0.0) -> Floats:
    """(...) the bearings of offsets from a level base with this yaw, by which their derivative is -1."""
    x, y = offset[..., 0], offset[..., 1]
    if not np.any(lean):
        return wrap(np.arctan2(y, x) - yaw)
    return wrap(np.arctan2(y, x) - yaw + np.arcsin(_leaning(offset, lean)))


def toward(offset: Floats, yaw: Any, bearing: Floats, lean: Any) -> tuple[Floats, Any]:
    """Measured bearings and leans (...), given the other way along their planes for landmarks past the vertical.

    A camera that looks steeply down sees some of the ground behind it.
    """
    if not np.any(lean):
        return bearing, lean
    ahead = offset[..., 0] * np.cos(bearing + yaw) + offset[..., 1] * np.sin(bearing + yaw)
    behind = (lean != 0) & (ahead < 0) & (np.abs(offset[..., 2]) > -ahead)
    return bearing + np.pi * behind, np.where(behind, -lean, lean)


def bearing_gradient(offset: Floats, lean: Any = 0.0) -> Floats:
    """(..., 3) the derivative of a bearing by the landmark's position, and minus that by the sensor's."""
    x, y = offset[..., 0], offset[..., 1]
    square = x * x + y * y + TINY
    if not np.any(lean):
        return np.stack([-y, x, np.zeros_like(x)], axis=-1) / square[..., None]
    sine = _leaning(offset, lean)
    rate = (np.abs(sine) < STEEPEST) / np.sqrt(1 - sine * sine)
    by_axis = -y - rate * sine * x, x - rate * sine * y, rate * lean * np.sqrt(square)
    return np.stack(by_axis, axis=-1) / square[..., None]


def _leaning(offset: Floats, lean: Any) -> Floats:
    """(...) the sine of what a lean adds to the bearings of offsets that rise or fall."""
    slope = offset[..., 2] / np.sqrt(offset[..., 0] ** 2 + offset[..., 1] ** 2 + TINY)
    return np.clip(lean * slope, -STEEPEST, STEEPEST)


def by_yaw(by_position: Floats, arm: Floats) -> Floats:
    """(...) a derivative by the base's yaw, given that by the position of a sensor at `arm` in the map's frame."""
    return by_position[..., 1] * arm[..., 0] - by_position[..., 0] * arm[..., 1]


def sighting(distance: Floats, bearing: Floats) -> Floats:
    """(..., 2) the planar offsets, on the base's axes, that distances and bearings stand for."""
    return distance[..., None] * np.stack([np.cos(bearing), np.sin(bearing)], axis=-1)

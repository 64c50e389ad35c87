"""Where a sensor is, and what it sees of a landmark: the geometry that every estimator shares.

A pose is (..., 4): x, y, z and yaw of the base. An offset is (..., 3), from a sensor to a landmark in the map's frame.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import rotate, wrap

TINY = 1e-12  # m²; keeps directions defined where a sensor stands on a landmark


def sensor_position(pose: Floats, mount: Floats) -> Floats:
    """(..., 3) where sensors mounted at (..., 3) are. An unknown z is 0, and with no yaw a sensor is over the base."""
    base = np.where(np.isnan(pose[..., :3]), [np.nan, np.nan, 0.0], pose[..., :3])
    return base + np.nan_to_num(rotate(mount, pose[..., 3]))


def length(offset: Floats) -> Floats:
    """(...) the distances that offsets span."""
    return np.sqrt(np.einsum("...i,...i->...", offset, offset) + TINY)


def bearing_of(offset: Floats, yaw: Any) -> Floats:
    """(...) the bearings of offsets from a base with this yaw, by which their derivative is -1."""
    return wrap(np.arctan2(offset[..., 1], offset[..., 0]) - yaw)


def bearing_gradient(offset: Floats) -> Floats:
    """(..., 3) the derivative of a bearing by the landmark's position, and minus that by the sensor's."""
    x, y = offset[..., 0], offset[..., 1]
    return np.stack([-y, x, np.zeros_like(x)], axis=-1) / (x * x + y * y + TINY)[..., None]


def by_yaw(by_position: Floats, arm: Floats) -> Floats:
    """(...) a derivative by the base's yaw, given that by the position of a sensor at `arm` in the map's frame."""
    return by_position[..., 1] * arm[..., 0] - by_position[..., 0] * arm[..., 1]


def sighting(distance: Floats, bearing: Floats) -> Floats:
    """(..., 2) the planar offsets, on the base's axes, that distances and bearings stand for."""
    return distance[..., None] * np.stack([np.cos(bearing), np.sin(bearing)], axis=-1)

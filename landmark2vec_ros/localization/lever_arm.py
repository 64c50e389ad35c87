"""From where a sensor is to where the base is, under a heading that may be anything from exact to unknown."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import rotate
from .batch import Located
from .fix import UNKNOWN_YAW_VARIANCE


def shortening(yaw_variance: Any) -> Any:
    """The mean of a lever arm over normally distributed headings, as a share of the arm at the mean heading."""
    return np.exp(-yaw_variance / 2) * (yaw_variance < UNKNOWN_YAW_VARIANCE)


def unexplained(yaw_variance: Any) -> Any:
    """The variance along each axis, per square metre of arm, that linearizing in the heading leaves out."""
    return (1 - shortening(yaw_variance) ** 2 * (1 + yaw_variance)) / 2


def at_base(sensor: Located, mount: Floats) -> Located:
    """Poses (B, D + 1) of the base, given those of a point on it at `mount` (B, 2)."""
    if not mount.any():
        return sensor
    pose, variance = sensor.position.copy(), sensor.covariance[:, -1, -1]
    arm = rotate(mount, pose[:, -1]) * shortening(variance)[:, None]
    jacobian = np.tile(np.eye(pose.shape[1]), (len(pose), 1, 1))
    pose[:, :2] -= arm
    jacobian[:, :2, -1] = arm[:, ::-1] * [1, -1]
    moved = Located(pose, jacobian @ sensor.covariance @ jacobian.transpose(0, 2, 1))
    return moved.blurred(unexplained(variance) * (mount * mount).sum(axis=1), 2)


def without_heading(found: Located) -> Located:
    """Positions (B, D) as poses (B, D + 1) that may face any way."""
    count, dim = found.position.shape
    pose, covariance = np.zeros((count, dim + 1)), np.zeros((count, dim + 1, dim + 1))
    pose[:, :dim], covariance[:, :dim, :dim], covariance[:, dim, dim] = (
        found.position,
        found.covariance,
        UNKNOWN_YAW_VARIANCE,
    )
    return Located(pose, covariance)

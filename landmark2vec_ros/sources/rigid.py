"""Rigid motions in space as plain tuples, which for one pose at a time are many times faster than arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

Vector: TypeAlias = tuple[float, float, float]
Rigid: TypeAlias = tuple[float, float, float, float, float, float, float]  # x, y, z and a unit quaternion x, y, z, w

IDENTITY: Rigid = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
OPTICAL: Rigid = (0.0, 0.0, 0.0, -0.5, 0.5, -0.5, 0.5)  # a camera's optical frame in its x-forward frame (REP 103)


def from_message(position: Any, rotation: Any) -> Rigid | None:
    """The motion of a point and a quaternion message; None if it is not finite or the quaternion is zero."""
    x, y, z, qx, qy, qz, qw = position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w
    norm = math.hypot(qx, qy, qz, qw)
    if not (norm > 1e-6 and math.isfinite(x + y + z + norm)):
        return None
    return x, y, z, qx / norm, qy / norm, qz / norm, qw / norm


def from_euler(x: float, y: float, z: float, roll: float, pitch: float, yaw: float) -> Rigid:
    """The motion with these angles about the fixed x, y and z axes, as in URDF."""
    cr, sr, cp, sp = math.cos(roll / 2), math.sin(roll / 2), math.cos(pitch / 2), math.sin(pitch / 2)
    return chain(
        (x, y, z, 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)), (0, 0, 0, sr * cp, cr * sp, -sr * sp, cr * cp)
    )


def angles(quaternion: Any, atan2: Callable[[Any, Any], Any] = math.atan2) -> Any:
    """Roll, pitch and yaw of a unit quaternion x, y, z, w: the inverse of `from_euler`. `np.arctan2` takes (4, N)."""
    x, y, z, w = quaternion
    ahead, left = 1 - 2 * (y * y + z * z), 2 * (w * z + x * y)
    pitch = atan2(2 * (w * y - x * z), (ahead * ahead + left * left) ** 0.5)
    return atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)), pitch, atan2(left, ahead)


def turn(motion: Rigid, vector: Vector) -> Vector:
    """A vector rotated by the motion."""
    _, _, _, qx, qy, qz, qw = motion
    x, y, z = vector
    a, b, c = 2 * (qy * z - qz * y), 2 * (qz * x - qx * z), 2 * (qx * y - qy * x)
    return x + qw * a + qy * c - qz * b, y + qw * b + qz * a - qx * c, z + qw * c + qx * b - qy * a


def chain(first: Rigid, second: Rigid) -> Rigid:
    """The pose `second`, given in the frame of `first`, in the parent frame of `first`."""
    x, y, z, ax, ay, az, aw = first
    _, _, _, bx, by, bz, bw = second
    dx, dy, dz = turn(first, second[:3])
    return (
        x + dx,
        y + dy,
        z + dz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def invert(motion: Rigid) -> Rigid:
    x, y, z, qx, qy, qz, qw = motion
    back = (0.0, 0.0, 0.0, -qx, -qy, -qz, qw)
    return (*turn(back, (-x, -y, -z)), -qx, -qy, -qz, qw)


def blend(first: Rigid, second: Rigid, share: float) -> Rigid:
    """The pose a share of the way from `first` to `second`; the rotation is interpolated linearly and normalized."""
    sign = math.copysign(1.0, sum(a * b for a, b in zip(first[3:], second[3:], strict=True)))
    target = (*second[:3], *(sign * part for part in second[3:]))
    x, y, z, qx, qy, qz, qw = (a + share * (b - a) for a, b in zip(first, target, strict=True))
    norm = math.hypot(qx, qy, qz, qw)
    return x, y, z, qx / norm, qy / norm, qz / norm, qw / norm


def heading(motion: Rigid) -> float:
    """The direction of the frame's x axis about its parent's z axis, rad."""
    _, _, _, qx, qy, qz, qw = motion
    return math.atan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))

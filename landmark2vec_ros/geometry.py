"""Planar poses, and the alignment of point sets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .arrays import Bools, Floats

Alignment = Literal["none", "rigid", "similarity", "affine"]

TRIALS = 100  # of a robust alignment
OUTLYING = 6.0  # times the median miss


def wrap(angle: Any) -> Any:
    """Angles, a number or an array, brought into [-pi, pi)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def rotate(points: Floats, yaw: Any) -> Floats:
    """Points (..., 2 or 3) turned about z by yaw (...)."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    x, y = cos * points[..., 0] - sin * points[..., 1], sin * points[..., 0] + cos * points[..., 1]
    rest = [np.broadcast_to(points[..., 2], np.shape(x))] if points.shape[-1] == 3 else []
    return np.stack([x, y, *rest], axis=-1)


def compose(first: Floats, second: Floats) -> Floats:
    """The pose `second` (..., 3: x, y, yaw), given in the frame of `first`, in the parent frame of `first`."""
    position = first[..., :2] + rotate(second[..., :2], first[..., 2])
    return np.concatenate([position, wrap(first[..., 2:] + second[..., 2:])], axis=-1)


def between(first: Floats, second: Floats) -> Floats:
    """The pose `second` (..., 3: x, y, yaw) as seen from `first`: the inverse of `compose`."""
    position = rotate(second[..., :2] - first[..., :2], -first[..., 2])
    return np.concatenate([position, wrap(second[..., 2:] - first[..., 2:])], axis=-1)


@dataclass(frozen=True)
class Transform:
    """The map `points @ matrix + shift`, on the leading axes of the points."""

    matrix: Floats
    shift: Floats

    def __call__(self, points: Floats) -> Floats:
        """Points (N, k) moved; axes past those of the transform pass through."""
        size = len(self.matrix)
        return np.concatenate([points[..., :size] @ self.matrix + self.shift, points[..., size:]], axis=-1)

    def poses(self, poses: Floats) -> Floats:
        """Poses (N, 4: x, y, z, yaw) moved and turned."""
        heading = np.column_stack([np.cos(poses[:, 3]), np.sin(poses[:, 3])]) @ self.matrix[:2, :2]
        return np.column_stack([self(poses[:, :3]), np.arctan2(heading[:, 1], heading[:, 0])])

    @property
    def scale(self) -> float:
        """The mean stretch of a length."""
        return float(np.sqrt((self.matrix**2).sum() / len(self.matrix)))

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)


def align(
    source: Floats, target: Floats, kind: Alignment, *, mirror: bool = True, weights: Floats | None = None
) -> Transform:
    """The least-squares transform of a kind that takes `source` (N, k) onto `target` (N, k).

    Rigid and similarity fits follow Umeyama (1991), and may reflect unless `mirror` is false.
    """
    if kind == "none":
        return Transform(np.eye(source.shape[1]), np.zeros(source.shape[1]))
    share = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_mean, target_mean = share @ source, share @ target
    a, b = (source - source_mean) * np.sqrt(share)[:, None], (target - target_mean) * np.sqrt(share)[:, None]
    if kind == "affine":
        matrix = np.linalg.lstsq(a, b, rcond=None)[0]
    else:
        u, s, vt = np.linalg.svd(a.T @ b)
        if not mirror and np.linalg.det(u @ vt) < 0:
            u[:, -1] *= -1
            s[-1] *= -1
        spread = (a**2).sum()
        matrix = u @ vt * (s.sum() / spread if kind == "similarity" and spread > 0 else 1.0)
    return Transform(matrix, target_mean - source_mean @ matrix)


def robust_align(source: Floats, target: Floats, kind: Alignment, *, mirror: bool) -> tuple[Transform, Bools]:
    """`align` for the points that agree with each other, by the least median of squares; and (N,) which those are."""
    rng, least = np.random.default_rng(0), source.shape[1] + mirror
    if len(source) <= least:
        return align(source, target, kind, mirror=mirror), np.ones(len(source), dtype=bool)
    samples = (rng.permutation(len(source))[:least] for _ in range(TRIALS))
    trials = (align(source[rows], target[rows], kind, mirror=mirror) for rows in samples)
    rank = max(len(source) // 2, least)
    miss = min((np.linalg.norm(trial(source) - target, axis=1) for trial in trials), key=lambda m: np.sort(m)[rank])
    inliers = miss <= OUTLYING * np.sort(miss)[rank] + 1e-9
    return align(source[inliers], target[inliers], kind, mirror=mirror), inliers


def spanned_dimensions(points: Floats, tolerance: float = 0.02) -> int:
    """Dimensions that points (N, k) span: 0 for one spot, 1 for a line, and so on.

    An axis counts if the spread along it is at least `tolerance` times the largest.
    """
    if len(points) < 2:
        return 0
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return int((spread > max(tolerance * spread[0], 1e-9)).sum())

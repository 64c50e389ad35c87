"""Where to look for a robot that could be anywhere."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats
from ...bridge import Pose
from ...landmark_map import LandmarkMap
from ..single import PLANE_VARIANCE, WIDEST_VARIANCE
from .bank import POSE, YAW, X, Y, Z
from .readings import Readings

RINGS = 2  # more than one, in case a reading is wrong
SPOTS = 12  # on a ring
HEADINGS = 8  # at a spot
GIVEN_WIDTH = 0.02  # m and rad; no initial pose is better than this
HEADROOM = 2.0  # m that a robot is typically under the landmarks
LEAST_WIDTH = 0.3  # m
SLIP = 0.5, 4.0  # m, and standard deviations: how far a bump or spinning wheels may have put a pose off
FARTHEST = 1e4  # m


def seed_poses(landmark_map: LandmarkMap, readings: Readings, turn: int) -> tuple[Floats, Floats]:
    """Poses (K, 4) and covariances (K, 4, 4) that cover rings about the nearest landmarks heard, facing every way.

    Each `turn` takes the next nearest landmarks, so that no wrong reading can mislead every search.
    """
    model = landmark_map.model
    distance = np.minimum(model.distance(readings.landmark, model.signal.value(readings.level)), FARTHEST)
    distinct = np.unique(landmark_map.device[readings.landmark], return_index=True)[1]
    chosen = np.roll(distinct[np.argsort(distance[distinct], kind="stable")], -turn)[:RINGS]
    landmark, distance, sensor = readings.landmark[chosen], distance[chosen], readings.sensor[chosen]
    centre = landmark_map.positions[landmark]
    rise = centre[:, 2] - sensor[:, 2] if landmark_map.dim == 2 else 0.0
    radius = np.sqrt(np.maximum(distance**2 - rise**2, 0.0))
    doubt = model.skew * model.spread(distance) / np.abs(model.gradient(landmark, distance))
    width = np.hypot(doubt, landmark_map.sigma[landmark]) + np.hypot(sensor[:, 0], sensor[:, 1]) + LEAST_WIDTH
    variance = width**2 + (np.pi / SPOTS * radius) ** 2

    ring, spot, heading = np.indices((len(chosen), SPOTS, HEADINGS)).reshape(3, -1)
    angle = 2 * np.pi * spot / SPOTS
    pose, variances = np.zeros((len(ring), POSE)), np.empty((len(ring), POSE))
    pose[:, :2] = centre[ring, :2] + radius[ring, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    pose[:, YAW], variances[:, YAW] = 2 * np.pi * heading / HEADINGS, (np.pi / HEADINGS) ** 2
    variances[:, :2], variances[:, Z] = variance[ring, None], PLANE_VARIANCE
    if landmark_map.dim == 3:
        pose[:, Z] = centre[ring, 2] - sensor[ring, 2] + np.where(spot % 2, 0.3, -0.3) * distance[ring]
        variances[:, Z] = variance[ring]
    return pose, variances[:, :, None] * np.eye(POSE)


def slipped_poses(pose: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Poses (K, 4) and covariances (K, 4, 4) that cover the surroundings of one pose, facing every way."""
    poses, variances = np.tile(pose, (HEADINGS, 1)), covariance.diagonal().copy()
    poses[:, YAW] += 2 * np.pi * np.arange(HEADINGS) / HEADINGS
    variances[:Z], variances[YAW] = SLIP[0] ** 2 + SLIP[1] ** 2 * variances[:Z], (np.pi / HEADINGS) ** 2
    return poses, np.tile(np.diag(variances), (HEADINGS, 1, 1))


def given_pose(landmark_map: LandmarkMap, pose: Pose, covariance: Floats) -> tuple[Floats, Floats]:
    """A planar pose and its covariance (3, 3), which may be zero, as a pose (1, 4) and a sound covariance (1, 4, 4)."""
    covariance = np.clip(covariance, -WIDEST_VARIANCE, WIDEST_VARIANCE)
    variances, axes = np.linalg.eigh((covariance + covariance.T) / 2)
    spread, height = np.zeros((POSE, POSE)), landmark_map.positions[:, Z]
    spread[np.ix_([X, Y, YAW], [X, Y, YAW])] = axes * variances.clip(GIVEN_WIDTH**2, WIDEST_VARIANCE) @ axes.T
    z, spread[Z, Z] = (
        (0.0, PLANE_VARIANCE) if landmark_map.dim == 2 else (height.mean() - HEADROOM, height.var() + HEADROOM**2)
    )
    return np.array([[pose[0], pose[1], z, pose[2]]]), spread[None]

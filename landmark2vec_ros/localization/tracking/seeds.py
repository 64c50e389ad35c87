"""Where to look for a robot that could be anywhere."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats
from ...bridge import Pose
from ...landmark_map import LandmarkMap
from ..batch import Batch
from ..fix import PLANE_VARIANCE, WIDEST_VARIANCE
from ..layers import LARGEST, Layers
from .bank import POSE, YAW, X, Y, Z

SPOTS = 12  # on a ring
HEADINGS = 8  # at a spot
HEADROOM = 2.0  # m that a robot is typically under the landmarks
SLIP = 0.4  # m, how far a bump or spinning wheels may have put a pose off


def ring_poses(layers: Layers, batch: Batch, turn: int) -> tuple[Floats, Floats]:
    """Poses (K, 4) and covariances (K, 4, 4) that cover rings about the two nearest landmarks heard, facing every way.

    Each `turn` takes the next nearest landmarks, so that no wrong reading can mislead every search.
    """
    landmark_map, finest = layers.map, batch.layer[layers.resolution[batch.layer].argmin()]
    model, batch = layers.models[finest], batch[batch.layer == finest]
    with np.errstate(over="ignore"):
        distance = model.distance(batch.landmark, batch.value) / model.foreshortening(batch.bearing)
    distance = np.minimum(distance, LARGEST / 100)
    distinct = np.unique(landmark_map.device[batch.row], return_index=True)[1]
    chosen = np.roll(distinct[np.argsort(distance[distinct], kind="stable")], -turn)[:2]
    landmark, row, distance, sensor = batch.landmark[chosen], batch.row[chosen], distance[chosen], batch.mount[chosen]
    centre = landmark_map.positions[row]
    rise = centre[:, 2] - sensor[:, 2] if landmark_map.dim == 2 else 0.0
    radius = np.sqrt(np.maximum(distance**2 - rise**2, 0.0))
    noise = np.hypot(model.skew * model.spread(distance), model.gain_sigma) / np.abs(model.gradient(landmark, distance))
    width = np.hypot(noise, landmark_map.sigma[row]) + np.hypot(sensor[:, 0], sensor[:, 1]) + SLIP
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


def poses_around(pose: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Poses (K, 4) and covariances (K, 4, 4) around a pose with variances (4,), facing every way."""
    poses, variances = np.tile(pose, (HEADINGS, 1)), variances + np.array([SLIP**2, SLIP**2, PLANE_VARIANCE, 0.0])
    poses[:, YAW] += 2 * np.pi * np.arange(HEADINGS) / HEADINGS
    variances[YAW] = (np.pi / HEADINGS) ** 2
    return poses, np.tile(np.diag(variances), (HEADINGS, 1, 1))


def given_pose(landmark_map: LandmarkMap, pose: Pose, covariance: Floats) -> tuple[Floats, Floats]:
    """A planar pose and its covariance (3, 3), which may be zero, as a pose (1, 4) and a sound covariance (1, 4, 4)."""
    covariance = np.clip(covariance, -WIDEST_VARIANCE, WIDEST_VARIANCE)
    variances, axes = np.linalg.eigh((covariance + covariance.T) / 2)
    spread, height = np.zeros((POSE, POSE)), landmark_map.positions[:, Z]
    spread[np.ix_([X, Y, YAW], [X, Y, YAW])] = axes * variances.clip(PLANE_VARIANCE, WIDEST_VARIANCE) @ axes.T
    z, spread[Z, Z] = (
        (0.0, PLANE_VARIANCE) if landmark_map.dim == 2 else (height.mean() - HEADROOM, height.var() + HEADROOM**2)
    )
    return np.array([[pose[0], pose[1], z, pose[2]]]), spread[None]

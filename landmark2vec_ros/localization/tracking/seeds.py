"""Where to look for a robot that could be anywhere."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats
from ...landmark_map import LandmarkMap
from ..single import PLANE_VARIANCE
from .bank import POSE, YAW, Z
from .readings import Readings

RINGS = 2  # more than one, in case a reading is wrong
SPOTS = 12  # on a ring
HEADINGS = 8  # at a spot
LEAST_WIDTH = 0.3  # m
FARTHEST = 1e4  # m


def seed_poses(landmark_map: LandmarkMap, readings: Readings, turn: int) -> tuple[Floats, Floats]:
    """Poses (K, 4) and covariances (K, 4, 4) that cover rings about the nearest landmarks heard, facing every way.

    Each `turn` takes the next nearest landmarks, so that no wrong reading can mislead every search.
    """
    model = landmark_map.model
    distance = np.minimum(model.distance(readings.landmark, model.signal.value(readings.level)), FARTHEST)
    chosen = np.roll(np.argsort(distance, kind="stable"), -turn)[:RINGS]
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

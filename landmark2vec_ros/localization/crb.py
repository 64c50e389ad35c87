"""Cramér-Rao bounds on distance and position, and the width of hidden layer that follows from them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..models.signals.rss import DECIBELS

COVERAGE_STEPS = 80  # points along the longer side of the picture
NEAREST = 64  # landmarks that count toward a position's bound


@dataclass(frozen=True)
class Coverage:
    """How well one scan can locate the robot, on a grid over the site."""

    x: Floats  # (W,)
    y: Floats  # (H,)
    bound: Floats  # (H, W) least RMS position error; infinite where the landmarks leave the position open


def distance_bound(distance: float, exponent: float, noise: float) -> float:
    """The least standard deviation of a distance from one RSS reading: ln(10) · noise · distance / (10 · exponent)."""
    return noise * distance / (DECIBELS * exponent)


def hidden_width(exponent: float, noise: float, distance: float) -> int:
    """Neurons for a staircase of distance against RSS that is within `distance_bound` from 1 m out to `distance`.

    Steps of equal width in RSS have equal ratios of distance, distance^(1 / P). A step stands for the distance at its
    middle, so it errs by at most the share distance^(1 / 2P) - 1, and the bound is a fixed share too.
    """
    return max(1, math.ceil(math.log(distance) / (2 * math.log1p(distance_bound(1.0, exponent, noise)))))


def position_bound(landmark_map: LandmarkMap, positions: Floats) -> Floats:
    """(P,) least RMS error of an unbiased fix from one scan at positions (P, 3), under Gaussian noise.

    Each of the nearest landmarks adds its Fisher information, times the chance that a scan holds it.
    """
    model, radio_map, device = landmark_map.model, landmark_map.radio_map, landmark_map.device
    landmark = cKDTree(landmark_map.positions).query(positions, range(1, min(NEAREST, len(device)) + 1))[1]
    level, gradient, distance = model.linearize(landmark, landmark_map.positions[landmark] - positions[:, None])
    gradient = gradient[..., : landmark_map.dim] / model.spread(distance)[..., None]
    heard = radio_map.chance_at(level) / np.bincount(device)[device[landmark]]
    information = np.linalg.eigvalsh((gradient * heard[..., None]).transpose(0, 2, 1) @ gradient)
    solvable = information[:, 0] > 1e-12 * information[:, -1]
    return np.where(solvable, np.sqrt((1 / np.where(solvable[:, None], information, 1.0)).sum(axis=1)), np.inf)


def coverage(landmark_map: LandmarkMap) -> Coverage:
    """The position bound around the landmarks, in the robot's plane or, in 3-D, at the landmarks' median height."""
    positions = landmark_map.positions
    side = float(np.ptp(positions[:, :2], axis=0).max()) or 1.0
    low, high = positions.min(axis=0) - 0.1 * side, positions.max(axis=0) + 0.1 * side
    x, y = (np.arange(low[axis], high[axis], 1.2 * side / COVERAGE_STEPS) for axis in range(2))
    z = float(np.median(positions[:, 2])) if landmark_map.dim == 3 else 0.0
    grid = np.stack(np.meshgrid(x, y, [z]), axis=-1).reshape(-1, 3)
    return Coverage(x, y, position_bound(landmark_map, grid).reshape(len(y), len(x)))

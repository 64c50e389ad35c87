"""Cramér-Rao bounds on distance and position, and the width of hidden layer that follows from them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..signals import SignalModel
from ..signals.rss import DECIBELS

COVERAGE_STEPS = 80  # points along the longer side of the picture
BLOCK = 500_000  # distances computed at a time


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


def position_bound(model: SignalModel, landmarks: Floats, positions: Floats, dim: int, heard: Floats) -> Floats:
    """(P,) least RMS error of an unbiased fix at positions (P, 3), from one scan of landmarks (L, 3).

    `heard`, which broadcasts to (P, L), is how many independent readings of each landmark a scan holds on average.
    """
    offset = positions[:, None] - landmarks
    distance = np.maximum(np.linalg.norm(offset, axis=-1), 1e-9)
    gradient = (
        offset[..., :dim] * (model.gradient(slice(None), distance) / (model.spread(distance) * distance))[..., None]
    )
    information = np.linalg.eigvalsh((gradient * heard[..., None]).transpose(0, 2, 1) @ gradient)
    solvable = information[:, 0] > 1e-12 * information[:, -1]
    return np.where(solvable, np.sqrt((1 / np.where(solvable[:, None], information, 1.0)).sum(axis=1)), np.inf)


def coverage(landmark_map: LandmarkMap) -> Coverage:
    """The position bound around the landmarks, in the robot's plane or, in 3-D, at the landmarks' median height."""
    positions = landmark_map.positions
    low, high = positions[:, :2].min(axis=0), positions[:, :2].max(axis=0)
    side = float((high - low).max()) or 1.0
    x, y = (
        np.arange(a - 0.1 * side, b + 0.1 * side, 1.2 * side / COVERAGE_STEPS) for a, b in zip(low, high, strict=True)
    )
    z = float(np.median(positions[:, 2])) if landmark_map.dim == 3 else 0.0
    grid = np.stack(np.meshgrid(x, y, [z]), axis=-1).reshape(-1, 3)
    share = 1 / np.bincount(landmark_map.device)[landmark_map.device]
    blocks = np.array_split(grid, 1 + len(grid) * len(positions) // BLOCK)
    bound = [position_bound(landmark_map.model, positions, block, landmark_map.dim, share) for block in blocks]
    return Coverage(x, y, np.concatenate(bound).reshape(len(y), len(x)))

"""Choosing a scan's readings, and carrying them to one time."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...bridge import Pose
from ...geometry import rotate
from ...landmark_map import LandmarkMap
from ...models import MotionModel
from ...models.geometry import length
from ...models.motion import LONGEST_STEP
from ...survey import Scan
from ..batch import Batch
from .odometry_log import OdometryLog, step_between
from .prediction import travel_of

MAX_READINGS = 32  # that are linearized; the rest add little, and the cost grows with the cube
LEAST_TRAVEL = 0.05  # m
LEAST_WAIT = 0.25  # s


class Novelty:
    """Passes over scans that have nothing new to say."""

    def __init__(self) -> None:
        self._last: tuple[float, Pose, set[str], bytes] | None = None  # stamp, odometry, ids and values
        self.step: Pose = 0.0, 0.0, 0.0  # between the last two scans that were admitted

    def admits(self, scan: Scan, odometry: Pose, settled: bool) -> bool:
        """Whether to use a scan. While the pose is not `settled`, any motion makes it new.

        A cached one, which repeats its values although the robot has moved, never is. Nor is one of the same
        landmarks from all but the same place and time, which has the same errors.
        """
        ids, values = set(scan.ids), scan.value.tobytes()
        if self._last is not None:
            stamp, then, last_ids, last_values = self._last
            step = step_between(then, odometry)
            near = travel_of(step) < (LEAST_TRAVEL if settled else 1e-3)
            cached = len(ids) > 2 and values == last_values and odometry != then
            if cached or (near and abs(scan.stamp - stamp) < LEAST_WAIT and ids <= last_ids):
                return False
            self.step = step if scan.stamp - stamp < LONGEST_STEP else (0.0, 0.0, math.pi)
        self._last = scan.stamp, odometry, ids, values
        return True


def carried(batch: Batch, stamp: float, log: OdometryLog, t: float, motion: MotionModel) -> tuple[Batch, Floats]:
    """One scan with its sensors in the base frame at time `t`, and (N,) the base's yaw there at each reading."""
    if not motion.delay and (batch.t == t).all():
        return batch, np.zeros(batch.t.size)
    then = log.seen_from(t, np.minimum(np.fmin(batch.t[0], stamp) - motion.delay, stamp))
    sensor = rotate(batch.mount, then[:, 2])
    sensor[..., :2] += motion.scale * then[:, :2]
    return replace(batch, mount=sensor), then[:, 2]


def most_telling(landmark_map: LandmarkMap, batch: Batch, near: Floats | None) -> Ints:
    """Indices of one scan's readings to linearize: one of each device, nearest first, then a second of each, and so on.

    `near` (3,) is the robot's position. Without one the strongest stand in, though that favours those raised by noise,
    and half as many, since there are many hypotheses.
    """
    landmark, limit = batch.landmark[0], MAX_READINGS // (2 if near is None else 1)
    if len(landmark) <= limit:
        return np.arange(len(landmark))
    signal = landmark_map.model.signal
    remoteness = -signal.strength(batch.value[0]) if near is None else length(landmark_map.positions[landmark] - near)
    order = np.argsort(remoteness, kind="stable")
    device = landmark_map.device[landmark[order]]
    repeat = np.tril(device[:, None] == device).sum(axis=1)
    return order[np.argsort(repeat, kind="stable")[:limit]]

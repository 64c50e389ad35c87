"""Moving the hypotheses by odometry."""

from __future__ import annotations

import math

import numpy as np

from ...bridge import Pose
from ...models import MotionModel
from ...models.motion import LONGEST_STEP
from .bank import CORE, DELAY, POSE, YAW, Bank, Z
from .odometry_log import Leg

# One standard deviation of each bias that odometry may have beyond the map's model: another floor, load or robot.
SCALE = 0.015
TURN_SCALE = 0.03
DRIFT = 0.003  # rad per m forward
DRIFT_RATE = 0.001  # rad per s
LAG = 0.08  # s between odometry's stamp and a reading's for the same moment

BIAS_LENGTH = 600.0  # m driven before a bias has changed by as much
TURN_LENGTH = 0.5  # m of driving that renew a reading's error as much as a turn of 1 rad does
CREEP = 0.005  # m or rad per s; odometry that shows less is at rest, and cannot drift by more than it shows
CLIMB_NOISE = 0.15  # m per √m and per √s, where the robot moves in three dimensions, since odometry is planar


def travel_of(step: Pose) -> float:
    """How far a step takes the sensor from where its errors were, m."""
    return math.hypot(step[0], step[1]) + TURN_LENGTH * abs(step[2])


def predict(bank: Bank, leg: Leg, motion: MotionModel, memory: float, dim: int) -> None:
    """Advance each hypothesis by a leg of odometry. Correlated errors fade over `memory` metres."""
    count, size = bank.mean.shape
    step, seconds, (faster, leftward, sharper) = leg
    seconds, length = min(seconds, LONGEST_STEP), math.hypot(step[0], step[1])
    moving = min(seconds, (length + abs(step[2])) / CREEP)
    forward, left, turn = motion.corrected(*step, moving)

    # The step, and its derivatives by the terms from YAW to LAG: first in the base frame, then in the map's.
    local = np.array(
        [
            [forward, -left, 0.0, SCALE * forward, 0.0, 0.0, LAG * faster],
            [left, forward, 0.0, SCALE * left, 0.0, 0.0, LAG * leftward],
            [turn, 0.0, DRIFT * step[0], 0.0, TURN_SCALE * turn, DRIFT_RATE * moving, LAG * sharper],
        ]
    )
    frame, hand = np.zeros((count, POSE, 3)), bank.hand
    frame[:, :Z, :Z], frame[:, YAW, 2] = bank.axes()[:, :Z, :Z].transpose(0, 2, 1), hand
    effect = frame @ local

    travel = travel_of(step)
    kept = np.array([1.0] * CORE + [math.exp(-travel / memory)] * (size - CORE))
    transition = np.zeros((count, size, size))
    transition.reshape(count, -1)[:, :: size + 1] = kept
    transition[:, :POSE, POSE:DELAY] = effect[:, :, 2:]
    bank.mean = (transition @ bank.mean[:, :, None])[:, :, 0]
    bank.mean[:, :POSE] += effect[:, :, 0]

    transition[:, :2, YAW] = effect[:, :2, 1] * hand[:, None]
    noise = 1 - kept * kept
    noise[POSE:CORE] = travel / BIAS_LENGTH
    noise[Z] = CLIMB_NOISE**2 * (length + seconds) * (dim == 3)
    covariance = transition @ bank.covariance @ transition.transpose(0, 2, 1)
    covariance.reshape(count, -1)[:, :: size + 1] += noise
    covariance[:, :POSE, :POSE] += (frame * motion.variances(*step, moving)) @ frame.transpose(0, 2, 1)
    bank.covariance = covariance

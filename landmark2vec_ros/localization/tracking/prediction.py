"""Moving the hypotheses by odometry."""

from __future__ import annotations

import math

import numpy as np

from ...bridge import Pose
from ...models import MotionModel
from ...models.motion import LONGEST_STEP
from .bank import CORE, DELAY, POSE, YAW, Bank, Z
from .odometry_log import Leg
from .terms import Terms

# One standard deviation of each bias that odometry may have beyond the map's model: another floor, load or robot.
SCALE = 0.015
TURN_SCALE = 0.03
DRIFT = 0.003  # rad per m forward
DRIFT_RATE = 0.001  # rad per s
LAG = 0.08  # s between odometry's stamp and a reading's for the same moment

BIAS_LENGTH = 600.0  # m driven before a bias has changed by as much
TURN_LENGTH = 0.5  # m of driving that renew a reading's error as much as a turn of 1 rad does
CREEP = 0.005  # m or rad per s; odometry that shows less is at rest, and cannot drift by more than it shows
CLIMB_NOISE = 0.15  # m per √m and per √s, where the robot moves in three dimensions, and its odometry is planar


def travel_of(step: Pose) -> float:
    """How far a step takes the sensor from where its errors were, m."""
    return math.hypot(step[0], step[1]) + TURN_LENGTH * abs(step[2])


def predict(bank: Bank, leg: Leg, motion: MotionModel, terms: Terms, dim: int) -> None:
    """Advance each hypothesis by a leg of odometry."""
    count, (step, seconds, (faster, leftward, sharper), climb) = len(bank), leg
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

    transition, noise = np.zeros((2, count, CORE, CORE))
    transition.reshape(count, -1)[:, :: CORE + 1] = 1.0
    transition[:, :POSE, POSE:DELAY] = effect[:, :, 2:]
    bank.mean[:, :POSE] += effect[:, :, 0] + (effect[:, :, 2:] @ bank.mean[:, POSE:DELAY, None])[:, :, 0]
    transition[:, :2, YAW] = effect[:, :2, 1] * hand[:, None]
    travel = travel_of(step) + abs(climb or 0.0)
    noise[:, :POSE, :POSE] = (frame * motion.variances(*step, moving)) @ frame.transpose(0, 2, 1)
    noise.reshape(count, -1)[:, POSE * (CORE + 1) :: CORE + 1] = travel / BIAS_LENGTH
    if dim == 3 and climb is None:
        noise[:, Z, Z] = CLIMB_NOISE**2 * (length + seconds)
    elif dim == 3 and climb is not None:
        bank.mean[:, Z] += motion.scale * climb
        noise[:, Z, Z] = motion.climb_noise**2 * math.hypot(length, climb) + motion.idle_noise**2 * moving
    bank.propagate(transition, noise, terms.kept(travel))

"""Moving the hypotheses by odometry."""

from __future__ import annotations

import math

import numpy as np

from ...signals import MotionModel
from ...signals.motion import LONGEST_STEP
from .bank import CORE, DRIFT, DRIFT_RATE, LAG, POSE, SCALE, SLIP, TURN_SCALE, YAW, Bank, X, Y, Z
from .odometry_log import Leg

# One standard deviation of the bias that odometry may have beyond the map's model: another floor, load or robot.
SCALE_BIAS = 0.02
SLIP_BIAS = 0.02  # rad between the heading and the direction of travel
TURN_BIAS = 0.03
DRIFT_BIAS = 0.003  # rad per m
DRIFT_RATE_BIAS = 0.001  # rad per s
LAG_BIAS = 0.08  # s
BIAS_LENGTH = 300.0  # m driven before the bias has changed
TURN_LENGTH = 0.5  # m of driving that renew a residual as much as a turn of 1 rad does
CREEP = 0.005  # m or rad per s; odometry that shows less is at rest, and cannot drift by more than it shows
CLIMB_NOISE = 0.15  # m per √m and per √s, where the robot moves in three dimensions, since odometry is planar


def predict(bank: Bank, leg: Leg, motion: MotionModel, memory: float, dim: int) -> None:
    """Advance each hypothesis by a measured step. Lasting residuals fade over `memory` metres."""
    count, size = bank.mean.shape
    step, seconds, speedup = leg
    seconds, length = min(seconds, LONGEST_STEP), math.hypot(step[0], step[1])
    moving = min(seconds, (length + abs(step[2])) / CREEP)
    measured, duration = np.array(step), np.array(moving)
    forward, left, turn = motion.correct(measured, duration).tolist()
    forward_variance, side_variance, turn_variance = motion.variance(measured, duration).tolist()

    # Planar vectors are complex numbers, so that turning is a product.
    heading = np.exp(1j * bank.mean[:, YAW])
    stride = heading * (forward + 1j * left * bank.hand)
    travel = length + TURN_LENGTH * abs(step[2])
    kept = np.full(size, math.exp(-travel / memory))
    kept[:POSE], kept[POSE:CORE] = 1.0, math.exp(-travel / BIAS_LENGTH)

    transition = np.zeros((count, size, size))
    transition.reshape(count, -1)[:, :: size + 1] = kept
    sideways = _columns(1j * stride)
    transition[:, :2, SCALE], transition[:, :2, SLIP] = SCALE_BIAS * _columns(stride), SLIP_BIAS * sideways
    transition[:, YAW, TURN_SCALE] = TURN_BIAS * turn
    transition[:, YAW, DRIFT], transition[:, YAW, DRIFT_RATE] = DRIFT_BIAS * length, DRIFT_RATE_BIAS * moving
    transition[:, :2, LAG] = _columns(LAG_BIAS * heading * (speedup[0] + 1j * speedup[1] * bank.hand))
    transition[:, YAW, LAG] = LAG_BIAS * speedup[2] * bank.hand
    bank.mean = (transition @ bank.mean[:, :, None])[:, :, 0]
    bank.mean[:, :2] += _columns(stride)
    bank.mean[:, YAW] += turn * bank.hand

    transition[:, :2, YAW] = sideways
    covariance = transition @ bank.covariance @ transition.transpose(0, 2, 1)
    noise = 1 - kept**2
    noise[X] = noise[Y] = side_variance
    noise[Z], noise[YAW] = CLIMB_NOISE**2 * (length + seconds) * (dim == 3), turn_variance
    covariance.reshape(count, -1)[:, :: size + 1] += noise
    ahead = _columns(heading)
    shortfall = length * covariance[:, YAW, YAW]  # a wrong heading also shortens the step, which no tangent shows
    along = forward_variance - side_variance + shortfall**2
    covariance[:, :2, :2] += along[:, None, None] * ahead[:, :, None] * ahead[:, None]
    bank.covariance = covariance


def _columns(vectors: np.ndarray) -> np.ndarray:
    """Complex numbers (K,) as x and y (K, 2)."""
    return vectors.view(float).reshape(-1, 2)

"""Moving the hypotheses with no odometry: interacting multiple models, from standing still to sharp manoeuvres."""

from __future__ import annotations

import math

import numpy as np

from ...arrays import Floats
from ...models import MotionModel
from .bank import CORE, POSE, RATES, TURN_RATE, YAW, Bank, X, Y, Z
from .terms import Terms

MODES = 4  # standing still, and three accelerations in equal ratios
GENTLE, SHARP = 0.2, 3.0  # the least and the greatest of those, in units of the map's
LEAST_SHARP = 0.3  # m/s per √s; a robot may be brisker than its survey was
DWELL = 5.0  # s that a mode lasts
SPEED = 1.5  # m/s and rad/s, of a robot that is first seen
VERTICAL = 0.3  # acceleration, as a share of the horizontal one
YAWING = 1.0  # rad of angular acceleration for each m of that
TURNING, TURN_MEMORY = 0.25, 4.0  # rad/s and s: the deviation of the path's turn rate, and how long one lasts
JITTER = 0.003  # m and rad per √s
GYRO = 0.005  # rad/s, the drift of an IMU's yaw


def started(bank: Bank, dim: int) -> Bank:
    """Single hypotheses as families whose motion is unknown."""
    bank = bank.mixed(np.full((MODES, 1), 1 / MODES))
    variance = np.outer(np.arange(MODES) > 0, SPEED**2 * _axes(dim)) + 1e-12
    bank.renew(range(POSE, TURN_RATE), np.tile(variance, (len(bank) // bank.modes, 1)))
    bank.renew([TURN_RATE])
    return bank


def accelerations(bank: Bank, motion: MotionModel) -> Floats:
    """(K,) the variance that each hypothesis's velocity gains along a level axis in a second."""
    low, high = GENTLE * motion.acceleration, max(SHARP * motion.acceleration, LEAST_SHARP)
    return np.array([0.0, low * low, low * high, high * high] * (len(bank) // MODES))


def wander(bank: Bank, motion: MotionModel, dim: int) -> Floats:
    """(4,) the variance that the pose's rates gain in a second, over all hypotheses."""
    return _mean(bank, accelerations(bank, motion)) * _axes(dim)


def speed(bank: Bank) -> float:
    """The RMS speed over all hypotheses, m/s."""
    along = slice(POSE, POSE + YAW)
    spread = bank.covariance[:, along, along].trace(axis1=1, axis2=2)
    return math.sqrt(_mean(bank, (bank.mean[:, along] ** 2).sum(axis=1) + spread))


def _mean(bank: Bank, values: Floats) -> float:
    weight = np.exp(bank.log_weight - bank.log_weight.max())
    return float(weight @ values / weight.sum())


def coasted(bank: Bank, seconds: float, turn: float, motion: MotionModel, terms: Terms, dim: int) -> Bank:
    """The hypotheses some seconds later. `turn` is what an IMU measured meanwhile, or NaN."""
    stay = math.exp(-seconds / DWELL)
    bank = bank.mixed(stay * np.eye(bank.modes) + (1 - stay) / MODES)
    count, moving = len(bank), np.arange(len(bank)) % MODES > 0
    lasting = math.exp(-seconds / TURN_MEMORY)
    bend = TURNING * TURN_MEMORY * (1 - lasting)  # rad for each unit of the turn rate's term
    half = np.exp(0.5j * bend * bank.mean[:, TURN_RATE])
    velocity = (bank.mean[:, POSE + X] + 1j * bank.mean[:, POSE + Y]) * moving

    transition = np.tile(np.eye(CORE), (count, 1, 1))
    transition[:, TURN_RATE, TURN_RATE] = lasting
    transition[:, :POSE, RATES] = seconds * (rates := moving[:, None, None] * np.eye(POSE))
    transition[:, RATES, RATES] = rates
    for row, factor in ((X, seconds * half * moving), (POSE + X, half * half * moving)):
        transition[:, row, POSE + X] = transition[:, row + 1, POSE + Y] = factor.real
        transition[:, row + 1, POSE + X], transition[:, row, POSE + Y] = factor.imag, -factor.imag
    variance = np.outer(accelerations(bank, motion), _axes(dim))
    if math.isfinite(turn):
        bank.mean[:, YAW] += bank.hand * turn
        transition[:, :, POSE + YAW] = variance[:, YAW] = 0.0
    bank.mean[:, :CORE] = (transition @ bank.mean[:, :CORE, None])[..., 0]
    for row, by_turn in ((X, 0.5j * seconds * bend * half * velocity), (POSE + X, 1j * bend * half * half * velocity)):
        transition[:, row, TURN_RATE], transition[:, row + 1, TURN_RATE] = by_turn.real, by_turn.imag

    noise, pose, rate = np.zeros((count, CORE, CORE)), np.arange(POSE), np.arange(POSE, TURN_RATE)
    noise[:, pose, pose] = variance * seconds**3 / 3 + JITTER**2 * seconds * (_axes(dim) > 0)
    noise[:, pose, rate] = noise[:, rate, pose] = variance * seconds**2 / 2
    noise[:, rate, rate], noise[:, TURN_RATE, TURN_RATE] = variance * seconds + 1e-12, 1 - lasting**2
    if math.isfinite(turn):
        noise[:, YAW, YAW] += GYRO**2 * seconds * DWELL
    kept = terms.kept(seconds * speed(bank))  # alike in every mode, or else stillness would win by smooth errors
    bank.propagate(transition, noise, kept)
    return bank


def _axes(dim: int) -> Floats:
    """(4,) the variances of the pose's rates, as shares of a level one's."""
    shares = np.array([1.0, 1.0, VERTICAL**2, YAWING**2])
    shares[Z] *= dim == 3
    return shares

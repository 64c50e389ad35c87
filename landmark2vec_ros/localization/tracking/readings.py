"""A scan's readings, and what each hypothesis expects of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...geometry import rotate, wrap
from ...landmark_map import LandmarkMap
from ...models.model import TAIL
from ...radio_map.field import Field
from ...survey import Scan
from ..single import FINEST_VARIANCE
from .bank import GAIN, YAW, Bank
from .odometry_log import OdometryLog

MAX_READINGS = 32  # of a scan; the rest add little, and the cost grows with the cube
SEARCH_READINGS = 16  # the same, while there are many hypotheses and no known position
UNLEARNED_SHARE = 0.5  # of a residual's variance that lasts, where the map has not measured it
UNLEARNED_MEMORY = 3.0  # m
SHARES = (0.02, 0.95)  # some of a residual always lasts, and some is always fresh
GAIN_SPREAD = 0.7  # how far another receiver's gain may be off, in units of a nearby reading's noise
NEARBY = 3.0  # m
INFORMATION = (TAIL + 1) / (TAIL + 3)  # in a Student-t reading, beside a Gaussian one of the same scale
CURVATURE = 3.0  # linearization errors repeat from scan to scan, so they count for more than noise
LARGEST = 1e6  # drivers put the largest number that they can for no reading


@dataclass(frozen=True)
class Readings:
    """N readings of known landmarks, B of them with a bearing, in the base frame at one time.

    They make M = N + B measurements: first the levels, then the bearings.
    """

    landmark: Ints  # (N,) rows of the map
    level: Floats  # (N,)
    sensor: Floats  # (N, 3) m, where the sensor was when it took each
    sighted: Ints  # (B,) which readings have a bearing
    bearing: Floats  # (B,) rad
    measured: Ints  # (M,) the landmark of each measurement
    channel: Ints  # (M,) twice its device, plus 1 for a bearing; a channel has one lasting residual


@dataclass(frozen=True)
class Linearized:
    """M measurements as linear functions of the states of K hypotheses."""

    residual: Floats  # (K, M) measured minus expected
    jacobian: Floats  # (K, M, D)
    noise: Floats  # (K, M) variance of the part that is new in each reading
    steepness: Floats  # (K, M) squared gradient by position


class Sensing:
    """A map's measurement model, with residuals split into a lasting part and a fresh one."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map, self._field = landmark_map, Field(landmark_map)
        model = landmark_map.model
        learned = model.correlation_length > 0
        self.memory = model.correlation_length if learned else UNLEARNED_MEMORY
        self._share = float(np.clip(model.correlated_share, *SHARES)) if learned else UNLEARNED_SHARE
        self._gain_spread = GAIN_SPREAD * float(model.spread(np.array(NEARBY)))
        self._misplacement = landmark_map.sigma**2 / landmark_map.dim
        self._ids_of_device = np.bincount(landmark_map.device)[landmark_map.device]

    def read(self, scan: Scan, log: OdometryLog, t: float, near: Floats | None) -> Readings | None:
        """The usable readings of a scan, carried by odometry from their own times to `t`; None if there are none.

        `near` (3,) is the robot's position, if that is known.
        """
        model, index = self._map.model, self._map.index
        landmark = np.array([index.get(name, -1) for name in scan.ids], dtype=np.intp)
        usable = (landmark >= 0) & model.signal.is_reading(scan.value) & (scan.value < LARGEST)
        rows = (usable & (np.abs(scan.sensor).max(axis=1) < LARGEST)).nonzero()[0]
        if len(rows) > (limit := SEARCH_READINGS if near is None else MAX_READINGS):
            rows = rows[self._by_worth(landmark[rows], scan.value[rows], near)[:limit]]
        if not len(rows):
            return None
        landmark, value, bearing, sensor = landmark[rows], scan.value[rows], scan.bearing[rows], scan.sensor[rows]
        sighted, level, times = np.isfinite(bearing).nonzero()[0], model.signal.level(value), scan.t[rows]
        if model.depth:
            level = model.predict(landmark, model.distance(landmark, value) / model.foreshortening(bearing))
        if (times != t).any():
            then = log.seen_from(t, np.fmin(times, scan.stamp))
            sensor, bearing = rotate(sensor, then[:, 2]), bearing + then[:, 2]
            sensor[:, :2] += self._map.motion.scale * then[:, :2]
        measured = np.concatenate([landmark, landmark[sighted]])
        channel = 2 * self._map.device[measured]
        channel[len(landmark) :] += 1
        return Readings(landmark, level, sensor, sighted, bearing[sighted], measured, channel)

    def _by_worth(self, landmark: Ints, value: Floats, near: Floats | None) -> Ints:
        """Readings (N,) in order: one of each device, nearest first, then a second of each, and so on.

        Taking the strongest for the nearest favours those that noise has raised, so it is the last resort.
        """
        if near is None:
            order = np.argsort(-self._map.model.signal.strength(value), kind="stable")
        else:
            order = np.argsort(np.linalg.norm(self._map.positions[landmark] - near, axis=1), kind="stable")
        device = self._map.device[landmark[order]]
        grouped = np.argsort(device, kind="stable")
        repeat = np.empty_like(order)
        repeat[grouped] = np.arange(len(order)) - np.searchsorted(device[grouped], device[grouped])
        return order[np.argsort(repeat, kind="stable")]

    def linearize(self, bank: Bank, readings: Readings, terms: Ints) -> Linearized:
        """Fit a plane to each measurement over each hypothesis's own spread, and count the misfit as noise.

        A tangent would mislead a wide hypothesis. `terms` (M,) says where the state keeps each lasting residual.
        """
        dim, count, measured = self._map.dim, len(readings.landmark), readings.measured
        nodes, weights, moments = _quadrature(dim)
        width = np.sqrt(bank.covariance.diagonal(0, 1, 2)[:, None, :dim])
        residual, variance, arm = self._residuals(bank, readings, bank.mean[:, None, :dim] + nodes * width)
        mean, slope = weights @ residual, moments @ residual  # (K, M) and (K, dim, M)
        misfit = weights @ (residual - mean[:, None] - nodes @ slope) ** 2
        gradient = slope.transpose(0, 2, 1) / -width
        steepness, variance = (gradient * gradient).sum(axis=2), weights @ variance / INFORMATION + FINEST_VARIANCE

        jacobian = np.zeros((*mean.shape, bank.mean.shape[1]))
        jacobian[:, :, :dim] = gradient
        jacobian[:, :, YAW] = gradient[..., 1] * arm.real - gradient[..., 0] * arm.imag
        jacobian[:, count:, YAW] -= 1.0
        jacobian[:, :count, GAIN] = self._gain_spread
        lasting = self._share * variance + steepness * self._misplacement[measured]
        jacobian[:, np.arange(len(terms)), terms] = np.sqrt(lasting)
        mean -= (jacobian[:, :, GAIN:] @ bank.mean[:, GAIN:, None])[:, :, 0]

        fresh = (1 - self._share) * variance
        if (skew := self._map.model.skew) != 1:
            fresh[:, :count] += (skew**2 - 1) * variance[:, :count] * (mean[:, :count] > 0)
        fresh *= np.minimum(np.bincount(terms)[terms], self._ids_of_device[measured])  # together they count once
        return Linearized(mean, jacobian, fresh + CURVATURE * misfit, steepness)

    def _residuals(self, bank: Bank, readings: Readings, places: Floats) -> tuple[Floats, Floats, NDArray[Any]]:
        """Residuals and their variances (K, P, M) with the base at `places` (K, P, dim).

        Also the arms (K, M) from the base to the sensors in the map's frame, as x + iy.
        """
        count, sighted = len(readings.landmark), readings.sighted
        hand, yaw = bank.hand[:, None], bank.mean[:, YAW, None]
        arm = np.exp(1j * yaw) * (readings.sensor[:, 0] + 1j * hand * readings.sensor[:, 1])
        points = np.empty((*places.shape[:2], count, 3))
        points[..., :2], points[..., 2] = arm.view(float).reshape(-1, 1, count, 2), readings.sensor[:, 2]
        points[..., : self._map.dim] += places[:, :, None]
        level, variance = self._field.expected(readings.landmark, points)
        if not len(sighted):
            return readings.level - level, variance, arm
        sight = self._map.positions[readings.landmark[sighted]] - points[:, :, sighted]
        miss = (yaw + hand * readings.bearing)[:, None] - np.arctan2(sight[..., 1], sight[..., 0])
        central = wrap(miss[:, :1])
        return (
            np.concatenate([readings.level - level, central + wrap(miss - central)], axis=2),
            np.concatenate([variance, np.full(miss.shape, self._map.model.bearing_noise**2)], axis=2),
            np.concatenate([arm, arm[:, sighted]], axis=1),
        )


@cache
def _quadrature(dim: int) -> tuple[Floats, Floats, Floats]:
    """Gauss-Hermite nodes (P, dim) of a standard normal, centre first, their weights (P,), and the product (dim, P)."""
    nodes = np.array(list(product((0.0, -np.sqrt(3), np.sqrt(3)), repeat=dim)))
    weights = np.where(nodes == 0, 2 / 3, 1 / 6).prod(axis=1)
    return nodes, weights, weights * nodes.T

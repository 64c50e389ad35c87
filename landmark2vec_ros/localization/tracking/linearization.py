"""What each hypothesis expects of a scan's readings, as linear functions of its state."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...geometry import wrap
from ...landmark_map import LandmarkMap
from ...models.geometry import bearing_gradient, bearing_of, by_yaw
from ...models.model import TAIL
from ..batch import Batch
from ..fix import FINEST_VARIANCE
from .bank import CORE, GAIN, YAW, Bank
from .readings import MAX_READINGS

UNLEARNED_MEMORY = 3.0  # m over which half of an error is taken to be correlated, where the map has not measured that
GAIN_SPREAD = 0.7  # how far another receiver's gain may be off, in units of a reading's noise


@dataclass(frozen=True)
class Linearized:
    """M measurements, first the levels and then any bearings, as linear functions of K states of D terms."""

    channel: Ints  # (M,) twice the device, plus 1 for a bearing
    residual: Floats  # (K, M) measured minus expected
    jacobian: Floats  # (K, M, D)
    noise: Floats  # (K, M) variance of the part that is new in each reading


class Linearizer:
    """A map's measurement model, with each channel's error split into a correlated part and a fresh one."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map, model = landmark_map, landmark_map.model
        learned = model.correlation_length > 0
        self.memory = model.correlation_length if learned else UNLEARNED_MEMORY
        self._share = min(model.correlated_share, 0.95) if learned else 0.5
        self._ids_of_device = np.bincount(landmark_map.device)[landmark_map.device]
        self._stencil = np.vstack([np.eye(landmark_map.dim), -np.eye(landmark_map.dim)])
        self.terms: dict[int, int] = {}  # the state's term for each channel's correlated error, longest unused first

    def __call__(self, bank: Bank, batch: Batch, turn: Floats, rows: Ints) -> Linearized:
        """Linearize the readings `rows` (N,) of one scan, each taken with the base turned by `turn`."""
        model, dim, count = self._map.model, self._map.dim, len(rows)
        landmark, bearing, cells = batch.landmark[0, rows], batch.bearing[0, rows], self._map.radio_map.cells
        arm = batch.mount[0, rows] @ bank.axes()
        offset = self._map.positions[landmark] - bank.mean[:, None, :YAW] - arm
        level, gradient, distance = model.linearize(landmark, offset, bearing)
        residual: Floats = model.signal.level(batch.value[0, rows]) - level
        variance: Floats = model.spread(distance) ** 2
        width = bank.covariance[:, :dim, :dim].trace(axis1=1, axis2=2)[:, None]
        if cells is not None:  # by central differences over the hypothesis's own spread
            reach, centre = np.sqrt(width + cells.spacing**2)[..., None], bank.mean[:, :dim] + arm[:, 0, :dim]
            points = (centre[:, None] + reach * self._stencil).reshape(-1, dim)
            departure = cells.at(landmark[None], points).reshape(len(bank), 2 * dim, count)
            residual -= departure.sum(axis=1) / (2 * dim)
            gradient[..., :dim] -= departure.transpose(0, 2, 1) @ self._stencil / (2 * reach)

        channel = 2 * self._map.device[landmark]
        if len(seen := np.isfinite(bearing).nonzero()[0]):
            both, sight = np.concatenate([np.arange(count), seen]), offset.take(seen, 1)
            landmark, channel = landmark[both], channel[both]
            residual, variance, gradient, arm, distance = (
                column.take(both, 1) for column in (residual, variance, gradient, arm, distance)
            )
            measured = bank.hand[:, None] * (bearing + turn[rows])[seen]
            residual[:, count:] = wrap(measured - bearing_of(sight, bank.mean[:, YAW, None]))
            variance[:, count:], gradient[:, count:] = model.bearing_noise**2, bearing_gradient(sight)
            channel[count:] += 1
        variance = variance * (TAIL + 3) / (TAIL + 1) + FINEST_VARIANCE  # a Gaussian as informative as the Student-t
        terms, gradient = self._terms_of(bank, channel), -gradient[..., :dim]
        squared_gradient = (gradient * gradient).sum(axis=2)

        jacobian = np.zeros((*residual.shape, bank.mean.shape[1]))
        jacobian[:, :, :dim], jacobian[:, :, YAW] = gradient, by_yaw(gradient, arm)
        jacobian[:, count:, YAW] -= 1.0
        jacobian[:, :count, GAIN] = GAIN_SPREAD * model.noise
        correlated = self._share * variance + squared_gradient * self._map.sigma[landmark] ** 2 / dim
        jacobian[:, np.arange(len(terms)), terms] = np.sqrt(correlated)
        residual -= (jacobian[:, :, GAIN:] @ bank.mean[:, GAIN:, None])[:, :, 0]

        fresh = (1 - self._share) * variance
        if model.skew != 1:
            fresh[:, :count] += (model.skew**2 - 1) * variance[:, :count] * (residual[:, :count] > 0)
        fresh *= np.minimum(np.bincount(terms)[terms], self._ids_of_device[landmark])  # together they count once
        curvature = (
            squared_gradient * (2 * width / distance) ** 2
        )  # the second-order term, which a wide hypothesis feels
        return Linearized(channel, residual, jacobian, fresh + curvature)

    def _terms_of(self, bank: Bank, channel: Ints) -> Ints:
        """(M,) the terms that hold the channels' correlated errors. A new one displaces the longest unused."""
        channels, terms = channel.tolist(), self.terms
        room = MAX_READINGS * (2 if channels[-1] % 2 else 1)
        for each in channels:
            if each in terms:
                terms[each] = terms.pop(each)
        for each in channels:
            if each not in terms:
                terms[each] = terms.pop(next(iter(terms))) if len(terms) >= room else CORE + len(terms)
                bank.renew(terms[each])
        return np.array([terms[each] for each in channels])

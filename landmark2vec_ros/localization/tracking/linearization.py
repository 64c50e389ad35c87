"""What each hypothesis expects of a scan's readings, as linear functions of its state."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...geometry import rotate, wrap
from ...models import SignalModel
from ...models.geometry import bearing_gradient, bearing_of, by_yaw, toward
from ..batch import Batch
from ..fix import FINEST_VARIANCE
from ..layers import Layers
from ..lever_arm import shortening
from .bank import CORE, POSE, RATES, YAW, Bank
from .coasting import accelerations
from .noise import GAUSSIAN, NoiseScales
from .prediction import BIAS_LENGTH
from .readings import MAX_READINGS, Carried
from .terms import Terms

UNLEARNED_MEMORY = 8.0  # m over which half of an error is taken to be correlated, where the map has not measured that
FLATTEST = 0.01  # of the steepest gradient: along a flatter one no shift is fitted
GAIN_SPREAD = 0.7  # how far another receiver's gain may be off, in units of a reading's noise


@dataclass(frozen=True)
class Linearized:
    """M measurements, first the levels and then any bearings, as linear functions of K states of D terms."""

    channel: Ints  # (M,) twice the link, plus 1 for a bearing
    residual: Floats  # (K, M) measured minus expected
    jacobian: Floats  # (K, M, D)
    noise: Floats  # (K, M) variance of the part that is new in each reading
    bent: Bools  # (K,) whether the model's curvature is most of that


class Linearizer:
    """A map's measurement models, with each channel's error split into a correlated part and a fresh one."""

    def __init__(self, layers: Layers) -> None:
        self._map, self._models, self.terms, self.scales = layers.map, layers.models, Terms(), NoiseScales(layers)
        self._constants = np.array([_constants(model) for model in layers.models]).T
        self.mimicked: Floats = np.zeros((YAW, YAW))  # of the position, from a calibration that no reading shows
        self._ids_of_device = np.bincount(layers.map.device)[layers.map.device]

    def __call__(self, readings: Carried, bank: Bank) -> Linearized:
        """Linearize N readings. The bank gains any terms that they need."""
        batch, dim, count = readings.batch, self._map.dim, len(readings.batch)
        seen = np.isfinite(batch.bearing).nonzero()[0]
        both = np.concatenate([np.arange(count), seen]) if len(seen) else slice(None)
        channel, row, sensor = 2 * batch.link[both], batch.row[both], batch.link // len(self._map.ids)
        channel[count:] += 1
        memory, share, skew, bearing_noise = self._constants[:, batch.layer[both]]
        error = self.terms.of_errors(bank, channel, memory, MAX_READINGS * (2 if len(seen) else 1))
        calibration = self._calibration(bank, sensor, batch.layer)

        pose, age = bank.mean[:, None, :POSE], readings.age
        if age is not None:
            pose = pose + age[:, None] * bank.mean[:, None, RATES]
        offset = self._map.positions[batch.row] - pose[..., :YAW]
        arm: Floats | None = None
        if batch.mount.any():
            arm = batch.mount @ bank.axes()
            if age is not None:
                arm = rotate(arm, pose[..., YAW] - bank.mean[:, YAW, None])
            arm[..., :2] *= shortening(bank.covariance[:, YAW, YAW])[:, None, None]
            offset -= arm

        width, shape = bank.width[:, None], (len(bank), len(channel))
        (residual, variance, distance), gradient = np.empty((3, *shape)), np.empty((*shape, 3))
        jacobian = np.zeros((*shape, len(self.terms)))
        for number, own in batch.by_layer():
            model, landmark, index = self._models[number], batch.landmark[own], np.arange(count)[own]
            level, rate, far = model.linearize(landmark, offset[:, own], batch.bearing[own])
            gain, slope = calibration[:, own]
            jacobian[:, index, gain] = np.hypot(GAIN_SPREAD * model.noise, model.gain_sigma)
            if model.slope_sigma:
                jacobian[:, index, slope] = model.slope_sigma * model.signal.falloff(far)
                rate *= np.maximum(1 + model.slope_sigma * bank.mean[:, slope] / model.slope[landmark], 0.2)[..., None]
            residual[:, index], gradient[:, index] = model.signal.level(batch.value[own]) - level, rate
            variance[:, index], distance[:, index] = model.spread(far) ** 2, far
        if len(seen):
            hand, sight, yaw = bank.hand[:, None], offset[:, seen], pose[:, seen if age is not None else [0], YAW]
            bearing, lean = toward(sight, yaw, hand * (batch.bearing + readings.turn)[seen], hand * batch.lean[seen])
            residual[:, count:] = wrap(bearing - bearing_of(sight, yaw, lean))
            variance[:, count:], gradient[:, count:] = bearing_noise[count:] ** 2, bearing_gradient(sight, lean)
            distance[:, count:], jacobian[:, count:, YAW], skew[count:] = distance[:, seen], -1.0, 1.0

        variance *= GAUSSIAN * self.scales.variances(channel)
        gradient = -gradient[..., :dim]
        squared_gradient = np.einsum("kmi,kmi->km", gradient, gradient)
        jacobian[:, :, :dim] = gradient
        if arm is not None:
            jacobian[:, :, YAW] += by_yaw(gradient, arm[:, both])
        correlated = share * variance + squared_gradient * (self._map.sigma[row] ** 2 / dim)
        jacobian[:, np.arange(len(error)), error] = np.sqrt(correlated)
        residual -= (jacobian[:, :, CORE:] @ bank.mean[:, CORE:, None])[:, :, 0]

        self.mimicked = np.zeros((YAW, YAW))
        for number, own in batch.by_layer() if bank.modes > 1 else ():
            if (model := self._models[number]).slope_sigma or model.gain_sigma > 2 * model.noise:
                index, terms = np.arange(count)[own], calibration[:, own]
                for term, mimicked in zip(
                    terms, self._mimicry(bank, number, batch.landmark[own], terms[:, 0]), strict=True
                ):
                    jacobian[:, index, term] -= mimicked

        fresh = variance * (1 - share + (skew * skew - 1) * (residual > 0)) + FINEST_VARIANCE
        fresh *= np.minimum(np.bincount(error)[error], self._ids_of_device[row])  # together they count once
        if age is not None:
            jacobian[:, :, RATES] = age[both, None] * jacobian[:, :, :POSE]
            wander = accelerations(bank, self._map.motion)[:, None] * (np.abs(age[both]) ** 3 / 3)
            fresh += wander * (squared_gradient + jacobian[:, :, YAW] ** 2)
        curvature = squared_gradient * (2 * width / distance) ** 2  # the second-order term, felt by a wide hypothesis
        return Linearized(channel, residual, jacobian, fresh + curvature, (curvature > fresh).mean(axis=1) > 0.5)

    def calibrated(self, bank: Bank, batch: Batch) -> Batch:
        """The readings, with the offset and scale that the best hypothesis has learned taken out of any ranges."""
        value = batch.value.copy()
        for number, own in batch.by_layer():
            if (model := self._models[number]).slope_sigma and model.signal.metric:
                sensors = (batch.link[own] // len(self._map.ids)).tolist()
                mean = np.append(bank.mean[bank.log_weight.argmax()], 0.0)  # for a sensor that has no terms yet
                gain, slope = (
                    mean[[self.terms.calibration.get((each, name), -1) for each in sensors]]
                    for name in ("gain", "slope")
                )
                gain, slope = gain * model.gain_sigma, slope * model.slope_sigma
                value[own] = np.maximum(value[own] - gain, 0.0) / np.maximum(1 + slope, 0.2)
        return replace(batch, value=value)

    def _calibration(self, bank: Bank, sensor: Ints, layer: Ints) -> Ints:
        """(2, N) the terms of each reading's gain and slope; the second only where the map leaves the slope open."""
        pairs, terms = list(zip(sensor.tolist(), layer.tolist(), strict=True)), {}
        for pair in dict.fromkeys(pairs):
            model = self._models[pair[1]]
            memory = 2 * BIAS_LENGTH * (1 + (model.gain_sigma / (GAIN_SPREAD * model.noise)) ** 2)
            gain = self.terms.of_calibration(bank, pair[0], "gain", memory)
            terms[pair] = gain, self.terms.of_calibration(bank, pair[0], "slope", np.inf) if model.slope_sigma else gain
        return np.array([terms[pair] for pair in pairs]).T

    def _mimicry(self, bank: Bank, layer: int, landmark: Ints, terms: Ints) -> Floats:
        """(2, N) of what two terms, a gain and a slope, add to levels, the part that a shift in position mimics.

        With no odometry only the rest shows them; the whole would take a bounded path for evidence, and run away.
        The shift is fitted to all the landmarks heard lately, and its covariance is left in `mimicked`.
        """
        model, rows, best = self._models[layer], self._map.layers[layer].rows, bank.log_weight.argmax()
        heard = np.isin(self._map.device[rows], np.array(list(self.terms.errors)) // 2 % len(self._map.ids))
        _, rate, far = model.linearize(slice(None), self._map.positions[rows] - bank.mean[best, :YAW])
        rate[:, self._map.dim :] = 0.0
        falloff = model.signal.falloff(far)
        effect = np.column_stack([np.full(len(rows), model.gain_sigma), model.slope_sigma * falloff])
        shift = np.linalg.lstsq(rate[heard], effect[heard], rcond=FLATTEST)[0]
        self.mimicked = shift @ bank.covariance[best][np.ix_(terms, terms)] @ shift.T
        return (rate[landmark] @ shift).T


def _constants(model: SignalModel) -> tuple[float, float, float, float]:
    """The length and the share of a model's correlated errors, its skew, and its bearings' noise."""
    learned = model.correlation_length > 0
    memory, share = (
        (model.correlation_length, min(model.correlated_share, 0.95)) if learned else (UNLEARNED_MEMORY, 0.5)
    )
    return memory, share, model.skew, model.bearing_noise

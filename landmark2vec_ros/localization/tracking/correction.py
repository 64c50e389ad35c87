"""The Kalman update, with each reading weighted as Student-t noise and softly gated."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...models import robust_weight
from ...radio_map.site import bounds, outside
from ..fix import GATE
from .bank import Bank
from .linearization import Linearized
from .monitor import Innovations

TEMPERING = 0.5  # the power of the likelihood in a hypothesis's weight, since no model is exact
ITERATIONS = 8  # at most


def corrected(
    prior: Bank, linearize: Callable[[Bank], Linearized], suspected: Callable[[Ints], Bools], *, iterate: bool
) -> tuple[Bank, Innovations]:
    """The posterior, and how the readings fitted. Those of `suspected` links are judged, but not used.

    A prior that is much wider than the readings' noise hides outliers and bends the model. If asked to `iterate`, the
    update is then repeated with weights and a linearization at the posterior, as in posterior linearization filters.
    """
    about = prior
    for _ in range(ITERATIONS if iterate else 1):
        measurements = linearize(about)
        posterior, innovations, masked = _updated(prior, about, measurements, ~suspected(measurements.channel // 2))
        if not iterate or not (masked or (measurements.bent & (posterior.width < 0.8 * about.width)).any()):
            break
        about = posterior
    return posterior, innovations


def _updated(prior: Bank, about: Bank, measurements: Linearized, used: Bools) -> tuple[Bank, Innovations, bool]:
    """One update, linearized `about` another estimate; and whether it gave an outlier far too much weight."""
    residual, jacobian, noise = measurements.residual, measurements.jacobian, measurements.noise
    cross = jacobian @ prior.covariance  # (K, M, D)
    innovation_covariance = cross @ jacobian.transpose(0, 2, 1)  # (K, M, M)
    diagonal = innovation_covariance.reshape(len(prior), -1)[:, :: residual.shape[1] + 1]  # a view
    expected = diagonal if about is prior else ((jacobian @ about.covariance) * jacobian).sum(axis=2)
    weight = _weight(residual / np.sqrt(expected + noise)) * used + 1e-9
    if about is not prior:
        residual = residual + (jacobian @ (about.mean - prior.mean)[:, :, None])[:, :, 0]
    diagonal += (inflated := noise / weight)
    inverse = np.linalg.inv(innovation_covariance)
    solved = (inverse @ residual[:, :, None])[:, :, 0]
    deviance = (residual * solved).sum(axis=1) + np.linalg.slogdet(innovation_covariance)[1] if len(prior) > 1 else 0.0
    reduction = cross.transpose(0, 2, 1) @ (inverse @ cross)
    posterior = prior.narrowed((solved[:, None] @ cross)[:, 0], reduction, -TEMPERING / 2 * deviance)

    # Each measurement is judged by all the others, and all together by the score test of a shift in position.
    best = posterior.log_weight.argmax()
    spread, gradient = 1 / inverse[best].diagonal(), jacobian[best, :, :2]
    variance = np.maximum(spread - inflated[best], 0.0) + noise[best]
    whitened = solved[best] * spread / np.sqrt(variance)
    (x, y), ((xx, xy), (_, yy)) = (solved[best] @ gradient).tolist(), (gradient.T @ inverse[best] @ gradient).tolist()
    ridge = 1e-6 * (xx + yy) + 1e-12  # one landmark leaves the information singular
    statistic = (x * x * (yy + ridge) - 2 * x * y * xy + y * y * (xx + ridge)) / ((xx + ridge) * (yy + ridge) - xy * xy)
    freed = min(len(whitened), 2)  # axes, each of which costs one in log odds, as in Akaike's criterion
    miss = np.abs(residual[best]) / (np.hypot(*gradient.T) + 1e-9)
    innovations = Innovations(measurements.channel, whitened, statistic / 2 - freed, noise[best] / variance, miss)
    return posterior, innovations, bool((weight[best] > 3 * _weight(whitened) + 0.1).any())


def _weight(mahalanobis: Floats) -> Floats:
    return robust_weight(mahalanobis) / (1 + np.square(np.square(mahalanobis / GATE)))


def drawn_in(bank: Bank, landmarks: Floats) -> Bank:
    """The hypotheses, with any that lie outside the landmarks' site updated as if they were read at its edge."""
    past, scale = outside(landmarks, bank.mean)
    if not past.any():
        return bank
    cross = bank.covariance[:, :, :2] * (past != 0)[:, None]
    inverse = np.linalg.inv(cross[:, :2] * (past != 0)[..., None] + scale**2 * np.eye(2))
    gain = cross @ inverse
    deviance = (past[:, None] @ inverse @ past[..., None])[:, 0, 0]
    return bank.narrowed(-(gain @ past[..., None])[..., 0], gain @ cross.transpose(0, 2, 1), -TEMPERING / 2 * deviance)


def confined(bank: Bank, landmarks: Floats) -> Bank:
    """The hypotheses, with any that are wider than the landmarks' site narrowed to it, about its centre."""
    low, high, scale = bounds(landmarks)
    variance = bank.covariance[:, :2, :2].diagonal(axis1=1, axis2=2)
    information = np.maximum(((high - low) / 2 + scale) ** -2.0 - 1 / (variance + 1e-12), 0.0)
    if not information.any():
        return bank
    cross = bank.covariance[:, :, :2]
    gain = cross @ np.linalg.inv(np.eye(2) + information[..., None] * cross[:, :2]) * information[:, None]
    shift = gain @ ((low + high) / 2 - bank.mean[:, :2])[..., None]
    return bank.narrowed(shift[..., 0], gain @ cross.transpose(0, 2, 1), np.zeros(len(bank)))

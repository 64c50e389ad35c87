"""The Kalman update, made robust by reweighting."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools, Floats
from ...models import robust_loss, robust_weight
from ..fix import GATE
from .bank import Bank
from .linearization import Linearized
from .monitor import HARMLESS, Innovations

MAX_PASSES = 5
TEMPERING = 0.5  # the power of the likelihood in a hypothesis's weight, since no model is exact


def correct(bank: Bank, measurements: Linearized, ignored: Bools) -> Innovations:
    """Update each hypothesis and its weight. `ignored` (M,) measurements are judged, but not used."""
    residual, jacobian, noise = measurements.residual, measurements.jacobian, measurements.noise
    cross = jacobian @ bank.covariance  # (K, M, D)
    innovation_covariance = cross @ jacobian.transpose(0, 2, 1)  # (K, M, M)
    diagonal = innovation_covariance.reshape(len(bank), -1)[:, :: residual.shape[1] + 1]  # a view
    predicted, used = diagonal.copy(), ~ignored
    whitened = residual / np.sqrt(predicted + noise)
    for _ in range(MAX_PASSES):
        weight, weighed = _weight(whitened, used), whitened
        inflated = noise / weight
        diagonal[:] = predicted + inflated
        inverse = np.linalg.inv(innovation_covariance)
        solved = (inverse @ residual[:, :, None])[:, :, 0]
        # Each is judged by all the others, so that an outlier shows even where the state is wide.
        spread = 1 / inverse.diagonal(axis1=1, axis2=2)
        innovation, variance = solved * spread, np.maximum(spread - inflated, 0.0) + noise
        whitened = innovation / np.sqrt(variance)
        if (np.abs(whitened - weighed) * (weight + (np.abs(whitened) < GATE))).max() < GATE / 2:
            break

    bank.mean += (solved[:, None] @ cross)[:, 0]
    covariance = bank.covariance - cross.transpose(0, 2, 1) @ (inverse @ cross)
    bank.covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
    best = 0
    if len(bank) > 1:
        # The Gaussian likelihood, with what the weights took out of it replaced by the capped Student-t loss.
        loss = used * robust_loss(np.minimum(np.abs(weighed), 2 * GATE))
        tails = loss - (weight * weighed**2 - np.log(weight)) / 2
        cost = (tails + residual * solved / 2).sum(axis=1) + np.linalg.slogdet(innovation_covariance)[1] / 2
        bank.log_weight -= TEMPERING * cost
        best = int(bank.log_weight.argmax())
    gradient = jacobian[best, :, :2]
    misfit = innovation[best] / np.sqrt(variance[best] + HARMLESS**2 * (gradient * gradient).sum(axis=1))
    return Innovations(measurements.channel, misfit, solved[best] @ gradient, gradient.T @ inverse[best] @ gradient)


def _weight(whitened: Floats, used: Bools) -> Floats:
    """The Student-t weight, which past the gate soon falls to all but nothing."""
    return used * robust_weight(whitened) / (1 + np.square(np.square(whitened / GATE))) + 1e-9

"""The Kalman update, made robust by reweighting."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats
from ...models import robust_loss, robust_weight
from .bank import Bank
from .readings import Linearized

GATE = 5.0  # standard deviations; a reading farther off than this soon loses all its weight
MAX_PASSES = 5
SETTLED = 2.5  # the passes end once the misfits that matter change by less than this
CAUTION = 0.5  # the power of the likelihood in a hypothesis's weight, since no model is exact
IGNORED = 1e-9  # the least weight


@dataclass(frozen=True)
class Verdict:
    """How M measurements sat with the best hypothesis."""

    surprise: Floats  # (M,) each minus what the state and the other measurements predict
    variance: Floats  # (M,) of that
    steepness: Floats  # (M,) as in `Linearized`
    pull: Floats  # (2,) gradient of their log-likelihood by x and y
    information: Floats  # (2, 2) the covariance of that pull, if the pose is right


def correct(bank: Bank, measurements: Linearized, distrusted: Bools) -> Verdict:
    """Update each hypothesis and its weight. `distrusted` (M,) measurements are judged, but not used."""
    residual, jacobian, noise = measurements.residual, measurements.jacobian, measurements.noise
    cross = jacobian @ bank.covariance  # (K, M, D)
    innovation = cross @ jacobian.transpose(0, 2, 1)  # (K, M, M)
    diagonal = innovation.reshape(len(bank), -1)[:, :: residual.shape[1] + 1]  # a view
    predicted, trusted = diagonal.copy(), ~distrusted
    misfit = residual / np.sqrt(predicted + noise)
    for _ in range(MAX_PASSES):
        weight, weighed = _weight(misfit, trusted), misfit
        inflated = noise / weight
        diagonal[:] = predicted + inflated
        inverse = np.linalg.inv(innovation)
        pull = (inverse @ residual[:, :, None])[:, :, 0]
        # Each is judged by all the others, so that an outlier shows even where the state is vague.
        spread = 1 / inverse.diagonal(axis1=1, axis2=2)
        surprise, expected = pull * spread, np.maximum(spread - inflated, 0.0) + noise
        misfit = surprise / np.sqrt(expected)
        if (np.abs(misfit - weighed) * (weight + (np.abs(misfit) < GATE))).max() < SETTLED:
            break

    bank.mean += (pull[:, None] @ cross)[:, 0]
    covariance = bank.covariance - cross.transpose(0, 2, 1) @ (inverse @ cross)
    bank.covariance = (covariance + covariance.transpose(0, 2, 1)) / 2
    best = 0
    if len(bank) > 1:
        # The Gaussian likelihood, with what the weights took out of it replaced by the capped Student-t loss.
        loss = trusted * robust_loss(np.minimum(np.abs(weighed), 2 * GATE))
        tails = loss - (weight * weighed**2 - np.log(weight)) / 2
        cost = (tails + residual * pull / 2).sum(axis=1) + np.linalg.slogdet(innovation)[1] / 2
        bank.log_weight -= CAUTION * cost
        best = int(bank.log_weight.argmax())
    by_place = jacobian[best, :, :2]
    pulled, information = pull[best] @ by_place, by_place.T @ inverse[best] @ by_place
    return Verdict(surprise[best], expected[best], measurements.steepness[best], pulled, information)


def _weight(misfit: Floats, trusted: Bools) -> Floats:
    return trusted * robust_weight(misfit) / (1 + np.square(np.square(misfit / GATE))) + IGNORED

"""The Kalman update, with each reading weighted as Student-t noise and softly gated."""

from __future__ import annotations

import numpy as np

from ...arrays import Bools
from ...models import robust_weight
from ..fix import GATE
from .bank import Bank
from .linearization import Linearized
from .monitor import Innovations

TEMPERING = 0.5  # the power of the likelihood in a hypothesis's weight, since no model is exact


def correct(bank: Bank, measurements: Linearized, ignored: Bools) -> Innovations:
    """Update each hypothesis and its weight. `ignored` (M,) measurements are judged, but not used."""
    residual, jacobian, noise = measurements.residual, measurements.jacobian, measurements.noise
    cross = jacobian @ bank.covariance  # (K, M, D)
    innovation_covariance = cross @ jacobian.transpose(0, 2, 1)  # (K, M, M)
    diagonal = innovation_covariance.reshape(len(bank), -1)[:, :: residual.shape[1] + 1]  # a view
    mahalanobis = residual / np.sqrt(diagonal + noise)
    inflated = noise / (robust_weight(mahalanobis) / (1 + (mahalanobis / GATE) ** 4) * ~ignored + 1e-9)
    diagonal += inflated
    inverse = np.linalg.inv(innovation_covariance)
    solved = (inverse @ residual[:, :, None])[:, :, 0]

    bank.mean += (solved[:, None] @ cross)[:, 0]
    bank.narrow(cross.transpose(0, 2, 1) @ (inverse @ cross))
    if len(bank) > 1:
        bank.log_weight -= (
            TEMPERING / 2 * ((residual * solved).sum(axis=1) + np.linalg.slogdet(innovation_covariance)[1])
        )

    # Each measurement is judged by all the others, and all together by the score test of a shift in position.
    best = bank.log_weight.argmax()
    spread, gradient = 1 / inverse[best].diagonal(), jacobian[best, :, :2]
    whitened = solved[best] * spread / np.sqrt(np.maximum(spread - inflated[best], 0.0) + noise[best])
    (x, y), ((xx, xy), (_, yy)) = (solved[best] @ gradient).tolist(), (gradient.T @ inverse[best] @ gradient).tolist()
    ridge = 1e-6 * (xx + yy) + 1e-12  # one landmark leaves the information singular
    statistic = (x * x * (yy + ridge) - 2 * x * y * xy + y * y * (xx + ridge)) / ((xx + ridge) * (yy + ridge) - xy * xy)
    freed = min(len(whitened), 2)  # axes, each of which costs one in log odds, as in Akaike's criterion
    return Innovations(measurements.channel, whitened, statistic / 2 - freed)

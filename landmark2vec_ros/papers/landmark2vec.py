"""Landmark2Vec: a linear bottleneck that predicts a scan's strong landmarks from its strongest.

The cross-entropy of all training pairs depends on them only through their L × L sum, so training is exact
full-batch descent, at a cost per step that does not depend on the number of scans.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

from ..arrays import Bools, Floats
from ..errors import DegenerateError
from ..settings import TrainSettings
from ..survey import Survey
from .centroids import centroid_path, weighted_centroids
from .landmark2vec_pairs import make_pairs

EPOCH_STEPS = 5
MAX_EPOCHS = 100
START_STEPS = 200
BLOCK = 50_000  # logits computed at a time


@dataclass(frozen=True)
class Network:
    """softmax(one_hot @ positions @ weights.T + bias), as the columns of one array (L, 2 * dim + 1)."""

    parameters: Floats

    @classmethod
    def of(cls, positions: Floats, weights: Floats, bias: Floats) -> Network:
        return cls(np.column_stack([positions, weights, bias]))

    @property
    def dim(self) -> int:
        return self.parameters.shape[1] // 2

    @property
    def positions(self) -> Floats:
        """(L, dim) the first layer."""
        return self.parameters[:, : self.dim]

    @property
    def weights(self) -> Floats:
        """(L, dim) the output layer."""
        return self.parameters[:, self.dim : -1]

    @property
    def bias(self) -> Floats:
        """(L,) of the output layer."""
        return self.parameters[:, -1]


class CrossEntropy:
    """The mean loss of training pairs, from their summed targets (L, L)."""

    def __init__(self, targets: sparse.coo_matrix) -> None:
        self.targets = (targets / targets.sum()).tocsr()
        self.inputs = np.asarray(self.targets.sum(axis=1)).ravel()  # (L,) share of the pairs that each is the input of
        self.outputs = np.asarray(self.targets.sum(axis=0)).ravel()  # (L,) and its share of their targets
        self._transposed = self.targets.T.tocsr()
        used = np.flatnonzero(self.inputs)
        self._blocks = np.array_split(used, -(-len(used) * len(self.inputs) // BLOCK))

    def __call__(self, network: Network) -> tuple[float, Floats]:
        """The loss, and its gradient in the shape of the network's parameters.

        -log softmax is the log-sum-exp of a row of logits less the target's logit. That second term is linear in
        either layer. The first has the softmax for its gradient, and is taken a block of rows at a time.
        """
        dim, pull = network.dim, self.targets @ network.weights
        loss = -float((pull * network.positions).sum() + self.outputs @ network.bias)
        gradient = -np.column_stack([pull, self._transposed @ network.positions, self.outputs])
        hidden, output = np.column_stack([network.positions, np.ones(len(pull))]), network.parameters[:, dim:]
        for rows in self._blocks:
            logits = hidden[rows] @ output.T
            peak = logits.max(axis=1, keepdims=True)
            odds = np.exp(np.subtract(logits, peak, out=logits), out=logits)
            total = odds.sum(axis=1, keepdims=True)
            loss += float(self.inputs[rows] @ (np.log(total) + peak)[:, 0])
            share = self.inputs[rows, None] / total
            gradient[rows, :dim] += share * (odds @ network.weights)
            gradient[:, dim:] += odds.T @ (share * hidden[rows])
        return loss, gradient


@dataclass(frozen=True)
class Embedding:
    """A map of L landmarks up to an affine transform, and how training went."""

    positions: Floats  # (L, dim); NaN for a landmark that was never heard beside a trained one
    trained: Bools  # (L,) whether it was ever an input; the others stand at the centroid of the scans that heard them
    epochs: list[Network]  # the network after each epoch; the first epoch makes the start
    curves: dict[str, Floats]  # training and validation loss after each epoch


def embed(survey: Survey, settings: TrainSettings) -> Embedding:
    """Train Landmark2Vec on a survey's scans until the paper's stopping rule holds."""
    rng, pairs = np.random.default_rng(settings.seed), make_pairs(survey, settings.n)
    held_out = validation_split(pairs.usable, settings.validation_share, rng)
    training, validation = CrossEntropy(pairs.summed(~held_out)), CrossEntropy(pairs.summed(held_out))
    start = _start(training, settings.dim, rng)
    epochs: list[Network] = []
    losses: list[float] = []

    def end_epoch(network: Network) -> bool:
        epochs.append(network)
        losses.append(validation(network)[0])
        return should_stop(losses, settings.tau)

    end_epoch(start)
    descend(training, start, EPOCH_STEPS * MAX_EPOCHS, end_epoch=end_epoch)
    trained = training.inputs > 0
    positions = np.where(trained[:, None], epochs[-1].positions, np.nan)
    if not trained.all():
        positions[~trained] = weighted_centroids(survey, centroid_path(survey, positions))[~trained]
    curves = {
        "training loss": np.array([training(network)[0] for network in epochs]),
        "validation loss": np.array(losses),
    }
    return Embedding(positions, trained, epochs, curves)


def _start(loss: CrossEntropy, dim: int, rng: np.random.Generator) -> Network:
    """A random layout, smoothed by power iteration over the pairs, much as small first steps of descent would.

    The first long steps of L-BFGS would otherwise freeze the tangles of the random layout into the map.
    """
    links = loss.targets + loss.targets.T
    degree = (loss.inputs + loss.outputs + 1e-12)[:, None]
    layout = rng.standard_normal((len(degree), dim))
    for _ in range(START_STEPS):
        layout = layout + links @ layout / degree
        layout -= (degree * layout).sum(axis=0) / degree.sum()
        spread, axes = np.linalg.eigh(layout.T @ (degree * layout))
        layout = layout @ axes / np.sqrt(np.maximum(spread, 1e-12))
    return Network.of(layout, layout, np.log(loss.outputs + 0.1 / len(degree)))


def validation_split(usable: Bools, share: float, rng: np.random.Generator) -> Bools:
    """(S,) a random share of the scans to validate on, which leaves a usable pair on either side."""
    candidates = np.flatnonzero(usable)
    if len(candidates) < 2:
        raise DegenerateError(
            "Landmark2Vec needs scans that hold two landmarks or more; lengthen the window, or use --method auto"
        )
    held_out = rng.random(len(usable), dtype=np.float32) < share
    held_out[candidates[:2]] = False, True
    return held_out


def should_stop(losses: Sequence[float], tau: float) -> bool:
    """Equation 8: whether the last epoch's fall in validation loss is under `tau` times the largest so far."""
    falls = -np.diff(losses)
    return len(falls) > 0 and bool(falls[-1] < tau * falls.max() or falls.max() <= 0)


def descend(
    loss: CrossEntropy,
    start: Network,
    steps: int,
    *,
    freeze_positions: bool = False,
    end_epoch: Callable[[Network], bool] = lambda _: False,
) -> Network:
    """Take L-BFGS steps until `end_epoch`, which sees the network after each epoch and at the end, says to stop."""
    # A landmark's curvature goes with how often it occurs; in these units rare ones learn as fast as common ones.
    shares = np.column_stack([loss.inputs] * start.dim + [loss.outputs] * (start.dim + 1))
    unit = 1 / np.sqrt(shares + 0.1 / len(shares))
    unit[:, : start.dim] *= not freeze_positions
    latest, taken = start, 0

    def moved(step: Floats) -> Network:
        return Network(start.parameters + unit * step.reshape(unit.shape))

    def objective(step: Floats) -> tuple[float, Floats]:
        value, gradient = loss(moved(step))
        return value, (unit * gradient).ravel()

    def after_step(step: Floats) -> None:
        nonlocal latest, taken
        latest, taken = moved(step), taken + 1
        if taken % EPOCH_STEPS == 0 and end_epoch(latest):
            raise StopIteration

    options = {"maxiter": steps, "gtol": 1e-9}
    with contextlib.suppress(StopIteration):  # which scipy before 1.11 passes on
        optimize.minimize(
            objective, np.zeros(unit.size), jac=True, method="L-BFGS-B", callback=after_step, options=options
        )
    if taken % EPOCH_STEPS or not taken:
        end_epoch(latest)
    return latest

"""A map as a Landmark2Vec network in ONNX: its positions are the first layer, and the output layer is refitted."""

from __future__ import annotations

import numpy as np
from scipy import sparse, spatial

from ..arrays import Floats
from ..errors import require
from ..networks import serialize
from ..survey import Survey
from .landmark2vec import CrossEntropy, Network, descend
from .landmark2vec_pairs import make_pairs

REFIT_STEPS = 30
REFIT_LOGITS = 40_000_000  # computed in all; a large map takes fewer steps


def export_map(positions: Floats, survey: Survey | None, n: int) -> bytes:
    """The network of landmarks at `positions` (L, dim), whose contexts are those of the survey's `n` strongest."""
    return to_onnx(positions, refit_output(positions, _targets(positions, survey, n)))


def refit_output(positions: Floats, targets: sparse.coo_matrix) -> Network:
    """The network that best predicts summed targets (L, L) from these positions, less their mean.

    It starts as a Gaussian of the distance between landmarks, which a softmax of linear logits can express.
    """
    loss = CrossEntropy(targets)
    centred = positions - positions.mean(axis=0)
    squares = ((centred[targets.row] - centred[targets.col]) ** 2).sum(axis=1)
    width = float(np.sqrt(np.average(squares, weights=targets.data))) or 1.0
    scaled = centred / width
    bias = np.log(loss.outputs + 0.1 / len(positions)) - (scaled**2).sum(axis=1)
    network = Network.of(scaled, 2 * scaled, bias)
    if steps := min(REFIT_STEPS, REFIT_LOGITS // len(positions) ** 2):
        network = descend(loss, network, steps, freeze_positions=True)
    return Network.of(centred, network.weights / width, network.bias)


def to_onnx(positions: Floats, network: Network) -> bytes:
    """`landmark` (N, L) float32 one-hot -> `position` (N, dim) float64 and `context` (N, L) float32.

    `network` works on the positions less their mean. Doubles keep millimetres at UTM-sized coordinates.
    """
    onnx = require("onnx")
    helper, single, double = onnx.helper, onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
    count, dim = positions.shape
    constants = {
        "positions": positions,
        "mean": positions.mean(axis=0),
        "weights": network.weights.T,
        "bias": network.bias,
    }
    nodes = [
        helper.make_node("Cast", ["landmark"], ["one_hot"], to=double),
        helper.make_node("MatMul", ["one_hot", "positions"], ["position"]),
        helper.make_node("Sub", ["position", "mean"], ["centred"]),
        helper.make_node("MatMul", ["centred", "weights"], ["product"]),
        helper.make_node("Add", ["product", "bias"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"], axis=1),
        helper.make_node("Cast", ["probabilities"], ["context"], to=single),
    ]
    outputs = {"position": (double, dim), "context": (single, count)}
    return serialize("landmark2vec", nodes, {"landmark": (single, count)}, outputs, constants)


def _targets(positions: Floats, survey: Survey | None, n: int) -> sparse.coo_matrix:
    """The survey's summed targets or, where it has no pairs, each landmark's nearest neighbours."""
    if survey is not None and (pairs := make_pairs(survey, n)).usable.any():
        return pairs.summed(pairs.usable)
    count = len(positions)
    ranks = list(range(2, min(n, count) + 1)) or [1]
    neighbours = spatial.cKDTree(positions).query(positions, ranks)[1].ravel()
    return sparse.coo_matrix(
        (np.ones(len(neighbours)), (np.repeat(np.arange(count), len(ranks)), neighbours)), (count, count)
    )

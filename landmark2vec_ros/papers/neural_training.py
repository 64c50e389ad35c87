"""Training and exporting the neural localizer: one hidden ReLU layer from a measurement vector to a position.

After "Neural Network Architectures for Location Estimation in the Internet of Things".
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import require
from ..landmark_map import LandmarkMap
from ..localization.crb import hidden_width
from ..models.signals.rss import DECIBELS
from ..networks import serialize
from ..radio_map.places import Placed
from .neural import INPUT, NETWORK, OUTPUT

RULE_LANDMARKS = 4  # that the rule's width serves; each as many again take as many neurons again
WIDEST = 128
MAX_ENTRIES = 8_000_000  # training scans times landmarks
BATCH = 128
STEPS, FEWEST_STEPS, STEP_ENTRIES = 1500, 200, 400_000  # steps times landmarks
RATE = 0.02
JITTER = 0.6  # of the noise, added to readings so that a small survey is not learned by heart
NOISE_ROWS = 384  # of that noise, drawn once and reused
DROPPED = 0.05  # share of the readings hidden for the same reason, where scans have many
ESTIMATED, REDRAWN = 0.25, 0.06  # weights, against a known position, of an estimated one and of the model's scan there


@dataclass(frozen=True)
class Network:
    """position = relu(((level - centre) / spread) @ hidden + hidden_bias) @ output + output_bias."""

    logarithmic: bool  # whether a level is the value in decibels
    unheard: float  # the level that stands for no reading
    lowest: float  # levels are clipped to those that training saw
    highest: float
    centre: Floats  # (L,)
    spread: float
    hidden: Floats  # (L, P)
    hidden_bias: Floats  # (P,)
    output: Floats  # (P, D)
    output_bias: Floats  # (D,)


def default_width(landmark_map: LandmarkMap) -> int:
    """The paper's rule for this site's channel and size, repeated where there are more landmarks than it serves."""
    model = landmark_map.model
    distance = max(float(np.linalg.norm(np.ptp(landmark_map.positions, axis=0))), 10.0)
    exponent = float(np.median(np.abs(model.gradient(slice(None), np.array(distance))))) * distance / DECIBELS
    rule = hidden_width(exponent, model.noise, distance)
    return min(rule * math.ceil(len(landmark_map.ids) / RULE_LANDMARKS), WIDEST)


def train_network(landmark_map: LandmarkMap, placed: Placed, width: int, rng: np.random.Generator) -> Network:
    """Fit to the known positions, and for other scans to the map's estimates and its signal model."""
    model, count, dim = landmark_map.model, len(landmark_map.ids), landmark_map.dim
    level, position, weight = _examples(landmark_map, placed, rng)
    heard = np.isfinite(level)
    faintest, median = np.percentile(level[heard], [99 if model.signal.metric else 1, 50]).tolist()
    level[~heard] = unheard = faintest + 0.1 * (faintest - median)
    centre = level.mean(axis=0)
    spread = float(np.sqrt(level.var(axis=0).sum() / math.sqrt(count))) + model.noise / 10
    origin, extent = position.mean(axis=0), float(position.std(axis=0).max()) or 1.0

    inputs, silence = (level - centre) / np.float32(spread), (unheard - centre) / np.float32(spread)
    targets = ((position - origin) / extent).astype(np.float32)
    jitter = rng.standard_normal((NOISE_ROWS + BATCH, count), dtype=np.float32) * (JITTER * model.noise / spread)
    kept = rng.random(jitter.shape) > (DROPPED if heard.sum(axis=1).mean() > 2 * RULE_LANDMARKS else 0.0)
    steps = int(np.clip(STEP_ENTRIES // count, FEWEST_STEPS, STEPS))

    def batches() -> Iterator[tuple[Floats, Floats]]:
        for step, rows in enumerate(rng.choice(len(level), (steps, BATCH), p=weight / weight.sum())):
            noise = slice(step % NOISE_ROWS, step % NOISE_ROWS + BATCH)
            yield np.where(heard[rows] & kept[noise], inputs[rows] + jitter[noise], silence), targets[rows]

    start: list[Floats] = [
        rng.normal(0, count**-0.25, (count, width)),
        rng.normal(0, 0.5, width),
        rng.normal(0, 0.1 / math.sqrt(width), (width, dim)),
        np.zeros(dim),
    ]
    hidden, hidden_bias, output, output_bias = _descend(start, batches(), steps)
    output, output_bias = output.astype(float) * extent, output_bias.astype(float) * extent + origin
    logarithmic = not model.signal.metric and model.signal.unit != model.signal.level_unit
    preprocessing = logarithmic, unheard, float(level.min()), float(level.max()), centre, spread
    return Network(*preprocessing, hidden, hidden_bias, output, output_bias)


def _descend(start: list[Floats], batches: Iterator[tuple[Floats, Floats]], steps: int) -> list[Floats]:
    """The weights and biases that minimize the mean distance to the targets, over `steps` batches.

    Adam is written out because importing `torch.optim` takes longer than all of the training.
    """
    torch = require("torch")
    flat = torch.tensor(np.concatenate([part.ravel() for part in start]), dtype=torch.float32, requires_grad=True)
    momentum, energy = torch.zeros_like(flat), torch.zeros_like(flat)

    def layers() -> list[Any]:
        pieces = flat.split([part.size for part in start])
        return [piece.view(part.shape) for piece, part in zip(pieces, start, strict=True)]

    for step, (inputs, targets) in enumerate(batches):
        hidden, hidden_bias, output, output_bias = layers()
        activation = torch.addmm(hidden_bias, torch.from_numpy(inputs).float(), hidden).relu()
        error = torch.addmm(output_bias, activation, output) - torch.from_numpy(targets)
        (gradient,) = torch.autograd.grad(error.norm(dim=1).mean(), flat)
        with torch.no_grad():
            momentum.lerp_(gradient, 0.1)
            energy.lerp_(gradient.square(), max(0.01, 1 / (step + 1)))
            flat.addcdiv_(momentum, energy.sqrt() + 1e-8, value=-RATE * (1 - step / steps))
    return [layer.detach().numpy() for layer in layers()]


def to_onnx(network: Network) -> bytes:
    """The network with its preprocessing. The last layer is in doubles, which keep millimetres at UTM coordinates."""
    onnx = require("onnx")
    helper, single, double = onnx.helper, onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
    singles = ["unheard", "lowest", "highest", "centre", "spread", "hidden", "hidden_bias"]
    constants = {name: np.array(getattr(network, name), dtype=np.float32) for name in singles}
    constants |= {"output": network.output, "output_bias": network.output_bias}
    if network.logarithmic:
        constants["decibels"] = np.array(DECIBELS, dtype=np.float32)
        to_level = [("Log", [INPUT], "logarithm"), ("Mul", ["logarithm", "decibels"], "level")]
    else:
        to_level = [("Identity", [INPUT], "level")]
    first_layer = [
        ("IsNaN", [INPUT], "missing"),
        ("Where", ["missing", "unheard", "level"], "filled"),
        ("Clip", ["filled", "lowest", "highest"], "clipped"),
        ("Sub", ["clipped", "centre"], "centred"),
        ("Div", ["centred", "spread"], "scaled"),
        ("Gemm", ["scaled", "hidden", "hidden_bias"], "excitation"),
        ("Relu", ["excitation"], "activation"),
    ]
    nodes = [helper.make_node(kind, inputs, [name]) for kind, inputs, name in to_level + first_layer]
    nodes += [
        helper.make_node("Cast", ["activation"], ["precise"], to=double),
        helper.make_node("MatMul", ["precise", "output"], ["offset"]),
        helper.make_node("Add", ["offset", "output_bias"], [OUTPUT]),
    ]
    inputs, outputs = {INPUT: (single, len(network.centre))}, {OUTPUT: (double, len(network.output_bias))}
    return serialize(NETWORK, nodes, inputs, outputs, constants)


def _examples(landmark_map: LandmarkMap, placed: Placed, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Levels (N, L) with NaN for unheard, positions (N, D), and how often (N,) to draw each.

    A scan at an estimated position comes twice: as it was, and with the readings that the model gives exactly there.
    """
    model = landmark_map.model
    placed = placed.sample(MAX_ENTRIES // (2 * len(landmark_map.ids)), rng)
    estimated = placed.take(np.flatnonzero(placed.sigma > 0))
    distance = estimated.distances(landmark_map)
    redrawn = model.predict(estimated.survey.landmark, distance) + model.spread(distance) * rng.standard_normal(
        len(distance)
    )
    surveys = (
        replace(placed.survey, value=model.signal.level(placed.survey.value)),
        replace(estimated.survey, value=redrawn),
    )
    level = np.vstack([survey.matrix().astype(np.float32) for survey in surveys])
    position = np.vstack([placed.base, estimated.base])[:, : landmark_map.dim]
    trust = np.where(placed.sigma > 0, ESTIMATED, 1.0)
    return level, position, np.concatenate([trust, np.full(len(estimated.sigma), REDRAWN)])

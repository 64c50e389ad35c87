"""Training and exporting the network of Ihsan et al., "Neural Network Architectures for Location Estimation in the
Internet of Things": one hidden ReLU layer from a measurement vector to a position."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..errors import require
from ..landmark_map import LandmarkMap
from ..signals.rss import DECIBELS
from .crb import hidden_width
from .field_places import Placed
from .neural import INPUT, OUTPUT

OPSET, IR_VERSION = 13, 7  # those of ONNX 1.8
RULE_LANDMARKS = 4  # that the rule's width serves; each as many again take as many neurons again
WIDEST = 128
MAX_ENTRIES = 8_000_000  # training scans times landmarks
BATCH = 128
STEPS, FEWEST_STEPS, STEP_ENTRIES = 1500, 200, 400_000  # steps times landmarks
RATE = 0.02
JITTER = 0.4  # of the noise, added to readings so that a small survey is not learned by heart
DROPPED = 0.05  # share of the readings hidden, likewise
REDRAWN = 0.25  # weight of readings drawn from the signal model, against the real ones at an estimated position


@dataclass(frozen=True)
class Network:
    """position = relu(((level - centre) / spread) @ hidden + hidden_bias) @ output + output_bias."""

    logarithmic: bool  # whether a level is the value in decibels
    unheard: float  # the level that stands for no reading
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
    model, count = landmark_map.model, len(landmark_map.ids)
    level, position, weight = _examples(landmark_map, placed, rng)
    heard = np.isfinite(level)
    levels = level[heard]
    faintest = float(np.percentile(levels, 99 if model.signal.metric else 1))
    unheard = faintest + 0.1 * (faintest - float(np.median(levels)))
    level[~heard] = unheard
    centre = level.mean(axis=0)
    spread = float(np.sqrt(((level - centre) ** 2).mean() * math.sqrt(count))) + model.noise / 10
    origin, extent = position.mean(axis=0), float(position.std(axis=0).max()) or 1.0

    torch = require("torch")
    shapes = [(count, width), (width,), (width, landmark_map.dim), (landmark_map.dim,)]
    scales = [count**-0.25, 0.5, 0.1 / math.sqrt(width), 0.0]
    start = np.concatenate(
        [scale * rng.standard_normal(math.prod(shape)) for shape, scale in zip(shapes, scales, strict=True)]
    )
    flat = torch.tensor(start, dtype=torch.float32, requires_grad=True)
    momentum, energy = torch.zeros_like(flat), torch.zeros_like(flat)

    def layers() -> list:  # type: ignore[type-arg]
        return [
            part.view(shape) for part, shape in zip(flat.split([math.prod(s) for s in shapes]), shapes, strict=True)
        ]

    inputs, silence = (level - centre) / np.float32(spread), (unheard - centre) / np.float32(spread)
    targets = torch.from_numpy(((position - origin) / extent).astype(np.float32))
    jitter = rng.standard_normal((4 * BATCH, count), dtype=np.float32) * np.float32(JITTER * model.noise / spread)
    kept = rng.random(jitter.shape) > DROPPED * (heard.sum(axis=1).mean() > 2 * RULE_LANDMARKS)
    steps = int(np.clip(STEP_ENTRIES // count, FEWEST_STEPS, STEPS))
    for step, rows in enumerate(rng.choice(len(level), (steps, BATCH), p=weight / weight.sum()), start=1):
        noise = slice(step % (3 * BATCH), step % (3 * BATCH) + BATCH)
        batch = torch.from_numpy(np.where(heard[rows] & kept[noise], inputs[rows] + jitter[noise], silence))
        hidden, hidden_bias, output, output_bias = layers()
        error = torch.addmm(output_bias, torch.addmm(hidden_bias, batch, hidden).relu(), output) - targets[rows]
        (gradient,) = torch.autograd.grad(error.norm(dim=1).mean(), flat)
        with torch.no_grad():  # Adam, by hand because importing torch.optim takes longer than all the training
            momentum.lerp_(gradient, 0.1)
            energy.lerp_(gradient.square(), max(0.01, 1 / step))
            flat.addcdiv_(momentum, energy.sqrt() + 1e-8, value=-RATE * (1 - step / steps))
    hidden, hidden_bias, output, output_bias = (layer.detach().numpy() for layer in layers())
    output, output_bias = output.astype(float) * extent, output_bias.astype(float) * extent + origin
    return Network(model.signal.name == "size", unheard, centre, spread, hidden, hidden_bias, output, output_bias)


def to_onnx(network: Network) -> bytes:
    """The network with its preprocessing. The last layer is in doubles, which keep millimetres at UTM coordinates."""
    onnx = require("onnx")
    helper, single, double = onnx.helper, onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
    singles = ["unheard", "centre", "spread", "hidden", "hidden_bias"]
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
        ("Sub", ["filled", "centre"], "centred"),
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
    graph = helper.make_graph(
        nodes,
        "localizer",
        [helper.make_tensor_value_info(INPUT, single, ["N", len(network.centre)])],
        [helper.make_tensor_value_info(OUTPUT, double, ["N", len(network.output_bias)])],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, producer_name="landmark2vec_ros", opset_imports=opsets, ir_version=IR_VERSION)
    return model.SerializeToString()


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
    position = np.vstack([placed.position, estimated.position])[:, : landmark_map.dim]
    trust = np.where(placed.sigma > 0, 0.25, 1.0)
    return level, position, np.concatenate([trust, np.full(len(estimated.sigma), 0.25 * REDRAWN)])

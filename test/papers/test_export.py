"""The ONNX model of a map."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from landmark2vec_ros.papers.export import export_map, refit_output, to_onnx
from landmark2vec_ros.papers.landmark2vec import CrossEntropy, embed
from landmark2vec_ros.papers.landmark2vec_pairs import make_pairs
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate

DRIVE = simulate(SimulationSettings(scans=3000, speed=10.0))
POSITIONS = DRIVE.site.landmarks.positions[:, :2]
PAIRS = make_pairs(DRIVE.survey, 4)


def run(model, count):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return session.run(["position", "context"], {"landmark": np.eye(count, dtype=np.float32)})


def test_onnxruntime_gives_what_torch_gives():
    network = refit_output(POSITIONS, PAIRS.summed(PAIRS.usable))
    position, context = run(to_onnx(POSITIONS, network), 30)
    hidden = torch.eye(30, dtype=torch.float64) @ torch.tensor(network.positions)
    expected = torch.nn.functional.linear(hidden, torch.tensor(network.weights), torch.tensor(network.bias)).softmax(1)
    assert position == pytest.approx(hidden.numpy() + POSITIONS.mean(axis=0))
    assert context == pytest.approx(expected.numpy(), abs=1e-6)


def test_the_refitted_output_layer_predicts_nearly_as_well_as_free_training():
    targets = PAIRS.summed(PAIRS.usable)
    loss, free = CrossEntropy(targets), embed(DRIVE.survey, TrainSettings()).epochs[-1]
    assert loss(refit_output(POSITIONS, targets))[0] < loss(free)[0] + 0.1 < np.log(30) - 0.5


def test_utm_coordinates_lose_no_digit_and_change_no_context():
    far = POSITIONS + np.array([691_234.567, 5_334_321.891])
    (position, context), (_, near_context) = (run(export_map(p, DRIVE.survey, 4), 30) for p in (far, POSITIONS))
    assert (position == far).all()
    assert context == pytest.approx(near_context, abs=1e-4)


def test_without_pairs_the_context_is_the_nearest_landmarks():
    context = run(export_map(np.column_stack([np.arange(12.0), np.zeros((12, 2))]), None, 3), 12)[1]
    assert context[6, 4:9].sum() > 0.9


@pytest.mark.parametrize("count", [1, 2])
def test_the_smallest_maps_are_valid_models_of_an_old_version(count):
    model = export_map(np.zeros((count, 2)), None, 4)
    parsed = onnx.load_from_string(model)
    onnx.checker.check_model(parsed, full_check=True)
    assert (parsed.ir_version, parsed.opset_import[0].version) == (7, 13)
    assert run(model, count)[1].sum(axis=1) == pytest.approx(1)

"""Landmark2Vec is the paper's network, trained on summed targets."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.errors import DegenerateError
from landmark2vec_ros.geometry import align
from landmark2vec_ros.mapping.ranking import strongest
from landmark2vec_ros.papers import landmark2vec
from landmark2vec_ros.papers.landmark2vec import CrossEntropy, Network, embed, should_stop, validation_split
from landmark2vec_ros.papers.landmark2vec_pairs import make_pairs
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import Site
from landmark2vec_ros.survey import Scan, Survey


def vectors(pairs):
    inputs, targets = np.eye(pairs.landmarks)[pairs.centre], np.zeros((len(pairs.centre), pairs.landmarks))
    np.add.at(targets, (np.arange(len(targets))[:, None], pairs.context), pairs.weight)
    return inputs[pairs.usable], targets[pairs.usable]


def scattered(count, **settings):
    site, rng = Site.make(SimulationSettings(**settings)), np.random.default_rng(0)
    return site, site.observe(np.pad(rng.uniform(0, 40, (count, 2)), ((0, 0), (0, 2))), rng)


def test_the_papers_six_landmark_example():
    inputs, targets = vectors(make_pairs(Survey.from_matrix("size", np.array([[1.0, 2, 8, 4, 3, 1]])), n=4))
    assert inputs.tolist() == [[0, 0, 1, 0, 0, 0]]
    assert targets[0] == pytest.approx([0, 2 / 9, 0, 4 / 9, 3 / 9, 0])


@pytest.mark.parametrize(("signal", "values"), [("rss", [-80, -40, -60]), ("range", [9, 1, 3]), ("size", [1, 9, 3])])
def test_the_nearest_landmark_is_the_input_for_every_signal(signal, values):
    inputs, targets = vectors(make_pairs(Survey.from_matrix(signal, np.array([values], dtype=float)), n=4))
    assert inputs.tolist() == [[0, 1, 0]]
    assert targets[0, 2] > targets[0, 0] > targets[0, 1] == 0


def test_a_scan_with_one_landmark_gives_no_pair():
    survey = Survey.build("size", "abc", np.array([0, 0, 1, 3, 5]), np.array([0, 1, 1, 1, 2]), np.arange(1.0, 6))
    assert make_pairs(survey, n=3).usable.tolist() == [False, False, False, True]


@given(st.lists(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 50)), max_size=9), min_size=1, max_size=8))
def test_the_strongest_are_distinct_landmarks_in_order(scans):
    readings = np.array([reading for scan in scans for reading in scan], dtype=int).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, scans)])
    landmark, strength = strongest(Survey.build("size", "abcdef", starts, readings[:, 0], 1.0 * readings[:, 1]), 3)
    for row, scan in enumerate(scans):
        best = dict(sorted(scan))
        expected = sorted(best.values(), reverse=True)[:3]
        assert strength[row].tolist() == expected + [0] * (3 - len(expected))
        assert [best[name] for name in dict.fromkeys(landmark[row, : len(expected)].tolist())] == expected


@pytest.mark.parametrize(("scans", "dim"), [(60, 2), (900, 3)])
def test_summed_targets_give_the_loss_and_gradient_of_the_per_sample_network(scans, dim, monkeypatch):
    monkeypatch.setattr(landmark2vec, "BLOCK", 200)
    pairs = make_pairs(scattered(scans, reach=8.0)[1], n=4)
    network = Network(np.random.default_rng(1).standard_normal((30, 2 * dim + 1)))
    layers = [torch.tensor(part, requires_grad=True) for part in (network.positions, network.weights, network.bias)]
    inputs, targets = map(torch.tensor, vectors(pairs))
    plain = torch.nn.functional.cross_entropy(inputs @ layers[0] @ layers[1].T + layers[2], targets)
    plain.backward()

    loss, gradient = CrossEntropy(pairs.summed(pairs.usable))(network)
    assert loss == pytest.approx(plain.item(), rel=1e-12)
    assert gradient == pytest.approx(np.column_stack([layer.grad for layer in layers]), abs=1e-12)


@pytest.mark.parametrize(
    ("losses", "stops"),
    [
        ([5], False),
        ([5, 4], False),
        ([5, 4, 3.8], False),
        ([5, 4, 3.95], True),
        ([5, 4.9, 3, 2.9], True),
        ([5, 6], True),
    ],
)
def test_training_stops_when_the_fall_in_loss_is_under_tau_times_the_largest(losses, stops):
    assert should_stop(losses, tau=0.1) == stops


def test_a_larger_tau_stops_sooner_and_at_the_first_epoch_that_meets_the_rule():
    survey = scattered(5000)[1]
    early, late = (embed(survey, TrainSettings(tau=tau)).curves["validation loss"] for tau in (0.5, 0.0))
    assert len(early) < len(late)
    assert [should_stop(early[: epoch + 1], 0.5) for epoch in range(len(early))] == [False] * (len(early) - 1) + [True]


def test_the_validation_share_is_held_out():
    held_out = validation_split(np.ones(10_000, dtype=bool), 0.3, np.random.default_rng(0))
    assert held_out.mean() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("signal", ["rss", "size"])
def test_the_papers_circle_comes_out_in_order(signal):
    site, survey = scattered(50_000, layout="circle", signal=signal, gain_spread=0.0)
    found = embed(survey, TrainSettings(tau=0.1)).positions
    x, y = (align(found, site.landmarks.positions[:, :2], "affine")(found) - 20).T
    assert (np.diff(np.argsort(np.arctan2(y, x))) % 30 == 1).all()


def test_a_landmark_that_is_never_the_strongest_stands_among_the_scans_that_heard_it():
    matrix = scattered(3000, signal="size")[1].matrix()
    faint = np.where(matrix.argmax(axis=1) == 7, 0.01, np.nan)
    embedding = embed(Survey.from_matrix("size", np.column_stack([matrix, faint])), TrainSettings())
    assert not embedding.trained[30]
    assert (
        np.linalg.norm(embedding.positions[30] - embedding.positions[7]) < np.ptp(embedding.positions, axis=0).max() / 2
    )


def test_scans_of_single_landmarks_are_refused():
    with pytest.raises(DegenerateError, match="two landmarks or more"):
        embed(Survey.from_scans("rss", [Scan.of({name: -50.0}) for name in "abcabc"]), TrainSettings())

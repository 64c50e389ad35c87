"""Landmark2Vec on the summed targets, beside the paper's training in plain torch: 50 epochs at a batch of 256."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np
import torch

from landmark2vec_ros.papers.landmark2vec import CrossEntropy, Network, embed, validation_split
from landmark2vec_ros.papers.landmark2vec_pairs import Pairs, make_pairs
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import Site
from landmark2vec_ros.survey import Survey

from .harness import Row, best_time

EPOCHS, BATCH = 50, 256
TARGET = 100  # times faster, on the large input
EXTENT = 100.0


def scattered_scans(count: int, **site: object) -> tuple[Survey, np.ndarray]:
    """Scans from uniformly random spots of a site with 30 landmarks, and where those stand (30, 2)."""
    made, rng = Site.make(SimulationSettings(extent=EXTENT, **site)), np.random.default_rng(0)
    spots = np.pad(rng.uniform(0, EXTENT, (count, 2)), ((0, 0), (0, 2)))
    return made.observe(spots, rng), made.landmarks.positions[:, :2]


def train_per_sample(pairs: Pairs, chosen: np.ndarray) -> Iterator[tuple[float, Network]]:
    """The seconds spent so far, and the network, after each epoch of Adam. Making the tensors is not counted."""
    torch.manual_seed(0)
    count = pairs.landmarks
    inputs = torch.eye(count)[pairs.centre[chosen].astype(int)]
    context, weight = torch.from_numpy(pairs.context[chosen]).long(), torch.from_numpy(pairs.weight[chosen]).float()
    targets = torch.zeros_like(inputs).scatter_add_(1, context, weight)
    model = torch.nn.Sequential(torch.nn.Linear(count, 2, bias=False), torch.nn.Linear(2, count))
    optimizer, seconds = torch.optim.Adam(model.parameters()), 0.0
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            optimizer.step()
        seconds += time.perf_counter() - start
        first, weights, bias = (layer.detach().double().numpy() for layer in model.parameters())
        yield seconds, Network.of(first.T, weights, bias)


def compare(count: int, target: int | None) -> Iterator[Row]:
    """Both sides train on the same pairs, and are scored by the same loss on them. Our times include the pairs."""
    survey, settings = scattered_scans(count)[0], TrainSettings()
    pairs = make_pairs(survey, settings.n)
    training = ~validation_split(pairs.usable, settings.validation_share, np.random.default_rng(settings.seed))
    loss = CrossEntropy(pairs.summed(training))
    peer_times, peer_losses = np.array([(spent, loss(net)[0]) for spent, net in train_per_sample(pairs, training)]).T

    for name, tau in (("to convergence", 0.0), ("to the stopping rule", settings.tau)):
        ours = embed(survey, TrainSettings(tau=tau)).curves["training loss"][-1]
        seconds = best_time(lambda tau=tau: embed(survey, TrainSettings(tau=tau)), 5)
        ratio = peer_times[-1] / seconds
        yield Row(
            f"{count:,} vectors, {name}",
            f"{seconds:.3f} s, loss {ours:.5f}",
            f"{EPOCHS} epochs: {peer_times[-1]:.1f} s, loss {peer_losses[-1]:.5f}",
            f"{ratio:.0f}× faster",
            bool(ratio >= target and ours <= peer_losses[-1]) if target and not tau else None,
        )
    epoch = int(np.argmax(peer_losses <= peer_losses[-1] + 0.001))
    seconds = best_time(lambda: embed(survey, TrainSettings(tau=0.0)), 5)
    yield Row(
        f"{count:,} vectors, time to that loss",
        f"{seconds:.3f} s",
        f"within 0.001 of it after {epoch + 1} epochs: {peer_times[epoch]:.1f} s",
        f"{peer_times[epoch] / seconds:.0f}× faster",
    )


def run() -> Iterator[Row]:
    torch.set_num_threads(1)  # with more, the peer's small batches only get slower
    yield from compare(10_000, None)
    yield from compare(1_000_000, TARGET)

"""The neural localizer's error against the width of its hidden layer, beside the bound and maximum likelihood.

The set-up is ours: four receivers at the corners of a 100 m square, 3 m above a vehicle that is anywhere in it, a
path-loss exponent of 3, and 20,000 labelled scans. It writes docs/images/neural_width.png.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from landmark2vec_ros import LandmarkMap, Points, Survey
from landmark2vec_ros.arrays import Floats
from landmark2vec_ros.landmark_map import Layer
from landmark2vec_ros.localization.crb import hidden_width, position_bound
from landmark2vec_ros.models import SIGNALS, SignalModel
from landmark2vec_ros.networks import open_session
from landmark2vec_ros.papers.neural import INPUT, OUTPUT
from landmark2vec_ros.papers.neural_training import to_onnx, train_network
from landmark2vec_ros.radio_map.places import Placed
from landmark2vec_ros.simulation import Site

from .harness import ROOT, Row

SIDE, HEIGHT, GAIN, EXPONENT = 100.0, 3.0, -30.0, 3.0
PAPER_WIDTHS = {3.0: 12, 5.0: 9, 8.0: 7}  # by noise in dB
WIDTHS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 20, 48)
TRAINING_SCANS, TEST_SCANS = 20_000, 2000
FIGURE = ROOT / "docs" / "images" / "neural_width.png"


@dataclass(frozen=True)
class Outcome:
    """RMS errors at one noise, m."""

    network: dict[int, float]  # by width
    likelihood: float
    bound: float


def run() -> Iterator[Row]:
    outcomes = {noise: _experiment(noise) for noise in PAPER_WIDTHS}
    _draw(outcomes)
    for noise, outcome in outcomes.items():
        ours, papers, errors = hidden_width(EXPONENT, noise, SIDE), PAPER_WIDTHS[noise], outcome.network
        yield Row(
            f"Hidden width at {noise:.0f} dB",
            f"{ours} neurons: {errors[ours]:.1f} m RMS; {WIDTHS[-1]}: {errors[WIDTHS[-1]]:.1f} m",
            f"the paper's {papers}: {errors[papers]:.1f} m",
            f"maximum likelihood {outcome.likelihood:.1f} m; bound {outcome.bound:.1f} m",
        )


def _experiment(noise: float) -> Outcome:
    rng = np.random.default_rng(0)
    receivers = Points(tuple("ABCD"), np.array([(x, y, HEIGHT) for x in (0, SIDE) for y in (0, SIDE)]))
    model = SignalModel(SIGNALS["rss"], np.full(4, GAIN), np.full(4, EXPONENT), noise)
    site = Site(receivers, model, reach=np.nan, bearings=False)
    landmark_map = LandmarkMap(receivers.ids, receivers.positions, np.zeros(4), np.arange(4), (Layer.of(model),))
    path, truth = (np.pad(rng.uniform(0, SIDE, (count, 2)), ((0, 0), (0, 2))) for count in (TRAINING_SCANS, TEST_SCANS))
    placed, later = Placed(site.observe(path, rng), path, np.zeros(len(path))), site.observe(truth, rng)

    def rms(found: Floats) -> float:
        return float(np.sqrt(((found[:, :2] - truth[:, :2]) ** 2).sum(axis=1).mean()))

    network = {}
    for width in WIDTHS:
        session = open_session(to_onnx(train_network(landmark_map, placed, width, rng)))
        network[width] = rms(session.run([OUTPUT], {INPUT: later.matrix().astype(np.float32)})[0])
    bound = float(np.sqrt((position_bound(landmark_map, truth[:, :3]) ** 2).mean()))
    return Outcome(network, rms(_maximum_likelihood(landmark_map, later)), bound)


def _maximum_likelihood(landmark_map: LandmarkMap, survey: Survey) -> Floats:
    """The likeliest point of a 1 m grid over the square, under the true Gaussian noise."""
    axis = np.arange(SIDE + 1)
    grid = np.stack(np.meshgrid(axis, axis, [0.0]), axis=-1).reshape(-1, 3)
    expected = landmark_map.model.predict(slice(None), cdist(grid, landmark_map.positions))
    return grid[cdist(survey.matrix(), expected).argmin(axis=1)]


def _draw(outcomes: dict[float, Outcome]) -> None:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    for axes, (noise, outcome) in zip(figure.subplots(1, len(outcomes), sharey=True), outcomes.items(), strict=True):
        ours, papers = hidden_width(EXPONENT, noise, SIDE), PAPER_WIDTHS[noise]
        axes.plot(WIDTHS, list(outcome.network.values()), ".-", label="network")
        axes.axhline(outcome.likelihood, color="tab:orange", label="maximum likelihood")
        axes.axhline(outcome.bound, color="black", linestyle="--", label="Cramér-Rao bound")
        axes.plot(ours, outcome.network[ours], "o", color="tab:red", label="our rule")
        axes.plot(papers, outcome.network[papers], "s", color="tab:green", ms=11, mfc="none", label="the paper's width")
        axes.set(title=f"{noise:.0f} dB", xlabel="hidden neurons", xscale="log", ylim=(0, 52))
        axes.set_xticks([1, 2, 4, 8, 16, 32], ["1", "2", "4", "8", "16", "32"])
    figure.axes[0].set_ylabel("RMS position error, m")
    figure.axes[0].legend()
    FIGURE.parent.mkdir(exist_ok=True)
    figure.savefig(FIGURE, dpi=90)

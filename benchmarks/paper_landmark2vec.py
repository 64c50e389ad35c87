"""Experiments 1 and 2 of the Landmark2Vec paper, and its figure of validation loss against SSME.

The paper does not state its site, noise or n. Here the site is 100 m square, scans are uniformly random, gains are
equal, and the noise is 4 dB or 5 % of a size.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from landmark2vec_ros.geometry import align
from landmark2vec_ros.papers.landmark2vec import embed
from landmark2vec_ros.settings import TrainSettings

from .harness import ROOT, Row
from .landmark2vec import scattered_scans

SCANS = 1_000_000
FIGURE = ROOT / "docs" / "images" / "paper_landmark2vec.png"
MODELS = {"rss": "path loss", "size": "inverse linear"}


def matched(positions: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return align(positions, truth, "affine")(positions)


def ssme(positions: np.ndarray, truth: np.ndarray) -> float:
    return float(((matched(positions, truth) - truth) ** 2).sum())


def run() -> Iterator[Row]:
    figure = Figure((13, 4), constrained_layout=True)
    circle, loss, error = figure.subplots(1, 3)

    survey, truth = scattered_scans(SCANS, layout="circle", gain_spread=0.0)
    found = embed(survey, TrainSettings(tau=0.1, validation_share=0.2))
    x, y = (matched(found.positions, truth) - truth.mean(axis=0)).T
    ordered = bool((np.diff(np.argsort(np.arctan2(y, x))) % len(x) == 1).all())
    summary = f"SSME {ssme(found.positions, truth):.0f} m² after {len(found.epochs)} epochs"
    yield Row(
        "Experiment 1: circle of 30",
        summary,
        "in order after 50 epochs",
        "in order" if ordered else "out of order",
        ordered,
    )
    circle.plot(*found.positions.T, "o")
    for number, position in enumerate(found.positions):
        circle.annotate(str(number), position, (4, 3), textcoords="offset points", fontsize=8)
    circle.set(title="Experiment 1: the learned circle", aspect="equal")

    for signal, name in MODELS.items():
        survey, truth = scattered_scans(SCANS, signal=signal, gain_spread=0.0)
        stopped, whole = (embed(survey, TrainSettings(tau=tau, validation_share=0.8)) for tau in (0.025, 0.0))
        errors = np.array([ssme(network.positions, truth) for network in whole.epochs])
        last, epochs = len(stopped.epochs), 1 + np.arange(len(errors))
        yield Row(
            f"Experiment 2: {name}",
            f"SSME {errors[last - 1]:.0f} m² ({np.sqrt(errors[last - 1] / len(truth)):.1f} m RMS) after {last} epochs",
            "about equal for both models",
            f"least {errors.min():.0f} m² at epoch {errors.argmin() + 1}; {errors[-1]:.0f} m² at {len(errors)}",
        )
        for axes, curve in ((loss, whole.curves["validation loss"]), (error, errors)):
            (line,) = axes.plot(epochs, curve, label=name)
            axes.plot(last, curve[last - 1], "o", color=line.get_color())
    loss.set(title="Experiment 2: validation loss", xlabel="epoch (dots: the stopping rule)")
    error.set(title="Experiment 2: SSME (m²)", xlabel="epoch")
    loss.legend()
    FIGURE.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURE, dpi=90)

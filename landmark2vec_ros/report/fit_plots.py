"""How the fit went: signal against distance, residuals by landmark, training curves, and errors against sigma."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..mapping.residuals import Residuals
from .canvas import BLUE, MUTED, ORANGE, RED, TEAL, label, legend
from .map_plots import CROWDED, unit

BINS = (90, 60)
SHOWN = 30  # landmarks whose residuals are drawn


def draw_signal(axes: Axes, landmark_map: LandmarkMap, data: Residuals) -> None:
    """The density of readings by distance, each as a landmark of typical gain would give it, under the model."""
    model = landmark_map.model
    gain, slope = np.median(model.gain), np.median(model.slope)
    level = data.level - model.gain[data.landmark] + gain
    (near, far), (low, high) = (np.quantile(values, [0.0005, 0.9995]) for values in (data.distance, level))
    counts, x, y = np.histogram2d(data.distance, level, BINS, [(0, far), (low, high)])
    norm = LogNorm(0.3, counts.max() + 1)
    extent = x[0], x[-1], y[0], y[-1]
    axes.imshow(counts.T, cmap="Blues", norm=norm, origin="lower", extent=extent, aspect="auto", interpolation="none")
    distance = np.linspace(near, far, 200)
    axes.plot(distance, gain + slope * model.signal.falloff(distance), color=ORANGE, label="model", scaley=False)
    axes.plot([], [], "s", color=BLUE, label="readings")
    axes.set(xlabel=f"distance on the map ({unit(landmark_map)})", ylabel=f"level ({model.signal.level_unit})")
    legend(axes)


def draw_residuals(axes: Axes, landmark_map: LandmarkMap, data: Residuals) -> None:
    """Quantiles of the residuals of the landmarks that fit worst, worst first."""
    quantiles = data.quantiles(data.residual, [0.05, 0.25, 0.5, 0.75, 0.95])
    worst = np.argsort(-data.mean(np.abs(data.residual)), kind="stable")[: min(SHOWN, np.count_nonzero(data.counts))]
    ids, place, (lowest, low, middle, high, highest) = (
        [landmark_map.ids[row] for row in worst],
        np.arange(len(worst)),
        quantiles[:, worst],
    )
    colours = [RED if name in landmark_map.quality.suspect else BLUE for name in ids]
    axes.vlines(place, lowest, highest, colors=colours, lw=1)
    axes.vlines(place, low, high, colors=colours, lw=5)
    axes.plot([], [], color=BLUE, lw=1, label="5 to 95 %")
    axes.plot([], [], color=BLUE, lw=5, label="middle half")
    axes.plot(place, middle, "_", color="white", ms=5)
    axes.set_xticks([])
    for column, name in enumerate(ids):  # far quicker than tick labels
        below = axes.get_xaxis_transform()
        axes.text(column, -0.015, label(name, 9), rotation=90, ha="center", va="top", fontsize=7, transform=below)
    axes.set_ylabel(f"reading less model ({landmark_map.model.signal.level_unit.replace('dBm', 'dB')})")
    legend(axes)


def draw_curves(axes: Axes, curves: Mapping[str, Floats]) -> None:
    """Losses by step."""
    axes.set_prop_cycle(color=[BLUE, ORANGE, TEAL, RED, MUTED])
    for name, losses in curves.items():
        axes.plot(1 + np.arange(len(losses)), losses, marker="o" if len(losses) < 30 else "", ms=3, label=name)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="epoch or step", ylabel="loss")
    legend(axes)


def draw_calibration(axes: Axes, sigma: Floats, errors: Floats) -> None:
    """Each landmark's true error (N,) against the sigma (N,) that the map gave it."""
    top = 1.05 * max(sigma.max(), errors.max(), 1e-9)
    axes.plot([0, top], [0, top], color=ORANGE, lw=1, label="error equals sigma")
    axes.plot(sigma, errors, "o", color=BLUE, ms=4, alpha=0.7, mew=0, label="landmark", rasterized=len(sigma) > CROWDED)
    axes.set(xlabel="sigma (m)", ylabel="error (m)", xlim=(0, top), ylim=(0, top))
    legend(axes)

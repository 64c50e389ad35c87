"""The site from above: the map, its coverage, and the truth beside it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import LogNorm, to_rgba
from matplotlib.ticker import FormatStrFormatter

from ..arrays import Bools, Floats, Ints
from ..evaluation import Evaluation
from ..kinds import kinds_of
from ..landmark_map import LandmarkMap
from ..localization.crb import coverage
from ..mapping.residuals import radius
from .canvas import BLUE, INK, MUTED, ORANGE, RED, TEAL, label, legend

KINDS = (("o", BLUE), ("^", "#8e44ad"), ("s", "#b8860b"), ("D", "#1b7f5c"), ("v", MUTED))  # marker and colour
PATH_POINTS = 4000
LEAP = 20  # times the mean step: a gap in the recording, which no line is drawn across
CROWDED = 150  # landmarks past which they are drawn small, unnamed and as pixels
LABEL_CELL = (0.1, 0.03)  # of the site's longer side; one name to a cell


def unit(landmark_map: LandmarkMap) -> str:
    return "m" if landmark_map.scale_known else "map units"


def draw_map(axes: Axes, landmark_map: LandmarkMap, path: Floats, joined: Bools) -> None:
    """Landmarks with their sigma, and the path (S, 2+), as a line through the scans (S,) `joined` to the one before."""
    positions, crowded = landmark_map.positions[:, :2], len(landmark_map.ids) > CROWDED
    _draw_path(axes, path, joined, TEAL, "robot")
    diameter = 2 * landmark_map.sigma
    overlap = (landmark_map.sigma**2).sum() / (radius(positions) ** 2 + 1e-12)  # circles on a typical spot
    style = {"facecolor": to_rgba(BLUE, 0.15 / (1 + overlap)), "edgecolor": to_rgba(BLUE, 0.2), "linewidth": 0.5}
    circles = EllipseCollection(diameter, diameter, 0, units="xy", offsets=positions, rasterized=crowded, **style)
    circles.set_offset_transform(axes.transData)
    axes.add_collection(circles, autolim=False)
    size = 2 if crowded else 5
    _draw_kinds(axes, landmark_map, np.arange(len(positions)), positions, "landmark, in a circle of radius sigma", size)
    doubted = positions[[name in landmark_map.quality.suspect for name in landmark_map.ids]]
    if len(doubted):
        axes.plot(*doubted.T, "o", color=RED, ms=size, label="in doubt", rasterized=crowded)
    _draw_names(axes, landmark_map.ids, positions)
    _finish(axes, unit(landmark_map))
    legend(axes)


def draw_coverage(axes: Axes, landmark_map: LandmarkMap) -> None:
    """The Cramér-Rao bound on a single fix, over the site."""
    grid = coverage(landmark_map)
    bound = np.ma.masked_invalid(grid.bound)
    if bound.count():
        low, high = np.quantile(bound.compressed(), [0.01, 0.95])
        extent = grid.x[0], grid.x[-1], grid.y[0], grid.y[-1]
        norm = LogNorm(low, max(high, 1.5 * low))
        image = axes.imshow(bound, cmap="viridis_r", norm=norm, origin="lower", extent=extent, interpolation="none")
        ticks = np.geomspace(low, max(high, 1.5 * low), 5)
        bar = axes.figure.colorbar(image, ax=axes, ticks=ticks, format=FormatStrFormatter("%.2g"), pad=0.03)
        bar.set_label(f"least RMS error ({unit(landmark_map)})")
        bar.minorticks_off()
    crowded = len(landmark_map.ids) > CROWDED
    axes.plot(
        *landmark_map.positions[:, :2].T,
        "o",
        color="white",
        mec=INK,
        mew=0.5,
        ms=1.5 if crowded else 4,
        rasterized=crowded,
    )
    axes.grid(False)
    _finish(axes, unit(landmark_map))


def draw_truth(
    axes: Axes, landmark_map: LandmarkMap, evaluation: Evaluation, path: Floats | None, true_path: Floats | None
) -> None:
    """Each landmark's estimate joined to its true position, with paths (S, 2+), all in the truth's frame."""
    crowded, truth = len(evaluation.ids) > CROWDED, evaluation.truth[:, :2]
    rows = np.array([landmark_map.index[name] for name in evaluation.ids])
    estimate = evaluation.transforms[evaluation.fair](landmark_map.positions[rows])
    if true_path is not None:
        _draw_path(axes, true_path, np.ones(len(true_path), dtype=bool), MUTED, "true path")
    if path is not None:
        _draw_path(axes, path, np.zeros(len(path), dtype=bool), TEAL, "estimated path")
    misses = list(np.stack([estimate[:, :2], truth], axis=1))
    axes.add_collection(LineCollection(misses, colors=MUTED, linewidths=0.7, rasterized=crowded))
    size = 2 if crowded else 5
    axes.plot(
        *truth.T, "o", color=ORANGE, mfc="white", mew=1.3, ms=1.7 * size, label="true landmark", rasterized=crowded
    )
    _draw_kinds(axes, landmark_map, rows, estimate, "estimate", 0.9 * size)
    _draw_names(axes, evaluation.ids, truth)
    _finish(axes, "m")
    legend(axes)


def _draw_kinds(axes: Axes, landmark_map: LandmarkMap, rows: Ints, places: Floats, alone: str, size: float) -> None:
    """Some of the map's rows (N,) at places (N, 2+), by their kinds' names, or by the name `alone` if there is one."""
    kinds = kinds_of(landmark_map)
    for (kind, own), (marker, colour) in zip(kinds.items(), KINDS, strict=False):
        x, y = places[np.isin(rows, own), :2].T
        name = label(kind) if len(kinds) > 1 else alone
        axes.plot(x, y, marker, color=colour, ms=size, label=name, rasterized=len(rows) > CROWDED)


def _draw_path(axes: Axes, path: Floats, joined: Bools, colour: str, name: str) -> None:
    if not np.isfinite(path[:, 0]).any():
        return
    rows = np.arange(0, len(path), -(-len(path) // PATH_POINTS))
    if joined.any():
        steps = np.nan_to_num(np.linalg.norm(np.diff(path[rows, :2], axis=0), axis=1))
        leaps = steps > LEAP * steps.mean()
        breaks = 1 + np.flatnonzero(leaps | (np.diff(np.cumsum(~joined)[rows]) > 0))
        axes.plot(*np.insert(path[rows, :2], breaks, np.nan, axis=0).T, color=colour, lw=0.8, alpha=0.8, label=name)
    else:
        axes.plot(*path[rows, :2].T, ".", color=colour, ms=3, mew=0, alpha=0.6, label=name, rasterized=True)


def _draw_names(axes: Axes, ids: Sequence[str], positions: Floats) -> None:
    if len(ids) > CROWDED:
        return
    cell = (np.ptp(positions, axis=0).max() or 1.0) * np.array(LABEL_CELL) * [max(map(len, map(label, ids))) / 14, 1]
    named: list[Floats] = []
    for name, position in zip(ids, positions, strict=True):
        if not named or (np.abs(np.array(named) - position) > cell).any(axis=1).all():
            axes.annotate(label(name), tuple(position), (5, 3), textcoords="offset points", fontsize=7)
            named.append(position)


def _finish(axes: Axes, length: str) -> None:
    axes.set_aspect("equal", adjustable="datalim")
    axes.locator_params(nbins=6)
    axes.set(xlabel=f"x ({length})", ylabel=f"y ({length})")

"""Map from signal strength, trusting the likelihood as far as the site obeys the model.

In open space the likeliest layout is the best. Behind walls it is not: it spends the width of a corridor on explaining
them, and the best of several local optima is little better than the rest. The more the residuals persist from scan to
scan, the more the result is an average of the tries, with each landmark at its strongest readings.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...geometry import Transform, align, spanned_dimensions
from ...mapping.calibration import with_model
from ...mapping.estimate import Estimate
from ...mapping.framing import transformed
from ...mapping.stated import stated_model
from ...models.signals.rss import DECIBELS
from ...papers.centroids import centroid_path, weighted_centroids
from ...progress import Progress
from ...settings import UNSET, TrainSettings
from ...smoother.priors import ANCHOR_SIGMA
from ...survey import Survey
from .bending import bend, known_path, spline
from .blocks import width
from .layout import Layout, refine
from .trials import Trials, sample, surveyed, trust, try_starts
from .uncertainty import sampling_sigma

TERMS, STEPS = 600_000, 300  # scans times landmarks in the last fit, and its length
PEAK = 4.0  # the power of the strengths that picks out a landmark's strongest readings
CENTRAL = 3.0  # and a scan's nearest landmarks
HEDGE = 0.3  # share of each of two model-free estimates in the map of an open but shadowed site
OPEN_SLACK = 2.0  # the likeliest layout of an open site is hardly bent, so known points mostly move it
LEAST_ERROR = (0.02, 0.25)  # in units of the layout: what a stochastic fit leaves, and what shadowing does
LINKED = 0.85  # share of the spline in the path of a walled site


def fit_variational(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress) -> Estimate:
    """Place the landmarks and scans of a survey of RSS, with any anchors (L, 3) and known positions."""
    rng, dim = np.random.default_rng(settings.seed), settings.dim
    known = known_path(survey, dim)
    given = np.vstack([known, anchors[:, :dim]])[:, :2]
    metric = spanned_dimensions(given[np.isfinite(given[:, 0])]) > 0
    held = anchors.copy() if metric else np.full_like(anchors, np.nan)
    if metric and dim == 2:
        held[np.isnan(held[:, 2]), 2] = settings.landmark_height

    rows = sample(survey, max(int(TERMS / width(survey)), 8 * len(survey.ids)), rng)
    fitted, unstated = survey.take(rows), replace(settings, gain=UNSET, noise=UNSET)
    estimate = _place(fitted, held, unstated, rng, progress)
    if not metric:
        estimate = _in_rough_metres(estimate, fitted, anchors, settings)
    estimate = with_model(fitted, estimate, settings)

    path, path_sigma = np.full((len(survey), 4), np.nan), np.full(len(survey), np.nan)
    path[rows], path_sigma[rows] = estimate.path, estimate.path_sigma
    placed = survey.has_position
    path[placed], path[placed, 2], path_sigma[placed] = survey.known[placed], 0.0, 0.0
    path[placed, :dim] = known[placed]
    return replace(estimate, path=path, path_sigma=path_sigma)


def _place(
    survey: Survey, anchors: Floats, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> Estimate:
    dim, trials = settings.dim, try_starts(survey, anchors, settings, rng, progress)
    progress("refining the map", 0.0)
    known, walled = known_path(survey, dim), trials.walled
    if walled < 1:
        layout, bending = _in_the_open(survey, anchors, trials, settings)
    if walled > 0:
        averaged, bending = _behind_walls(survey, anchors, trials)
        layout = averaged if walled == 1 else layout.toward(averaged, walled)
    layout = replace(
        layout,
        positions=np.where(np.isnan(anchors[:, :dim]), layout.positions, anchors[:, :dim]),
        path=np.where(np.isnan(known), layout.path, known),
        heights=np.where(np.isnan(anchors[:, 2]), layout.heights, anchors[:, 2]),
    )

    estimate, anchored = layout.estimate(survey, settings), np.isfinite(anchors[:, 0])
    scatter = layout.unit * trials.scatter * max(trials.shadowed, np.sqrt(trials.scans / len(survey)))
    warped = np.hypot(scatter, np.nan_to_num(bending))
    least = np.interp(trials.shadowed, (0, 1), LEAST_ERROR) * layout.unit
    sigma = np.sqrt(sampling_sigma(survey, estimate, anchored, dim) ** 2 + warped**2 + least**2)
    progress("refining the map", 1.0)
    return replace(
        estimate,
        sigma=np.where(anchored, ANCHOR_SIGMA, sigma),
        path_sigma=np.hypot(layout.path_sigma, centroid_path(survey, warped[:, None], CENTRAL)[:, 0]),
        curves={"likeliest start": trials.losses} | ({"final fit": layout.losses} if len(layout.losses) else {}),
        figures={"shadowed_share": trials.share},
    )


def _in_the_open(survey: Survey, anchors: Floats, trials: Trials, settings: TrainSettings) -> tuple[Layout, float]:
    """The likeliest layout, hedged as far as the site is shadowed, and the error that the known points leave in it.

    A few known points pull too weakly to turn and scale a whole layout, so `bend` sets the frame, and they then join
    the fit to shape it.
    """
    known, belief = known_path(survey, settings.dim), trust(survey, trials.shadowed)
    layout, error = Layout.around(survey, trials.positions), 0.0
    if surveyed(survey):
        layout = refine(survey, layout, anchors, known, settings, belief, STEPS)
    else:
        layout = refine(survey, layout, anchors * np.nan, known * np.nan, settings, belief, STEPS)
        if given := np.isfinite(anchors[:, 0]).sum() + survey.has_position.sum():
            framed, error = bend(survey, anchors, layout, OPEN_SLACK)
            error /= np.sqrt(given)
            layout = refine(survey, framed, anchors, known, settings, belief, STEPS // 2)
            back = align(layout.positions, framed.positions, "similarity")
            layout = replace(layout, positions=back(layout.positions), path=back(layout.path))
    positions = layout.positions
    for other in (weighted_centroids(survey, layout.path, PEAK + 1), trials.starts):
        hedge = replace(layout, positions=align(other, layout.positions, "similarity")(other))
        hedge = hedge if survey.has_position.any() else bend(survey, anchors, hedge)[0]
        positions = positions + HEDGE * trials.shadowed * (hedge.positions - layout.positions)
    return replace(layout, positions=positions), error


def _behind_walls(survey: Survey, anchors: Floats, trials: Trials) -> tuple[Layout, float]:
    """Scans at the centroids of what they hear and landmarks at their strongest readings, bent onto the known points.

    The error that this leaves is taken as half that at a known point left out, whose neighbours are twice as far.
    """
    layout, error = Layout.around(survey, trials.positions, CENTRAL), np.nan
    if not surveyed(survey):
        peaks = replace(layout, positions=weighted_centroids(survey, layout.path, PEAK))
        layout, error = bend(survey, anchors, peaks)
        if linked := spline(survey, layout.path.shape[1]):
            layout, error = layout.toward(replace(layout, path=linked[0]), LINKED), linked[1]
    known = known_path(survey, layout.path.shape[1])
    path = np.where(np.isnan(known), layout.path, known)
    return replace(layout, positions=weighted_centroids(survey, path, PEAK), path=path), error / 2


def _in_rough_metres(estimate: Estimate, survey: Survey, anchors: Floats, settings: TrainSettings) -> Estimate:
    """Scaled so that the gain is the stated or the typical one, and shifted onto a lone known point, if any."""
    model, dim = estimate.model, settings.dim
    excess = np.median(model.gain) - stated_model(survey.signal, 1, settings).gain[0]
    scale = float(np.exp(-excess / (DECIBELS * model.slope.mean())))
    source = scale * np.vstack([estimate.positions, estimate.path[:, :3]])[:, :dim]
    target = np.vstack([anchors[:, :dim], known_path(survey, dim)])
    given = np.isfinite(target[:, 0])
    shift = (np.nan_to_num(target) - source)[given] if given.any() else -source[: len(anchors)]
    return transformed(estimate, Transform(scale * np.eye(dim), shift.mean(axis=0)))

"""Map from signal strength, trusting the likelihood as far as the site obeys the model.

In open space the likeliest layout is the best. Behind walls it is not: it spends the width of a corridor on explaining
them, and the best of several local optima is little better than the rest. Where the residuals persist from scan to
scan, the result is an average of the tries, with each landmark at its strongest readings.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...geometry import Transform, align, spanned_dimensions
from ...mapping.calibration import with_model
from ...mapping.estimate import Estimate
from ...mapping.framing import transformed
from ...mapping.residuals import Residuals, radius
from ...mapping.stated import stated_model
from ...models.signals.rss import DECIBELS
from ...papers.centroids import centroid_path, weighted_centroids
from ...progress import Progress
from ...settings import UNSET, TrainSettings
from ...smoother.priors import ANCHOR_SIGMA
from ...survey import Survey
from .bending import bend, known_path, onto_known, spline
from .blocks import width
from .layout import PEAK, Layout, refine
from .trials import sample, surveyed, try_starts

TERMS, STEPS = 600_000, 300  # scans times landmarks in the last fit, and its length
WALLED = 0.215  # the shadowed share above which a site has walls or floors
OPEN_SLACK = 3.0  # the likeliest layout of an open site is hardly bent, so known points mostly move it
UNBENT = 0.4  # weight of a spline through anchors alone, which straightens a layout but shrinks what lies past them
SHADOW_ERROR = 0.8  # of the typical distance, were one landmark heard at a time and half its variance explained
LEAST_ERROR = (0.02, 0.25)  # in units of the layout: what a stochastic fit leaves, and what shadowing does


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
    placed = survey.has_position & ~(path_sigma < survey.known_sigma)  # unless the readings improved on it
    path[placed, :3], path[placed, :dim] = 0.0, known[placed]
    path[:, 3], path_sigma[placed] = survey.known[:, 3], np.nan_to_num(survey.known_sigma[placed])
    return replace(estimate, path=path, path_sigma=path_sigma)


def _place(
    survey: Survey, anchors: Floats, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> Estimate:
    dim, trials = settings.dim, try_starts(survey, anchors, settings, rng, progress)
    progress("refining the map", 0.0)
    layout = Layout.around(survey, trials.positions)
    if trials.share < WALLED:
        layout, bending = _in_the_open(survey, anchors, layout, settings, trials.shadowed)
    else:
        layout, bending = _behind_walls(survey, anchors, layout)
    layout = replace(
        layout,
        positions=np.where(np.isnan(anchors[:, :dim]), layout.positions, anchors[:, :dim]),
        heights=np.where(np.isnan(anchors[:, 2]), layout.heights, anchors[:, 2]),
    )

    estimate, anchored = layout.estimate(survey, settings), np.isfinite(anchors[:, 0])
    scatter = layout.unit * trials.scatter * max(trials.shadowed, np.sqrt(trials.scans / len(survey)))
    warped = np.hypot(scatter, np.nan_to_num(bending))
    shadows = _shadow_sigma(survey, estimate, layout, trials.shadowed)
    sigma = np.sqrt(_sampling_sigma(survey, estimate, dim) ** 2 + warped**2 + shadows**2)
    points = np.vstack([anchors[anchored, :2], survey.known[survey.has_position, :2]])
    if spanned_dimensions(points):  # each is matched to the layout only that well, which turns the frame
        lever = np.linalg.norm(layout.positions[:, :2] - points.mean(axis=0), axis=1) / radius(points)
        sigma = np.hypot(sigma, np.median(sigma) * lever / np.sqrt(2 * len(points)))
    progress("refining the map", 1.0)
    return replace(
        estimate,
        sigma=np.where(anchored, ANCHOR_SIGMA, sigma),
        path_sigma=np.hypot(layout.path_sigma, centroid_path(survey, warped[:, None], PEAK)[:, 0]),
        curves={"likeliest start": trials.losses} | ({"final fit": layout.losses} if len(layout.losses) else {}),
        figures={"shadowed_share": trials.share},
    )


def _in_the_open(
    survey: Survey, anchors: Floats, start: Layout, settings: TrainSettings, shadowed: float
) -> tuple[Layout, float]:
    """The likeliest layout, and the error that the known points leave in it.

    A few known points pull too weakly to turn and scale a whole layout, so `bend` sets the frame, and they then join
    the fit to shape it.
    """
    known = known_path(survey, settings.dim)
    if surveyed(survey):
        return refine(survey, start, anchors, known, settings, shadowed, STEPS), 0.0
    free = refine(survey, start, anchors * np.nan, known * np.nan, settings, shadowed, STEPS)
    if not (given := np.isfinite(anchors[:, 0]).sum() + survey.has_position.sum()):
        return free, 0.0
    framed, error = bend(survey, anchors, free, OPEN_SLACK)
    shaped = refine(survey, framed, anchors, known, settings, shadowed, STEPS // 3)
    back = align(shaped.positions, framed.positions, "similarity")
    path = np.where(shaped.path_sigma[:, None] > 0, back(shaped.path), shaped.path)
    return replace(shaped, positions=back(shaped.positions), path=path), error / np.sqrt(given)


def _behind_walls(survey: Survey, anchors: Floats, layout: Layout) -> tuple[Layout, float]:
    """Scans at the centroids of what they hear and landmarks at their strongest readings, bent onto the known points.

    The error that this leaves is taken as half that at a known point left out, whose neighbours are twice as far.
    """
    error = np.nan
    if not surveyed(survey):
        peaks = replace(layout, positions=weighted_centroids(survey, layout.path, PEAK))
        layout, error = bend(survey, anchors, peaks)
        if linked := spline(survey, anchors, layout.path.shape[1]):
            share = 1.0 if survey.has_position.any() else UNBENT
            layout = replace(layout, path=layout.path + share * (linked[0] - layout.path))
            error += share * (linked[1] - error)
    layout = onto_known(survey, layout)
    return replace(layout, positions=weighted_centroids(survey, layout.path, PEAK)), error / 2


def _shadow_sigma(survey: Survey, estimate: Estimate, layout: Layout, shadowed: float) -> Floats:
    """(L,) the RMS error from shadows as large as the site, which move a landmark and leave no residual.

    It grows with the readings' distance and their unexplained variance, and with how far a landmark is from its
    strongest readings.
    """
    data, heard = Residuals.of(survey, estimate), survey.sizes.mean()
    unexplained = 1 / max(data.explained, 0.1) - 1
    variance = SHADOW_ERROR**2 * np.median(data.distance) ** 2 * unexplained / heard
    rival = ((weighted_centroids(survey, layout.path, PEAK) - layout.positions) ** 2).sum(axis=1) / 2
    least = np.interp(shadowed, (0, 1), LEAST_ERROR) * layout.unit
    return np.maximum(least, shadowed * np.sqrt(variance + rival))


def _sampling_sigma(survey: Survey, estimate: Estimate, dim: int) -> Floats:
    """(L,) the RMS error that independent noise leaves, were each landmark's readings from all around it."""
    offset = estimate.positions[survey.landmark] - estimate.path[survey.scan, :3]
    gradient = estimate.model.linearize(survey.landmark, offset)[1][:, :dim]
    blurred = (gradient**2).sum(axis=1) * estimate.path_sigma[survey.scan] ** 2 + estimate.model.noise**2
    information = np.bincount(survey.landmark, (gradient**2).sum(axis=1) / blurred, len(survey.ids))
    return dim / np.sqrt(information + 1 / (radius(estimate.positions[:, :dim]) + 1e-6) ** 2)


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

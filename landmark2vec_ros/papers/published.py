"""The paper's three methods as estimates, each with a signal model and a sigma, so that any localizer can use them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import DegenerateError
from ..geometry import align, spanned_dimensions
from ..mapping.anchors import with_heights
from ..mapping.calibration import with_model
from ..mapping.estimate import Estimate
from ..mapping.ranking import strongest
from ..mapping.residuals import Residuals, grouped_quantiles, radius
from ..mapping.stated import stated_model
from ..models.geometry import sensor_position
from ..progress import Progress
from ..settings import TrainSettings
from ..smoother.priors import ANCHOR_SIGMA
from ..survey import Survey
from .centroids import weighted_centroids
from .landmark2vec import embed
from .multilateration import locate_landmarks, locate_scans

ROUNDS = 4  # of fitting the model, then the positions


def by_landmark2vec(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress) -> Estimate:
    """The embedding, taken onto the known points by equation 4, or else scaled to what the readings suggest."""
    if len(anchors) < 3:
        raise DegenerateError("Landmark2Vec needs three landmarks or more to lay out; use --method auto")
    progress("Landmark2Vec", 0.0)
    embedding, dim = embed(survey, settings), settings.dim
    landmark, strength = strongest(survey, settings.n)
    weight = strength * np.isfinite(embedding.positions[landmark, 0])
    total = weight.sum(axis=1, keepdims=True)
    path = (weight[:, None] @ np.nan_to_num(embedding.positions)[landmark])[:, 0] / np.where(total > 0, total, np.nan)

    source, target = np.vstack([embedding.positions, path]), np.vstack([anchors, survey.known[:, :3]])
    known = np.isfinite(source[:, 0] + target[:, 0])
    target = with_heights(target[known], settings)[:, :dim]
    model = stated_model(survey.signal, len(anchors), settings)
    if span := spanned_dimensions(target):
        points = align(source[known], target, "affine" if span == dim else "similarity")(source)
    else:
        measured = model.distance(survey.landmark, survey.value)
        mapped = np.linalg.norm(embedding.positions[survey.landmark] - path[survey.scan], axis=1)
        points = source * np.median(measured) / max(np.nanmedian(mapped), 1e-9)
    positions = with_heights(
        np.where(np.isfinite(anchors[:, :dim]), anchors[:, :dim], points[: len(anchors)]), settings
    )
    path = np.pad(points[len(anchors) :], ((0, 0), (0, 4 - dim)), constant_values=np.nan)
    estimate = Estimate(positions, np.zeros(len(positions)), model, path, np.zeros(len(path)), curves=embedding.curves)

    estimate = with_model(survey, estimate, settings)
    located, spread = locate_scans(survey, estimate.model, positions, dim)
    path[:, :dim] = np.where(np.isfinite(located) & (survey.sizes > dim)[:, None], located, path[:, :dim])
    path = np.where(survey.has_position[:, None], survey.known, path)
    estimate = with_model(survey, replace(estimate, path=path), settings)
    # The embedding is not a fit to the model, so all that the model leaves unexplained counts as distortion.
    sigma = radius(positions) * np.sqrt(1 - Residuals.of(survey, estimate).explained)
    return replace(
        estimate,
        sigma=np.where(np.isfinite(anchors[:, 0]), ANCHOR_SIGMA, np.where(embedding.trained, sigma, radius(positions))),
        path_sigma=np.where(survey.has_position, 0.0, np.hypot(np.nan_to_num(spread), sigma / 2)),
        figures={"epochs": len(embedding.epochs)},
    )


def from_known_poses(survey: Survey, anchors: Floats, settings: TrainSettings, progress: Progress) -> Estimate:
    """Weighted centroids (equation 2) or multilateration, as `settings.method` says, from the scans at known poses.

    A sigma holds the distance to what other means give: multilateration for a centroid, and for multilateration
    the same from the stronger half of the readings. That shows the bias which no covariance does.
    """
    progress(settings.method, 0.0)
    dim, count, anchored = settings.dim, len(anchors), np.isfinite(anchors[:, 0])
    sensors = sensor_position(survey.known[survey.scan], survey.mount)
    if np.isnan(sensors[:, 0]).all():
        raise DegenerateError(f"--method {settings.method} needs known positions; give --poses, or use --method auto")

    def placed(found: Floats, fallback: Floats) -> Floats:
        found = np.pad(
            np.where(np.isfinite(found), found, fallback[:, :dim]), ((0, 0), (0, 3 - dim)), constant_values=np.nan
        )
        return with_heights(np.where(np.isfinite(anchors), anchors, found), settings)

    def multilaterate(estimate: Estimate, centres: Floats) -> tuple[Floats, Floats]:
        centres = centres - np.array([0, 0, dim == 2]) * estimate.positions[survey.landmark]
        shared = replace(estimate.model, gain=np.full(count, np.median(estimate.model.gain)))
        free_gain = not shared.signal.metric and bool(np.isnan(settings.gain))
        return locate_landmarks(survey, shared, centres, dim, free_gain=free_gain)

    centroids = weighted_centroids(survey, sensor_position(survey.known, np.zeros((len(survey), 3))))
    centroids = placed(centroids[:, :dim], centroids)
    path_sigma = np.where(survey.has_position, 0.0, np.nan)
    model = stated_model(survey.signal, count, settings)
    central = with_model(survey, Estimate(centroids, np.zeros(count), model, survey.known, path_sigma), settings)
    lateral = replace(central, model=replace(model, noise=central.model.noise)) if model.signal.metric else central
    for _ in range(ROUNDS):
        found, spread = multilaterate(lateral, sensors)
        lateral = with_model(survey, replace(lateral, positions=placed(found, centroids)), settings)

    seen, strength = np.isfinite(sensors[:, 0]), model.signal.strength(survey.value)
    near = strength >= grouped_quantiles(strength[seen], survey.landmark[seen], count, [0.5])[0, survey.landmark]
    from_near = placed(multilaterate(lateral, np.where(near[:, None], sensors, np.nan))[0], centroids)
    sigma = np.hypot(spread, np.linalg.norm(from_near - lateral.positions, axis=1))
    sigma = np.where(np.isfinite(sigma), sigma, radius(sensors))
    if settings.method == "wcl":
        lateral, sigma = central, np.hypot(sigma, np.linalg.norm(centroids - lateral.positions, axis=1))
    return replace(lateral, sigma=np.where(anchored, ANCHOR_SIGMA, sigma))

"""What the localizers learn from a survey once its landmarks and scans are placed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..localization.batch import Located
from ..localization.single import SingleLocalizer
from ..mapping.estimate import Estimate
from ..models.geometry import length
from ..papers.neural import NETWORK
from ..papers.neural_training import default_width, to_onnx, train_network
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..survey import Survey
from .calibration import WORTHWHILE, calibrate, needed_widening, surveyed_odds
from .kriging import BLOCK, MAX_NODES, NEIGHBOURS, Kriging
from .model import RadioMap
from .places import Placed, condense

STAGE = "learning to localize"
MAX_SCANS, MAX_READINGS = 50_000, 1_500_000  # learned from
SIMULATED_REACH = 15.0  # m past the landmarks, at least, that a robot may stray where there is no survey


def learn_layers(
    landmark_map: LandmarkMap, parts: Sequence[tuple[Survey, Estimate]], settings: TrainSettings, progress: Progress
) -> LandmarkMap:
    """`learn_localizers` for each layer, from its part of the fit. Only the first gets a neural localizer."""
    layers, networks = [], landmark_map.networks
    for layer, (survey, estimate) in zip(landmark_map.layers, parts, strict=True):
        view = landmark_map.only(replace(layer, mount=np.zeros(6)))  # the part's readings have their mounts already
        view = learn_localizers(view, survey, estimate.path, estimate.path_sigma, settings, progress)
        layers.append(replace(layer, radio_map=view.radio_map))
        networks, settings = {**networks, **view.networks}, replace(settings, neural=False, hidden=0)
    return replace(landmark_map, layers=tuple(layers), networks=networks)


def learn_localizers(
    landmark_map: LandmarkMap,
    survey: Survey | None,
    path: Floats | None,
    path_sigma: Floats | None,
    settings: TrainSettings,
    progress: Progress = silent,
) -> LandmarkMap:
    """A map of one layer with its radio map and, on request, the neural localizer, from a survey on its ids.

    `path` (S, 4) places the scans, NaN where it cannot, with expected RMS errors `path_sigma` (S,).
    """
    rng, placed = np.random.default_rng(settings.seed), None
    progress(STAGE, 0.0)
    if survey is not None and path is not None and path_sigma is not None:
        usable = np.flatnonzero(np.isfinite(path[:, 0] + path_sigma) & (survey.sizes > 0))
        if len(usable) >= NEIGHBOURS:
            limit = min(MAX_SCANS, MAX_READINGS * len(survey) // len(survey.value))
            placed = Placed(survey, path, path_sigma).take(usable).sample(limit, rng)
    sigma = np.inf if placed is None else float(np.median(placed.sigma))
    placed = placed or _simulated(landmark_map, rng)
    learned = landmark_map.with_layer(radio_map=replace(learn_radio_map(landmark_map, placed, rng), path_sigma=sigma))
    if settings.neural or settings.hidden:
        progress(STAGE, 0.5)
        network = to_onnx(train_network(landmark_map, placed, settings.hidden or default_width(landmark_map), rng))
        learned = replace(learned, networks={**learned.networks, NETWORK: network})
    progress(STAGE, 1.0)
    return learned


def learn_radio_map(landmark_map: LandmarkMap, placed: Placed, rng: np.random.Generator) -> RadioMap:
    """Cells where they say more than the signal model, and what it takes to make each method's ellipses honest."""
    kriging = Kriging.learn(landmark_map, condense(landmark_map, placed, rng), rng)
    calibration = None
    if landmark_map.model.signal.fades and (calibrated := calibrate(kriging, placed, rng)):
        held_out = placed.take(calibrated[1])
        error = length(_trilaterated(landmark_map, held_out).position - held_out.base[:, : landmark_map.dim])
        if np.isnan(error).mean() > 0.1 or calibrated[2] < np.nanmean(error):
            calibration = calibrated[0]
    cells = kriging.cells(surveyed_odds(kriging)) if calibration or kriging.explained > WORTHWHILE else None
    checked = placed.sample(2 * BLOCK, rng)
    truth = checked.base[:, : landmark_map.dim]
    widening = max(1.0, needed_widening(_trilaterated(landmark_map, checked), truth, np.ones(len(truth))))
    return replace(kriging.prior, cells=cells, calibration=calibration, model_widening=widening)


def _simulated(landmark_map: LandmarkMap, rng: np.random.Generator) -> Placed:
    """A survey drawn from the signal model: mostly among the landmarks, and now and then well past them."""
    model, dim, positions = landmark_map.model, landmark_map.dim, landmark_map.positions
    low, high = positions[:, :dim].min(axis=0), positions[:, :dim].max(axis=0)
    margin = max(SIMULATED_REACH, (high - low).max() / 3) * rng.choice([0.1, 0.1, 1.0], (MAX_NODES, 1))
    spots = np.pad(rng.uniform(low - margin, high + margin), ((0, 0), (0, 3 - dim)))
    distance, landmark = cKDTree(positions).query(spots, range(1, min(2 * NEIGHBOURS, len(positions)) + 1))
    level = model.predict(landmark, distance) + model.spread(distance) * rng.standard_normal(distance.shape)
    starts, complete = np.arange(len(spots) + 1) * landmark.shape[1], np.zeros(len(spots), dtype=bool)
    value = model.signal.value(level).ravel()
    survey = Survey.build(model.signal.name, landmark_map.ids, starts, landmark.ravel(), value, complete=complete)
    return Placed(survey, np.pad(spots, ((0, 0), (0, 1))), np.full(len(spots), float(np.median(landmark_map.sigma))))


def _trilaterated(landmark_map: LandmarkMap, placed: Placed) -> Located:
    fixes, dim = SingleLocalizer(landmark_map, "trilateration").locate_all(placed.survey), landmark_map.dim
    return Located(fixes.pose[:, :dim], fixes.covariance[:, :dim, :dim])

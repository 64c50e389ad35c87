"""What the localizers learn from a survey once its landmarks and scans are placed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..localization.single import single_localizer
from ..localization.single_batch import Located, needed_widening
from ..papers.neural import NETWORK
from ..papers.neural_training import default_width, to_onnx, train_network
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..survey import Survey
from .field_learning import learn_field
from .field_places import Placed, condense
from .likelihood_cells import to_arrays
from .likelihood_learning import learn_likelihood

STAGE = "learning to localize"
MAX_READINGS = 1_500_000  # learned from
MAX_SCANS = 50_000
FEWEST_SCANS = 20  # placed; with fewer, the signal model stands in for the survey
CHECKED_SCANS = 1000
NUDGE = 10.0  # sigmas; a stated position that the fit moved further was wrong, or is in another frame
CELLS_HANDICAP = 1.2  # trilateration must be this much better to replace cells, since it forgives no receiver's gain
IMAGINED_SCANS, IMAGINED_READINGS = 4000, 40
IMAGINED_REACH = 15.0  # m past the landmarks, at least, that a robot may stray


def learn_localizers(
    landmark_map: LandmarkMap,
    survey: Survey | None,
    path: Floats | None,
    path_sigma: Floats | None,
    settings: TrainSettings,
    progress: Progress = silent,
) -> LandmarkMap:
    """The map with the localizers' arrays and network, from a survey that is numbered against its ids.

    `path` (S, 4) places the scans, NaN where it cannot, with expected RMS errors `path_sigma` (S,) that are 0 if known.
    """
    rng, placed = np.random.default_rng(settings.seed), None
    progress(STAGE, 0.0)
    if survey is not None and path is not None and path_sigma is not None and len(survey.value):
        limit = min(MAX_SCANS, MAX_READINGS * len(survey) // len(survey.value))
        placed = Placed.of(survey, path, path_sigma, limit, rng)
    if placed is None or len(placed.sigma) < FEWEST_SCANS:
        placed, surveyed = _imagined(landmark_map, rng), {}
    else:
        surveyed = {"path_sigma": np.array(np.median(placed.sigma))}  # for the tracker

    site = condense(landmark_map, placed, rng)
    learned = replace(landmark_map, arrays=surveyed | learn_field(landmark_map, site, rng))
    progress(STAGE, 0.2)
    cells = learn_likelihood(landmark_map, placed, site, rng) if landmark_map.model.signal.name == "rss" else None
    if cells and cells.error < CELLS_HANDICAP * _trilateration_error(landmark_map, placed.take(cells.held_out)):
        learned = replace(learned, arrays={**learned.arrays, **to_arrays(cells.cells, cells.calibration)})
    widenings = _widenings(learned, placed.sample(CHECKED_SCANS, rng))
    progress(STAGE, 0.7)
    network = to_onnx(train_network(landmark_map, placed, settings.hidden or default_width(landmark_map), rng))
    progress(STAGE, 1.0)
    return replace(learned, arrays={**learned.arrays, **widenings}, networks={**learned.networks, NETWORK: network})


def _imagined(landmark_map: LandmarkMap, rng: np.random.Generator) -> Placed:
    """A survey drawn from the signal model: mostly among the landmarks, and now and then well past them."""
    model, dim, positions = landmark_map.model, landmark_map.dim, landmark_map.positions
    low, high = positions[:, :dim].min(axis=0), positions[:, :dim].max(axis=0)
    margin = max(IMAGINED_REACH, 0.3 * (high - low).max()) * rng.choice([0.1, 1.0], (IMAGINED_SCANS, 1), p=[0.7, 0.3])
    spots = np.pad(rng.uniform(low - margin, high + margin), ((0, 0), (0, 3 - dim)))
    distance, landmark = cKDTree(positions).query(spots, range(1, min(IMAGINED_READINGS, len(positions)) + 1))
    level = model.predict(landmark, distance) + model.spread(distance) * rng.standard_normal(distance.shape)
    starts, complete = np.arange(len(spots) + 1) * landmark.shape[1], np.zeros(len(spots), dtype=bool)
    value = model.signal.value(level).ravel()
    survey = Survey.build(model.signal.name, landmark_map.ids, starts, landmark.ravel(), value, complete=complete)
    return Placed(survey, np.pad(spots, ((0, 0), (0, 1))), np.full(len(spots), float(np.median(landmark_map.sigma))))


def _trilateration_error(landmark_map: LandmarkMap, placed: Placed) -> float:
    found = _locate(landmark_map, "trilateration", placed)
    error = np.linalg.norm(found.position - placed.base[:, : landmark_map.dim], axis=1)
    return float(np.nanmean(error)) if np.isfinite(error).mean() > 0.9 else np.inf


def _widenings(landmark_map: LandmarkMap, placed: Placed) -> dict[str, NDArray[Any]]:
    """How much too narrow the methods' ellipses are on the survey, as where readings err together.

    A stated position is the judge wherever there is one, since the fit may have moved it toward the readings.
    """
    stated, weight = placed.survey.known[:, :3], np.ones(len(placed.sigma))
    truth = np.where(np.abs(stated - placed.base) < NUDGE * placed.sigma[:, None], stated, placed.base)[
        :, : landmark_map.dim
    ]
    return {
        f"widening_{name}": np.array(max(1.0, needed_widening(_locate(landmark_map, name, placed), truth, weight)))
        for name in ("auto", "trilateration")
    }


def _locate(landmark_map: LandmarkMap, method: str, placed: Placed) -> Located:
    fixes, dim = single_localizer(landmark_map, method).locate_all(placed.survey), landmark_map.dim
    return Located(fixes.pose[:, :dim], fixes.covariance[:, :dim, :dim])

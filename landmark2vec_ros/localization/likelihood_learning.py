"""Making the likelihood localizer's cells from a survey, and calibrating it on places that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ..arrays import Floats, Ints
from ..landmark_map import LandmarkMap
from .field_learning import Surface, grid_over
from .field_places import FOLDS, Condensed, Placed
from .likelihood import Evidence, Likelihood, posterior
from .likelihood_cells import ALWAYS, LEVEL_STEP, Calibration, Cells
from .single_batch import Batch, needed_widening

MARGIN = 0.1  # of the site's width, that the grid reaches past it
OWN_SHARE = 0.5  # of its own mean that a much repeated place keeps, beyond what kriging gives it
FADING = 3.5  # dB; scatter past this is what the cells are there to explain
LASTING = 0.4  # of the variance about the model, the most that is taken to outlast the survey
HELD_OUT_SCANS = 800
SCANS_PER_FOLD = 400
FEWEST_HELD_OUT = 10
EMPHASES = (0.0, 1.0)
FAVOURS = (-2.0, 1.0, 4.0, 7.0)
TAILS = (6.0, 12.0, 48.0)
TEMPERATURES = (0.25, 0.5, 1.0, 2.0, 4.0)
DECAY = 1.0
DEBUG = []


@dataclass(frozen=True)
class Learned:
    cells: Cells
    calibration: Calibration
    held_out: Ints  # the scans that it was calibrated on
    error: float  # its mean error on them


def learn_likelihood(
    landmark_map: LandmarkMap, placed: Placed, site: Condensed, rng: np.random.Generator
) -> Learned | None:
    """The cells and their calibration, or None if the survey has too few places to hold any out."""
    surface = Surface.learn(landmark_map, site, site.places, rng)
    complete = float(placed.survey.complete.mean() > 0.5)
    plain = Calibration(site.floor, max(min(FADING, site.noise), LEVEL_STEP), complete, (site.resolution / 4) ** 2)
    scans, evidence = _held_out_evidence(surface, _aged(placed, surface, site, rng), site, plain, rng)
    if len(scans) < FEWEST_HELD_OUT:
        return None
    truth, weight = placed.position[scans, : landmark_map.dim], 1 / (site.resolution**2 + placed.sigma[scans] ** 2)

    def error(calibration: Calibration) -> float:
        found, _ = posterior(evidence[calibration.emphasis], calibration)
        return float(np.average(np.linalg.norm(found.position - truth, axis=1), weights=weight))

    choices = product(EMPHASES, FAVOURS, TAILS, TEMPERATURES)
    best = min((replace(plain, emphasis=e, favour=f, tail=n, temperature=t) for e, f, n, t in choices), key=error)
    chosen = evidence[best.emphasis]
    widening = needed_widening(posterior(chosen, best)[0], truth, weight)
    best = replace(best, widening=widening, usual_misfit=float(np.median(chosen.misfit)))
    DEBUG[:] = [evidence, truth, weight, surface.kernel]
    return Learned(build_cells(surface, site), best, scans, error(best))


def build_cells(surface: Surface, site: Condensed) -> Cells:
    """A cell for each place, and a grid of them over the whole site, each node sounding like its nearest place."""
    landmark_map, places = surface.landmark_map, surface.places
    corners = np.vstack([places.position, landmark_map.positions])
    margin = site.resolution + MARGIN * float(
        np.ptp(corners, axis=0).min(where=np.arange(3) < landmark_map.dim, initial=np.inf)
    )
    nodes = grid_over(landmark_map, corners, margin, site.resolution)[0].reshape(-1, 3)
    gap, nearest = cKDTree(places.position).query(nodes)
    position, like = np.vstack([places.position, nodes]), np.concatenate([np.arange(len(places.count)), nearest])
    surveyed = np.arange(len(like)) < len(places.count)
    own = (OWN_SHARE * surveyed * (places.count[like] - 1) / (places.count[like] + 1)).astype(np.float32)

    levels, heard = np.empty((2, len(landmark_map.ids), len(like)), dtype=np.uint8)
    for rows in surface.blocks(len(like)):
        weights, _ = surface.weights(position[rows], like[rows])
        itself = sparse.csr_matrix((own[rows], like[rows], np.arange(len(rows) + 1)), shape=weights.shape)
        expected, departure, chance = surface.at(position[rows], sparse.diags(1 - own[rows]) @ weights + itself)
        level = (expected - site.floor) * np.minimum(chance / surface.faint, 1) + departure
        levels[:, rows] = np.clip(level / LEVEL_STEP + 0.5, 0, 255).T
        heard[:, rows] = np.minimum(chance * ALWAYS + 0.5, ALWAYS).T

    mass = 1 / (1 + (gap / site.resolution) ** 2) ** DECAY
    prior = np.concatenate([np.full(len(places.count), 1 / len(places.count)), mass / mass.sum()])
    doubt = places.sigma[like] ** 2 / landmark_map.dim
    log_prior = np.log(prior).astype(np.float32)
    return Cells(position[:, : landmark_map.dim], surveyed, log_prior, doubt.astype(np.float32), levels, heard)


def _aged(placed: Placed, surface: Surface, site: Condensed, rng: np.random.Generator) -> Placed:
    """The scans as another day might give them.

    A survey made in one go with one receiver predicts itself far better than it will predict later scans, since doors,
    people and receivers change. So noise is added until the cells explain no more than a lasting share of the scatter.
    """
    fleeting = surface.held_out_gain(rng)[0] - LASTING * site.noise**2
    noise = np.sqrt(max(fleeting, 0.0)) * rng.standard_normal(len(placed.survey.value))
    return replace(placed, survey=replace(placed.survey, value=np.clip(placed.survey.value + noise, -149.0, -1.0)))


def _held_out_evidence(
    surface: Surface, placed: Placed, site: Condensed, plain: Calibration, rng: np.random.Generator
) -> tuple[Ints, dict[float, Evidence]]:
    """Scans, and by emphasis what they say in cells that were built without their fold of the places."""
    landmark_map, fold = surface.landmark_map, site.places.fold
    crowd = np.bincount(site.place_of)[site.place_of]
    order = np.argsort(rng.random(len(crowd)) * crowd * (site.resolution**2 + placed.sigma**2))  # even over places
    scans: list[Ints] = []
    parts: dict[float, list[Evidence]] = {emphasis: [] for emphasis in EMPHASES}
    for number in range(FOLDS):
        held = order[fold[site.place_of[order]] == number][: min(SCANS_PER_FOLD, 4 * int((fold == number).sum()))]
        if not len(held) or (fold == number).all() or sum(map(len, scans)) >= HELD_OUT_SCANS:
            continue
        cells = build_cells(replace(surface, places=site.places.take(fold != number)), site)
        batches = list(Batch.of_survey(landmark_map, placed.survey.take(held)))
        scans += [held[rows] for rows, _ in batches]
        for emphasis, found in parts.items():
            likelihood = Likelihood(cells, replace(plain, emphasis=emphasis, favour=2.0), landmark_map.device)
            found += [likelihood.weigh(batch) for _, batch in batches]
    if not scans:
        return np.empty(0, dtype=int), {}
    return np.concatenate(scans), {emphasis: _joined(found) for emphasis, found in parts.items()}


def _joined(parts: list[Evidence]) -> Evidence:
    columns: list[Floats] = [
        np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)
    ]
    return Evidence(*columns)

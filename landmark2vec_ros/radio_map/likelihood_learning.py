"""Making the likelihood localizer's cells from a survey, and calibrating it on places that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..landmark_map import LandmarkMap
from ..localization.single_batch import Batch, needed_widening
from .field_learning import WORTHWHILE, Surface, grid_over
from .field_places import FOLDS, Condensed, Placed
from .likelihood import Evidence, Likelihood, posterior
from .likelihood_cells import LEVEL_STEP, Calibration, Cells, encode

MARGIN = 0.1  # of the site's width, that the grid reaches past it
ANYWHERE = 0.3  # of the grid's prior; the rest lies close to the places
OWN_SHARE = 0.5  # of its own mean that a much repeated place keeps, beyond what kriging gives it
FADING = 3.5  # dB; scatter past this is what the cells are there to explain
LASTING = 0.3  # of the variance about the model, the most that is taken to outlast the survey
SCANS_PER_FOLD, SCANS_PER_PLACE = 400, 4  # held out at most
ENOUGH_HELD_OUT, FEWEST_HELD_OUT = 800, 10
OPEN_SPACE = {"favour": 0.0, "emphasis": 0.0, "tail": 48.0}  # the model holds, and the robot may go anywhere
UNCHECKED = {"temperature": 1.6, "widening": 0.65}  # where no position can check them; that widening is then the least
UNCHECKED_OPEN_SPACE = {"temperature": 0.7, "widening": 1.0}
SYSTEMATIC = 0.2  # share of an estimated position's variance that averaging over scans does not remove
TEMPERATURES = (1.0, 0.5, 2.0, 4.0)  # times the default's
WORTH_CHANGING = 0.015  # share of the default's error that another calibration must save, past a standard error
OUTSIDE_WEIGHT = 0.1  # of a held-out scan that lies beyond all the places left, as later scans seldom will


@dataclass(frozen=True)
class Learned:
    """A calibrated localizer, and how it did."""

    cells: Cells
    calibration: Calibration
    held_out: Ints  # the scans that it was calibrated on
    error: float  # its mean error on them


def learn_likelihood(
    landmark_map: LandmarkMap, placed: Placed, site: Condensed, rng: np.random.Generator
) -> Learned | None:
    """The cells and their calibration, or None if the survey has too few places to hold any out."""
    surface, survey = Surface.learn(landmark_map, site, site.places, rng), placed.survey
    fewest = max(3.0, float(np.percentile(survey.sizes, 5)) / 2) if survey.complete.mean() > 0.5 else np.inf
    default = Calibration(site.floor, max(min(FADING, site.noise), LEVEL_STEP), fewest, (site.resolution / 4) ** 2)
    explained = surface.held_out_gain(rng)[0] / site.noise**2
    choices = _choices(default, placed, explained > WORTHWHILE)
    aged = _aged(placed, site.noise * np.sqrt(max(explained - LASTING, 0.0)), rng)
    scans, inside, evidence = _held_out_evidence(surface, aged, site, choices, rng)
    if len(scans) < FEWEST_HELD_OUT:
        return None
    truth = placed.position[scans, : landmark_map.dim]
    weight = np.where(inside, 1.0, OUTSIDE_WEIGHT) / (site.resolution**2 + placed.sigma[scans] ** 2)
    weight /= weight.sum()

    errors = [np.linalg.norm(posterior(evidence[c.emphasis], c)[0].position - truth, axis=1) for c in choices]
    block = site.places.block[site.place_of[scans]]
    changes = [_at_worst(error - (1 - WORTH_CHANGING) * errors[0], weight, block) for error in errors[1:]]
    best = int(np.argmin([0.0, *changes]))

    chosen = evidence[choices[best].emphasis]
    calibration = replace(choices[best], usual_misfit=max(float(np.median(chosen.misfit)), 0.1))
    excused = min(1 / len(np.unique(block)), 0.1)  # holding out opens wide gaps in a small survey: forgive the worst
    widening = max(needed_widening(posterior(chosen, calibration)[0], truth, weight, excused), calibration.widening)
    return Learned(build_cells(surface, site), replace(calibration, widening=widening), scans, weight @ errors[best])


def build_cells(surface: Surface, site: Condensed) -> Cells:
    """A cell for each place, and a grid of them over the whole site, each node sounding like its nearest place."""
    landmark_map, places, dim = surface.landmark_map, surface.places, surface.landmark_map.dim
    placed_well = landmark_map.sigma < np.ptp(places.position, axis=0).max() * MARGIN
    corners = np.vstack([places.position, landmark_map.positions[placed_well]])
    margin = site.resolution + MARGIN * float(np.ptp(corners[:, :dim], axis=0).min())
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
        levels[:, rows], heard[:, rows] = encode(level.T, chance.T)

    near = 1 / (1 + (gap / site.resolution) ** 2) ** 2
    mass = (1 - ANYWHERE) * near / near.sum() + ANYWHERE / len(near)
    visits = np.sqrt(places.count)
    log_prior = np.log(np.concatenate([visits / visits.sum(), mass]))
    misplaced = places.heard @ landmark_map.sigma**2 / places.heard.sum(axis=1)
    doubt = np.minimum(places.sigma**2, SYSTEMATIC * places.sigma**2 + misplaced)[like] / dim
    return Cells(position[:, :dim], surveyed, log_prior.astype(np.float32), doubt.astype(np.float32), levels, heard)


def _choices(default: Calibration, placed: Placed, shadowed: bool) -> list[Calibration]:
    """The calibrations that this survey can tell apart, the one to beat first."""
    survey = placed.survey
    if not survey.odometry and np.mean(placed.sigma > 0) > 0.5:
        # Positions inferred from the very readings would agree best with an overconfident localizer.
        return [replace(default, **(UNCHECKED if shadowed else OPEN_SPACE | UNCHECKED_OPEN_SPACE))]
    styles = [default]
    if len(np.unique(placed.position, axis=0)) > len(survey) / 2:  # a drive, not stops chosen to cover the site
        styles.append(replace(default, **OPEN_SPACE))
    return [replace(style, temperature=heat * style.temperature) for style, heat in product(styles, TEMPERATURES)]


def _aged(placed: Placed, noise: float, rng: np.random.Generator) -> Placed:
    """The scans as another day might give them, with so much more noise in dB.

    A survey made in one go with one receiver predicts itself far better than it will predict later scans, since doors,
    people and receivers change. The noise takes back what the cells explain beyond a lasting share of the scatter.
    """
    value = placed.survey.value + noise * rng.standard_normal(len(placed.survey.value))
    return replace(placed, survey=replace(placed.survey, value=np.clip(value, -149.0, -1.0)))


def _held_out_evidence(
    surface: Surface, placed: Placed, site: Condensed, choices: list[Calibration], rng: np.random.Generator
) -> tuple[Ints, Bools, dict[float, Evidence]]:
    """Scans, whether each lies among the places of the other folds, and by emphasis what it says in their cells."""
    landmark_map, fold = surface.landmark_map, site.places.fold
    crowd = np.bincount(site.place_of)[site.place_of]
    order = np.argsort(rng.random(len(crowd)) * crowd * (site.resolution**2 + placed.sigma**2))  # even over places
    scans, inside = np.empty(0, dtype=int), np.empty(0, dtype=bool)
    parts: dict[float, list[Evidence]] = {}
    for number in range(FOLDS):
        out = fold == number
        held = order[out[site.place_of[order]]][: min(SCANS_PER_FOLD, SCANS_PER_PLACE * int(out.sum()))]
        if not len(held) or out.all() or len(scans) >= ENOUGH_HELD_OUT:
            continue
        cells = build_cells(replace(surface, places=site.places.take(~out)), site)
        batches = list(Batch.of_survey(landmark_map, placed.survey.take(held)))
        scans = np.concatenate([scans, *(held[rows] for rows, _ in batches)])
        inside = np.append(inside, _among(placed.position[scans[len(inside) :]], site.places.position[~out]))
        for style in {choice.emphasis: choice for choice in choices}.values():
            likelihood = Likelihood(cells, style, landmark_map.device)
            parts.setdefault(style.emphasis, []).extend(likelihood.weigh(batch) for _, batch in batches)
    return scans, inside, {emphasis: _joined(found) for emphasis, found in parts.items()}


def _among(points: Floats, others: Floats) -> Bools:
    """(N,) whether points (N, 3) are, in plan, short of the outermost of others (M, 3) in each of 16 directions."""
    angle = np.arange(16) * np.pi / 8
    directions = np.stack([np.cos(angle), np.sin(angle), np.zeros(16)])
    return (points @ directions < (others @ directions).max(axis=0)).all(axis=1)


def _joined(parts: list[Evidence]) -> Evidence:
    return Evidence(*(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))


def _at_worst(change: Floats, weight: Floats, block: Ints) -> float:
    """The weighted mean of changes (N,) plus its standard error, given that those in one block go together."""
    mean = float(weight @ change)
    return mean + float(np.linalg.norm(np.bincount(block, weight * (change - mean))))

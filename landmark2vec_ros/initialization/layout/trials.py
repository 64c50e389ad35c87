"""Every start, refined briefly on a few scans: what the tries agree on, and how well the site obeys the model."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.special import softmax

from ...arrays import Floats, Ints
from ...geometry import align
from ...mapping.estimate import Estimate
from ...mapping.residuals import Residuals
from ...papers.centroids import weighted_centroids
from ...progress import Progress
from ...settings import TrainSettings
from ...survey import Survey
from .bending import bend, known_path
from .blocks import width
from .layout import Layout, refine
from .starts import completed, layouts

SCANS, STEPS = 500, 100
TERMS = 500_000  # scans times landmarks, in all tries together
NEIGHBOURS = 5  # scans whose residuals are compared with each one's
UNIT = 10.0  # of a start, so that its lengths are of the order of metres
OUTWARD = 2.0  # of a second start from a known path: a landmark outside a loop reads much like one inside it
SHADOWED = (0.05, 0.15)  # shadowed shares between which a site goes from ideal to real


@dataclass(frozen=True)
class Trials:
    """The consensus of the tries."""

    positions: Floats  # (L, dim) their mean, the likelier counting more
    scatter: Floats  # (L,) their RMS distance from it, in units of a `Layout`
    share: float  # see `shadowed_share`
    scans: int  # that they used
    losses: Floats  # of the likeliest

    @property
    def shadowed(self) -> float:
        return float(np.interp(self.share, SHADOWED, (0, 1)))


def sample(survey: Survey, count: int, rng: np.random.Generator) -> Ints:
    """At most `count` scans of unknown position and as many of known, and one more for any landmark that they miss."""
    order = rng.permutation(np.flatnonzero(survey.sizes > 0))
    known, hearing = survey.has_position[order], np.zeros(len(survey.ids), dtype=int)
    chosen = np.concatenate([order[known][:count], order[~known][:count]])
    hearing[survey.landmark] = survey.scan
    return np.union1d(chosen, hearing[np.setdiff1d(survey.landmark, survey.take(chosen).landmark)])


def surveyed(survey: Survey) -> bool:
    """Whether known positions alone settle the layout."""
    return bool(survey.has_position.mean() > 0.5)


def try_starts(
    survey: Survey, anchors: Floats, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> Trials:
    """Compare as many starts as the size of the survey allows, with the anchors (L, 3) held."""
    few, dim = survey.take(sample(survey, max(SCANS, 2 * len(survey.ids)), rng)), settings.dim
    if surveyed(survey):
        inner = completed(survey, weighted_centroids(survey, known_path(survey, dim), 2.0))
        outer = inner + OUTWARD * (inner - np.nanmean(known_path(survey, dim), axis=0))
        starts = [np.where(np.isnan(anchors[:, :dim]), start, anchors[:, :dim]) for start in (inner, outer)]
        starts = starts[: max(1, TERMS // int(len(few) * width(few)))]
    else:
        found = islice(layouts(survey, settings, rng), max(2, int(TERMS / (len(few) * width(few)))))
        scaled = (start * UNIT / Layout.around(few, start).unit for start in found)
        starts = [bend(few, anchors, Layout.around(few, start))[0].positions for start in scaled]
    known = np.where(surveyed(survey), known_path(few, dim), np.nan)
    tries: list[Layout] = []
    for start in starts:
        progress("comparing layouts", len(tries) / len(starts))
        tries.append(refine(few, Layout.around(few, start), anchors, known, settings, 0.0, STEPS))
    share = min(shadowed_share(few, layout.estimate(few, settings)) for layout in tries[:2])

    loss = np.array([layout.losses[-10:].mean() for layout in tries])
    # The likelihood says less where the model is wrong.
    temperature = max(share, SHADOWED[0]) * len(few) * np.sqrt(few.sizes.mean())
    weight, best = softmax(-loss / temperature), tries[int(loss.argmin())]
    aligned = np.array([align(layout.positions, best.positions, "similarity")(layout.positions) for layout in tries])
    mean = np.tensordot(weight, aligned, 1)
    scatter = np.sqrt(weight @ ((aligned - mean) ** 2).sum(axis=2)) / Layout.around(few, mean).unit
    return Trials(mean, scatter, share, len(few), best.losses)


def shadowed_share(survey: Survey, estimate: Estimate) -> float:
    """The correlation of a landmark's residuals in scans that lie side by side: 0 if the model is the whole truth."""
    data = Residuals.of(survey, estimate)
    residual = sparse.csr_matrix((data.residual, (data.scan, data.landmark)), (len(survey), len(survey.ids)))
    order = np.arange(2, max(3, min(NEIGHBOURS + 2, len(survey) + 1)))
    near = cKDTree(estimate.path[:, :3]).query(estimate.path[:, :3], order)[1] % len(survey)
    product = sum(residual.multiply(residual[scans]).sum() for scans in near.T)
    power = sum(residual.power(2).multiply(residual[scans] != 0).sum() for scans in near.T)
    return float(product / (power + 1e-9))

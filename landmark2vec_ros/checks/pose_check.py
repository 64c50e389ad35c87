"""Known poses that are not those of the scans."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from ..errors import DegenerateError, InputError
from ..geometry import align
from ..landmark_map import Quality
from ..mapping.estimate import Estimate
from ..mapping.fit import fit
from ..mapping.residuals import Residuals, radius
from ..settings import TrainSettings
from ..survey import Survey
from .anchor_check import READINGS
from .screening.scans import VECTOR, tables, thin

REMEDY = "look for another drive's file, a clock offset or wrong scan names, or leave the poses out"
OUTVOTED = 0.3  # m; a fit that leaves most known poses further off than this has overruled them
UNRELATED = 1 / 3  # of the poses' radius: a miss past this leaves nothing of their frame
ABSORBED = 2.0  # times the miss, for the part of it that the fit hides by turning and shifting the map
STRAIN = 3.0  # times the residuals of a fit without the poses, past which they have bent the map
SPARE = 2  # readings in a scan, beyond those that place it, that leave such a fit residuals to judge by
SAMPLE = 1000  # scans compared
FEWEST = 50  # distinct places that a verdict needs
NEIGHBOURS = 5
ADJACENT = 0.05  # share of a timed survey, before and after a scan, that any smooth path would put near it
CHANCE = 0.35  # share of the scans that are nearer than those that read alike; 0.5 if poses say nothing


def checked_against_poses(survey: Survey, estimate: Estimate, settings: TrainSettings, quality: Quality) -> Estimate:
    """The estimate, with any disagreement between its path and the known poses added to its sigmas, or a refusal."""
    miss = np.linalg.norm((estimate.path - survey.known)[:, :2], axis=1)
    typical = float(np.nanmedian(miss)) if np.isfinite(miss).any() else 0.0
    if settings.method == "auto" and survey.signal != "rss" and survey.has_position.sum() > VECTOR:
        typical = max(typical, _forced_miss(survey, estimate, settings))
    if typical <= OUTVOTED:
        return estimate
    finding = f"known poses are typically {typical:.3g} m from where the readings put the robot"
    if typical > UNRELATED * radius(survey.known[:, :2]):
        raise InputError(f"the {finding}; {REMEDY}")
    quality.warnings.append(f"The {finding}, so every sigma is widened; {REMEDY}.")
    doubt = ABSORBED * typical
    return replace(estimate, sigma=np.hypot(estimate.sigma, doubt), path_sigma=np.hypot(estimate.path_sigma, doubt))


def _forced_miss(survey: Survey, held: Estimate, settings: TrainSettings) -> float:
    """How far the poses typically are from the path of a fit without them, if holding them spoils the fit; or 0."""
    if not survey.odometry and np.median(survey.sizes) < settings.dim + 1 + SPARE:
        return 0.0
    chosen = thin(survey, np.arange(len(survey)), READINGS, np.random.default_rng(settings.seed))
    sample = survey.take(chosen)
    try:
        free = fit(replace(sample, known=sample.known * np.nan), np.full_like(held.positions, np.nan), settings)
    except DegenerateError:
        return 0.0
    both = sample.has_position & np.isfinite(free.path[:, 0])
    if both.sum() <= VECTOR:
        return 0.0
    bent, loose = (np.median(np.abs(Residuals.of(*pair).residual)) for pair in ((survey, held), (sample, free)))
    found, given = free.path[both, :2], sample.known[both, :2]
    miss = np.linalg.norm(
        align(found, given, "rigid" if survey.signal == "range" else "similarity")(found) - given, axis=1
    )
    return float(np.median(miss)) if bent > STRAIN * loose else 0.0


def require_related_poses(survey: Survey, rng: np.random.Generator) -> None:
    """Refuse poses by which scans of RSS that read alike are no nearer than any others. RSS cannot outvote a pose."""
    usable = np.flatnonzero(survey.has_position & (survey.sizes >= VECTOR))
    rows = np.sort(rng.permutation(usable)[:SAMPLE])
    if survey.signal != "rss" or len(np.unique(survey.known[rows, :2], axis=0)) < FEWEST:
        return
    if _share_nearer(survey.take(rows)) > CHANCE:
        raise InputError(f"scans that read alike are far apart by their known poses; {REMEDY}")


def _share_nearer(sample: Survey) -> float:
    """For a typical scan, the share of the others whose poses are nearer than those of the scans most like it."""
    levels = tables(sample, sample.value - np.quantile(sample.value, 0.01))[1]
    gram, order = (levels @ levels.T).toarray(), np.arange(len(sample))
    apart = cdist(sample.known[:, :2], sample.known[:, :2])
    adjacent = np.abs(order - order[:, None]) < ADJACENT * len(sample) * np.isfinite(sample.scan_t).all()
    other = (apart > 0) & ~adjacent
    alike = np.argpartition(np.where(other, gram.diagonal() - 2 * gram, np.inf), NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    reach = np.median(np.take_along_axis(apart, alike, axis=1), axis=1)
    return float(np.median((other & (apart < reach[:, None])).sum(axis=1) / np.maximum(other.sum(axis=1), 1)))

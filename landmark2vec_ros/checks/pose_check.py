"""Known poses that are not those of the scans."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from ..errors import InputError
from ..fingerprints import fingerprints
from ..landmark_map import Quality
from ..mapping.estimate import Estimate
from ..mapping.residuals import radius
from ..models import SIGNALS
from ..survey import Survey
from .screening.scans import VECTOR

REMEDY = "look for another drive's file, a clock offset or wrong scan names, or leave the poses out"
POOR = 0.5  # m; known poses from a SLAM map are better than this
UNRELATED = 1 / 3  # of the poses' radius: a miss past this leaves nothing of their frame
SAMPLE = 1000  # scans compared
FEWEST = 50  # distinct places that a verdict needs
NEIGHBOURS = 5
ADJACENT = 0.05  # share of a timed survey, before and after a scan, that any smooth path would put near it
CHANCE = 0.35  # share of the scans that are nearer than those that read alike; 0.5 if poses say nothing


def check_known_poses(survey: Survey, estimate: Estimate, quality: Quality) -> None:
    """Refuse known poses that the fitted path has nothing to do with, and warn of poor ones."""
    miss = np.linalg.norm((estimate.path - survey.known)[:, :2], axis=1)
    miss = miss[np.isfinite(miss) & ~(miss < 2 * survey.known_sigma)]
    if 2 * len(miss) <= survey.has_position.sum() or (typical := float(np.median(miss))) <= POOR:
        return
    finding = f"known poses are typically {typical:.3g} m from where the readings put the robot"
    if typical > UNRELATED * radius(survey.known[:, :2]):
        raise InputError(f"the {finding}; {REMEDY}")
    quality.warnings.append(f"The {finding}, and count for that much less; {REMEDY}.")


def require_related_poses(survey: Survey, rng: np.random.Generator) -> None:
    """Refuse poses by which scans of RSS that read alike are no nearer than any others. RSS cannot outvote a pose."""
    usable = np.flatnonzero(survey.has_position & (survey.sizes >= VECTOR))
    rows = np.sort(rng.permutation(usable)[:SAMPLE])
    if not SIGNALS[survey.signal].fades or len(np.unique(survey.known[rows, :2], axis=0)) < FEWEST:
        return
    if _share_nearer(survey.take(rows)) > CHANCE:
        raise InputError(f"scans that read alike are far apart by their known poses; {REMEDY}")


def _share_nearer(sample: Survey) -> float:
    """For a typical scan, the share of the others whose poses are nearer than those of the scans most like it."""
    levels = fingerprints(sample)
    gram, order = (levels @ levels.T).toarray(), np.arange(len(sample))
    apart = cdist(sample.known[:, :2], sample.known[:, :2])
    adjacent = np.abs(order - order[:, None]) < ADJACENT * len(sample) * np.isfinite(sample.scan_t).all()
    other = (apart > 0) & ~adjacent
    alike = np.argpartition(np.where(other, gram.diagonal() - 2 * gram, np.inf), NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    reach = np.median(np.take_along_axis(apart, alike, axis=1), axis=1)
    return float(np.median((other & (apart < reach[:, None])).sum(axis=1) / np.maximum(other.sum(axis=1), 1)))

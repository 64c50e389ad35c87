"""How far a map, or fixes on it, are from the truth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Floats
from .errors import DegenerateError, InputError
from .geometry import Alignment, Transform, align, wrap
from .landmark_map import OWN_FRAME, LandmarkMap, Points
from .localization.fix import Fixes

ALIGNMENTS: tuple[Alignment, ...] = ("affine", "similarity", "rigid", "none")
CHI2_95 = 5.991  # with two degrees of freedom
WEIGHED_SIGMAS = (0.02, 100.0)  # m; the truth is seldom better than the first


@dataclass(frozen=True)
class Errors:
    """Distances (N,) from the truth, in the truth's units."""

    each: Floats

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(self.each**2)))

    @property
    def mean(self) -> float:
        return float(self.each.mean())

    @property
    def median(self) -> float:
        return float(np.median(self.each))

    @property
    def worst(self) -> float:
        return float(self.each.max())


@dataclass(frozen=True)
class Evaluation:
    """The N landmarks that are both on a map and in the truth, compared on k axes."""

    ids: tuple[str, ...]
    estimate: Floats  # (N, k) in the map's frame
    truth: Floats  # (N, k)
    transforms: dict[Alignment, Transform]  # from the map's frame to the truth's
    errors: dict[Alignment, Errors]
    fair: Alignment  # the one that grants the map just what it says that it cannot know
    missing: tuple[str, ...]  # in the truth, but not on the map
    for_fixes: Transform  # the fair one; with several sensors, weighted to the best-placed landmarks, as fixes are

    @property
    def ssme(self) -> float:
        """The sum of squared matching errors, equation 6 of the Landmark2Vec paper: those after the affine fit."""
        return float((self.errors["affine"].each ** 2).sum())


@dataclass(frozen=True)
class FixEvaluation:
    """Fixes of the scans whose true pose is known."""

    scans: int  # with a true pose
    errors: Errors  # in the plane, of those that have a fix
    yaw_error: float  # mean, rad; NaN without headings
    coverage: float  # share of the true positions that lie inside their fix's 95 % ellipse
    by_status: dict[str, Errors]  # `errors`, apart for each status that occurs


def evaluate(landmark_map: LandmarkMap, truth: Points) -> Evaluation:
    """Compare a map with true positions. Heights count if the map is 3-D and the truth has them all.

    The rigid and similarity fits may mirror the map only if it does not claim to know its handedness.
    """
    rows = [row for row, name in enumerate(truth.ids) if name in landmark_map.index]
    if not rows:
        raise InputError(
            f"no landmark of the truth, such as {truth.ids[0]!r}, is on the map, whose ids are like "
            f"{landmark_map.ids[0]!r}; use the same ids in both"
        )
    ids, dim = tuple(truth.ids[row] for row in rows), landmark_map.dim
    found, true = landmark_map.positions[[landmark_map.index[name] for name in ids], :dim], truth.positions[rows, :dim]
    axes = dim if np.isfinite(true).all() else 2
    mirror = not landmark_map.handedness_known
    transforms = {kind: _fit(found, true[:, :axes], kind, mirror) for kind in ALIGNMENTS}
    errors = {
        kind: Errors(np.linalg.norm(transform(found)[:, :axes] - true[:, :axes], axis=1))
        for kind, transform in transforms.items()
    }
    fair: Alignment = "rigid" if landmark_map.scale_known else "similarity"
    if landmark_map.frame_id != OWN_FRAME and landmark_map.handedness_known:
        fair = "none"
    missing = tuple(name for name in truth.ids if name not in landmark_map.index)
    for_fixes = transforms[fair]
    if len(landmark_map.layers) > 1 and axes == dim:
        sigma = np.clip(landmark_map.sigma[[landmark_map.index[name] for name in ids]], *WEIGHED_SIGMAS)
        for_fixes = align(found, true, fair, mirror=mirror, weights=sigma**-2)
    return Evaluation(ids, found[:, :axes], true[:, :axes], transforms, errors, fair, missing, for_fixes)


def evaluate_fixes(fixes: Fixes, truth: Floats, transform: Transform | None = None) -> FixEvaluation:
    """Compare fixes with true poses (S, 4; NaN where unknown), after a transform from the map's frame to theirs."""
    known = np.isfinite(truth[:, 0])
    scored = known & np.isfinite(fixes.pose[:, 0])
    if not scored.any():
        raise DegenerateError("no scan has both a fix and a true pose; check that both are of the same drive")
    transform = transform or Transform(np.eye(2), np.zeros(2))
    pose, true, size = fixes.pose[scored], truth[scored], len(transform.matrix)
    error = transform(np.nan_to_num(pose[:, :3]))[:, :2] - true[:, :2]
    turn = transform.matrix[:, :2]
    covariance = turn.T @ fixes.covariance[scored][:, :size, :size] @ turn
    inside = np.einsum("ni,nij,nj->n", error, np.linalg.pinv(covariance), error) < CHI2_95
    ahead = np.column_stack([np.cos(pose[:, 3]), np.sin(pose[:, 3])]) @ turn[:2]
    off = np.abs(wrap(np.arctan2(ahead[:, 1], ahead[:, 0]) - true[:, 3]))
    yaw_error = float(np.nanmean(off)) if np.isfinite(off).any() else np.nan
    distance, status = np.linalg.norm(error, axis=1), fixes.status[scored]
    by_status = {name: Errors(distance[status == name]) for name in np.unique(status).tolist()}
    return FixEvaluation(int(known.sum()), Errors(distance), yaw_error, float(inside.mean()), by_status)


def _fit(found: Floats, true: Floats, kind: Alignment, mirror: bool) -> Transform:
    """The alignment of a kind. A 3-D map may lie at any tilt, so it is turned in space to fit a 2-D truth."""
    if found.shape == true.shape:
        return align(found, true, kind, mirror=mirror)
    target = np.column_stack([true, np.zeros(len(true))])
    transform = align(found, target, "affine" if kind != "none" else kind)
    if kind in ("rigid", "similarity"):  # from the affine fit's plane, alternate between the heights and the fit
        upward = np.cross(transform.matrix[:, 0], transform.matrix[:, 1])
        area = max(float(np.linalg.norm(upward)), 1e-24)  # the square of that fit's scale
        target[:, 2] = found @ upward / (area if kind == "rigid" else np.sqrt(area))
        for _ in range(50):
            transform = align(found, target, kind, mirror=mirror)
            target[:, 2] = transform(found)[:, 2]
    return transform

"""What a map may claim of its frame, and how it keeps the frame of an earlier map."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..geometry import Alignment, Transform, align, robust_align, spanned_dimensions
from ..landmark_map import OWN_FRAME, LandmarkMap, Quality
from ..localization.fix import TRACKING
from ..localization.localizer import localize
from ..models import SignalModel, robust_weight
from ..models.model import rescaled_terms
from ..settings import TrainSettings
from ..smoother.priors import ANCHOR_SIGMA
from ..survey import Survey
from .estimate import Estimate
from .residuals import radius

STANDING = 0.2  # m; a robot that stayed within this never moved
METRES = 0.3  # the largest `scale_sigma` with which a map claims them
SAME_SCALE = 0.15  # two maps in metres agree within this share
SIGMAS = 3.0  # two maps of one site agree on most landmarks within this many of their joint sigma
BENT = 0.2  # or within this share of the shared landmarks' radius


@dataclass(frozen=True)
class Frame:
    """The claims of a map, named as `LandmarkMap` has them."""

    frame_id: str
    scale_known: bool
    handedness_known: bool
    scale_sigma: float = 1.0


def has_bearings(survey: Survey) -> bool:
    return bool(np.isfinite(survey.bearing).any())


def moved(survey: Survey) -> bool:
    """Whether odometry or known poses show that the robot moved."""
    known = np.nan_to_num(survey.known[survey.has_position, :3])
    return any(len(path) and np.ptp(path, axis=0).max() > STANDING for path in (known, *_driven(survey)))


def claims(survey: Survey, estimate: Estimate, anchors: Floats, settings: TrainSettings) -> Frame:
    """What a fit to this survey and anchors (L, 3) determines, given its own errors.

    Known points, or the path by odometry, tell left from right only if they leave their line by more than those.
    """
    anchored = np.isfinite(anchors[:, 0])
    points = np.nan_to_num(np.vstack([anchors[anchored], survey.known[survey.has_position, :3]])[:, : settings.dim])
    errors = estimate.sigma[~anchored & np.isfinite(estimate.sigma)]
    sigma, scale_sigma = float(np.median(errors)) if len(errors) else ANCHOR_SIGMA, estimate.scale_sigma
    span = spanned_dimensions(points) if len(points) and np.ptp(points, axis=0).max() > STANDING else 0
    handed, tied = span == settings.dim and _thickness(points) > sigma, span > 0
    if tied and scale_sigma >= 1:  # the fit has no figure of its own
        scale_sigma = sigma / radius(points) / len(points) ** 0.5
    if settings.method == "auto":
        headed = np.isin(survey.drive, list(survey.odometry)) & np.isfinite(estimate.path[:, 3])
        if headed.sum() > 2:
            error = float(np.median(estimate.path_sigma[headed]))
            handed |= _thickness(estimate.path[headed, :2]) > max(2 * SIGMAS * error, STANDING)
            # A radio map hangs on the path and not on the transmitters, so a turn on the spot will do for it.
            handed |= estimate.model.signal.fades and abs(np.exp(1j * estimate.path[headed, 3]).mean()) < 0.9
        handed |= has_bearings(survey) and (bool(headed.any()) or _mostly_seen_in_pairs(survey))
        tied |= bool(np.isfinite(survey.known[:, 3]).any()) and (bool(headed.any()) or has_bearings(survey))
    frame_id, scaled = (settings.frame_id or survey.known_frame or "map") if tied else OWN_FRAME, scale_sigma < METRES
    return Frame(frame_id, bool(scaled), bool(handed), float(scale_sigma) if scaled else 1.0)


def keep_frame(
    estimate: Estimate, survey: Survey, frame: Frame, earlier: LandmarkMap, dim: int, quality: Quality
) -> tuple[Estimate, Frame]:
    """Move an estimate into an earlier map's frame by the landmarks in both, outvoting any that were moved since."""
    ids = survey.ids
    shared = [row for row, name in enumerate(ids) if name in earlier.index]
    rows, dim = [earlier.index[ids[row]] for row in shared], min(dim, earlier.dim)
    source, target = estimate.positions[shared, :dim], earlier.positions[rows, :dim]
    if spanned_dimensions(target) < (1 if frame.handedness_known else dim):
        raise InputError(
            f"the map to align to shares {len(shared)} landmarks with this one, which do not fix a frame; "
            "record where both overlap, or leave out --align-to"
        )
    if frame.frame_id not in (OWN_FRAME, earlier.frame_id):
        raise InputError(
            f"the known points are in frame {frame.frame_id} and the map to align to is in {earlier.frame_id}; "
            "leave out one of them"
        )
    free = robust_align(source, target, "similarity", mirror=True)[0]
    joint = np.hypot(free.scale * estimate.sigma[shared], earlier.sigma[rows]) + 1e-9
    _require_agreement(free(source), target, joint)
    rescaled = frame.scale_known and not earlier.scale_known and abs(np.log(free.scale)) > SAME_SCALE
    mirrored = frame.handedness_known and free.mirrors and _thickness(target) > 2 * np.median(earlier.sigma[rows])
    if rescaled or mirrored:
        raise InputError(
            f"the map to align to is {'in made-up units' if rescaled else 'a mirror image of the site'} and the new "
            "one is not, so it cannot keep that frame; leave out --align-to, and save goals again"
        )
    if frame.frame_id == OWN_FRAME:
        kind: Alignment = "rigid" if frame.scale_known else "similarity"
        miss = np.linalg.norm(free(source) - target, axis=1) + 1e-12
        weights = robust_weight(miss / np.median(miss)) / np.maximum(joint, np.median(joint)) ** 2
        transform = align(source, target, kind, mirror=not frame.handedness_known, weights=weights)
        estimate = transformed(estimate, transform)
        estimate = _onto_tracked_path(estimate, survey, earlier) if frame.scale_known else estimate
    placed = estimate.positions[shared, :dim]
    _require_agreement(placed, target, np.hypot(estimate.sigma[shared], earlier.sigma[rows]))
    shift = np.linalg.norm(placed - target, axis=1)
    quality.figures.update(shared_landmarks=len(shared), median_shift_from_earlier_map=float(np.median(shift)))
    if earlier.scale_known and not frame.scale_known:
        copied = float(np.median(estimate.sigma[shared])) / radius(target) / len(shared) ** 0.5
        frame = replace(frame, scale_known=True, scale_sigma=float(np.hypot(earlier.scale_sigma, copied)))
    handed = frame.handedness_known or earlier.handedness_known
    return estimate, replace(frame, frame_id=earlier.frame_id, handedness_known=handed)


def transformed(estimate: Estimate, transform: Transform) -> Estimate:
    """The same estimate after a similarity; it predicts the same readings."""
    scale, size = transform.scale, len(transform.matrix)
    stretch = np.where(np.arange(3) < size, 1.0, scale)  # of a height that the transform passes through
    path = transform.poses(estimate.path) * np.append(stretch, 1.0)

    def rescaled(model: SignalModel) -> SignalModel:
        gain, slope = rescaled_terms(model.signal, model.gain, model.slope, scale)
        growth, length = model.noise_growth / scale, model.correlation_length * scale
        return replace(model, gain=gain, slope=slope, noise_growth=growth, correlation_length=length)

    return replace(
        estimate.with_models(rescaled),
        positions=transform(estimate.positions) * stretch,
        sigma=estimate.sigma * scale,
        path=path,
        path_sigma=estimate.path_sigma * scale,
    )


def _onto_tracked_path(estimate: Estimate, survey: Survey, earlier: LandmarkMap) -> Estimate:
    """Move a path onto where an earlier radio map tracks the same drive. It knows places better than transmitters."""
    by_radio = estimate.model.signal.fades and survey.signal in earlier.signals
    if not (by_radio and survey.odometry and earlier.scale_known and earlier.handedness_known):
        return estimate
    fixes = localize(earlier, survey)
    rows = (fixes.status == TRACKING) & np.isfinite(estimate.path[:, 0])
    if not rows.any():
        return estimate
    source, target = estimate.path[rows, :2], fixes.pose[rows, :2]
    return transformed(estimate, robust_align(source, target, "rigid", mirror=False)[0])


def _require_agreement(placed: Floats, target: Floats, sigma: Floats) -> None:
    """Refuse if most landmarks (N, k) are far from those of the earlier map, given their joint sigma (N,)."""
    far = np.linalg.norm(placed - target, axis=1) > np.maximum(SIGMAS * sigma, BENT * radius(target))
    if 2 * far.sum() > len(far):
        raise InputError(
            f"{far.sum()} of the {len(far)} shared landmarks stand elsewhere on the map to align to, so it is of "
            "another site, layout or frame; check its path, or leave out --align-to and write to a new folder"
        )


def _mostly_seen_in_pairs(survey: Survey) -> bool:
    """Whether most landmarks have had a bearing together with another. A lone one only gives the heading."""
    sighted = np.isfinite(survey.bearing)
    scan, landmark = np.unique(np.stack([survey.scan[sighted], survey.landmark[sighted]]), axis=1)
    return 2 * len(np.unique(landmark[np.bincount(scan)[scan] > 1])) >= len(survey.ids)


def _driven(survey: Survey) -> list[Floats]:
    """For each drive with odometry and scans, its positions (N, 2) at those scans."""
    times = {drive: survey.scan_t[(survey.drive == drive) & np.isfinite(survey.scan_t)] for drive in survey.odometry}
    return [survey.odometry[drive].at(t)[:, :2] for drive, t in times.items() if len(t)]


def _thickness(points: Floats) -> float:
    """The width of points (N, k) along the axis that they spread least on."""
    centred = points - points.mean(axis=0)
    return float(np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 0]))

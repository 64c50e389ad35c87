"""Anchors that are swapped or mistyped, found by a fit that is not told of them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..errors import DegenerateError
from ..geometry import align, robust_align
from ..landmark_map import OWN_FRAME, Quality
from ..mapping.estimate import Estimate
from ..mapping.framing import SAME_SCALE, Frame, claims
from ..mapping.notes import some
from ..mapping.residuals import Residuals, radius
from ..settings import TrainSettings
from ..survey import Survey
from .screening.scans import thin

Fit = Callable[[Survey, Floats], Estimate]  # from a survey and anchors (L, 3)

READINGS = 100_000  # in the fit without anchors
SIGMAS = 3.0  # an anchor agrees within this many of its landmark's sigma, or of the other anchors' residuals
SLACK = 0.15  # or within this share of the map's radius
GROSS = 2.0  # times that: too far for a map that is merely bent
OUTVOTED = 0.1  # m; a fit that leaves a landmark further than this from its anchor has overruled it
OWN_STRAIN, SITE_STRAIN = 2.0, 1.08  # growth of an anchor's residuals, or of all, that shows that holding it hurts


def fit_with_anchors(
    fit: Fit, survey: Survey, anchors: Floats, settings: TrainSettings, quality: Quality
) -> tuple[Estimate, Floats]:
    """The fit to those anchors (L, 3) that withstand the check, and which they are.

    An anchor is let go if it lies far from where the other anchors put its landmark. Right anchors unbend a map, so
    holding the anchor must also make the readings fit worse; but RSS can hardly show that, so a gross distance will do.
    """
    held, ids = fit(survey, anchors), [survey.ids[row] for row in np.flatnonzero(np.isfinite(anchors[:, 0]))]
    if not ids:
        return held, anchors
    distance = _distance(held, anchors)
    if (outvoted := distance > OUTVOTED).any() and len(ids) - outvoted.sum() > max(settings.dim, outvoted.sum()):
        _name(survey, distance, outvoted, outvoted, quality)
        return held, np.where(outvoted[:, None], np.nan, anchors)
    nothing, free = np.full_like(anchors, np.nan), None
    chosen = thin(survey, np.arange(len(survey)), READINGS, np.random.default_rng(settings.seed))
    sample = survey.take(chosen)
    if survey.has_position.any() or len(ids) > 1:
        with contextlib.suppress(DegenerateError):
            free = fit(sample, nothing)
    if free is None or np.isfinite(free.positions[:, 0] + anchors[:, 0]).sum() < min(len(ids), settings.dim):
        quality.warnings.append(f"The anchors ({some(ids)}) are unchecked: nothing else determines where they stand.")
        return held, anchors

    frame = claims(sample, free, nothing, settings)
    miss, allowed = _disagreement(free, anchors, frame, settings)
    quality.figures["median_anchor_residual"] = float(np.nanmedian(miss))
    far, agreeing = miss > allowed, int((miss <= allowed).sum())
    decisive = frame.frame_id != OWN_FRAME or agreeing > max(settings.dim, far.sum())
    if far.any() and decisive:
        released = fit(survey, np.where(far[:, None], np.nan, anchors))
        distance = _distance(released, anchors)
        own, site = _strain(Residuals.of(survey, held), Residuals.of(survey, released))
        hurts = outvoted | (own > OWN_STRAIN) | (site > SITE_STRAIN)
        wrong = far & (distance > allowed) & (hurts | (distance > GROSS * allowed) & held.model.signal.fades)
        _name(survey, distance, far, wrong, quality)
        if wrong.any():
            trusted = np.where(wrong[:, None], np.nan, anchors)
            return released if (wrong == far).all() else fit(survey, trusted), trusted

    doubt = float(np.sqrt(np.nanmean(miss**2)))
    site = _strain(Residuals.of(sample, replace(held, path=held.path[chosen])), Residuals.of(sample, free))[1]
    strained = site > SITE_STRAIN and doubt > SLACK * radius(anchors[:, :2])
    if strained or outvoted.any() or (far.any() and not decisive):
        quality.warnings.append(
            f"The anchors disagree with the readings by {doubt:.3g} m, and are unchecked: the others cannot tell "
            "which is wrong. Measure them again, or add more."
        )
        quality.suspect.update(dict.fromkeys(ids, "one of the anchors that disagree with the readings"))
        held = replace(held, sigma=np.hypot(held.sigma, doubt), path_sigma=np.hypot(held.path_sigma, doubt))
    elif not decisive:
        quality.warnings.append(f"The anchors ({some(ids)}) are unchecked: too few to tell a wrong one from the rest.")
    return held, anchors


def _distance(estimate: Estimate, anchors: Floats) -> Floats:
    return np.linalg.norm((estimate.positions - anchors)[:, :2], axis=1)


def _disagreement(free: Estimate, anchors: Floats, frame: Frame, settings: TrainSettings) -> tuple[Floats, Floats]:
    """(L,) how far each anchor is from its landmark in the frame that most agree on, and how far it may be."""
    rows, dim = np.flatnonzero(np.isfinite(anchors[:, 0] + free.positions[:, 0])), settings.dim
    source, target = free.positions[:, :dim], np.nan_to_num(anchors[:, :dim])
    transform = align(source, target, "none")
    if frame.frame_id == OWN_FRAME:
        transform = robust_align(source[rows], target[rows], "similarity", mirror=not frame.handedness_known)[0]
        if frame.scale_known and abs(transform.scale - 1) > SAME_SCALE:
            transform = robust_align(source[rows], target[rows], "rigid", mirror=not frame.handedness_known)[0]
    miss = np.linalg.norm((transform(source) - anchors[:, :dim])[:, :2], axis=1)
    scatter = np.sort(miss[rows])[len(rows) // 2] if frame.frame_id == OWN_FRAME and len(rows) // 2 > dim else 0.0
    allowed = SIGMAS * np.maximum(transform.scale * free.sigma, scatter)
    return miss, np.maximum(allowed, SLACK * transform.scale * radius(source))


def _strain(held: Residuals, released: Residuals) -> tuple[Floats, float]:
    """How many times larger the residuals of one fit are than another's: (L,) by landmark, and typically."""
    first, second = (data.mean(np.abs(data.residual)) + 1e-9 for data in (held, released))
    return first / second, float(np.nanmedian(first / second))


def _name(survey: Survey, distance: Floats, far: Bools, wrong: Bools, quality: Quality) -> None:
    for row in np.flatnonzero(far):
        name = survey.ids[row]
        finding = f"is {distance[row]:.3g} m from where the readings and the other known points put it"
        quality.suspect[name] = f"anchor {'not used' if wrong[row] else 'used'}: it {finding}"
        if wrong[row]:
            quality.warnings.append(f"Anchor {name} {finding}, so it was not used. Look for a slip or swapped ids.")

"""Anchors that are swapped or mistyped, found by a fit that is not told of them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats, Ints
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
GROSS = 2.0  # times that, on top of what unbending could give: too far for RSS
NEIGHBOURS = 4  # of a landmark, to which a bend keeps its distances
EXPLAINED = 0.98  # share of the readings' variance, past which a fit to precise readings needs no second one
OUTVOTED = 0.1  # m; a fit that leaves a landmark further than this from its anchor has overruled it
OWN_STRAIN, SITE_STRAIN = 2.0, 1.08  # growth of an anchor's residuals, or of all, that shows that holding it hurts


def fit_with_anchors(
    fit: Fit, survey: Survey, anchors: Floats, settings: TrainSettings, quality: Quality
) -> tuple[Estimate, Floats]:
    """The fit to those anchors (L, 3) that withstand the check, and which they are.

    An anchor is let go if it lies far from where the other anchors put its landmark. The fit without anchors may be
    bent or folded, so holding the anchor must also make the readings fit worse. RSS alone can hardly show that, so
    there a distance that no unbending explains will do.
    """
    held, anchored = fit(survey, anchors), np.isfinite(anchors[:, 0])
    if not (ids := [survey.ids[row] for row in np.flatnonzero(anchored)]):
        return held, anchors
    distance, fades = _distance(held, anchors), held.model.signal.fades
    if (outvoted := distance > OUTVOTED).any() and len(ids) - outvoted.sum() > max(settings.dim, outvoted.sum()):
        _name(survey, distance, outvoted, outvoted, quality)
        return held, np.where(outvoted[:, None], np.nan, anchors)
    if not (fades or outvoted.any()) and len(ids) > settings.dim + 1 and _fits(Residuals.of(survey, held), anchored):
        return held, anchors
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
    miss, allowed, bent = _disagreement(free, anchors, frame, settings)
    far, agreeing, gross = miss > allowed, int((miss <= allowed).sum()), GROSS * allowed + bent
    own, site = _strain(Residuals.of(sample, replace(held, path=held.path[chosen])), Residuals.of(sample, free))
    strained = site > SITE_STRAIN or (far & ((own > OWN_STRAIN) | (miss > gross))).any()
    decisive = frame.frame_id != OWN_FRAME or agreeing > max(settings.dim, far.sum())
    if far.any() and decisive and (strained or outvoted.any()):
        released = fit(survey, np.where(far[:, None], np.nan, anchors))
        apart = _distance(released, anchors)
        own, site = _strain(Residuals.of(survey, held), Residuals.of(survey, released))
        wrong = far & (apart > allowed) & (outvoted | (own > OWN_STRAIN) | (site > SITE_STRAIN) | (apart > gross))
        if wrong.any():
            _name(survey, apart, far, wrong, quality)
            trusted = np.where(wrong[:, None], np.nan, anchors)
            return released if (wrong == far).all() else fit(survey, trusted), trusted

    doubt = float(np.sqrt(np.nanmean((miss if strained else distance) ** 2)))
    if outvoted.any() or (strained and (far.any() or doubt > SLACK * radius(anchors[:, :2]))):
        quality.warnings.append(
            f"The anchors disagree with the readings by {doubt:.3g} m, and are unchecked: the others cannot tell "
            "which is wrong. Measure them again, or add more."
        )
        quality.suspect.update(dict.fromkeys(ids, "one of the anchors that disagree with the readings"))
        held = replace(held, sigma=np.hypot(held.sigma, doubt), path_sigma=np.hypot(held.path_sigma, doubt))
    elif decisive:
        _name(survey, miss, far, np.zeros_like(far), quality)
    else:
        quality.warnings.append(f"The anchors ({some(ids)}) are unchecked: too few to tell a wrong one from the rest.")
    return held, anchors


def _fits(data: Residuals, anchored: Bools) -> bool:
    """Whether precise readings, those of the anchors (L,) too, fit so well that no other layout can do much better."""
    misfit = data.mean(np.abs(data.residual))
    return data.explained > EXPLAINED and bool((misfit[anchored] < OWN_STRAIN * np.nanmedian(misfit)).all())


def _distance(estimate: Estimate, anchors: Floats) -> Floats:
    return np.linalg.norm((estimate.positions - anchors)[:, :2], axis=1)


def _disagreement(
    free: Estimate, anchors: Floats, frame: Frame, settings: TrainSettings
) -> tuple[Floats, Floats, float]:
    """(L,) how far each anchor is from its landmark in the frame that most agree on, and how far it may be; and how
    much further, were the fit to be unbent: without limit, unless it is of RSS in a frame of its own.
    """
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
    bends = frame.frame_id == OWN_FRAME and free.model.signal.fades
    bent = transform.scale * _detour(source, rows) if bends else np.inf
    return miss, np.maximum(allowed, SLACK * transform.scale * radius(source)), bent


def _detour(positions: Floats, rows: Ints) -> float:
    """The most by which the way between two of these rows, along near landmarks (L, dim), exceeds the straight line."""
    points = np.nan_to_num(positions)
    direct = cdist(points, points)
    near = np.partition(direct, count := min(NEIGHBOURS, len(points) - 1), axis=1)[:, count, None]
    links = direct * ((direct <= near) | (minimum_spanning_tree(direct).toarray() > 0))
    return float((shortest_path(links, directed=False, indices=rows) - direct[rows])[:, rows].max())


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

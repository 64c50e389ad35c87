"""From a survey to a map: fit each signal, settle the frame, judge the result and export it.

The most precise signal leads, and gives the path. Each other one is then fitted along that path, so that a poor
signal never spoils a good one. All the sensors of one signal are in one fit.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from ..checks.assess import advise_on_heights, assess, explain_frame, report_mounts
from ..errors import DegenerateError, InputError
from ..geometry import Alignment, robust_align, spanned_dimensions
from ..landmark_map import OWN_FRAME, LandmarkMap, Points, Quality
from ..limits import MAX_MAP_LANDMARKS
from ..models import SIGNALS
from ..models.motion import CLIMB
from ..papers.export import export_map
from ..papers.published import by_landmark2vec, from_known_poses
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..survey import Survey
from ..trajectory import Trajectory
from .anchors import anchor_table, without
from .estimate import Estimate
from .fit import fit, fit_along
from .framing import Frame, claims, keep_frame, transformed
from .layers import Landmarks, layers_of
from .notes import some
from .residuals import Residuals
from .signal_fit import SignalFit, fit_following, fit_leading, with_unheard_anchors
from .stated import stated_estimate

PUBLISHED = {"landmark2vec": by_landmark2vec, "wcl": from_known_poses, "multilateration": from_known_poses}
CONFIRMED = 0.8  # of a flat map's residuals, under which those of one in 3-D show that the robot did climb
NO_POINTS = Points((), np.empty((0, 3)))


@dataclass(frozen=True)
class MappingResult:
    """A map, with the scans that it was fitted to and the fit itself."""

    map: LandmarkMap
    survey: Survey | None  # of the leading signal, whose ids are the map's first; None for a map of anchors alone
    estimate: Estimate
    parts: tuple[tuple[Survey, Estimate], ...]  # for each layer, numbered against its own landmarks


def build_map(
    survey: Survey | None,
    settings: TrainSettings,
    *,
    signal: str | None = None,
    anchors: Points | None = None,
    align_to: LandmarkMap | None = None,
    progress: Progress = silent,
) -> MappingResult:
    """Make a map from a survey or, without one, from anchors, for one `signal` or all. It is deterministic."""
    if anchors is not None and len(anchors.ids) > MAX_MAP_LANDMARKS:
        raise InputError(f"there are {len(anchors.ids)} anchors and the limit is {MAX_MAP_LANDMARKS}; map in parts")
    signals = _by_precision(survey.signals if survey is not None else [signal] if signal else list(SIGNALS))
    if signals[1:] and not np.isnan([settings.gain, settings.noise]).all():
        raise InputError(f"gain and noise are those of one signal; choose {' or '.join(signals)} with --signal")
    if survey is not None:
        if anchors is not None and set(anchors.ids).isdisjoint(survey.ids) and survey.ids:
            raise InputError(
                f"no anchor ({some(anchors.ids)}) is in the survey; use its ids, such as {some(survey.ids)}"
            )
        names, survey = survey.scan_names, replace(survey, scan_names=np.arange(len(survey)))
        lead, quality = _lead(survey, signals, anchors, align_to, settings, progress)
        if settings.dim == 2 and _climbs(survey) and not lead.estimate.model.signal.fades:
            spatial = _lead(survey, signals, anchors, align_to, replace(settings, dim=3), progress)
            if _misfit(spatial[0]) < CONFIRMED * _misfit(lead):  # or else its height has only drifted
                (lead, quality), settings = spatial, replace(settings, dim=3)
        fits = [lead]
    elif anchors is not None and anchors.ids:
        quality = Quality()
        fits = [_stated(anchors, name, settings, Quality() if n else quality) for n, name in enumerate(signals)]
    else:
        raise InputError("there is nothing to map from; give a recording, or --anchors")

    lead = fits[0]
    frame = claims(lead.survey, lead.estimate, lead.anchors, settings)
    if align_to is not None:
        estimate, frame = keep_frame(lead.estimate, lead.survey, frame, align_to, settings.dim, quality)
        fits[0] = lead = replace(lead, estimate=estimate)
    assess(lead.survey, lead.estimate, quality)
    if survey is not None and signals[1:]:
        usable = anchors if anchors is not None and frame.frame_id != OWN_FRAME else NO_POINTS
        fits = _with_followers(lead, survey, signals, usable, settings, quality, progress)
        if anchors is not None and frame.frame_id == OWN_FRAME:
            fits, frame = _onto_anchors(fits, frame, anchors, settings)
    explain_frame(frame, anchors is not None or bool(lead.survey.has_position.any()), quality)
    advise_on_heights(lead.survey, anchors, settings, quality)
    if anchors is not None and frame.frame_id != OWN_FRAME and frame.handedness_known:
        unheard = without(anchors, Landmarks.of(fits).ids)
        quality.suspect.update(
            dict.fromkeys(unheard.ids, "an unchecked anchor: no usable reading of it is in the survey")
        )
        fits[0] = with_unheard_anchors(fits[0], unheard, settings)
    if survey is not None:
        fits = [replace(each, survey=replace(each.survey, scan_names=names[each.survey.scan_names])) for each in fits]

    progress("exporting", 0.0)
    result = _assembled(fits, frame, settings, quality)
    progress("exporting", 1.0)
    return result


def _climbs(survey: Survey) -> bool:
    return any(track.spatial is not None and np.ptp(track.spatial[:, 0]) > CLIMB for track in survey.odometry.values())


def _misfit(found: SignalFit) -> float:
    return Residuals.of(found.survey, found.estimate).typical


def _by_precision(signals: list[str]) -> list[str]:
    return sorted(signals, key=lambda name: (SIGNALS[name].fades, not SIGNALS[name].metric))


def _of_signal(survey: Survey, signal: str) -> Survey:
    """One signal's readings, with the sensor that read most first."""
    counts = dict(zip(survey.sensors, np.bincount(survey.sensor, minlength=len(survey.sensors)), strict=True))
    sensors = sorted((sensor for sensor in counts if sensor.signal == signal), key=lambda sensor: -counts[sensor])
    return survey.of_sensors([sensor for sensor in sensors if counts[sensor]] or sensors)


def _stated(anchors: Points, signal: str, settings: TrainSettings, quality: Quality) -> SignalFit:
    blank = Survey.from_matrix(signal, np.empty((0, len(anchors.ids))), anchors.ids)
    estimate = stated_estimate(anchors, signal, settings, quality)
    return SignalFit(blank, estimate, np.arange(len(anchors.ids)), anchors.positions)


def _lead(
    survey: Survey,
    signals: list[str],
    anchors: Points | None,
    earlier: LandmarkMap | None,
    settings: TrainSettings,
    progress: Progress,
) -> tuple[SignalFit, Quality]:
    """The fit of the first of the signals that gives a map by itself."""
    if settings.method != "auto":
        published, own = partial(PUBLISHED[settings.method], progress=progress), _of_signal(survey, survey.signal)
        return fit_leading(published, replace(own, odometry={}), anchors, settings, progress)
    fingerprints = survey.of_signal(signals[-1]) if signals[1:] and SIGNALS[signals[-1]].fades else None
    method = partial(fit, progress=progress, earlier=earlier, fingerprints=fingerprints)
    try:
        return fit_leading(method, _of_signal(survey, signals[0]), anchors, settings, progress)
    except DegenerateError:
        if not signals[1:]:
            raise
        return _lead(survey, signals[1:], anchors, earlier, settings, progress)


def _with_followers(
    lead: SignalFit,
    survey: Survey,
    signals: list[str],
    anchors: Points,
    settings: TrainSettings,
    quality: Quality,
    progress: Progress,
) -> list[SignalFit]:
    """The leading fit, and that of each other signal along the path so far."""
    fits, guide = [lead], lead
    for signal in (name for name in signals if name != lead.survey.signal):
        progress(f"fitting {signal}", 0.0)
        known, sigma, rows = np.full((len(survey), 4), np.nan), np.full(len(survey), np.nan), guide.survey.scan_names
        known[rows], sigma[rows] = guide.estimate.path, guide.estimate.path_sigma
        along = replace(_of_signal(survey, signal), known=known, known_sigma=sigma, odometry=lead.survey.odometry)
        placed = Landmarks.of(fits)
        method = partial(fit_along, progress=silent, placed=placed)
        try:
            found, findings = fit_following(method, along, without(anchors, placed.ids), placed, settings)
        except DegenerateError as error:
            quality.warnings.append(f"The {signal} readings are not used: {error}.")
            continue
        if not set(found.survey.ids) <= set(placed.ids):
            assess(found.survey, found.estimate, findings)
        quality.add(findings, signal)
        fits.append(found)
        guide = guide if SIGNALS[signal].fades else found
    return fits


def _onto_anchors(
    fits: list[SignalFit], frame: Frame, anchors: Points, settings: TrainSettings
) -> tuple[list[SignalFit], Frame]:
    """A map whose leading signal read too few anchors, moved as a whole onto those of all signals."""
    landmarks = Landmarks.of(fits)
    stated = anchor_table(anchors, landmarks.ids)
    rows, axes = np.isfinite(stated[:, 0]), 2
    if not spanned_dimensions(stated[rows, :axes]):
        return fits, frame
    kind: Alignment = "rigid" if frame.scale_known else "similarity"
    source, target = landmarks.positions[rows, :axes], stated[rows, :axes]
    transform, inliers = robust_align(source, target, kind, mirror=not frame.handedness_known)
    miss = np.maximum(np.linalg.norm(transform(source) - target, axis=1), transform.scale * landmarks.sigma[rows])
    error = float(np.sqrt(2 * np.mean(miss[inliers] ** 2) / inliers.sum()))  # of the frame's shift and turn

    def moved(estimate: Estimate) -> Estimate:
        estimate = transformed(estimate, transform)
        return replace(estimate, sigma=np.hypot(estimate.sigma, error), path_sigma=np.hypot(estimate.path_sigma, error))

    fits = [replace(found, estimate=moved(found.estimate)) for found in fits]
    return fits, claims(fits[0].survey, replace(fits[0].estimate, sigma=Landmarks.of(fits).sigma), stated, settings)


def _assembled(fits: list[SignalFit], frame: Frame, settings: TrainSettings, quality: Quality) -> MappingResult:
    landmarks, lead = Landmarks.of(fits), fits[0]
    layers, surveys, estimates = zip(*(each for found in fits for each in layers_of(found, landmarks)), strict=True)
    for name in landmarks.ids:
        quality.left_out.pop(name, None)
    for name in quality.left_out:
        quality.suspect.pop(name, None)
    report_mounts(layers, quality)
    fitted = lead.survey if len(lead.survey) else None
    guide = next((found for found in reversed(fits) if not found.estimate.model.signal.fades), lead)
    contexts = None if fitted is None else replace(fitted, ids=landmarks.ids)
    landmark_map = LandmarkMap(
        **vars(landmarks),
        layers=layers,
        dim=settings.dim,
        motion=lead.estimate.motion,
        trajectory=None
        if fitted is None
        else Trajectory.of(guide.survey, guide.estimate.path, guide.estimate.path_sigma),
        settings=asdict(settings),
        quality=quality,
        networks={"landmark2vec": export_map(landmarks.positions[:, : settings.dim], contexts, settings.n)},
        **asdict(frame),
    )
    return MappingResult(landmark_map, fitted, lead.estimate, tuple(zip(surveys, estimates, strict=True)))

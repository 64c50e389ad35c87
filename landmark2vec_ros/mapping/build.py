"""From a survey to a map: screen it, fit it, settle the frame, judge the result and export it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Floats, Ints
from ..checks.assess import advise_on_heights, assess, explain_frame
from ..checks.checked_fit import checked_fit
from ..checks.odometry_check import wrong_odometry
from ..checks.pose_check import check_known_poses, require_related_poses
from ..checks.screening.screen import Screened, screen
from ..errors import DegenerateError, InputError, MissingDependencyError
from ..geometry import between, rotate
from ..landmark_map import OWN_FRAME, LandmarkMap, Layer, Points, Quality
from ..limits import MAX_MAP_LANDMARKS
from ..models import SIGNALS
from ..papers.export import export_map
from ..papers.published import by_landmark2vec, from_known_poses
from ..progress import Progress, silent
from ..settings import TrainSettings
from ..smoother.priors import ANCHOR_SIGMA
from ..survey import Survey
from ..trajectory import Trajectory
from .anchors import anchor_table, with_heights
from .estimate import Estimate
from .fit import fit
from .framing import claims, keep_frame
from .notes import some
from .stated import stated_estimate

Method = Callable[[Survey, Floats, TrainSettings], Estimate]  # from a survey and anchors (L, 3)
PUBLISHED = {"landmark2vec": by_landmark2vec, "wcl": from_known_poses, "multilateration": from_known_poses}


@dataclass(frozen=True)
class MappingResult:
    """A map, with the scans that it was fitted to and the fit itself, all numbered against its ids."""

    map: LandmarkMap
    survey: Survey | None  # None for a map of anchors alone
    estimate: Estimate


@dataclass(frozen=True)
class _Layout:
    """L placed landmarks, before the frame is settled."""

    survey: Survey
    estimate: Estimate
    device: Ints  # (L,) equal for ids of one transmitter
    anchors: Floats  # (L, 3) those that tie the frame, NaN for the rest


def build_map(
    survey: Survey | None,
    settings: TrainSettings,
    *,
    signal: str | None = None,
    anchors: Points | None = None,
    align_to: LandmarkMap | None = None,
    progress: Progress = silent,
) -> MappingResult:
    """Make a map from a survey or, without one, from anchors and their `signal`. The same input gives the same map."""
    quality = Quality()
    if anchors is not None and len(anchors.ids) > MAX_MAP_LANDMARKS:
        raise InputError(f"there are {len(anchors.ids)} anchors and the limit is {MAX_MAP_LANDMARKS}; map in parts")
    if survey is not None:
        method = partial(fit, earlier=align_to) if settings.method == "auto" else PUBLISHED[settings.method]
        place = partial(method, progress=progress)
        layout, quality = _fit_with_true_odometry(place, survey, anchors, settings, progress)
        check_known_poses(layout.survey, layout.estimate, quality)
    elif anchors is not None and anchors.ids and signal:
        blank = Survey.from_matrix(signal, np.empty((0, len(anchors.ids))), anchors.ids)
        stated = stated_estimate(anchors, signal, settings, quality)
        layout = _Layout(blank, stated, np.arange(len(anchors.ids)), anchors.positions)
    else:
        raise InputError("there is nothing to map from; give a recording, or --anchors and --signal")

    frame = claims(layout.survey, layout.estimate, layout.anchors, settings)
    if align_to is not None:
        estimate, frame = keep_frame(layout.estimate, layout.survey, frame, align_to, settings.dim, quality)
        layout = replace(layout, estimate=estimate)
    explain_frame(frame, anchors is not None or bool(layout.survey.has_position.any()), quality)
    assess(layout.survey, layout.estimate, quality)
    advise_on_heights(layout.survey, anchors, settings, quality)
    if anchors is not None and frame.frame_id != OWN_FRAME and frame.handedness_known:
        layout = _with_unheard_anchors(layout, anchors, settings, quality)

    progress("exporting", 0.0)
    estimate, fitted = layout.estimate, None if survey is None else layout.survey
    _, first, device = np.unique(layout.device, return_index=True, return_inverse=True)
    for name in quality.left_out:
        quality.suspect.pop(name, None)
    landmark_map = LandmarkMap(
        ids=layout.survey.ids,
        positions=estimate.positions,
        sigma=estimate.sigma,
        device=first[device],
        layers=(Layer.of(estimate.model),),
        dim=settings.dim,
        motion=estimate.motion,
        trajectory=None if fitted is None else Trajectory.of(fitted, estimate.path, estimate.path_sigma),
        settings=asdict(settings),
        quality=quality,
        networks={"landmark2vec": export_map(estimate.positions[:, : settings.dim], fitted, settings.n)},
        **asdict(frame),
    )
    progress("exporting", 1.0)
    return MappingResult(landmark_map, fitted, estimate)


def _fit_with_true_odometry(
    method: Method, survey: Survey, anchors: Points | None, settings: TrainSettings, progress: Progress
) -> tuple[_Layout, Quality]:
    """The fit and its findings; begun again, screening too, without any odometry that the readings contradict."""
    layout = _fit_survey(method, survey, anchors, settings, quality := Quality(), progress)
    wrong = wrong_odometry(layout.survey, layout.estimate)
    if not wrong:
        return layout, quality
    drives = sorted(survey.odometry)
    names = {drive: f" of drive {n} of {len(drives)}" if drives[1:] else "" for n, drive in enumerate(drives, 1)}
    findings = [f"odometry{names[drive]} {finding}" for drive, finding in wrong.items()]
    rest = {drive: odometry for drive, odometry in survey.odometry.items() if drive not in wrong}
    try:
        layout, quality = _fit_with_true_odometry(method, replace(survey, odometry=rest), anchors, settings, progress)
    except DegenerateError as error:
        raise InputError(f"the readings give no map by themselves, and the {findings[0]}") from error
    except MissingDependencyError as error:
        raise MissingDependencyError(f"the {findings[0]}. Without it, {error}") from error
    quality.warnings[:0] = [f"The {finding}. It was not used." for finding in findings]
    return layout, quality


def _fit_survey(
    method: Method,
    survey: Survey,
    anchors: Points | None,
    settings: TrainSettings,
    quality: Quality,
    progress: Progress,
) -> _Layout:
    if anchors is not None and set(anchors.ids).isdisjoint(survey.ids) and survey.ids:
        raise InputError(f"no anchor ({some(anchors.ids)}) is in the survey; use its ids, such as {some(survey.ids)}")
    if settings.method != "auto":
        survey = replace(survey, odometry={})
    progress("screening", 0.0)
    screened = screen(survey, anchors, settings, quality)
    if not screened.placeless:
        require_related_poses(screened.survey, np.random.default_rng(settings.seed))
    progress("screening", 1.0)
    if screened.placeless and SIGNALS[survey.signal].metric and np.isnan(settings.gain):
        settings = replace(settings, gain=0.0)  # from one spot, an offset of the ranges cannot be told from distance

    def place(scans: Survey, stated: Floats) -> Estimate:
        return method(scans, stated, settings)

    merged = screened.devices.merge(screened.survey)
    stated = anchor_table(anchors, merged.ids)
    estimate, trusted, since = checked_fit(place, merged, stated, screened, settings, quality)
    if since.any():
        current = screened.survey.scan >= since[screened.devices.fitted_row][screened.survey.landmark]
        screened = replace(screened, survey=screened.survey.keep_readings(current))
    screened = replace(screened, survey=_where_sensed(screened.survey, estimate.motion.delay))
    return _by_id(screened, estimate, trusted, quality)


def _where_sensed(survey: Survey, delay: float) -> Survey:
    """The survey with each sensor put, in the base frame at the stamp, where it was `delay` seconds before."""
    if not delay:
        return survey
    step = np.zeros((len(survey), 3))
    for drive, odometry in survey.odometry.items():
        t = survey.scan_t[scans := (survey.drive == drive) & np.isfinite(survey.scan_t)]
        step[scans] = between(odometry.at(t), odometry.at(t - delay))
    return replace(survey, mount=(step * [1, 1, 0])[survey.scan] + rotate(survey.mount, step[survey.scan, 2]))


def _by_id(screened: Screened, estimate: Estimate, anchors: Floats, quality: Quality) -> _Layout:
    """From an estimate and anchors with a row for each device, to a row for each id that could be placed."""
    ids, rows = screened.survey.ids, screened.devices.fitted_row
    placed = np.isfinite(estimate.positions[:, :2].sum(axis=1) + estimate.sigma)[rows]
    if not placed.any():
        raise DegenerateError("the readings place no landmark; record a longer drive through the whole site")
    quality.left_out.update({ids[row]: "too few readings to place it" for row in np.flatnonzero(~placed)})
    if shared := len(rows) - len(anchors):
        quality.figures["ids_sharing_a_device"] = shared
    rows = rows[placed]
    model = estimate.model.take(rows)
    estimate = replace(
        estimate,
        positions=np.nan_to_num(estimate.positions[rows]),
        sigma=estimate.sigma[rows],
        model=replace(model, gain=model.gain + screened.devices.offset[placed]),
    )
    return _Layout(
        screened.survey.on_landmarks([ids[row] for row in np.flatnonzero(placed)]), estimate, rows, anchors[rows]
    )


def _with_unheard_anchors(layout: _Layout, anchors: Points, settings: TrainSettings, quality: Quality) -> _Layout:
    """Add the anchors that the fit did not see, with the signal of a typical landmark."""
    mapped, estimate, model = set(layout.survey.ids), layout.estimate, layout.estimate.model
    ids = [name for name in anchors.ids if name not in mapped]
    if not ids:
        return layout
    for name in ids:
        quality.left_out.pop(name, None)
        quality.suspect[name] = "an unchecked anchor: no usable reading of it is in the survey"
    stated = anchor_table(anchors, ids)
    gain, slope = (np.append(terms, np.full(len(ids), np.median(terms))) for terms in (model.gain, model.slope))
    estimate = replace(
        estimate,
        positions=np.vstack([estimate.positions, with_heights(stated, settings)]),
        sigma=np.append(estimate.sigma, np.full(len(ids), ANCHOR_SIGMA)),
        model=replace(model, gain=gain, slope=slope),
    )
    device = np.append(layout.device, layout.device.max() + 1 + np.arange(len(ids)))
    return _Layout(
        replace(layout.survey, ids=(*layout.survey.ids, *ids)), estimate, device, np.vstack([layout.anchors, stated])
    )

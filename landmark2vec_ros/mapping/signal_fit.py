"""The fit of one signal: screened, placed, checked, and then spelled out for every id and sensor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..checks.assess import name_blunders
from ..checks.checked_fit import checked_fit
from ..checks.odometry_check import wrong_odometry
from ..checks.pose_check import check_known_poses, require_related_poses
from ..checks.screening.screen import Screened, screen
from ..checks.screening.underdetermined import without_underdetermined
from ..checks.shared_addresses import SWAY, TWO_RADIOS, shared_addresses
from ..errors import DegenerateError, InputError, MissingDependencyError
from ..landmark_map import Points, Quality
from ..models import SIGNALS, SignalModel
from ..progress import Progress
from ..settings import TrainSettings
from ..smoother.priors import ANCHOR_SIGMA
from ..survey import Survey
from .anchors import anchor_table, with_heights
from .calibration import with_model
from .estimate import Estimate
from .residuals import blunders

Method = Callable[[Survey, Floats, TrainSettings], Estimate]  # from a survey and anchors (L, 3)


@dataclass(frozen=True)
class SignalFit:
    """The L landmarks that one signal placed, with a model for each of its sensors."""

    survey: Survey
    estimate: Estimate
    device: Ints  # (L,) equal for ids of one transmitter
    anchors: Floats  # (L, 3) those that tie the frame, NaN for the rest


def fit_leading(
    method: Method, survey: Survey, anchors: Points | None, settings: TrainSettings, progress: Progress
) -> tuple[SignalFit, Quality]:
    """The fit and its findings; begun again, screening too, without ids or odometry that prove wrong."""
    progress("screening", 0.0)
    quality = Quality()
    placeable = without_underdetermined(survey, settings.dim, quality) if settings.method == "auto" else survey
    screened = screen(placeable, anchors, settings, quality)
    if not screened.placeless:
        require_related_poses(screened.survey, np.random.default_rng(settings.seed))
    progress("screening", 1.0)
    found = _fit(method, screened, anchors, settings, quality)
    if not (wrong := wrong_odometry(found.survey, found.estimate)):
        shared = shared_addresses(found.survey, found.estimate) & np.isnan(found.anchors[:, 0])
        shared &= settings.method == "auto"
        twins = {found.survey.ids[row]: TWO_RADIOS for row in np.flatnonzero(shared)}
        if np.bincount(found.survey.landmark, shared[found.survey.landmark]).max() > SWAY * len(found.survey.value):
            single = survey.on_landmarks([name for name in survey.ids if name not in twins])
            found, quality = fit_leading(method, single, anchors, settings, progress)
            quality.left_out.update(twins)
        else:
            quality.suspect.update(twins)
            check_known_poses(found.survey, found.estimate, quality)
        return found, quality
    drives = sorted(survey.odometry)
    names = {drive: f" of drive {n} of {len(drives)}" if drives[1:] else "" for n, drive in enumerate(drives, 1)}
    findings = [f"odometry{names[drive]} {finding}" for drive, finding in wrong.items()]
    rest = {drive: odometry for drive, odometry in survey.odometry.items() if drive not in wrong}
    try:
        found, quality = fit_leading(method, replace(survey, odometry=rest), anchors, settings, progress)
    except DegenerateError as error:
        raise InputError(f"the readings give no map by themselves, and the {findings[0]}") from error
    except MissingDependencyError as error:
        raise MissingDependencyError(f"the {findings[0]}. Without it, {error}") from error
    quality.warnings[:0] = [f"The {finding}. It was not used." for finding in findings]
    return found, quality


def fit_following(
    method: Method, survey: Survey, anchors: Points, placed: Points, settings: TrainSettings
) -> tuple[SignalFit, Quality]:
    """The same along a better signal's path. Its `placed` landmarks are held, and need no check as `anchors` do."""
    both = Points((*placed.ids, *anchors.ids), np.vstack([placed.positions, anchors.positions]))
    screened = screen(survey, both, settings, quality := Quality())
    if set(screened.survey.ids) <= set(placed.ids):
        merged = screened.devices.merge(screened.survey)
        nothing = np.full((len(merged.ids), 3), np.nan)
        return _by_id(screened, method(merged, nothing, settings), nothing, settings, quality), quality
    return _fit(method, screened, anchors, settings, quality), quality


def with_unheard_anchors(found: SignalFit, anchors: Points, settings: TrainSettings) -> SignalFit:
    """Add anchors that the fit did not see, with the signal of a typical landmark."""
    estimate, count = found.estimate, len(anchors.ids)

    def extended(model: SignalModel) -> SignalModel:
        gain, slope = (np.append(terms, np.full(count, np.median(terms))) for terms in (model.gain, model.slope))
        return replace(model, gain=gain, slope=slope)

    estimate = replace(
        estimate.with_models(extended),
        positions=np.vstack([estimate.positions, with_heights(anchors.positions, settings)]),
        sigma=np.append(estimate.sigma, np.full(count, ANCHOR_SIGMA)),
    )
    survey = replace(found.survey, ids=(*found.survey.ids, *anchors.ids))
    device = np.append(found.device, found.device.max() + 1 + np.arange(count))
    return SignalFit(survey, estimate, device, np.vstack([found.anchors, anchors.positions]))


def _fit(
    method: Method, screened: Screened, anchors: Points | None, settings: TrainSettings, quality: Quality
) -> SignalFit:
    if screened.placeless and SIGNALS[screened.survey.signal].metric and np.isnan(settings.gain):
        settings = replace(settings, gain=0.0)  # from one spot, an offset of the ranges cannot be told from distance

    def place(scans: Survey, stated: Floats) -> Estimate:
        return method(scans, stated, settings)

    merged = screened.devices.merge(screened.survey)
    stated = anchor_table(anchors, merged.ids)
    estimate, trusted, since = checked_fit(place, merged, stated, screened, settings, quality)
    if since.any():
        current = screened.survey.scan >= since[screened.devices.fitted_row][screened.survey.landmark]
        screened = replace(screened, survey=screened.survey.keep_readings(current))
    return _by_id(screened, estimate, trusted, settings, quality)


def _by_id(
    screened: Screened, estimate: Estimate, anchors: Floats, settings: TrainSettings, quality: Quality
) -> SignalFit:
    """From an estimate and anchors with a row for each device, to a row for each id that could be placed."""
    ids, rows = screened.survey.ids, screened.devices.fitted_row
    placed = np.isfinite(estimate.positions[:, :2].sum(axis=1) + estimate.sigma)[rows] & ~np.isin(
        rows, [*estimate.unfit]
    )
    if not placed.any():
        raise DegenerateError("the readings place no landmark; record a longer drive through the whole site")
    for row in np.flatnonzero(~placed):
        quality.left_out[ids[row]] = estimate.unfit.get(rows[row], "too few readings to place it")
    if shared := len(rows) - len(anchors):
        quality.figures["ids_sharing_a_device"] = shared
    rows, offset = rows[placed], screened.devices.offset[placed]
    estimate = estimate.with_models(lambda model: replace(model.take(rows), gain=model.gain[rows] + offset))
    estimate = replace(estimate, positions=np.nan_to_num(estimate.positions[rows]), sigma=estimate.sigma[rows])
    survey = screened.survey.on_landmarks([ids[row] for row in np.flatnonzero(placed)])
    on_time = {drive: replace(track, t=track.t + estimate.motion.lag) for drive, track in survey.odometry.items()}
    survey = replace(survey, odometry=on_time)
    if len(estimate.models) < len(survey.sensors):
        first, *others = (with_model(survey.of_sensors([each]), estimate, settings).model for each in survey.sensors)
        estimate = replace(estimate, model=first, others=tuple(others))
    if settings.method == "auto" and (wild := blunders(survey, estimate)).any():
        name_blunders(survey, wild, quality)
        survey = survey.keep_readings(~wild)
    return SignalFit(survey, estimate, rows, anchors[rows])

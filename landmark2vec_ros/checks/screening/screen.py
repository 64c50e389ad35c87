"""The screening of a survey, step by step."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Bools, Floats
from ...errors import DegenerateError, InputError
from ...landmark_map import Points, Quality
from ...limits import MAX_MAP_LANDMARKS
from ...mapping.anchors import anchor_table
from ...mapping.framing import has_bearings, moved
from ...mapping.notes import some
from ...models import SIGNALS
from ...settings import TrainSettings
from ...survey import Survey
from .devices import Devices, find_devices
from .groups import tied_landmarks
from .places import place_evidence, seems_to_stand
from .scans import VECTOR, as_vectors, select_scans
from .transients import short_lived

MAX_READINGS = 3_000_000  # handed to a fit; a longer survey is thinned
LISTED = 50  # short-lived ids that a map names; they may be people's phones, and there may be thousands
NO_GEOMETRY = (
    "the readings do not change with place, as when the robot never moved or ids are mixed up; "
    "check which field holds the id, and record a drive through the whole site"
)
TOO_SHORT = f"the survey is too short, with fewer than {VECTOR} distinct scans; record a drive through the whole site"


@dataclass(frozen=True)
class Screened:
    """What is left of a survey to fit."""

    survey: Survey
    devices: Devices
    placeless: bool  # the readings do not change with place
    doubtful: bool  # the readings alone show no geometry, so the fit has to


def screen(survey: Survey, anchors: Points | None, settings: TrainSettings, quality: Quality) -> Screened:
    """Drop what is no evidence of a fixed landmark, noting it in `quality`, or refuse a survey that can give no map."""
    rng = np.random.default_rng(settings.seed)
    survey = _drop_repeats(_drop_non_readings(survey), rng, quality)
    survey = _drop_short_lived(survey, anchor_table(anchors, survey.ids), rng, quality)
    if len(survey.ids) > MAX_MAP_LANDMARKS:
        raise InputError(
            f"the survey has {len(survey.ids)} lasting landmarks and the limit is {MAX_MAP_LANDMARKS}; "
            "map the site in parts"
        )

    evidence = place_evidence(as_vectors(survey), rng)
    riders = evidence.riders & np.isnan(anchor_table(anchors, survey.ids)[:, 0])
    survey = _leave_out(survey, riders, "reads the same everywhere, so it probably rides on the robot", quality)
    survey = _drop_untied(survey, anchor_table(anchors, survey.ids), settings.dim, quality)
    stated, vectors = anchor_table(anchors, survey.ids), as_vectors(survey)
    if np.isnan(stated[:, 0]).any() and not has_bearings(survey):
        _require_motion(survey, evidence.placeless or seems_to_stand(vectors))

    devices = find_devices(vectors, stated, rng) if SIGNALS[survey.signal].fades else Devices.separate(len(stated))
    return Screened(survey, devices, evidence.placeless, evidence.doubtful)


def _drop_non_readings(survey: Survey) -> Survey:
    valid = SIGNALS[survey.signal].is_reading(survey.value)
    if not valid.any():
        raise DegenerateError(
            f"the survey holds no {survey.signal} readings; check --signal, and the input with inspect"
        )
    return survey if valid.all() else survey.keep_readings(valid)


def _drop_repeats(survey: Survey, rng: np.random.Generator, quality: Quality) -> Survey:
    chosen, repeats = select_scans(survey, MAX_READINGS, rng)
    quality.figures.update(scans=len(survey), repeated_scans=repeats, fitted_scans=len(chosen))
    return chosen


def _drop_short_lived(survey: Survey, stated: Floats, rng: np.random.Generator, quality: Quality) -> Survey:
    heard = np.bincount(survey.landmark, minlength=len(survey.ids))
    passing = short_lived(as_vectors(survey), rng) & np.isnan(stated[:, 0]) & (not has_bearings(survey))
    if count := int(passing.sum()):
        named = [survey.ids[row] for row in np.argsort(-heard * passing, kind="stable")[: min(count, LISTED)]]
        quality.left_out.update(dict.fromkeys(named, "short-lived: absent on other visits to where it was heard"))
        quality.figures["short_lived_ids"] = count
        quality.warnings.append(f"{count} short-lived ids, such as those of passing phones, are left off the map.")
    return survey.on_landmarks([survey.ids[row] for row in np.flatnonzero((heard > 0) & ~passing)])


def _drop_untied(survey: Survey, stated: Floats, dim: int, quality: Quality) -> Survey:
    tied, groups = tied_landmarks(survey, stated, dim)
    if not groups:
        return survey
    if tied.sum() == 1 and np.isnan(stated[tied, 0]).all() and not (survey.odometry or survey.has_position.any()):
        raise DegenerateError(
            "no two landmarks were ever heard together, so nothing relates their positions; "
            "add odometry or known poses, or gather readings over a longer window"
        )
    apart = [name for name, kept in zip(survey.ids, tied, strict=True) if not kept]
    quality.figures["unconnected_groups"] = groups
    quality.warnings.append(
        f"{len(apart)} landmarks ({some(apart)}) were never heard together with the rest. They are not connected "
        "to the map, so they are left off it."
    )
    quality.advice.append(
        f"Record one drive from the mapped area to {some(apart)}, with odometry if they are out of reach on the way; "
        "or give three known points in each part."
    )
    survey = _leave_out(survey, ~tied, "not connected: never heard together with the mapped landmarks", quality)
    reached = np.unique(survey.drive[survey.sizes > 0])
    odometry = {drive: track for drive, track in survey.odometry.items() if drive in reached}
    kept = (survey.sizes > 0) | np.isin(survey.drive, list(odometry))
    return replace(survey.take(np.flatnonzero(kept)), odometry=odometry)


def _require_motion(survey: Survey, placeless: bool) -> None:
    if moved(survey):
        return
    if survey.has_position.all() or set(np.unique(survey.drive).tolist()) == set(survey.odometry) == {survey.drive[0]}:
        raise DegenerateError(
            "by its odometry or known poses the robot never moved, so the landmarks' directions are unknown; "
            "record a drive through the whole site"
        )
    if len(survey) < VECTOR:
        raise DegenerateError(TOO_SHORT)
    if placeless:
        raise DegenerateError(NO_GEOMETRY)


def _leave_out(survey: Survey, unwanted: Bools, reason: str, quality: Quality) -> Survey:
    quality.left_out.update({survey.ids[row]: reason for row in np.flatnonzero(unwanted)})
    return survey.on_landmarks([survey.ids[row] for row in np.flatnonzero(~unwanted)])

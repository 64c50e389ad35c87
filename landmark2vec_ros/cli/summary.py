"""The few lines that a command prints about what it read, left out and found."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from ..evaluation import ALIGNMENTS, Errors, Evaluation, FixEvaluation
from ..landmark_map import OWN_FRAME, LandmarkMap
from ..localization.fix import Fixes
from ..models import SIGNALS
from ..storage.sensor_summary import describe_sensors
from ..storage.tables.odometry import OUTSIDE
from ..survey import Survey
from ..trajectory import Trajectory
from ..wording import counted

NAMED = 5  # ids or reasons in a list, before it is cut short
FAR_OFF = 3.0  # times the extent of the map, for a typical range that cannot be in metres


def size_of(survey: Survey) -> str:
    readings = counted(len(survey.value), f"{' and '.join(survey.signals)} reading")
    return f"{readings} of {counted(len(survey.ids), 'landmark')} in {counted(len(survey), 'scan')}"


def of_survey(survey: Survey) -> Iterator[str]:
    drives, known = len(np.unique(survey.drive)), int(survey.has_position.sum())
    spatial = any(track.spatial is not None for track in survey.odometry.values())
    extras = {
        f"{drives} drives": drives > 1 and OUTSIDE not in survey.dropped,  # such scans count as drives of their own
        "3-D odometry" if spatial else "odometry": bool(survey.odometry),
        "an IMU": survey.has_attitude,
        "bearings": np.isfinite(survey.bearing).any(),
        counted(known, "known pose"): known > 0,
    }
    present = ", ".join(name for name, there in extras.items() if there)
    yield f"Read {size_of(survey)}" + (f", with {present}" if present else "")
    yield from (f"  {line}" for line in describe_sensors(survey))
    for why, count in survey.dropped.items():
        if why == OUTSIDE:
            yield f"  {counted(count, 'scan')} outside the odometry's time span, used without it; check both clocks"
        else:
            yield f"  set aside {count:,}: {why}"


def of_map(landmark_map: LandmarkMap) -> Iterator[str]:
    quality = landmark_map.quality
    unit = "m" if landmark_map.scale_known else "map units"
    yield (
        f"Mapped {counted(len(landmark_map.ids), 'landmark')} in {landmark_map.dim}-D, "
        f"in the frame {landmark_map.frame_id}; median sigma {np.median(landmark_map.sigma):.3g} {unit}"
    )
    claims = {"scale": landmark_map.scale_known, "handedness": landmark_map.handedness_known}
    stated = ", ".join(f"{claim} {'known' if known else 'unknown'}" for claim, known in claims.items())
    yield f"  {stated}" + (f"; scale_sigma {landmark_map.scale_sigma:.2%}" if landmark_map.scale_known else "")
    if shared := int(quality.figures.get("shared_landmarks", 0)):
        yield (
            f"  in the earlier map's frame: {counted(shared, 'landmark')} in both, "
            f"a median of {quality.figures['median_shift_from_earlier_map']:.3g} {unit} from where they were"
        )
    for layer in landmark_map.layers:
        model, (gain, slope) = layer.model, layer.model.signal.term_names
        whose = f"{layer.sensor}, {counted(len(layer.rows), 'landmark')}: " if len(landmark_map.layers) > 1 else ""
        unit = model.signal.level_unit
        yield (
            f"  {whose}median {gain} {np.median(model.gain):.3g} {unit}, "
            f"{slope} {np.median(model.slope):.3g}, noise {model.noise:.3g} {unit.replace('dBm', 'dB')}"
        )
    yield from _by_reason("left out", quality.left_out)
    yield from _by_reason("in doubt", quality.suspect)
    yield from (f"Warning: {warning}" for warning in quality.warnings)
    yield from (f"Advice: {advice}" for advice in quality.advice)


def of_fixes(fixes: Fixes, survey: Survey, landmark_map: LandmarkMap) -> Iterator[str]:
    statuses = ", ".join(f"{count:,} {status}" for status, count in Counter(fixes.status.tolist()).most_common())
    located = np.isfinite(fixes.pose[:, 0]).sum()
    yield f"Located {located:,} of {counted(len(fixes), 'scan')} in {landmark_map.frame_id}: {statuses}"
    if unknown := [name for name in survey.ids if name not in landmark_map.index]:
        yield f"  not on the map, {len(unknown):,} of {counted(len(survey.ids), 'id')}: {_some(unknown)}"
    if unused := [signal for signal in survey.signals if signal not in landmark_map.signals]:
        yield f"  not used: the {' and '.join(unused)} readings, as the map was made without any"
    if not located:
        yield f"Warning: no scan was located; {_why_unlocated(survey, landmark_map)}"
    if not landmark_map.scale_known:
        odometry = ", so odometry was not used" if survey.odometry else ""
        yield f"Warning: this map's units are not metres{odometry}; train it with --odom, --anchors or --poses"


def of_trajectory(trajectory: Trajectory, landmark_map: LandmarkMap, output: Path) -> Iterator[str]:
    yield f"Wrote {counted(len(trajectory), 'pose')} in {landmark_map.frame_id} to {output}"
    if not landmark_map.scale_known:
        yield "Warning: this map's units are not metres; train it with --odom, --anchors or --poses"


def of_evaluation(evaluation: Evaluation) -> Iterator[str]:
    count, axes = evaluation.truth.shape
    yield f"Compared {counted(count, 'landmark')} in {axes}-D: SSME {evaluation.ssme:.4g} m²"
    yield f"  {'alignment':<11}" + "".join(f"{name:>10}" for name in ("RMS", "mean", "median", "worst"))
    shown = ALIGNMENTS[: ALIGNMENTS.index(evaluation.fair) + 1]  # stricter ones only measure an arbitrary frame
    for kind in shown:
        errors = evaluation.errors[kind]
        figures = "".join(f"{value:10.3f}" for value in (errors.rms, errors.mean, errors.median, errors.worst))
        yield f"  {kind:<11}{figures} m" + ("   <- the fair figure for this map" if kind == evaluation.fair else "")
    if evaluation.fair != "none":
        free = "origin and orientation" if evaluation.fair == "rigid" else "origin, orientation and scale"
        yield f"  stricter rows are left out, as nothing ties down the map's {free}"
    if evaluation.missing:
        yield f"  not on the map, {len(evaluation.missing):,} of the truth: {_some(evaluation.missing)}"
    if count <= axes + 1:
        yield f"Warning: an affine fit matches {counted(count, 'landmark')} exactly, so SSME says nothing; give more"


def of_fix_evaluation(result: FixEvaluation, evaluation: Evaluation | None, landmark_map: LandmarkMap) -> Iterator[str]:
    aligned = f", after the map's {evaluation.fair} alignment" if evaluation and evaluation.fair != "none" else ""
    fixes = counted(len(result.errors.each), "fix", "fixes")
    yield f"Compared {fixes}, of {counted(result.scans, 'scan')} with a true pose{aligned}"
    yield f"  position error: {_figures(result.errors)}"
    if len(result.by_status) > 1:
        for status, errors in result.by_status.items():
            yield f"    of which {len(errors.each):,} {status}: {_figures(errors)}"
    if math.isfinite(result.yaw_error):
        yield f"  heading error: mean {math.degrees(result.yaw_error):.1f}°"
    yield f"  {result.coverage:.1%} of the true positions are inside the 95 % ellipse"
    if evaluation is None and landmark_map.frame_id == OWN_FRAME:
        yield "Warning: the map has a frame of its own, which may not be that of the path; add --truth to align it"


def _why_unlocated(survey: Survey, landmark_map: LandmarkMap) -> str:
    """The likely cause that no scan has a fix, and its remedy."""
    name = next(signal for signal in landmark_map.signals if signal in survey.signals)
    values = survey.of_signal(name).on_landmarks(landmark_map.ids).value
    if not len(values):
        return f"no id is on the map, whose ids are {_some(landmark_map.ids)}; check the map and the ids' spelling"
    signal, typical = SIGNALS[name], float(np.median(values))
    extent = float(np.linalg.norm(np.ptp(landmark_map.positions, axis=0)))
    if signal.metric and typical > FAR_OFF * extent:
        return (
            f"the ranges are typically {typical:.3g} m on a map {extent:.3g} m across, so they are likely not metres; "
            "add --unit cm or --unit mm, or if they are sizes, use a map made from sizes"
        )
    return (
        f"the readings, typically {typical:.3g}, contradict this {signal.name} map; they are likely of another signal "
        f"(sizes and ranges look alike), in another unit than {signal.unit}, or from another site"
    )


def _figures(errors: Errors) -> str:
    return f"RMS {errors.rms:.3f}, mean {errors.mean:.3f}, median {errors.median:.3f}, worst {errors.worst:.3f} m"


def _by_reason(verdict: str, reasons: Mapping[str, str]) -> Iterator[str]:
    counts = Counter(reasons.values())
    for reason, count in counts.most_common(NAMED):
        yield f"  {verdict} {count:,} ({_some(name for name, why in reasons.items() if why == reason)}): {reason}"
    if rest := len(reasons) - sum(count for _, count in counts.most_common(NAMED)):
        yield f"  {verdict} {rest:,} more, which the report lists"


def _some(ids: Iterable[str]) -> str:
    names = list(ids)
    return ", ".join(names[:NAMED]) + (", ..." if len(names) > NAMED else "")

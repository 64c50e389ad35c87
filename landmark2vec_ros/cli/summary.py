"""The few lines that a command prints about what it read, left out and found."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..evaluation import Errors, Evaluation, FixEvaluation
from ..landmark_map import OWN_FRAME, LandmarkMap
from ..localization.fix import Fixes
from ..survey import Survey

NAMED = 5  # ids or reasons in a list, before it is cut short


def size_of(survey: Survey) -> str:
    return f"{len(survey.value):,} {survey.signal} readings of {len(survey.ids):,} landmarks in {len(survey):,} scans"


def of_survey(survey: Survey) -> Iterator[str]:
    drives, known = len(np.unique(survey.drive)), int(survey.has_position.sum())
    extras = {
        f"{drives} drives": drives > 1,
        "odometry": bool(survey.odometry),
        "bearings": np.isfinite(survey.bearing).any(),
        f"{known:,} known poses": known > 0,
    }
    present = ", ".join(name for name, there in extras.items() if there)
    yield f"Read {size_of(survey)}" + (f", with {present}" if present else "")
    for why, count in survey.dropped.items():
        yield f"  set aside {count:,}: {why}"


def of_map(landmark_map: LandmarkMap) -> Iterator[str]:
    model, quality = landmark_map.model, landmark_map.quality
    unit = "m" if landmark_map.scale_known else "map units"
    yield (
        f"Mapped {len(landmark_map.ids):,} landmarks in {landmark_map.dim}-D, in the frame {landmark_map.frame_id}; "
        f"median sigma {np.median(landmark_map.sigma):.3g} {unit}"
    )
    claims = {"scale": landmark_map.scale_known, "handedness": landmark_map.handedness_known}
    yield "  " + ", ".join(f"{claim} {'known' if known else 'unknown'}" for claim, known in claims.items())
    gain, slope = model.signal.term_names
    yield (
        f"  median {gain} {np.median(model.gain):.3g} {model.signal.level_unit}, {slope} {np.median(model.slope):.3g}, "
        f"noise {model.noise:.3g} {model.signal.level_unit.replace('dBm', 'dB')}"
    )
    yield from _by_reason("left out", quality.left_out)
    yield from _by_reason("in doubt", quality.suspect)
    yield from (f"Warning: {warning}" for warning in quality.warnings)
    yield from (f"Advice: {advice}" for advice in quality.advice)


def of_fixes(fixes: Fixes, survey: Survey, landmark_map: LandmarkMap) -> Iterator[str]:
    statuses = ", ".join(f"{count:,} {status}" for status, count in Counter(fixes.status.tolist()).most_common())
    located = np.isfinite(fixes.pose[:, 0]).sum()
    yield f"Located {located:,} of {len(fixes):,} scans in {landmark_map.frame_id}: {statuses}"
    if unknown := [name for name in survey.ids if name not in landmark_map.index]:
        yield f"  {len(unknown):,} of the {len(survey.ids):,} ids are not on the map: {_some(unknown)}"
    if not landmark_map.scale_known:
        unused = ", so odometry was not used" if survey.odometry else ""
        yield f"Warning: this map's units are not metres{unused}; train it with --odom, --anchors or --poses"


def of_evaluation(evaluation: Evaluation) -> Iterator[str]:
    count, axes = evaluation.truth.shape
    yield f"Compared {count:,} landmarks in {axes}-D: SSME {evaluation.ssme:.4g} m²"
    yield f"  {'alignment':<11}" + "".join(f"{name:>10}" for name in ("RMS", "mean", "median", "worst"))
    for kind, errors in evaluation.errors.items():
        figures = "".join(f"{value:10.3f}" for value in (errors.rms, errors.mean, errors.median, errors.worst))
        yield f"  {kind:<11}{figures} m" + ("   <- what this map claims" if kind == evaluation.fair else "")
    if evaluation.missing:
        yield f"  {len(evaluation.missing):,} in the truth are not on the map: {_some(evaluation.missing)}"
    if count <= axes + 1:
        yield f"Warning: an affine fit matches any {count} landmarks exactly, so SSME says nothing; give more"


def of_fix_evaluation(result: FixEvaluation, evaluation: Evaluation | None, landmark_map: LandmarkMap) -> Iterator[str]:
    aligned = f", after the map's {evaluation.fair} alignment" if evaluation and evaluation.fair != "none" else ""
    yield f"Compared {len(result.errors.each):,} fixes, of {result.scans:,} scans with a true pose{aligned}"
    yield f"  position error: {_figures(result.errors)}"
    if math.isfinite(result.yaw_error):
        yield f"  heading error: mean {math.degrees(result.yaw_error):.1f}°"
    yield f"  {result.coverage:.1%} of the true positions are inside the 95 % ellipse"
    if evaluation is None and landmark_map.frame_id == OWN_FRAME:
        yield "Warning: the map has a frame of its own, which may not be that of the path; add --truth to align it"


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

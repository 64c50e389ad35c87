"""The reports of `train` and `evaluate`, and the picture of a map against the truth."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats
from ..evaluation import Evaluation, evaluate
from ..kinds import kinds_of
from ..landmark_map import LandmarkMap, Layer, Points
from ..mapping.residuals import Residuals
from .canvas import render
from .fit_plots import SHOWN, draw_calibration, draw_curves, draw_residuals, draw_signal
from .map_plots import draw_coverage, draw_map, draw_truth, unit
from .markup import Html, notes, number, page, plot, table, tiles

if TYPE_CHECKING:
    from ..mapping.build import MappingResult

PICTURE = (8.0, 6.4)  # inches


def train_report(result: MappingResult) -> str:
    """A page that shows a map, how well it fits its survey, and what is in doubt."""
    landmark_map, survey, path = result.map, result.survey, result.estimate.path
    quality, joined = landmark_map.quality, np.zeros(len(path), dtype=bool)
    if survey is not None:
        joined[1:] = (np.diff(survey.drive) == 0) & np.isin(survey.drive[1:], list(survey.odometry))
    headline = {
        "Landmarks": number(len(landmark_map.ids)),
        "Scans fitted": number(len(path)),
        "Median sigma": f"{number(float(np.median(landmark_map.sigma)))} {unit(landmark_map)}",
        "Frame": landmark_map.frame_id,
        "Scale": "metres" if landmark_map.scale_known else "unknown",
        "Handedness": "known" if landmark_map.handedness_known else "unknown",
    }
    figures = {name.replace("_", " "): float(value) for name, value in quality.figures.items()}
    return page(
        "Landmark map",
        _subtitle(landmark_map),
        tiles(headline),
        notes("Warnings", quality.warnings, "warnings"),
        plot(
            "Map",
            "Sigma is the expected RMS distance of a landmark from its true position.",
            partial(draw_map, landmark_map=landmark_map, path=path, joined=joined),
            wide=True,
        ),
        notes("What to record next", quality.advice, "advice"),
        *_fit_plots(result),
        *_coverage_plots(landmark_map),
        _sensor_table(landmark_map),
        table("In doubt", ["landmark", "why"], quality.suspect.items(), wide=True),
        table("Left off the map", ["landmark", "why"], quality.left_out.items(), wide=True),
        table("Figures", ["figure", "value"], figures.items()),
        table("Left out on reading", ["why", "count"], survey.dropped.items() if survey is not None else ()),
        _landmark_table(landmark_map),
    )


def evaluation_report(landmark_map: LandmarkMap, truth: Points, evaluation: Evaluation) -> str:
    """A page that shows a map beside the truth, after the alignment that its claims allow."""
    transform, errors = evaluation.transforms[evaluation.fair], evaluation.errors[evaluation.fair]
    sigma = transform.scale * landmark_map.sigma[[landmark_map.index[name] for name in evaluation.ids]]
    headline = {
        "Compared": f"{len(evaluation.ids)} of {len(truth.ids)}",
        "Alignment": evaluation.fair,
        "RMS error": f"{number(errors.rms)} m",
        "Median error": f"{number(errors.median)} m",
        "RMS sigma": f"{number(float(np.sqrt(np.mean(sigma**2))))} m",
        "SSME": f"{number(evaluation.ssme)} m²",
    }
    by_alignment = [(kind, each.rms, each.median, each.worst) for kind, each in evaluation.errors.items()]
    by_landmark = [(evaluation.ids[row], errors.each[row], sigma[row]) for row in np.argsort(-errors.each)]
    return page(
        "Landmark map against the truth",
        _subtitle(landmark_map),
        tiles(headline),
        plot(
            "Truth and estimate",
            "The alignment grants the map only what it says that it cannot know.",
            partial(draw_truth, landmark_map=landmark_map, evaluation=evaluation, path=None, true_path=None),
            wide=True,
        ),
        plot(
            "Error against sigma",
            "With honest sigmas, about two landmarks in three lie under the line.",
            partial(draw_calibration, sigma=sigma, errors=errors.each),
        ),
        table("Errors by landmark", ["landmark", "error (m)", "sigma (m)"], by_landmark),
        table("Errors by alignment", ["alignment", "RMS (m)", "median (m)", "worst (m)"], by_alignment),
        table("Not on the map", ["landmark"], [[name] for name in evaluation.missing]),
    )


def picture(
    landmark_map: LandmarkMap,
    truth: Points | None = None,
    *,
    path: Floats | None = None,
    true_path: Floats | None = None,
) -> bytes:
    """A PNG of a map, with a path (S, 2+) in its frame. Given the truth, both are aligned to it and drawn beside it."""
    if truth is None:
        path = np.empty((0, 2)) if path is None else path
        joined = np.zeros(len(path), dtype=bool)
        return render(partial(draw_map, landmark_map=landmark_map, path=path, joined=joined), PICTURE, "png")
    evaluation = evaluate(landmark_map, truth)
    if path is not None:
        spatial = np.column_stack(
            [path[:, :2], np.nan_to_num(path[:, 2]) if path.shape[1] > 2 else np.zeros(len(path))]
        )
        path = evaluation.for_fixes(spatial)
    draw = partial(draw_truth, landmark_map=landmark_map, evaluation=evaluation, path=path, true_path=true_path)
    return render(draw, PICTURE, "png")


def _fit_plots(result: MappingResult) -> Iterator[Html]:
    for layer, part in zip(result.map.layers, result.parts, strict=False):
        if not len((data := Residuals.of(*part)).residual):
            continue
        own, whose = result.map.only(layer), _whose(result.map, layer)
        yield plot(
            f"Signal against distance{whose}",
            "Each landmark's own gain or offset is taken out.",
            partial(draw_signal, landmark_map=own, data=data),
        )
        shown = f"The {SHOWN} that fit worst." if len(own.ids) > SHOWN else "The worst first."
        yield plot(
            f"Residuals by landmark{whose}",
            f"{shown} Red ones are in doubt.",
            partial(draw_residuals, landmark_map=own, data=data),
        )
    if result.estimate.curves:
        yield plot("Training", "The loss as the fit went on.", partial(draw_curves, curves=result.estimate.curves))


def _coverage_plots(landmark_map: LandmarkMap) -> Iterator[Html]:
    """One for each sensor, but not for a second that reads the same signal of the same landmarks."""
    distinct = {(layer.sensor.signal, layer.rows.tobytes()): layer for layer in reversed(landmark_map.layers)}
    for layer in reversed(distinct.values()):
        yield plot(
            f"Coverage{_whose(landmark_map, layer)}",
            "The Cramér-Rao bound: the best that one scan can do through the signal model.",
            partial(draw_coverage, landmark_map=landmark_map.only(layer)),
        )


def _whose(landmark_map: LandmarkMap, layer: Layer) -> str:
    return f": {layer.sensor}" if len(landmark_map.layers) > 1 else ""


def _sensor_table(landmark_map: LandmarkMap) -> Html:
    rows = (
        [
            str(layer.sensor),
            len(layer.rows),
            f"{number(layer.model.noise)} {layer.model.signal.level_unit.replace('dBm', 'dB')}",
            ", ".join(f"{axis:.3f}" for axis in layer.mount[:3]),
        ]
        for layer in landmark_map.layers
    )
    return table("Sensors", ["sensor", "landmarks", "noise", "x, y, z on the base (m)"], rows, wide=True)


def _landmark_table(landmark_map: LandmarkMap) -> Html:
    """With the terms that each landmark has for the first sensor of each signal that reads it."""
    ids, sigma = landmark_map.ids, landmark_map.sigma
    terms: dict[str, dict[int, float]] = {}
    for layer in landmark_map.layers:
        model, prefix = layer.model, f"{layer.sensor.signal} " if len(landmark_map.signals) > 1 else ""
        for name, column in zip(model.signal.term_names, (model.gain, model.slope), strict=True):
            own = dict(zip(layer.rows.tolist(), column.tolist(), strict=True))
            terms[prefix + name] = own | terms.get(prefix + name, {})
    kind = {row: name for name, rows in kinds_of(landmark_map).items() for row in rows.tolist()}
    rows = (
        [
            ids[row],
            kind[row],
            *(f"{coordinate:.3f}" for coordinate in landmark_map.positions[row]),
            float(sigma[row]),
            *(column.get(row, "") for column in terms.values()),
            ids[landmark_map.device[row]] if landmark_map.device[row] != row else "",
        ]
        for row in np.argsort(-sigma, kind="stable").tolist()
    )
    header = ["landmark", "read by", *"xyz", "sigma", *terms, "same device as"]
    return table("Landmarks, the least certain first", header, rows, wide=True)


def _subtitle(landmark_map: LandmarkMap) -> str:
    method = landmark_map.settings.get("method", "auto")
    return f"{landmark_map.dim}-D, from {' and '.join(landmark_map.signals)} readings, by the method {method}"

"""The steps of the command, as functions. Each takes values, or the paths of the files that hold them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from . import evaluation, simulation
from .arrays import Floats
from .errors import InputError, require
from .geometry import Transform
from .landmark_map import LandmarkMap, Points
from .localization import localizer
from .localization.fix import Fixes
from .progress import Progress, silent
from .settings import LocalizeSettings, SimulationSettings, TrainSettings
from .storage.atomic import text_output
from .storage.fixes import NamedFixes, names_of, read_fixes, write_fixes
from .storage.inputs import PathLike, kind_of, read_survey, require_signal, with_signal
from .storage.map_folder import check_map_output, read_map, write_map
from .storage.outputs import EVALUATION_START, FIXES_START, check_file_output
from .storage.simulated import check_simulation_output, write_simulation
from .storage.tables.points import read_points
from .storage.tables.poses import read_poses
from .survey import Survey

Recording: TypeAlias = "Survey | PathLike | Sequence[PathLike]"


def train(
    survey: Recording | None,
    output: PathLike | None = None,
    *,
    settings: TrainSettings | None = None,
    signal: str | None = None,
    anchors: Points | PathLike | None = None,
    align_to: LandmarkMap | PathLike | None = None,
    progress: Progress = silent,
) -> LandmarkMap:
    """Make a map from a survey, from anchors, or from both, and save it with its report if `output` names a folder.

    For odometry, known poses or a bag's configuration, pass the result of `read_survey`.
    """
    if survey is None and anchors is None:
        raise InputError("there is nothing to train on; give an input, or --anchors")
    if output is not None:
        check_map_output(output, [*_paths(survey), *_paths(anchors)])
    settings = settings or TrainSettings()
    if settings.neural or settings.hidden:
        require("torch", "the neural localizer")  # before the long work
    anchors, align_to = None if anchors is None else _points(anchors), None if align_to is None else _map(align_to)
    survey = None if survey is None else _survey(survey, signal, progress)

    from .mapping.build import build_map
    from .radio_map.learn import learn_layers

    result = build_map(survey, settings, signal=signal, anchors=anchors, align_to=align_to, progress=progress)
    landmark_map = learn_layers(result.map, result.parts, settings, progress)
    if output is not None:
        from .report import train_report

        write_map(output, landmark_map, train_report(replace(result, map=landmark_map)))
    return landmark_map


def localize(
    landmark_map: LandmarkMap | PathLike,
    survey: Recording,
    output: PathLike | None = None,
    *,
    settings: LocalizeSettings | None = None,
    progress: Progress = silent,
) -> NamedFixes:
    """A fix for each scan, tracked where the scans have times, and saved if `output` names a file."""
    if output is not None:
        check_file_output(output, [*_paths(survey), *_paths(landmark_map)], FIXES_START)
    landmark_map = _map(landmark_map)
    if not isinstance(survey, Survey):
        survey = read_survey(survey, map_signals=landmark_map.signals, progress=progress)
    require_signal(survey, landmark_map.signals)
    found = localizer.localize(landmark_map, survey, settings, progress)
    fixes = NamedFixes(found.t, found.pose, found.covariance, found.status, survey.scan_names, tilt=found.tilt)
    if output is not None:
        write_fixes(output, fixes)
    return fixes


class Localizer(localizer.Localizer):
    """Turns scans into fixes one at a time, as the mapper does, on a map or the map in a folder."""

    def __init__(self, landmark_map: LandmarkMap | PathLike, settings: LocalizeSettings | None = None) -> None:
        super().__init__(_map(landmark_map), settings)


def evaluate(
    landmark_map: LandmarkMap | PathLike, truth: Points | PathLike, report: PathLike | None = None
) -> evaluation.Evaluation:
    """Compare a map with the true positions, and draw the two side by side if `report` names an HTML file."""
    if report is not None:
        check_file_output(report, [*_paths(landmark_map), *_paths(truth)], EVALUATION_START)
    landmark_map, truth = _map(landmark_map), _points(truth)
    result = evaluation.evaluate(landmark_map, truth)
    if report is not None:
        from .report import evaluation_report

        page = evaluation_report(landmark_map, truth, result)
        with text_output(Path(report)) as file:
            file.write(page)
    return result


def evaluate_fixes(
    fixes: Fixes | PathLike, truth: Floats | PathLike, transform: Transform | None = None
) -> evaluation.FixEvaluation:
    """Compare fixes with a table of true poses, or an array (S, 4: x, y, z, yaw; NaN where unknown) of them.

    `transform` goes from the map's frame to the truth's, as those of `evaluate` do.
    """
    fixes = fixes if isinstance(fixes, Fixes) else read_fixes(fixes)
    if isinstance(truth, str | Path):
        truth = read_poses(truth).at(names_of(fixes).tolist(), fixes.t, prefer_time=True)[0][:, :4]
    truth = np.asarray(truth, dtype=float)
    if truth.shape != fixes.pose.shape:
        raise InputError(f"the true poses have shape {truth.shape}; give x, y, z, yaw of each scan: {fixes.pose.shape}")
    return evaluation.evaluate_fixes(fixes, truth, transform)


def simulate(settings: SimulationSettings | None = None, output: PathLike | None = None) -> simulation.Simulation:
    """A made-up drive with its truth, saved if `output` names a CSV file or a bag."""
    if output is not None:
        check_simulation_output(output, mixed=bool(settings and settings.mixed))
    result = simulation.simulate(settings)
    if output is not None:
        write_simulation(output, result)
    return result


def inspect(recording: Recording, *, signal: str | None = None, msg_paths: Sequence[PathLike] = ()) -> str:
    """What a recording holds and whether it is enough to map from; for a bag, with a configuration to start from."""
    from .storage import inspection

    if isinstance(recording, str | Path) and kind_of(Path(recording)) == "bag":
        return str(inspection.inspect_bag(Path(recording), [Path(folder) for folder in msg_paths]))
    return str(inspection.describe_survey(_survey(recording, signal, silent)))


def _survey(given: Recording, signal: str | None, progress: Progress) -> Survey:
    if not isinstance(given, Survey):
        return read_survey(given, signal=signal, progress=progress)
    return with_signal(given, signal)


def _map(given: LandmarkMap | PathLike) -> LandmarkMap:
    return given if isinstance(given, LandmarkMap) else read_map(given)


def _points(given: Points | PathLike) -> Points:
    return given if isinstance(given, Points) else read_points(given)


def _paths(given: object) -> list[PathLike]:
    return [item for item in (given if isinstance(given, list | tuple) else [given]) if isinstance(item, str | Path)]

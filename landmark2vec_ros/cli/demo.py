"""`landmark2vec demo`: the whole job on a simulated site, through the real nodes if rclpy is installed."""

from __future__ import annotations

import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from .. import api
from ..errors import InputError
from ..evaluation import evaluate_fixes
from ..localization.fix import Fixes
from ..report import picture
from ..settings import SimulationSettings
from ..sources.events import OdometrySample
from ..storage.inputs import read_survey
from ..storage.outputs import check_writable
from ..storage.simulated import simulation_files
from ..storage.survey_db import SurveyWriter
from ..survey import Survey
from . import summary
from .terminal import progress_bar, show

FIRST_DRIVE = SimulationSettings()  # config/demo.yaml drives through this site too
SECOND_DRIVE = replace(FIRST_DRIVE, drive=1, scans=600)
BAG, SURVEY, MAP, PICTURE = "drive", "survey.db", "map", "map.png"
MARK = ".landmark2vec-demo"  # of a folder whose files a later demo may replace


def run_demo(output: Path, *, mixed: bool = False) -> None:
    """Simulate a drive, collect it, train, localize a second drive, and print the errors."""
    _clear(output)
    live = bool(find_spec("rclpy"))
    settings = replace(FIRST_DRIVE, mixed=mixed), replace(SECOND_DRIVE, mixed=mixed)
    first, second = api.simulate(settings[0], output / BAG), api.simulate(settings[1])

    way = "through the simulator and collector nodes" if live else "without nodes, as rclpy is not installed"
    show([f"1/3 Collecting a drive through a {FIRST_DRIVE.extent:.0f} m square, {way}"])
    _collect(settings[0], first.survey, output / SURVEY, live)
    survey = read_survey(output / SURVEY)
    show(summary.of_survey(survey))

    show(["", "2/3 Training, with no known landmark or position"])
    with progress_bar() as progress:
        landmark_map = api.train(survey, output / MAP, progress=progress)
    evaluation = api.evaluate(landmark_map, first.site.landmarks)
    show([*summary.of_map(landmark_map), *summary.of_evaluation(evaluation)])

    show(["", "3/3 Localizing a second drive, from no initial pose" + (", through the mapper node" if live else "")])
    fixes = _localize(settings[1], second.survey, output / MAP, live)
    errors = evaluate_fixes(fixes, second.path, evaluation.for_fixes)
    show(summary.of_fix_evaluation(errors, evaluation, landmark_map))

    (output / PICTURE).write_bytes(picture(landmark_map, first.site.landmarks, path=fixes.pose, true_path=second.path))
    left = {"bag": BAG, "survey": SURVEY, "map": MAP, "report": f"{MAP}/report.html", "picture": PICTURE}
    show(["", *(f"{what:8} {output / name}" for what, name in left.items())])


def _clear(output: Path) -> None:
    """Remove an earlier demo's recordings, and refuse to replace anything else."""
    check_writable(output)
    surveys = [output / (SURVEY + ending) for ending in ("", "-wal", "-shm")]
    recordings = [*simulation_files(output / BAG).values(), *surveys]
    taken = [path for path in (*recordings, output / MAP, output / PICTURE) if path.exists()]
    if taken and not (output / MARK).exists():
        raise InputError(f"{taken[0]} exists and is not from a demo; give -o another folder")
    output.mkdir(parents=True, exist_ok=True)
    (output / MARK).touch()
    for path in recordings:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _collect(settings: SimulationSettings, survey: Survey, path: Path, live: bool) -> None:
    if live:
        from ..nodes import simulated_drive

        simulated_drive.collect(settings, survey, path)
        return
    writer = SurveyWriter(path, survey.signals[0])
    for scan, pose in zip(survey, survey.odometry[0].pose.tolist(), strict=True):
        writer.add(OdometrySample(scan.stamp, *pose))
        writer.add(scan)
    writer.close()


def _localize(settings: SimulationSettings, survey: Survey, folder: Path, live: bool) -> Fixes:
    if live:
        from ..nodes import simulated_drive

        return simulated_drive.localize(settings, survey, folder)
    return api.localize(folder, survey)

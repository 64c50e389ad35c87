"""What each command does with its parsed arguments."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Container, Sequence
from dataclasses import fields
from pathlib import Path

from .. import api
from ..errors import InputError
from ..models import SIGNALS
from ..progress import Progress
from ..settings import LocalizeSettings, S, SimulationSettings, TrainSettings
from ..storage.inputs import kind_of, parameters_in, read_survey
from ..storage.map_folder import check_map_output, read_map
from ..storage.outputs import EVALUATION_START, FIXES_START, TRAJECTORY_START, check_file_output
from ..storage.simulated import simulation_files
from ..storage.tables.points import read_points
from ..storage.trajectory import write_trajectory
from ..storage.values import UnknownSignal
from ..survey import Survey
from . import summary
from .parser import UsageError
from .terminal import progress_bar, show

READING_OPTIONS = ("config", "odom", "poses", "sensors", "pose_columns", "ignore_columns", "unit", "msg_paths")


def demo(arguments: Namespace) -> None:
    from .demo import run_demo

    run_demo(arguments.output, mixed=arguments.mixed)


def train(arguments: Namespace) -> None:
    settings = _settings(TrainSettings, arguments, "trainer", others=parameters_in(arguments.config, "**"))
    signal = arguments.signal
    if not arguments.inputs:
        if arguments.odom or arguments.poses or arguments.sensors:
            raise UsageError(
                "--odom, --poses and --sensors belong to an INPUT, and there is none; add it, or drop them"
            )
        collector = parameters_in(arguments.config, "collector")
        signals = {value for name, value in collector.items() if name.rpartition(".")[2] == "signal"}
        signal = signal or (collector.get("signal") if len(signals) == 1 else None)
    check_map_output(arguments.output, [*_input_files(arguments), arguments.anchors])
    anchors = read_points(arguments.anchors) if arguments.anchors else None
    earlier = read_map(arguments.align_to) if arguments.align_to else None
    survey = None
    if arguments.inputs:
        with progress_bar() as progress:
            survey = _read(arguments, signal, progress)
        show(summary.of_survey(survey))
    with progress_bar() as progress:
        landmark_map = api.train(
            survey,
            arguments.output,
            settings=settings,
            signal=signal,
            anchors=anchors,
            align_to=earlier,
            progress=progress,
        )
    show([*summary.of_map(landmark_map), f"Wrote {arguments.output}; see {arguments.output / 'report.html'}"])


def localize(arguments: Namespace) -> None:
    settings = _settings(LocalizeSettings, arguments, "mapper", others=parameters_in(arguments.config, "mapper"))
    check_file_output(arguments.output, [*_input_files(arguments), arguments.map], FIXES_START)
    landmark_map = read_map(arguments.map)
    with progress_bar() as progress:
        survey = _read(arguments, arguments.signal, progress, landmark_map.signals)
        fixes = api.localize(landmark_map, survey, arguments.output, settings=settings, progress=progress)
    show([*summary.of_survey(survey), *summary.of_fixes(fixes, survey, landmark_map), f"Wrote {arguments.output}"])


def trajectory(arguments: Namespace) -> None:
    check_file_output(arguments.output, [arguments.map], TRAJECTORY_START)
    landmark_map = read_map(arguments.map)
    if not (poses := landmark_map.trajectory):
        raise InputError(
            f"{arguments.map} has no trajectory, as it is of anchors alone or of format 1; train it from a recording"
        )
    poses = poses if arguments.input is None else poses.of_input(arguments.input)
    write_trajectory(arguments.output, poses)
    show(summary.of_trajectory(poses, landmark_map, arguments.output))


def evaluate(arguments: Namespace) -> None:
    if bool(arguments.fixes) != bool(arguments.poses) or not (arguments.truth or arguments.fixes):
        raise UsageError("give --truth, or --fixes with --poses, or all three; see landmark2vec evaluate --help")
    landmark_map, evaluation = read_map(arguments.map), None
    if arguments.truth:
        report = arguments.output or (arguments.map / "evaluation.html" if os.access(arguments.map, os.W_OK) else None)
        if report:
            inputs = [arguments.map, arguments.truth, arguments.fixes, arguments.poses]
            check_file_output(report, inputs, EVALUATION_START)
        evaluation = api.evaluate(landmark_map, arguments.truth, report)
        show([*summary.of_evaluation(evaluation), *([f"Wrote {report}"] if report else [])])
    if arguments.fixes:
        transform = evaluation.for_fixes if evaluation else None
        errors = api.evaluate_fixes(arguments.fixes, arguments.poses, transform)
        show(summary.of_fix_evaluation(errors, evaluation, landmark_map))


def inspect(arguments: Namespace) -> None:
    [path] = arguments.inputs
    if kind_of(path) == "bag" and not arguments.config:
        show(api.inspect(path, msg_paths=arguments.msg_paths).split("\n"))
        return
    with progress_bar() as progress:
        try:
            survey = _read(arguments, arguments.signal, progress)
        except UnknownSignal:
            names = [name for name, signal in SIGNALS.items() if not signal.telltale]
            survey = _read(arguments, None, progress, names[:1])
            options = " or ".join(f"--signal {name}" for name in names)
            show([f"The values are not dBm, and are shown as {names[0]}s; train needs {options}."])
    show(api.inspect(survey).split("\n"))


def simulate(arguments: Namespace) -> None:
    settings = _settings(SimulationSettings, arguments)
    survey = api.simulate(settings, arguments.output).survey
    files = [
        f"  {option:9} {path}" for option, path in simulation_files(arguments.output, mixed=settings.mixed).items()
    ]
    show([f"Simulated {summary.size_of(survey)}. The files, by the option that takes each:", *files])


def _settings(kind: type[S], arguments: Namespace, node: str = "", others: Container[str] = ()) -> S:
    """Settings from the options, or else from a node's section of --config, where `others` may be for the nodes."""
    names = [spec.name for spec in fields(kind)]
    section = parameters_in(arguments.config, node) if node else {}
    configured = {name: value for name, value in section.items() if name in names or name not in others}
    return kind.from_mapping(configured | {name: getattr(arguments, name) for name in names if name in arguments})


def _read(arguments: Namespace, signal: str | None, progress: Progress, map_signals: Sequence[str] = ()) -> Survey:
    options = {name: getattr(arguments, name) for name in READING_OPTIONS}
    return read_survey(arguments.inputs, signal=signal, map_signals=map_signals, progress=progress, **options)


def _input_files(arguments: Namespace) -> list[Path]:
    return [*arguments.inputs, *(arguments.odom or ()), *(arguments.poses or ()), arguments.sensors, arguments.config]

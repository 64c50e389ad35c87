"""The command's arguments. Those that are settings come from the `Settings` classes."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from ..settings import SIGNAL_NAMES, LocalizeSettings, Settings, SimulationSettings, TrainSettings

INPUT_HELP = "a survey database, a bag, a CSV or a .npy matrix"


class UsageError(Exception):
    """The arguments do not fit the command."""


class Parser(argparse.ArgumentParser):
    """Leaves the reporting of errors to `main`."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments, whose `command` names a function of `commands`."""
    parser = build_parser()
    arguments, rest = parser.parse_known_args(argv)
    if arguments.command == "train" and not any(word.startswith("-") for word in rest):
        arguments.inputs += map(Path, rest)  # as in: a.csv --odom a_odom.csv b.csv --odom b_odom.csv
    elif rest:
        raise UsageError(
            f"{arguments.command} does not take {' '.join(rest)}; see landmark2vec {arguments.command} --help"
        )
    return arguments


def build_parser() -> Parser:
    parser = Parser(
        prog="landmark2vec",
        description="Map radio and visual landmarks without a survey, and localize a robot against them.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_arguments, summary in (
        ("demo", _demo, "simulate, collect, train and localize, with no hardware"),
        ("train", _train, "make a map from recordings"),
        ("localize", _localize, "find the robot's position at each scan of a recording"),
        ("trajectory", _trajectory, "write the path that a map's survey was fitted to, as a table or for evo"),
        ("evaluate", _evaluate, "compare a map, or fixes on it, with the truth"),
        ("inspect", _inspect, "say what a recording holds; for a bag, print a --config to start from"),
        ("simulate", _simulate, "make up a drive, with its truth"),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."))
    return parser


def _demo(parser: Parser) -> None:
    _output(parser, "DIR", "folder for the results (default: %(default)s)", default=Path("demo_output"))
    parser.add_argument("--mixed", action="store_true", help="a robot with UWB, a camera for tags and WiFi")


def _train(parser: Parser) -> None:
    parser.add_argument(
        "inputs", nargs="*", type=Path, metavar="INPUT", help=f"{INPUT_HELP}; several are several drives"
    )
    _output(parser, "MAP", "folder for the map: a new one, or an earlier map to replace", required=True)
    parser.add_argument("--anchors", type=Path, metavar="CSV", help="known landmarks: landmark,x,y[,z]")
    parser.add_argument("--align-to", type=Path, metavar="MAP", help="an earlier map whose frame to keep")
    _reading(parser, poses=True)
    _settings(parser, TrainSettings)


def _localize(parser: Parser) -> None:
    parser.add_argument("map", type=Path, metavar="MAP", help="a map folder")
    parser.add_argument("inputs", nargs=1, type=Path, metavar="INPUT", help=INPUT_HELP)
    _output(parser, "FIXES", "CSV file for the fixes; a name ending in .tum gives evo's format", required=True)
    _reading(parser, poses=False)
    _settings(parser, LocalizeSettings)


def _trajectory(parser: Parser) -> None:
    parser.add_argument("map", type=Path, metavar="MAP", help="a map folder")
    _output(parser, "FILE", "CSV file for the poses; a name ending in .tum gives evo's format", required=True)
    parser.add_argument("--input", type=int, metavar="N", help="only this one of train's inputs, counted from 0")


def _evaluate(parser: Parser) -> None:
    parser.add_argument("map", type=Path, metavar="MAP", help="a map folder")
    parser.add_argument("--truth", type=Path, metavar="CSV", help="true landmarks: landmark,x,y[,z]")
    parser.add_argument("--fixes", type=Path, metavar="CSV", help="fixes from localize, to compare with --poses")
    parser.add_argument("--poses", type=Path, metavar="CSV", help="the true path: scan or t, then x,y[,z][,yaw]")
    _output(parser, "HTML", "page with the truth beside the estimate (default: evaluation.html in the map folder)")


def _inspect(parser: Parser) -> None:
    parser.add_argument("inputs", nargs=1, type=Path, metavar="INPUT", help=INPUT_HELP)
    _reading(parser, poses=True)


def _simulate(parser: Parser) -> None:
    _output(
        parser, "OUTPUT", "NAME.csv for tables, or any other NAME for a bag; the truth goes beside it", required=True
    )
    _settings(parser, SimulationSettings)


def _output(parser: Parser, name: str, description: str, **options: Any) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar=name, help=description, **options)


def _reading(parser: Parser, *, poses: bool) -> None:
    """The options of `read_survey`, under its names for them."""
    parser.set_defaults(poses=None, pose_columns=())
    add = parser.add_argument_group("reading the input").add_argument
    add("--signal", choices=SIGNAL_NAMES, help="the one signal to use (default: all that the input or --config names)")
    add("--config", type=Path, metavar="YAML", help="the nodes' parameter file: a bag's sources, and settings")
    add(
        "--odom",
        action="append",
        metavar="CSV",
        help="odometry: t,x,y,yaw, t,x,y,z,qx,qy,qz,qw or a TUM file; or an IMU's t,qx,qy,qz,qw; once for each input",
    )
    add("--sensors", type=Path, metavar="CSV", help="mounts on the base: sensor,x,y,z[,roll,pitch,yaw]")
    if poses:
        add(
            "--poses",
            action="append",
            metavar="CSV",
            help="known poses: scan or t, x,y[,z][,yaw][,sigma]; once for each input",
        )
        add("--pose-columns", type=_names, default=(), metavar="X,Y[,Z[,YAW]]", help="a table's columns of known poses")
    add("--ignore-columns", type=_names, default=(), metavar="A,B", help="a table's columns to leave unread")
    add("--unit", help="unit of a table's values, such as percent, cm or mm (default: dBm, m or px)")
    add(
        "--msg-path",
        dest="msg_paths",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="folder with message definitions that a bag lacks; may be repeated",
    )


def _settings(parser: Parser, kind: type[Settings]) -> None:
    """An option for each setting. One that is not given stays out of the result, so that --config can set it."""
    group = parser.add_argument_group("settings")
    for spec in fields(kind):
        description, choices = spec.metadata["description"], spec.metadata["choices"]
        if "(default" not in description and spec.default is not False:
            description += f" (default: {spec.default})"
        options: dict[str, Any] = {"type": type(spec.default), "choices": choices or None}
        if isinstance(spec.default, bool):
            options = {"action": argparse.BooleanOptionalAction}
        elif not choices:
            options["metavar"] = {int: "N", float: "X", str: "NAME"}[options["type"]]
        option = "--" + spec.name.replace("_", "-")
        group.add_argument(option, default=argparse.SUPPRESS, help=description.replace("%", "%%"), **options)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]

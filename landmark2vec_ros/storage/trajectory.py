"""A survey's fitted path as a table, which is the map folder's `trajectory.csv`, or in the TUM format."""

from __future__ import annotations

import csv
import io
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..trajectory import Trajectory
from .atomic import text_output
from .csv_text import unescape, write_columns
from .tum import is_tum, write_tum

AXES = ("x", "y", "z", "yaw")


def write_trajectory(path: str | Path, trajectory: Trajectory) -> None:
    """A row for each pose, or if the name ends in `.tum`, a line."""
    if is_tum(path) and len(inputs := np.unique(trajectory.input)) > 1:
        raise InputError(
            f"a TUM file has one clock, and this trajectory is of {len(inputs)} inputs; "
            f"choose one of {', '.join(map(str, inputs))} with --input, or of_input in Python"
        )
    with text_output(Path(path)) as file:
        if is_tum(path):
            write_tum(file, "trajectory", trajectory.t, trajectory.pose)
        else:
            file.write(trajectory_table(trajectory).decode())


def trajectory_table(trajectory: Trajectory) -> bytes:
    """The content of `trajectory.csv`."""
    columns = {
        "input": trajectory.input,
        "t": trajectory.t,
        "scan": trajectory.scan_names,
        **dict(zip(AXES, trajectory.pose.T, strict=True)),
        "floor": np.full(len(trajectory), ""),
        "sigma": trajectory.sigma,
    }
    text = io.StringIO(newline="")
    write_columns(text, columns)
    return text.getvalue().encode()


def parse_trajectory(content: bytes) -> Trajectory:
    """The inverse of `trajectory_table`. Scan names come back as text."""
    table = {name: cells for name, *cells in zip(*csv.reader(io.StringIO(content.decode(), newline="")), strict=True)}
    t, sigma, *pose = (np.array([float(cell or "nan") for cell in table[name]]) for name in ("t", "sigma", *AXES))
    names = np.array([unescape(cell) for cell in table["scan"]], dtype=object)
    return Trajectory(np.array(table["input"], dtype=int), t, names, np.column_stack(pose), sigma)

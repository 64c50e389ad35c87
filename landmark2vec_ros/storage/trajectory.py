"""A survey's fitted path as the map folder's `trajectory.csv`."""

from __future__ import annotations

import csv
import io

import numpy as np

from ..trajectory import Trajectory
from .csv_text import unescape, write_columns

AXES = ("x", "y", "z", "yaw")


def trajectory_table(trajectory: Trajectory) -> bytes:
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

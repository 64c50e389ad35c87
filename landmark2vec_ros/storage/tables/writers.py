"""Writing the tables that this package reads."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...landmark_map import Points
from ...survey import Odometry, Survey
from ..atomic import text_output
from ..csv_text import write_columns


def write_readings(path: str | Path, survey: Survey) -> None:
    """A long table, in which a scan that heard nothing is a row with no landmark."""
    empty = np.flatnonzero(survey.sizes == 0)
    at = survey.starts[empty]
    columns = {
        "t": np.insert(survey.t, at, survey.scan_t[empty]),
        "scan": survey.scan_names[np.insert(survey.scan, at, empty)],
        "landmark": np.array([*survey.ids, ""], dtype=object)[np.insert(survey.landmark, at, -1)],
        "value": np.insert(survey.value, at, np.nan),
    }
    if np.isfinite(survey.bearing).any():
        columns["bearing"] = np.insert(survey.bearing, at, np.nan)
    sensor = np.insert(survey.sensor, at, -1)
    names, signals = np.array([*survey.sensors, ("", "")], dtype=object).T
    if len(survey.signals) > 1:
        columns["signal"] = signals[sensor]
    if any(names):
        columns["sensor"] = names[sensor]
    _write(path, columns)


def write_points(path: str | Path, points: Points) -> None:
    """A table of anchors, or of the truth."""
    _write(path, {"landmark": np.array(points.ids, dtype=object), **dict(zip("xyz", points.positions.T, strict=True))})


def write_odometry(path: str | Path, odometry: Odometry) -> None:
    """A table of `t,x,y,yaw`, and `z,roll,pitch` unless it is planar."""
    spatial = {} if odometry.spatial is None else dict(zip(("z", "roll", "pitch"), odometry.spatial.T, strict=True))
    _write(path, {"t": odometry.t, **dict(zip(("x", "y", "yaw"), odometry.pose.T, strict=True)), **spatial})


def write_mounts(path: str | Path, survey: Survey) -> None:
    """A table of each sensor's mount at its first reading."""
    mounts = {sensor.name: pose for sensor, pose in survey.mounts().items()}
    names, poses = np.array(list(mounts), dtype=object), np.array(list(mounts.values()))
    _write(path, {"sensor": names, **dict(zip(("x", "y", "z", "roll", "pitch", "yaw"), poses.T, strict=True))})


def write_poses(path: str | Path, survey: Survey, poses: Floats) -> None:
    """A table of the poses (S, 4: x, y, z, yaw) of a survey's scans."""
    axes = dict(zip(("x", "y", "z", "yaw"), poses.T, strict=True))
    _write(path, {"t": survey.scan_t, "scan": survey.scan_names, **axes})


def _write(path: str | Path, columns: Mapping[str, NDArray[Any]]) -> None:
    with text_output(Path(path)) as file:
        write_columns(file, columns)

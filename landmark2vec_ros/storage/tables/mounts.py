"""Tables of where the sensors sit on the robot's base."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import Bools, Floats
from ...errors import InputError
from ...survey import Survey
from .blocks import Labels, read_blocks, row_error
from .layout import find_table

FARTHEST = 30.0  # m from the base; more is in another unit, or a place on the map


def read_mounts(path: Path) -> dict[str, Floats]:
    """A table of `sensor,x,y[,z][,roll,pitch,yaw]` as those six numbers by name. An empty angle or z is zero."""
    table, labels, mounts = find_table(path, ("sensor", "x", "y")), Labels(counts=True), dict[str, Floats]()
    for block in read_blocks(table, [table["sensor"]], [table["sensor"]]):
        number = block.labels(table["sensor"], labels)
        position = np.column_stack([block.numbers(table.find(axis), "length") for axis in "xyz"])
        block.refuse(
            np.isnan(position[:, 0] + position[:, 1]), "the mount lacks x or y; fill them in or remove the row"
        )
        block.refuse(
            np.nanmax(np.abs(position), axis=1) > FARTHEST,
            f"the sensor is over {FARTHEST:g} m from the base; give metres on the base, or name the unit as in x (mm)",
        )
        poses = np.column_stack([position, *(block.angles(table.find(name)) for name in ("roll", "pitch", "yaw"))])
        names = np.array([*labels.index, ""], dtype=object)[number]
        for name, pose, row in zip(names, np.nan_to_num(poses), block.rows, strict=True):
            if (mounts.setdefault(name, pose) != pose).any():
                raise row_error(table, row, f"{name!r} has another mount above; keep one")
    return mounts


def with_mounts(survey: Survey, path: Path, own_axes: Bools) -> Survey:
    """The survey with the mounts in a table, in place of any that those sensors had.

    `own_axes` says for each input whether its bearings are on the sensors' axes, as a table's are.
    """
    mounts, names = read_mounts(path), [sensor.name for sensor in survey.sensors]
    if len(mounts) == 1 and not any(names):
        mounts = {"": next(iter(mounts.values()))}
    unused = [name or '""' for name in mounts if name not in names]
    if len(unused) == len(mounts):
        remedy = (
            f"the input's are {', '.join(filter(None, dict.fromkeys(names)))}; use those names"
            if any(names)
            else "the input names none; add a column sensor to it, or keep the one row that is its mount"
        )
        raise InputError(f"{path} has the sensors {', '.join(unused)}, and {remedy}")
    dropped = {**survey.dropped, f"mounts of sensors that the input lacks ({', '.join(unused)})": len(unused)}
    return replace(_mounted(survey, mounts, own_axes), dropped=dropped)


def _mounted(survey: Survey, mounts: Mapping[str, Floats], own_axes: Bools) -> Survey:
    poses = np.array([mounts.get(sensor.name, np.full(6, np.nan)) for sensor in survey.sensors])
    stated = np.isfinite(poses[:, 0])[survey.sensor]
    survey = replace(survey, mount=np.where(stated[:, None], poses[survey.sensor, :3], survey.mount))
    if not np.nan_to_num(poses[:, 3:]).any():
        return survey
    turned = stated & np.isfinite(survey.bearing) & own_axes[survey.input[survey.scan]]
    return replace(survey, facing=np.where(turned[:, None], poses[survey.sensor, 3:], survey.facing))

"""Tables of odometry or of an IMU's orientation, and joining one to the scans of its drive."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...arrays import Floats, Ints
from ...bridge import Bridge
from ...errors import InputError
from ...geometry import wrap
from ...sources.rigid import angles
from ...survey import Odometry, Survey
from .blocks import Block, read_blocks, row_error
from .layout import NoHeader, Table, find_table, find_unnamed
from .poses import refuse_degrees

QUATERNION = ("qx", "qy", "qz", "qw")
POSITION = re.compile(r"(t|p|.*pos|.*position|.*translation)?[xy]")  # a table with such a column is no IMU's
TUM = ("t", "x", "y", "z", *QUATERNION)
JITTER = 1.0  # s that rows may be out of order
MARGIN = 1.0  # s that a scan may lie beyond either end of the odometry
OUTSIDE = "scans outside the odometry's time, used without it"  # their count's name in `Survey.dropped`
NO_ATTITUDE = "readings outside the IMU's time, used without it"


@dataclass(frozen=True)
class MotionTable:
    """What `--odom` names."""

    path: Path
    odometry: Odometry
    is_imu: bool  # it has no positions, and those of `odometry` are zero
    dropped: dict[str, int]  # what was skipped or bridged


def read_motion(path: Path) -> MotionTable:
    """A table of `t,x,y[,z]` with `[roll,pitch,]yaw` or `qx,qy,qz,qw`, or a TUM file, as one unbroken track."""
    table = find_unnamed(path, TUM) or _headed(path)
    is_imu = not any(POSITION.fullmatch(column.key) for column in table.columns)
    needed = ["t", *([] if is_imu else "xy"), *(["yaw"] if table.find("yaw") else QUATERNION)]
    parts = [(_samples(block, is_imu), block.rows) for block in read_blocks(table, [table[role] for role in needed])]
    samples, rows = (np.concatenate(column) for column in zip(*parts, strict=True))
    sound = np.isfinite(samples[:, :4]).all(axis=1)
    samples = samples[sound]
    _refuse_two_clocks(table, samples[:, 0], rows[sound])
    t, first = np.unique(samples[:, 0], return_index=True)
    if len(t) < 2:
        raise InputError(f"{path} has fewer than two rows with {', '.join(needed)}; fill them in, or leave out --odom")
    track, spatial = samples[first, 1:4], np.column_stack([_filled(t, axis) for axis in samples[first, 4:].T])
    refuse_degrees(table.path, track)
    bridge = Bridge()
    if not is_imu:
        poses = np.column_stack([t, track, spatial[:, 0]]).tolist()
        carried = np.array([(*bridge.carry(*pose), pose[4] + bridge.rise) for pose in poses])
        track, spatial[:, 0] = carried[:, :3], carried[:, 3]
    track[:, 2] = wrap(track[:, 2])
    dropped = {
        "odometry poses that are not finite": int(np.count_nonzero(~sound)),
        "odometry restarts, bridged": bridge.restarts,
    }
    return MotionTable(path, Odometry.of(t, track, spatial), is_imu, dropped)


def with_motion(survey: Survey, motion: MotionTable) -> Survey:
    """The survey in time order, with this odometry or attitude. Scans beyond odometry become drives that have none."""
    path, odometry, dropped = motion.path, motion.odometry, {**survey.dropped, **motion.dropped}
    if len(np.unique(survey.drive)) > 1:
        raise InputError(f"{path} is one drive and its input holds several; leave out --odom, or split the input")
    timed = np.count_nonzero(np.isfinite(survey.scan_t))
    if not timed:
        raise InputError(f"the readings have no times to match with {path}; add a column t, or leave out --odom")
    if timed < len(survey) or (np.diff(survey.scan_t) < 0).any():
        survey = survey.take(np.argsort(survey.scan_t, kind="stable"))
    part = np.searchsorted([odometry.t[0] - MARGIN, odometry.t[-1] + MARGIN], survey.scan_t)
    if not (part == 1).any():
        raise InputError(
            f"{path} runs from {odometry.t[0]:.1f} s to {odometry.t[-1]:.1f} s and the readings from "
            f"{survey.scan_t[0]:.1f} s to {survey.scan_t[timed - 1]:.1f} s; give both the same clock"
        )
    if motion.is_imu:
        attitude = np.column_stack([wrap(odometry.spatial_at(survey.t)[:, 1:]), odometry.at(survey.t)[:, 2]])
        after = np.searchsorted(odometry.t, survey.t - MARGIN)
        unknown = ~(np.append(odometry.t, np.inf)[after] <= survey.t + MARGIN)
        attitude[unknown], dropped[NO_ATTITUDE] = np.nan, int(np.count_nonzero(unknown))
        return replace(survey, attitude=attitude, dropped=dropped)
    dropped[OUTSIDE] = int(np.count_nonzero(part != 1))
    return replace(survey, drive=part - part[0], odometry={1 - int(part[0]): odometry}, dropped=dropped)


def _headed(path: Path) -> Table:
    for roles in (("t", "x", "y", "yaw"), ("t", *QUATERNION), ("t", "roll", "pitch", "yaw")):
        try:
            return find_table(path, roles)
        except NoHeader:
            continue
    raise InputError(
        f"{path} has no header with the columns t, x, y, yaw or t, x, y, z, qx, qy, qz, qw; add or correct that row"
    )


def _samples(block: Block, is_imu: bool) -> Floats:
    """(N, 7) t, x, y, yaw, z, roll, pitch. An angle that has no column of its own comes from the quaternion."""
    table = block.table
    x, y, z = np.zeros((3, len(block))) if is_imu else (block.numbers(table.find(axis), "length") for axis in "xyz")
    roll, pitch = (block.angles(table.find(name)) for name in ("roll", "pitch"))
    turns = np.array([roll, pitch, block.numbers(table.find("yaw"), "angle")])
    if all(map(table.find, QUATERNION)):
        quaternion = np.array([block.numbers(table[name]) for name in QUATERNION])
        norm = np.linalg.norm(quaternion, axis=0)
        norm[np.isinf(norm) | (norm == 0)] = np.nan
        block.refuse(np.abs(norm - 1) > 0.05, "qx, qy, qz, qw is not a unit quaternion; check the columns' order")
        turns = np.where(np.isnan(turns), angles(quaternion / norm, np.arctan2), turns)
    elif is_imu:
        turns[2, np.isnan(roll + pitch)] = np.nan
    return np.column_stack([block.times(table["t"]), x, y, turns[2], z, *turns[:2]])


def _filled(t: Floats, axis: Floats) -> Floats:
    """An optional column, held across its gaps; zero if it is empty."""
    given = np.flatnonzero(np.isfinite(axis))
    return axis[given[np.maximum(np.searchsorted(t[given], t, "right") - 1, 0)]] if len(given) else np.zeros(len(t))


def _refuse_two_clocks(table: Table, t: Floats, rows: Ints) -> None:
    """Rows may come in any order of whole stretches, but stretches that overlap in time are different drives."""
    starts = np.flatnonzero(np.diff(t, prepend=np.inf) < -JITTER)
    if len(starts) > 1:
        begin, end = np.minimum.reduceat(t, starts), np.maximum.reduceat(t, starts)
        order = np.argsort(begin)
        overlaps = begin[order][1:] < end[order][:-1] - JITTER
        if overlaps.any():
            later = np.maximum(order[1:], order[:-1])[np.argmax(overlaps)]
            problem = "the time goes back over earlier rows; sort them, or give each drive its own files"
            raise row_error(table, rows[starts[later]], problem)

"""Tables of odometry, and joining one to the scans of its drive."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...arrays import Floats, Ints
from ...bridge import Bridge
from ...errors import InputError
from ...geometry import wrap
from ...survey import Odometry, Survey
from .blocks import read_blocks, row_error
from .layout import Table, find_table
from .poses import refuse_degrees

COLUMNS = ("t", "x", "y", "yaw")
JITTER = 1.0  # s that rows may be out of order
MARGIN = 1.0  # s that a scan may lie beyond either end of the odometry
OUTSIDE = "scans outside the odometry's time, used without it"  # their count's name in `Survey.dropped`


def read_odometry(path: str | Path) -> tuple[Odometry, dict[str, int]]:
    """A table of `t,x,y,yaw` as one unbroken track, and counts of what was skipped or bridged."""
    table = find_table(Path(path), COLUMNS)
    parts = []
    for block in read_blocks(table, [table[role] for role in COLUMNS]):
        pose = [block.numbers(table[role], kind) for role, kind in (("x", "length"), ("y", "length"), ("yaw", "angle"))]
        parts.append((np.column_stack([block.times(table["t"]), *pose]), block.rows))
    samples, rows = (np.concatenate(column) for column in zip(*parts, strict=True))
    sound = np.isfinite(samples).all(axis=1)
    samples = samples[sound]
    _refuse_two_clocks(table, samples[:, 0], rows[sound])
    t, first = np.unique(samples[:, 0], return_index=True)
    if len(t) < 2:
        raise InputError(f"{path} has fewer than two rows with t, x, y and yaw; fill them in, or leave out --odom")
    refuse_degrees(table.path, samples[first, 1:])
    bridge = Bridge()
    track = np.array([bridge.carry(*sample) for sample in samples[first].tolist()])
    track[:, 2] = wrap(track[:, 2])
    dropped = {
        "odometry poses that are not finite": int(np.count_nonzero(~sound)),
        "odometry restarts, bridged": bridge.restarts,
    }
    return Odometry(t, track), dropped


def with_odometry(survey: Survey, path: Path) -> Survey:
    """The survey in time order, with this odometry. Scans before and after it become drives that have none."""
    odometry, dropped = read_odometry(path)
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
    dropped[OUTSIDE] = int(np.count_nonzero(part != 1))
    drive = {1 - int(part[0]): odometry}
    return replace(survey, drive=part - part[0], odometry=drive, dropped={**survey.dropped, **dropped})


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

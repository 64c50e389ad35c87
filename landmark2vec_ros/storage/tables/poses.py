"""Known poses: in a table of their own, by scan or by time, or in columns beside the readings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import InputError
from ...geometry import wrap
from ...survey import Survey
from .blocks import Block, Labels, read_blocks
from .columns import Column
from .layout import Table, find_table

SAME_TIME = 1e-3  # s
NEAR_TIME = 0.25  # s; a lone pose is that of a scan this close to it
LONGEST_GAP = 1.1  # s between two poses of a path, for the scans in between to be interpolated
TRAJECTORY = ["input", "t", "scan"]  # the first columns of a map's own
SCALED = re.compile(r"(.+)\*\s*(-?\d+\.?\d*)")


@dataclass(frozen=True)
class PoseColumns:
    """Where a table has x, y, z and yaw, each with a factor."""

    axes: tuple[tuple[Column | None, float], ...]

    @classmethod
    def named(cls, table: Table, names: Sequence[str]) -> PoseColumns:
        """From up to four names. An empty one skips its axis, and `floor*3.5` multiplies a column."""
        if names and not (2 <= len(names) <= 4 and all(names[:2])):
            raise InputError("--pose-columns takes two to four names: X,Y or X,Y,Z or X,Y,Z,YAW or X,Y,,YAW")
        parts = [found.groups() if (found := SCALED.fullmatch(name)) else (name, 1) for name in [*names, *[""] * 4][:4]]
        return cls(tuple((table.named(name) if name else None, float(factor)) for name, factor in parts))

    @classmethod
    def standard(cls, table: Table) -> PoseColumns:
        return cls(tuple((table.find(role), 1.0) for role in ("x", "y", "z", "yaw")))

    @property
    def columns(self) -> list[Column]:
        return [column for column, _ in self.axes if column]

    def read(self, block: Block) -> Floats:
        """(N, 4) poses; all NaN in a row that lacks x or y."""
        quantities = ("length", "length", "length", "angle")
        axes = zip(self.axes, quantities, strict=True)
        pose = np.column_stack([factor * block.numbers(column, quantity) for (column, factor), quantity in axes])
        return np.where(np.isfinite(pose) & np.isfinite(pose[:, :2]).all(axis=1, keepdims=True), pose, np.nan)


@dataclass(frozen=True)
class Poses:
    """N poses of the base, each for a scan or a time."""

    path: Path
    pose: Floats  # (N, 5) x, y, z, yaw and the position's RMS error; the last three are NaN where not given
    t: Floats  # (N,) NaN where not given
    scan: Sequence[str]  # (N,) empty where not given

    def at(self, names: Sequence[object] | None, t: Floats, *, prefer_time: bool = False) -> tuple[Floats, int]:
        """Poses (S, 5) of scans with these names and times, NaN where unknown, and how many fitted no scan."""
        timed = np.isfinite(self.t).any() and np.isfinite(t).any()
        if names is not None and any(self.scan) and not (timed and (prefer_time or not all(self.scan))):
            found, used = self._by_scan(names)
        else:
            found, used = self._by_time(t) if timed else (np.empty((0, 5)), np.zeros(len(self.pose), dtype=bool))
        if not used.any():
            raise InputError(f"no row of {self.path} fits a scan; give it the same scan names or clock as the scans")
        return found, int(np.count_nonzero(~used))

    def _by_scan(self, names: Sequence[object]) -> tuple[Floats, Bools]:
        row = {name: number for number, name in enumerate(self.scan) if name}
        own = np.array([row.get(name, number) for number, name in enumerate(self.scan)])
        if (clash := (self.pose[own, :2] != self.pose[:, :2]).any(axis=1)).any():
            raise InputError(f"{self.path} has two positions for scan {self.scan[int(np.argmax(clash))]}; keep one")
        rows = np.array([row.get(str(name), -1) for name in names], dtype=int)
        return np.where(rows[:, None] >= 0, self.pose[rows], np.nan), np.isin(own, rows)

    def _by_time(self, t: Floats) -> tuple[Floats, Bools]:
        """Poses at scans' own times stand for those scans alone; any others are a path, which is interpolated."""
        rows = np.argsort(self.t, kind="stable")[: np.count_nonzero(np.isfinite(self.t))]
        times, pose = self.t[rows], self.pose[rows]
        scan_times = np.unique(t[np.isfinite(t)])
        nearest_scan = scan_times[_nearest(scan_times, times)]
        apart, closest = np.abs(nearest_scan - times), _nearest(times, t)
        taken = (nearest_scan[closest] == t) & (apart[closest] <= NEAR_TIME) | (np.abs(times[closest] - t) <= SAME_TIME)
        found, used = np.where(taken[:, None], pose[closest], np.nan), np.zeros(len(self.pose), dtype=bool)
        used[rows] = apart <= NEAR_TIME
        if len(times) > 1 and (apart > SAME_TIME).mean() > 0.1:
            after = np.clip(np.searchsorted(times, t), 1, len(times) - 1)
            gap = times[after] - times[after - 1]
            inside = (t > times[after - 1]) & (t < times[after]) & (gap <= LONGEST_GAP)
            after, step = after[inside], (pose[after] - pose[after - 1])[inside]
            step[:, 3] = wrap(step[:, 3])
            found[inside] = pose[after] - step * ((times[after] - t[inside]) / gap[inside])[:, None]
            if inside.any():
                used[rows] |= (times >= scan_times[0]) & (times <= scan_times[-1])
                used[rows[after]] = True
        found[:, 3] = wrap(found[:, 3])
        return found, used


def read_poses(path: str | Path, recording: int = 0, recordings: int = 1) -> Poses:
    """A table of `scan` or `t`, then `x,y[,z][,yaw][,sigma]`. Rows without a position are skipped.

    Of a map's trajectory through several inputs, the rows of one `recording` among as many `recordings` are read.
    """
    table = find_table(Path(path), ("x", "y"))
    t, scan, labels = table.find("t"), table.find("scan"), Labels(counts=True)
    if not (t or scan):
        raise InputError(f"{path} has neither a column scan nor a column t; add one to say whose poses these are")
    parts, source = [], table.columns[0] if [column.key for column in table.columns[:3]] == TRAJECTORY else None
    for block in read_blocks(table, [t, scan, table["x"], table["y"]], [scan]):
        sigma = block.numbers(table.find("sigma"), "length")
        block.refuse(
            (sigma < 0) | np.isinf(sigma), "sigma is negative or infinite; give the RMS error, or leave it empty"
        )
        number = block.labels(scan, labels) if scan else np.full(len(block), -1)
        parts.append(
            (
                np.column_stack([PoseColumns.standard(table).read(block), sigma]),
                block.times(t),
                number,
                block.numbers(source),
            )
        )
    pose, times, number, inputs = (np.concatenate(column) for column in zip(*parts, strict=True))
    keep = np.isfinite(pose[:, 0])
    if len(np.unique(inputs[np.isfinite(inputs)])) > 1:
        if recordings != np.nanmax(inputs) + 1:
            raise InputError(
                f"{path} is a trajectory through {np.nanmax(inputs) + 1:.0f} inputs; give them all, in the same order, "
                "or write one's poses with landmark2vec trajectory --input"
            )
        keep &= inputs == recording
    if not keep.any():
        raise InputError(f"{path} has no row with both x and y; fill them in")
    refuse_degrees(table.path, pose[keep][:, [0, 1, 3]])
    names = np.array([*labels.index, ""], dtype=object)[number[keep]].tolist()
    return Poses(table.path, pose[keep], times[keep], names)


def with_poses(survey: Survey, poses: Poses) -> Survey:
    """The survey with these as its known poses, in place of any that it had."""
    named = survey.scan_names.dtype.kind in "OU"  # by the input, and not merely counted
    restarts = ((np.diff(survey.scan_t) < 0) & (np.diff(survey.drive) != 0)).any()  # so that a time may come twice
    known, unused = poses.at(survey.scan_names.tolist(), survey.scan_t, prefer_time=not (named or restarts))
    dropped = {**survey.dropped, "known poses that fit no scan": unused}
    return replace(survey, known=known[:, :4], known_sigma=known[:, 4], known_frame="", dropped=dropped)


def refuse_degrees(path: Path, pose: Floats) -> None:
    """Refuse poses (N, 3: x, y, yaw) whose yaw goes past a turn, unless it runs on smoothly as radians do."""
    pose = pose[np.isfinite(pose[:, 2])]
    if len(pose) < 2 or np.abs(pose[:, 2]).max() <= 2.05 * np.pi:
        return
    step = np.diff(pose, axis=0)
    travel = step[:, 0] + 1j * step[:, 1]
    as_radians, as_degrees = (abs(travel @ np.exp(-1j * yaw)) for yaw in (pose[1:, 2], np.radians(pose[1:, 2])))
    follows_degrees = as_degrees > max(0.5 * np.abs(travel).sum(), 1.5 * as_radians)
    if (np.abs(pose[:, 2]).max() <= 360 and (np.abs(step[:, 2]) > 2.05 * np.pi).mean() > 0.2) or follows_degrees:
        raise InputError(f"{path}: yaw looks like degrees; give it in radians, or head its column yaw (deg)")


def _nearest(ordered: Floats, values: Floats) -> Ints:
    """The index in `ordered` that is closest to each value."""
    return np.minimum(np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values), len(ordered) - 1)

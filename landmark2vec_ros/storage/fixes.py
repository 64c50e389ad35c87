"""Fixes as a table, or in the TUM format that evo reads."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..localization.fix import Fixes
from .atomic import text_output
from .csv_text import write_columns
from .tables.blocks import Labels, read_blocks
from .tables.layout import find_table
from .tables.poses import PoseColumns
from .tum import is_tum, write_tum

AXES = ("x", "y", "z", "yaw")
TILT = ("roll", "pitch")
PAIRS = ((0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2), (0, 3), (1, 3), (2, 3), (3, 3))
COVARIANCES = {f"cov_{AXES[row]}{AXES[column]}": (row, column) for row, column in PAIRS}


@dataclass(frozen=True)
class NamedFixes(Fixes):
    """Fixes with the names (S,) that their scans have in the recording."""

    scan_names: NDArray[Any]


def names_of(fixes: Fixes) -> NDArray[Any]:
    """The names (S,) of the scans, or else their row numbers."""
    return fixes.scan_names if isinstance(fixes, NamedFixes) else np.arange(len(fixes))


def write_fixes(path: str | Path, fixes: Fixes) -> None:
    """A row for each scan, or if the name ends in `.tum`, a line for each fix."""
    with text_output(Path(path)) as file:
        if is_tum(path):
            write_tum(file, "fixes", fixes.t, fixes.pose, fixes.tilt)
            return
        covariance = np.where(np.isfinite(fixes.pose[:, :1, None]), fixes.covariance, np.nan)
        tilt = np.full((len(fixes), 2), np.nan) if fixes.tilt is None else fixes.tilt
        columns = {
            "t": fixes.t,
            "scan": names_of(fixes),
            **dict(zip(AXES, fixes.pose.T, strict=True)),
            **{name: covariance[:, row, column] for name, (row, column) in COVARIANCES.items()},
            "status": fixes.status,
            "floor": np.full(len(fixes), ""),
            **dict(zip(TILT, tilt.T, strict=True)),
        }
        write_columns(file, columns)


def read_fixes(path: str | Path) -> NamedFixes:
    """The fixes in a table that `write_fixes` wrote."""
    if is_tum(path):
        raise InputError(f"{path} has no scan names or covariances; localize to a CSV, or score it with evo")
    table = find_table(Path(path), ("t", "scan", "x", "y"))
    texts = {table["scan"]: Labels(counts=True), table.named("status"): Labels()}
    parts = []
    for block in read_blocks(table, list(texts), list(texts)):
        covariance = np.empty((len(block), 4, 4))
        for name, (row, column) in COVARIANCES.items():
            covariance[:, row, column] = covariance[:, column, row] = block.numbers(table.named(name))
        labelled = (block.labels(column, labels) for column, labels in texts.items())
        tilt = np.column_stack([block.angles(table.find(name)) for name in TILT])
        parts.append((block.times(table["t"]), PoseColumns.standard(table).read(block), covariance, tilt, *labelled))
    t, pose, covariance, tilt, *numbers = (np.concatenate(column) for column in zip(*parts, strict=True))
    names, status = (
        np.array([*labels.index, ""], dtype=object)[number]
        for labels, number in zip(texts.values(), numbers, strict=True)
    )
    return NamedFixes(t, pose, covariance, status.astype(str), names, tilt=tilt if np.isfinite(tilt).any() else None)

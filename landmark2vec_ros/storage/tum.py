"""Poses in the TUM format, which evo reads."""

from __future__ import annotations

from pathlib import Path
from typing import TextIO

import numpy as np

from ..arrays import Floats
from ..sources.rigid import from_euler


def is_tum(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".tum"


def write_tum(file: TextIO, kind: str, t: Floats, pose: Floats, tilt: Floats | None = None) -> None:
    """A line for each of the poses (S, 4) that has a position, with its roll and pitch (S, 2) if any.

    An unknown angle is 0, and scans with no times at all get their row numbers.
    The first line names the `kind` of result, which tells it from a true path that must not be replaced.
    """
    t = t if np.isfinite(t).any() else np.arange(len(t), dtype=float)
    tilt = np.zeros((len(t), 2)) if tilt is None else tilt
    rows = np.column_stack([t, pose[:, :2], np.nan_to_num(np.column_stack([pose[:, 2], tilt, pose[:, 3]]))])
    file.write(f"# landmark2vec {kind}: t x y z qx qy qz qw\n")
    for time, *axes in rows[np.isfinite(rows).all(axis=1)].tolist():
        file.write(" ".join(map(repr, (time, *from_euler(*axes)))) + "\n")

"""Poses in the TUM format, which evo reads."""

from __future__ import annotations

from pathlib import Path
from typing import TextIO

import numpy as np

from ..arrays import Floats


def is_tum(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".tum"


def write_tum(file: TextIO, kind: str, t: Floats, pose: Floats) -> None:
    """A line for each of the poses (S, 4) that has a position. Scans with no times at all get their row numbers.

    The first line names the `kind` of result, which tells it from a true path that must not be replaced.
    """
    t = t if np.isfinite(t).any() else np.arange(len(t), dtype=float)
    half, zero = np.nan_to_num(pose[:, 3]) / 2, np.zeros(len(t))
    lines = np.column_stack([t, pose[:, :2], np.nan_to_num(pose[:, 2]), zero, zero, np.sin(half), np.cos(half)])
    file.write(f"# landmark2vec {kind}: t x y z qx qy qz qw\n")
    file.writelines(" ".join(map(repr, line)) + "\n" for line in lines[np.isfinite(lines).all(axis=1)].tolist())

"""Tables of landmarks at stated positions: anchors, and the truth."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...errors import InputError
from ...landmark_map import Points
from .blocks import Labels, read_blocks, row_error
from .layout import find_table

SUMMARIES = ("total", "totals", "grand total", "subtotal", "sum", "mean", "average")  # of a spreadsheet's last rows


def read_points(path: str | Path) -> Points:
    """A table of `landmark,x,y[,z]`. Rows with neither x nor y, repeats of a row and rows of totals are skipped."""
    table, labels = find_table(Path(path), ("landmark", "x", "y")), Labels()
    parts = []
    for block in read_blocks(table, [table["landmark"]], [table["landmark"]]):
        number = block.labels(table["landmark"], labels)
        position = np.column_stack([block.numbers(table.find(axis), "length") for axis in "xyz"])
        totals = [index for index, name in enumerate(labels.index) if name.lower().rstrip(":") in SUMMARIES]
        stated = ~np.isnan(position[:, :2]).all(axis=1) & ~np.isin(number, totals)
        whole = np.isfinite(position[:, :2]).all(axis=1) & ~np.isinf(position[:, 2])
        block.refuse(stated & ~whole, "the position lacks x or y, or is infinite; correct it or remove the row")
        block.refuse(stated & (number < 0), "the position has no landmark; fill in its id")
        parts.append((number[stated], position[stated], block.rows[stated]))
    number, position, rows = (np.concatenate(column) for column in zip(*parts, strict=True))
    if not len(number):
        raise InputError(f"{path} has no row with both x and y; fill them in")
    names = list(labels.index)
    kept, first, own = np.unique(number, return_index=True, return_inverse=True)
    for row in np.flatnonzero(~np.isclose(position, position[first[own]], 0, 1e-9, equal_nan=True).all(axis=1)):
        raise row_error(table, rows[row], f"{names[number[row]]!r} has another position above; keep one")
    return Points(tuple(names[index] for index in kept), position[first])

"""Writing CSV in which an id stays text. Needs no pandas, so the nodes can use it."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

FORMULA = re.compile(r"'*[=+\-@\t\r]")  # how a cell starts if a spreadsheet would compute it, escaped or not
BLOCK = 50_000  # rows turned into text at a time


def escape(text: str) -> str:
    """The text with an apostrophe in front, if a spreadsheet would take it for a formula."""
    return "'" + text if FORMULA.match(text) else text


def unescape(cell: str) -> str:
    """The inverse of `escape`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def write_columns(file: TextIO, columns: Mapping[str, NDArray[Any]]) -> None:
    """Write equally long columns under their names: numbers in full, NaN as an empty cell, and text escaped."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    for first in range(0, min(map(len, columns.values())), BLOCK):
        writer.writerows(zip(*(_cells(column[first : first + BLOCK]) for column in columns.values()), strict=True))


def _cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        return np.where(np.isnan(column), "", column.astype(object)).tolist()
    return [escape(cell) if isinstance(cell, str) else cell for cell in column.tolist()]

"""A table's rows, a block at a time, as typed columns whose faults name their file and line."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import InputError, require
from ...geometry import wrap
from ...progress import Progress, silent
from ..csv_text import unescape
from . import cells
from .columns import FACTORS, Column
from .layout import Table, open_text

BLOCK_CELLS = 2_000_000
LATEST = 1e11  # s; a later time is in a smaller unit
SPREADSHEET_DAYS = (36526, 73051)  # the years 2000 to 2100
TOO_MANY = "has more cells than the header; quote any text or decimal comma that holds the separator"


@dataclass
class Labels:
    """Numbers for the texts of a column, in order of first appearance."""

    counts: bool = False  # whether they are counts, so that 12.0 is 12
    index: dict[str, int] = field(default_factory=dict)

    def number(self, text: str) -> int:
        """The number of a cell's text; -1 if it is empty."""
        text = unescape(text.strip())
        if self.counts and text.endswith((".0", ",0")) and text[:-2].isdigit():
            text = text[:-2]
        return self.index.setdefault(text, len(self.index)) if text else -1


@dataclass(frozen=True)
class Block:
    """N consecutive rows of a table."""

    table: Table
    frame: Any  # a pandas DataFrame, indexed by the rows' places in the table

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def rows(self) -> Ints:
        """(N,) places in the table, for `row_error`."""
        return self.frame.index.to_numpy()

    def numbers(self, column: Column | None, quantity: str = "") -> Floats:
        """(N,) numbers, NaN where a cell is empty or there is no such column. A quantity comes in SI units."""
        if column is None:
            return np.full(len(self), np.nan)
        found = self.frame[column.index]
        if found.dtype.kind in "fiu":
            values = found.to_numpy(float)
        else:
            text = cells.tidy(found)
            try:
                if quantity == "time" and cells.DATE.fullmatch(next(filter(None, text), "")):
                    return cells.seconds(text)
                values = cells.numbers(text, self.table.separator, self.table.decimal)
            except cells.BadCell as bad:
                problem = f"{text.iloc[bad.row][:40]!r} in column {column.name} {bad}"
                raise row_error(self.table, self.rows[bad.row], problem) from None
        return values * self._factor(column, quantity) if quantity and column.unit else values

    def times(self, column: Column | None) -> Floats:
        """(N,) seconds, NaN where there is no finite time."""
        values = self.numbers(column, "time")
        if column is not None and (start := re.fullmatch(cells.CLOCK, self.table.first_cell(column))):
            values = values + self._midnights(values, hour=int(start[0].partition(":")[0]))
        values = np.where(np.isfinite(values), values, np.nan)
        self.refuse(values > LATEST, "the time is too large for seconds; head its column t (ms), t (us) or t (ns)")
        if column is not None and not column.unit and _are_spreadsheet_days(values):
            self.refuse(
                np.isfinite(values), "the time looks like a spreadsheet's days; head its column t (days) or t (s)"
            )
        return values

    def angles(self, column: Column | None) -> Floats:
        """(N,) radians from -pi to pi, NaN where there is no finite angle."""
        angle = self.numbers(column, "angle")
        angle = np.where(np.isfinite(angle), angle, np.nan)
        name = column.key if column else ""
        self.refuse(np.abs(angle) > 2.05 * np.pi, f"the {name} looks like degrees; head its column {name} (deg)")
        return np.where(np.abs(angle) > np.pi, wrap(angle), angle)

    def labels(self, column: Column, labels: Labels) -> Ints:
        """(N,) the numbers that `labels` gives to a text column; -1 where a cell is empty."""
        codes, texts = require("pandas").factorize(self.frame[column.index].to_numpy())
        return np.array([*map(labels.number, texts), -1], dtype=np.int32)[codes]

    def refuse(self, wrong: Bools, problem: str) -> None:
        """Raise for the first of the rows that are wrong, if any."""
        if wrong.any():
            raise row_error(self.table, self.rows[np.argmax(wrong)], problem)

    def _midnights(self, clock: Floats, hour: int) -> Floats:
        """(N,) when the day of each time of day began: at its date, or else at 0 on the day that starts at `hour`."""
        for column in self.table.columns:
            if column.key == "date":
                return self.numbers(column, "time")
        return cells.DAY * (clock < 3600 * hour - cells.DAY / 2)

    def _factor(self, column: Column, quantity: str) -> float:
        if column.unit not in FACTORS[quantity]:
            units = ", ".join(FACTORS[quantity])
            raise InputError(f"{self.table.path}: column {column.name} is in {column.unit}; use one of {units}")
        return FACTORS[quantity][column.unit]


def read_blocks(
    table: Table,
    needed: Sequence[Column | None],
    text: Sequence[Column | None] = (),
    progress: Progress = silent,
    *,
    keep_empty: bool = False,
) -> Iterator[Block]:
    """The table's rows, each of which must have cells for the columns `needed`. Those in `text` stay text.

    Rows of bare separators are left out unless `keep_empty` is set.
    """
    pandas, named = require("pandas"), len(table.columns)
    width = 1 + max([named, *map(len, table.sample)])  # with a spare column, which shows a row that is too long
    as_text = {column.index for column in text if column}
    reach = 1 + max((column.index for column in needed if column), default=0)
    size, count, maybe_short = table.path.stat().st_size, 0, False
    with open_text(table.path) as file:
        for _ in range(table.skipped):
            file.readline()
        try:
            for frame in pandas.read_csv(
                file,
                sep=r"\s+" if table.separator == " " else table.separator,
                decimal=table.decimal,
                names=range(width),
                dtype=dict.fromkeys(as_text, object),
                na_values={index: [""] if index in as_text else cells.MISSING for index in range(width)},
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(1, BLOCK_CELLS // width),
            ):
                filled = frame.notna().to_numpy()
                Block(table, frame).refuse(filled[:, named:].any(axis=1), f"the row {TOO_MANY}")
                used = filled.any(axis=1)
                maybe_short |= bool((used & ~filled[:, reach - 1]).any())
                count += int(used.sum())
                yield Block(table, frame if keep_empty or used.all() else frame[used])
                progress(f"reading {table.path.name}", file.buffer.tell() / size)
        except pandas.errors.ParserError as error:
            raise _parser_error(table, str(error)) from None
    if not count:
        raise InputError(f"{table.path} has a header but no rows; export it again")
    if maybe_short:  # pandas does not tell an empty cell from a missing one
        for line, row in _records(table):
            if len(row) < reach and any(row):
                raise InputError(f"{table.path}, line {line}: the row has too few cells; complete it or remove it")


def row_error(table: Table, row: int, problem: str) -> InputError:
    """The error for a row, which is looked up again to find its line among blank lines and quoted line breaks."""
    line, _ = next(islice(_records(table), int(row), None), (table.skipped + row + 1, []))
    return InputError(f"{table.path}, line {line}: {problem}")


def _records(table: Table) -> Iterator[tuple[int, list[str]]]:
    """The rows that pandas counts, each with the line on which it ends."""
    with open_text(table.path) as file:
        lines = islice(file, table.skipped, None)
        spaced = table.separator == " "
        reader = csv.reader(
            map(str.strip, lines) if spaced else lines, delimiter=table.separator, skipinitialspace=True
        )
        for row in reader:
            if len(row) > 1 or (row and row[0].strip()):
                yield table.skipped + reader.line_num, row


def _are_spreadsheet_days(t: Floats) -> bool:
    """Whether times are this century's day numbers, and as seconds would be too close together for readings."""
    if not SPREADSHEET_DAYS[0] < np.fmin.reduce(t, initial=np.inf) < SPREADSHEET_DAYS[1]:
        return False
    steps = np.diff(np.unique(t[np.isfinite(t)]))
    return bool(len(steps) and steps.sum() < 60 and 2 * np.mean(steps < 5e-4) >= 1)


def _parser_error(table: Table, message: str) -> InputError:
    if found := re.search(r"fields in line (\d+)", message):
        return InputError(f"{table.path}, line {table.skipped + int(found[1])}: the row {TOO_MANY}")
    if found := re.search(r"string starting at row (\d+)", message):
        return InputError(f"{table.path}, line {table.skipped + int(found[1]) + 1}: a quote is never closed; close it")
    return InputError(f"{table.path} is not a table ({' '.join(message.split())}); save it as CSV in UTF-8")

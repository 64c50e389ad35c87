"""Finding a table in a text file: its separator, decimal mark, header and first row of data."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TextIO

from ...errors import InputError
from .cells import DATE, MISSING
from .columns import ROLES, Column, unit_in

SEPARATORS = "\t;|, "  # the comma comes late, as it may be a decimal mark
HEAD_LINES = 60  # searched for the header
LONGEST_LINE = 1 << 22  # characters
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
LEDGER_NEGATIVE = re.compile(r"\(\d[\d.,]*\)|\d[\d.,]*[-−]")  # (50) or 50-

Rows = list[list[str]]


class NoHeader(InputError):
    """No row names the columns that were looked for."""


@dataclass(frozen=True)
class Table:
    """Where a table is in its file, and how it is written."""

    path: Path
    separator: str
    columns: tuple[Column, ...]
    skipped: int  # lines above the data
    sample: Rows  # the first rows of data

    @cached_property
    def decimal(self) -> str:
        commas = (DECIMAL_COMMA.fullmatch(cell) for row in self.sample for cell in row if "," in cell)
        return "," if self.separator != "," and any(commas) else "."

    def find(self, role: str) -> Column | None:
        """The column that has a role, or a name that is none of ROLES, if any."""
        for name in ROLES.get(role, (role,)):
            found = [column for column in self.columns if column.key == name]
            if len(found) > 1:
                raise InputError(f"{self.path} has {len(found)} columns named {name}; remove or rename all but one")
            if found:
                return found[0]
        return None

    def __getitem__(self, role: str) -> Column:
        column = self.find(role)
        if column is None:
            raise InputError(f"{self.path} has no column {role}; its columns are {self.names()}")
        return column

    def named(self, name: str) -> Column:
        """The column that a user names, in any letter case and with or without its unit."""
        exact = [column for column in self.columns if column.name == name]
        key = Column.named(0, name).key
        if found := exact or [column for column in self.columns if key and column.key == key]:
            return found[0]
        raise InputError(f"{self.path} has no column {name!r}; its columns are {self.names()}")

    def without_roles(self, indices: Collection[int]) -> Table:
        """The table in which the names of these columns mean nothing."""
        columns = (replace(column, key="") if column.index in indices else column for column in self.columns)
        return replace(self, columns=tuple(columns))

    def names(self) -> str:
        """The column names, shortened for a message."""
        names = [column.name for column in self.columns if column.name]
        return ", ".join(names if len(names) <= 14 else [*names[:4], "...", *names[-9:]])

    def first_cell(self, column: Column) -> str:
        """The first cell of a column that is not empty, if any is near the top."""
        return next(filter(None, self._cells(column)), "")

    def holds_words(self, column: Column) -> bool:
        """Whether a column starts with words and no numbers."""
        cells = self._cells(column)
        return not any(map(NUMBER.fullmatch, cells)) and any(cell not in MISSING for cell in cells)

    def holds_numbers(self, column: Column) -> bool:
        """Whether a column starts with numbers and no words."""
        cells = self._cells(column)
        return any(map(NUMBER.fullmatch, cells)) and not any(map(_is_word, cells))

    def _cells(self, column: Column) -> list[str]:
        return [row[column.index] for row in self.sample if column.index < len(row)]


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """A table's file, with any byte-order mark and line ends taken care of."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from error
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}); save it as CSV in UTF-8") from error


def find_table(path: Path, roles: Sequence[str], *, or_wide: bool = False) -> Table:
    """The table whose header has columns for all these roles, or failing that, if allowed, a wide one."""
    with open_text(path) as file:
        lines = [file.readline(LONGEST_LINE) for _ in range(HEAD_LINES)]
        split = {separator: _split(lines, separator) for separator in SEPARATORS}
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty; export it again")
    split = {separator: rows for separator, rows in split.items() if any(len(row) > 1 for row in rows)}
    for separator, rows in split.items():
        for line, row in enumerate(rows):
            keys = _keys(row)
            if all(keys.intersection(ROLES.get(role, (role,))) for role in roles):
                return _under_header(path, separator, rows, line)
    if not or_wide:
        raise NoHeader(f"{path} has no header with the columns {', '.join(roles)}; add or correct that row")
    for separator, rows in split.items():
        if 2 * sum(len(row) > 1 for row in rows) >= sum(map(any, rows)) and (table := _wide(path, separator, rows)):
            return table
    raise InputError(
        f"{path} is not a table of readings; give it the columns t,scan,landmark,value or one per landmark"
    )


def find_unnamed(path: Path, names: Sequence[str]) -> Table | None:
    """The table of a file that holds comments, and then rows of as many numbers as `names`, between spaces."""
    with open_text(path) as file:
        lines = [file.readline(LONGEST_LINE).strip() for _ in range(HEAD_LINES)]
    first = next((number for number, line in enumerate(lines) if line[:1] not in "#"), len(lines))
    rows = [line.split() for line in lines[first:] if line]
    if not (rows and len(rows[0]) == len(names) and not any(map(_is_word, rows[0]))):
        return None
    header = _split(lines[:first], " ")[-1:]
    if header and len(header[0]) == len(names) and {"x", "y"} <= _keys(header[0]):
        return None
    return Table(path, " ", tuple(Column.named(*column) for column in enumerate(names)), first, rows)


def _split(lines: Sequence[str], separator: str) -> Rows:
    if separator == " ":
        lines = [" ".join(line.lstrip("# ").split()) for line in lines]
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    return [[cell.strip() for cell in row] for row in rows]


def _keys(row: Sequence[str]) -> set[str]:
    return {Column.named(0, cell).key for cell in row if cell[:1] not in "-0123456789"}


def _under_header(path: Path, separator: str, rows: Rows, header: int) -> Table:
    names, first = rows[header], header + 1
    below = rows[first] if first < len(rows) else []
    units = [""] * len(names)
    if _is_units(below):
        units, first = [*map(unit_in, below), *units], first + 1
    columns = tuple(Column.named(index, name, units[index]) for index, name in enumerate(names))
    return Table(path, separator, columns, first, [row for row in rows[first:] if row])


def _wide(path: Path, separator: str, rows: Rows) -> Table | None:
    """The table with a column per landmark. Its header is the fullest row above the numbers, if there is one."""
    first = next((line for line, row in enumerate(rows) if _is_data(row)), len(rows))
    data = [row for row in rows[first:] if row]
    if not data and (cell := next(filter(LEDGER_NEGATIVE.fullmatch, chain(*rows)), None)):
        raise InputError(f"{path}: {cell!r} is not a plain number; write negative numbers like -50")
    width = max((len(row) for row in data), default=0)
    named = [line for line in range(first) if any(rows[line]) and not _is_units(rows[line])]
    header = max(named, key=lambda at: (_filled(rows[at]), sum(map(_is_word, rows[at])), at), default=None)
    if header is not None and _filled(rows[header]) > max(1, max(map(_filled, data), default=0) / 2):
        if not any(cell.startswith(("-", "−")) and NUMBER.fullmatch(cell) for cell in rows[header]):
            return _under_header(path, separator, rows, header)
        first, data = header, [rows[header]]
    if not data:
        return None
    if any(map(_is_word, data[0])):
        problem = "the row mixes text and readings, under no header; add a row of column names, or correct it"
        raise InputError(f"{path}, line {first + 1}: {problem}")
    if _is_numbered_header(data):
        return _under_header(path, separator, rows, first)
    return Table(path, separator, tuple(Column.named(index, str(index)) for index in range(width)), first, data)


def _is_data(row: Sequence[str]) -> bool:
    if _keys(row).intersection(ROLES["t"] + ROLES["scan"]):
        return False
    return sum(map(_is_measured, row)) > 1 or (_filled(row) > 1 and not any(map(_is_word, row)))


def _is_numbered_header(rows: Rows) -> bool:
    """Whether the first row is ids that are numbers: all different, whole, and unlike the rows below."""
    names = [cell for cell in rows[0] if cell]
    if len(set(names)) < len(names) or any(_is_measured(cell) or DATE.fullmatch(cell) for cell in names):
        return False
    counting = names in ([str(start + step) for step in range(len(names))] for start in (0, 1))
    return counting or any(_is_measured(cell) for row in rows[1:] for cell in row)


def _is_units(row: Sequence[str]) -> bool:
    units = sum(bool(unit_in(cell)) for cell in row)
    words = sum(map(_is_word, row))
    return 2 * units >= words and (units > 0 or "-" in row) and not any(map(NUMBER.fullmatch, row))


def _is_measured(cell: str) -> bool:
    """Whether a cell is a number with a minus or a fraction, which an id hardly is."""
    return NUMBER.fullmatch(cell) is not None and any(mark in cell for mark in "-−.,")


def _is_word(cell: str) -> bool:
    return not (cell in MISSING or NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))

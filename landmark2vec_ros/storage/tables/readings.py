"""Tables of readings, long or wide."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_lowercase

from ...progress import Progress
from ...survey import Survey
from ..values import Values
from .columns import SIGNAL_OF_NAME
from .layout import Table, find_table
from .long import read_long
from .poses import PoseColumns, refuse_degrees
from .wide import read_wide


def read_readings(values: Values, pose_columns: Sequence[str], ignored: Sequence[str], progress: Progress) -> Survey:
    """The table in the file of `values`, with known poses from the columns named, if any."""
    table = find_table(values.path, ("landmark", "value"), or_wide=True)
    unwanted = {table.named(name).index for name in ignored}
    table = table.without_roles(unwanted | _lettered(table) | _other_signals(table, values.signal))
    poses = PoseColumns.named(table, pose_columns)
    if table.find("value") or any(column.key == "landmark" for column in table.columns):
        survey = read_long(table, values, poses, progress)
    else:
        survey = read_wide(table, values, poses, unwanted, progress)
    if poses.columns:
        refuse_degrees(table.path, survey.known[:, [0, 1, 3]])
    return survey


def _lettered(table: Table) -> set[int]:
    """The columns that are named A, B, C and so on, among which E, T and X are landmarks like the rest."""
    keys = [column.key for column in table.columns]
    first = end = keys.index("a") if "a" in keys else len(keys)
    while keys[end : end + 1] == [ascii_lowercase[end - first : end - first + 1]] and keys[end]:
        end += 1
    return set(range(first, end))


def _other_signals(table: Table, signal: str | None) -> set[int]:
    """Where one column is named for the signal, those named for another, as `rssi` is beside `range`."""
    named = {column.index: SIGNAL_OF_NAME[column.key] for column in table.columns if column.key in SIGNAL_OF_NAME}
    return {index for index, kind in named.items() if kind != signal} if signal in named.values() else set()

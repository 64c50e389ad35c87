"""Wide tables of readings: a row per scan and a column per landmark."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...errors import InputError
from ...progress import Progress
from ...survey import Survey
from ..csv_text import unescape
from ..values import Growing, Values, matrix_survey, note_columns
from .blocks import Labels, read_blocks
from .columns import Column
from .layout import Table
from .poses import PoseColumns


def read_wide(table: Table, values: Values, poses: PoseColumns, ignored: set[int], progress: Progress) -> Survey:
    """Every row is a complete scan. Columns are landmarks unless their name, their words or the user say otherwise."""
    t, scan = table.find("t"), table.find("scan")
    taken = {t, scan, *poses.columns}
    other = {column for column in table.columns if column.is_metadata or table.holds_words(column)}
    other |= {table.columns[index] for index in ignored}
    landmarks = [column for column in table.columns if column not in other and column not in taken]
    if not landmarks:
        raise InputError(f"{table.path} has no readings in its columns {table.names()}; add landmark and value columns")
    note_columns(values, [c.name for c in table.columns if c.name and c in other - taken], "that are not landmarks")
    ids = _ids(table, landmarks, values)
    # Where an empty cell is "unheard", a row of them is a scan that heard nothing, and later rows keep their numbers.
    sparse = not (t or scan) and any("" in row[: landmarks[-1].index + 1] and any(row) for row in table.sample)
    labels, times, numbers, known = Labels(counts=True), Growing(np.float64), Growing(np.int32), Growing(np.float64)

    def matrices() -> Iterator[Floats]:
        for block in read_blocks(table, landmarks, [scan], progress, keep_empty=sparse):
            times.add(block.times(t))
            if scan:
                numbers.add(block.labels(scan, labels))
            if poses.columns:
                known.add(poses.read(block))
            if len(block):
                yield np.column_stack([block.numbers(column) for column in landmarks])

    survey = matrix_survey(values, ids, matrices())
    if np.isfinite(times.array()).any():
        survey = replace(survey, scan_t=times.array(), t=np.repeat(times.array(), survey.sizes))
    if labels.index:
        survey = replace(survey, scan_names=np.array([*labels.index, ""], dtype=object)[numbers.array()])
    if sparse:
        survey = survey.take(np.arange(np.flatnonzero(survey.sizes).max(initial=-1) + 1))
    return replace(survey, known=known.array().reshape(-1, 4)[: len(survey)]) if poses.columns else survey


def _ids(table: Table, landmarks: Sequence[Column], values: Values) -> list[str]:
    """The columns' ids. A unit that all of them have, as in `B1 (mm)`, is that of the values and no part of an id."""
    ids = [unescape(column.name) for column in landmarks]
    if len({column.unit for column in landmarks}) == 1 and values.adopt(landmarks[0].unit, strict=False):
        ids = [unescape(column.bare_name) for column in landmarks]
    name, count = Counter(ids).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table.path} has {count} columns named {name}; give each landmark one column")
    return ids

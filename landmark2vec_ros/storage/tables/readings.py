"""Tables of readings, long or wide."""

from __future__ import annotations

from collections.abc import Sequence

from ...progress import Progress
from ...survey import Survey
from ..values import Values
from .layout import find_table
from .long import read_long
from .poses import PoseColumns, refuse_degrees
from .wide import read_wide


def read_readings(values: Values, pose_columns: Sequence[str], ignored: Sequence[str], progress: Progress) -> Survey:
    """The table in the file of `values`, with known poses from the columns named, if any."""
    table = find_table(values.path, ("landmark", "value"), or_wide=True)
    poses = PoseColumns.named(table, pose_columns)
    if table.find("value") or any(column.key == "landmark" for column in table.columns):
        survey = read_long(table, values, poses, progress)
    else:
        survey = read_wide(table, values, poses, ignored, progress)
    if poses.columns:
        refuse_degrees(table.path, survey.known[:, [0, 1, 3]])
    return survey

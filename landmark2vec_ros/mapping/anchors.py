"""Landmarks at stated positions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..landmark_map import Points
from ..settings import TrainSettings


def anchor_table(anchors: Points | None, ids: Sequence[str]) -> Floats:
    """(L, 3) the stated position of each id, NaN where there is none."""
    table = np.full((len(ids), 3), np.nan)
    if anchors is not None:
        index = {name: row for row, name in enumerate(anchors.ids)}
        rows = np.array([index.get(name, -1) for name in ids], dtype=int)
        table[rows >= 0] = anchors.positions[rows[rows >= 0]]
    return table


def without(points: Points, ids: Sequence[str]) -> Points:
    """The points whose ids are not among these."""
    unwanted = set(ids)
    rows = [row for row, name in enumerate(points.ids) if name not in unwanted]
    return Points(tuple(points.ids[row] for row in rows), points.positions[rows])


def with_heights(positions: Floats, settings: TrainSettings) -> Floats:
    """Positions (L, 2 or 3) as (L, 3), at the stated height of landmarks, or else 0, where they have no z."""
    z = positions[:, 2] if positions.shape[1] == 3 else np.full(len(positions), np.nan)
    return np.column_stack([positions[:, :2], np.where(np.isnan(z), np.nan_to_num(settings.landmark_height), z)])

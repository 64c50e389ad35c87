"""The kinds of landmark on a map, as its pictures tell them apart."""

from __future__ import annotations

import numpy as np

from .arrays import Ints
from .landmark_map import LandmarkMap

MOST_KINDS = 5


def kinds_of(landmark_map: LandmarkMap) -> dict[str, Ints]:
    """The rows of each kind, the commonest first. It is named for the sensors, or else the signals, that read it."""
    readers: list[dict[str, None]] = [{} for _ in landmark_map.ids]
    for layer in landmark_map.layers:
        for row in layer.rows.tolist():
            readers[row][layer.sensor.name or layer.sensor.signal] = None
    names = np.array([" + ".join(each) for each in readers])
    kinds, counts = np.unique(names, return_counts=True)
    common = kinds[np.argsort(-counts, kind="stable")].tolist()
    if len(common) > MOST_KINDS:
        common = [*common[: MOST_KINDS - 1], "others"]
        names = np.where(np.isin(names, common), names, "others")
    return {kind: np.flatnonzero(names == kind) for kind in common}

"""What the likelihood localizer stores in a map: its cells, and how far to trust a scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats

LEVEL_STEP = 0.5  # dB per unit of `Cells.level`
ALWAYS = 255  # `Cells.heard` of a landmark that no scan misses
SLACK = 2.0
LUCK = 3.0


@dataclass(frozen=True)
class Cells:
    """C candidate positions. Several may share a spot, as floors do on a map in two dimensions."""

    position: Floats  # (C, D)
    surveyed: Bools  # (C,) a place of the survey, and not a node of the grid between and around them
    log_prior: Floats  # (C,) each of those two kinds sums to one
    doubt: Floats  # (C,) variance along each axis of where the survey put the cell
    level: NDArray[np.uint8]  # (L, C) expected of a reading, in steps over the floor
    heard: NDArray[np.uint8]  # (L, C) chance that a scan holds the landmark, out of ALWAYS


@dataclass(frozen=True)
class Calibration:
    """How much a scan's readings say, as found on held-out places of the survey."""

    floor: float  # dBm
    noise: float  # dB, of a reading about its cell's level
    complete: float  # 1 if the survey showed what goes unheard, else 0
    grain: float = 0.0  # variance along each axis below which the cells tell nothing apart
    emphasis: float = 0.0  # power of its loudness that weighs a reading
    favour: float = 0.0  # log-odds that the robot is at a place of the survey
    tail: float = 16.0  # see `posterior`, and likewise the next
    temperature: float = 1.0
    widening: float = 1.0  # of the posterior's covariance
    usual_misfit: float = np.inf  # the median of `Evidence.misfit`

    def contradicted(self, misfit: Floats, count: Floats) -> Bools:
        """(B,) whether scans of `count` readings fit even their best cell far worse than the survey's did."""
        return misfit > self.usual_misfit + SLACK + LUCK / np.sqrt(count)


def to_arrays(cells: Cells, calibration: Calibration) -> dict[str, NDArray[Any]]:
    named = {f"cell_{name}": value for name, value in vars(cells).items()}
    return named | {f"likelihood_{name}": np.array(value, dtype=float) for name, value in vars(calibration).items()}


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> tuple[Cells, Calibration]:
    cells = Cells(*(arrays[f"cell_{spec.name}"] for spec in fields(Cells)))
    return cells, Calibration(*(float(arrays[f"likelihood_{spec.name}"]) for spec in fields(Calibration)))

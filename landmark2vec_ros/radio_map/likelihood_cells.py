"""What the likelihood localizer stores in a map: its cells, and how far to trust a scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats

Codes: TypeAlias = NDArray[np.uint8]

LEVEL_STEP = 0.5  # dB per unit of `Cells.level`
ALWAYS = 255  # `Cells.heard` of a landmark that no scan misses
LUCK = 3.0  # over the root of their number: how much worse than usual a scan's readings may fit by chance
CONTRADICTION = 2.0  # misfit past even that


@dataclass(frozen=True)
class Cells:
    """C candidate positions. Several may share a spot, as floors do on a map in two dimensions."""

    position: Floats  # (C, D)
    surveyed: Bools  # (C,) a place of the survey, and not a node of the grid between and around them
    log_prior: Floats  # (C,) each of those two kinds sums to one
    doubt: Floats  # (C,) variance along each axis of where the survey put the cell
    level: Codes  # (L, C) expected of a reading, in steps over the floor
    heard: Codes  # (L, C) chance that a scan holds the landmark, out of ALWAYS


@dataclass(frozen=True)
class Calibration:
    """How much a scan's readings say. The defaults suit a site with walls; held-out places of the survey amend them."""

    floor: float  # dBm
    noise: float  # dB, of a reading about its cell's level
    fewest: float  # readings that a complete scan must hold for its silences to count; infinite if they never do
    grain: float  # variance along each axis below which the cells tell nothing apart
    emphasis: float = 1.0  # power of its loudness that weighs a reading
    favour: float = 4.0  # log-odds that the robot is at a place of the survey
    tail: float = 14.0  # see `posterior`, and likewise the next
    temperature: float = 0.8
    widening: float = 0.25  # of the posterior's covariance
    usual_misfit: float = np.inf  # the median of `Evidence.misfit`

    def strangeness(self, misfit: Floats, count: Floats) -> Floats:
        """(B,) a factor on the covariance of scans of `count` readings, above 1 if they fit worse than by chance."""
        return np.maximum(misfit / (self.usual_misfit * (1 + LUCK / np.sqrt(count))), 1.0) ** 4

    def contradicted(self, misfit: Floats, count: Floats) -> Bools:
        """(B,) whether scans fit even their best cell so badly that they cannot be from this site."""
        return misfit > self.usual_misfit + CONTRADICTION + LUCK / np.sqrt(count)


def encode(level: Floats, chance: Floats) -> tuple[Codes, Codes]:
    """Levels in dB over the floor and chances to be heard, as `Cells` holds them."""
    level, chance = (np.clip(np.rint(scaled), 0, 255) for scaled in (level / LEVEL_STEP, chance * ALWAYS))
    return level.astype(np.uint8), chance.astype(np.uint8)


def decode(level: Codes, heard: Codes) -> tuple[Floats, Floats]:
    return level.astype(np.float32) * LEVEL_STEP, heard.astype(np.float32) / ALWAYS


def to_arrays(cells: Cells, calibration: Calibration) -> dict[str, NDArray[Any]]:
    named = {f"cell_{name}": value for name, value in vars(cells).items()}
    return named | {f"likelihood_{name}": np.array(value, dtype=float) for name, value in vars(calibration).items()}


def from_arrays(arrays: Mapping[str, NDArray[Any]]) -> tuple[Cells, Calibration]:
    cells = Cells(*(arrays[f"cell_{spec.name}"] for spec in fields(Cells)))
    return cells, Calibration(*(float(arrays[f"likelihood_{spec.name}"]) for spec in fields(Calibration)))

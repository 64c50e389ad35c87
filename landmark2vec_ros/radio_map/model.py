"""The radio map: what each place reads beyond the signal model, and how far a scan is to be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints

ALWAYS = 255  # `Cells.heard` of a landmark that no scan misses


@dataclass(frozen=True)
class Cells:
    """C positions of the sensor: the survey's places, and a grid between and around them.

    Several may share a spot, as floors do on a map in two dimensions.
    """

    position: Floats  # (C, D)
    height: float  # of the sensor, where D is 2
    spacing: float  # of the grid
    surveyed: Bools  # (C,) whether it is a place of the survey
    log_prior: Floats  # (C,) of a single fix, up to a constant
    position_variance: Floats  # (C,) along each axis, of where the survey put the cell
    explained: float  # share of the readings' variance about the signal model that the departures explain
    departure: Floats  # (L, C) float16: a reading's mean level above the signal model's
    heard: NDArray[np.uint8]  # (L, C) chance that a scan holds the landmark, out of ALWAYS

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.position)

    def sensors(self, rows: slice) -> Floats:
        """(N, 3) the positions of some cells, with their heights."""
        return np.pad(self.position[rows], ((0, 0), (0, 3 - self.position.shape[1])), constant_values=self.height)

    def at(self, landmark: Ints, position: Floats) -> Floats:
        """Departures (B, N) of landmarks (B or 1, N) at positions (B, D).

        Inverse-distance weights that vanish at the last neighbour (Franke and Little) make them continuous.
        """
        distance, cell = self.tree.query(position, min(3 * position.shape[1], len(self.position)))
        closeness = 1 / (distance + 0.5 * self.spacing)
        weight = closeness - closeness[:, -1:] + 1e-12
        weight /= weight.sum(axis=1, keepdims=True)
        return (self.departure.take(len(self.position) * landmark[:, :, None] + cell[:, None]) * weight[:, None]).sum(
            axis=2
        )


@dataclass(frozen=True)
class Calibration:
    """How much a scan's readings say of the cells."""

    floor: float  # a level just under what the receiver hears
    noise: float  # of a reading about its cell's level
    fewest: float  # readings that a complete scan must hold for its silences to count; infinite if they never do
    emphasis: float  # power of its loudness that weighs a reading
    tail: float  # see `Likelihood.log_likelihood`, and likewise the next
    temperature: float
    widening: float = 1.0  # of a single fix's covariance
    usual_misfit: float = math.inf  # the median of `Evidence.misfit`


@dataclass(frozen=True)
class RadioMap:
    """All that the localizers learned of a survey. As it comes, it adds nothing to the signal model."""

    cells: Cells | None = None  # None where the signal model says as much
    calibration: Calibration | None = None  # None where trilateration locates scans better than weighing the cells
    hearing_level: Floats = field(default_factory=lambda: np.zeros(1))  # (H,) levels of the signal model, increasing
    hearing_chance: Floats = field(default_factory=lambda: np.ones(1))  # (H,) that a scan then holds the landmark
    model_widening: float = 1.0  # of a trilaterated fix's covariance
    path_sigma: float = math.inf  # the median error of the survey's positions

    def chance_at(self, level: Floats) -> Floats:
        """The chance to hear landmarks at levels of the signal model, away from the survey."""
        return np.interp(level, self.hearing_level, self.hearing_chance)

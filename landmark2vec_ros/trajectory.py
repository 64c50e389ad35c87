"""The path that a survey was fitted to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints
from .errors import InputError
from .survey import Survey


@dataclass(frozen=True)
class Trajectory:
    """The base's pose in the map's frame, at each of the S scans of a survey that have a position."""

    input: Ints  # (S,) which recording each is from, counted from 0
    t: Floats  # (S,) s on that recording's clock; NaN if the scan has no time
    scan_names: NDArray[Any]  # (S,)
    pose: Floats  # (S, 4) x, y, z, yaw; yaw is NaN where the fit has no heading
    sigma: Floats  # (S,) expected RMS error of the position

    @classmethod
    def of(cls, survey: Survey, path: Floats, sigma: Floats) -> Trajectory:
        """The scans that a path (S, 4) with errors (S,) places."""
        rows = np.flatnonzero(np.isfinite(path[:, 0]))
        return cls(survey.input[rows], survey.scan_t[rows], survey.scan_names[rows], path[rows], sigma[rows])

    def of_input(self, number: int) -> Trajectory:
        """The part that is from one recording."""
        if not (rows := self.input == number).any():
            present = ", ".join(map(str, np.unique(self.input)))
            raise InputError(f"the trajectory has no pose of input {number}; its inputs are {present}")
        return Trajectory(self.input[rows], self.t[rows], self.scan_names[rows], self.pose[rows], self.sigma[rows])

    def __len__(self) -> int:
        return len(self.t)

"""What every localizer gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats

FIX = "fix"  # from one scan, with no heading
TRACKING = "tracking"  # from the tracker, with a heading
UNCERTAIN = "uncertain"  # from the tracker, before it has settled on one pose
LOST = "lost"  # the readings contradict the tracked pose
NO_FIX = "no_fix"  # no id is on the map, or the readings contradict it

UNKNOWN_YAW_VARIANCE = np.pi**2 / 3  # of an angle that could be anything
PLANE_VARIANCE = 1e-4  # m², of z where the robot moves in a plane
FINEST_VARIANCE = 1e-8  # m²
WIDEST_VARIANCE = 1e7  # m²; anything wider is no fix, and filters downstream overflow on much more
GATE = 5.0  # standard deviations past which a reading is an outlier


@dataclass(frozen=True)
class Fix:
    """The base's pose in the map's frame at one time."""

    t: float
    pose: Floats  # (4,) x, y, z, yaw; all NaN without a fix, and yaw NaN without a heading
    covariance: Floats  # (4, 4) of those; wherever there is a position, finite and positive definite
    status: str
    tilt: tuple[float, float] = (np.nan, np.nan)  # roll and pitch, where odometry or an IMU gives them


@dataclass(frozen=True)
class Fixes:
    """A fix for each of S scans, as the columns of `Fix`."""

    t: Floats  # (S,)
    pose: Floats  # (S, 4)
    covariance: Floats  # (S, 4, 4)
    status: NDArray[np.str_]  # (S,)
    tilt: Floats | None = field(default=None, kw_only=True)  # (S, 2); None if no fix has one

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: int) -> Fix:
        roll, pitch = (np.nan, np.nan) if self.tilt is None else self.tilt[index].tolist()
        return Fix(
            float(self.t[index]), self.pose[index], self.covariance[index], str(self.status[index]), (roll, pitch)
        )

"""What every localizer gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..arrays import Bools, Floats

FIX = "fix"  # from one scan
TRACKING = "tracking"  # from the tracker, which has settled on one pose; on odometry, with a heading
UNCERTAIN = "uncertain"  # from the tracker, before it has settled on one pose
LOST = "lost"  # the readings contradict the tracked pose
NO_FIX = "no_fix"  # no id is on the map, or the readings contradict it

UNKNOWN_YAW_VARIANCE = np.pi**2 / 3  # of an angle that could be anything
KNOWN_YAW = 0.3  # rad, the standard deviation under which a heading is reported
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

    @staticmethod
    def joined(parts: Sequence[Fixes], tilt: Floats | None) -> Fixes:
        """Parts end to end, with the tilt of them all."""
        columns = zip(*((part.t, part.pose, part.covariance, part.status) for part in parts), strict=True)
        return Fixes(*(np.concatenate(column) if parts[1:] else column[0] for column in columns), tilt=tilt)

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: int) -> Fix:
        roll, pitch = (np.nan, np.nan) if self.tilt is None else self.tilt[index].tolist()
        return Fix(
            float(self.t[index]), self.pose[index], self.covariance[index], str(self.status[index]), (roll, pitch)
        )


def drop_heading(pose: Floats, covariance: Floats, rows: Bools) -> None:
    """Make the yaw unknown in some (S,) of the poses (S, 4) and their covariances (S, 4, 4)."""
    covariance[rows, 3] = covariance[rows, :, 3] = 0.0
    pose[rows, 3], covariance[rows, 3, 3] = np.nan, UNKNOWN_YAW_VARIANCE

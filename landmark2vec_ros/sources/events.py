"""What a collection gives out besides scans."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from ..survey import Scan
from .rigid import Rigid, from_euler


class OdometrySample(NamedTuple):
    """The robot's pose by its own account, in s, m and rad."""

    t: float
    x: float
    y: float
    yaw: float
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0

    @property
    def rigid(self) -> Rigid:
        return from_euler(self.x, self.y, self.z, self.roll, self.pitch, self.yaw)


class KnownPose(NamedTuple):
    """The robot's pose in a frame that the user trusts, in s, m and rad."""

    t: float
    x: float
    y: float
    z: float
    yaw: float
    frame: str


class NewDrive(NamedTuple):
    """What follows has a clock and an odometry frame of its own."""

    reason: str


Event: TypeAlias = Scan | OdometrySample | KnownPose | NewDrive

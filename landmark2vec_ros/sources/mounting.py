"""Where a source's sensor sits on the robot, and which way it faces."""

from __future__ import annotations

import math
from functools import lru_cache

from .frames import FrameTree
from .readings import BASE, Readings
from .rigid import IDENTITY, OPTICAL, Rigid, Vector, angles, chain, from_euler, invert, turn
from .settings import SourceSettings
from .status import Status

LEVEL = 1e-4  # rad of tilt that count as none


class Mounting:
    """The sensor's pose in the base frame: from `mount`, or else from TF."""

    def __init__(self, source: SourceSettings, base: str, frames: FrameTree, status: Status) -> None:
        self._source, self._base, self._frames, self._status = source, base, frames, status
        self._mount = from_euler(*source.numbers("mount", 6)) if source.mount else None
        self._optical = source.optical or bool(source.corners or source.box)

    def locate(self, readings: Readings, directions: list[Vector], frame: str, *, flat: bool = False) -> None:
        """Fill in the sensor's position and, from directions in its own axes, the bearings.

        A `flat` direction is only an angle about the sensor's z axis, and the landmark may be above or below it.
        """
        pose, frame = self._mount, self._source.frame or frame
        from_tf = pose is None and bool(frame)
        if not directions:
            if from_tf:  # a frame that is not fixed to the robot is the landmark's, or unknown
                pose = self._frames.fixed(self._base, frame)
        elif pose := self._look_up(frame, readings) if from_tf else pose or IDENTITY:
            axes = _optical(pose) if self._is_body_of_camera(pose, frame, from_tf) else pose
            (ax, ay, az), (bx, by, bz) = _ahead_and_left(axes)
            readings.bearing = [
                math.atan2(bx * x + by * y + bz * z, ax * x + ay * y + az * z) for x, y, z in directions
            ]
            if flat and math.hypot(az, bz) > LEVEL:
                readings.facing = [_facing(axes, *each) for each in zip(directions, readings.bearing, strict=True)]
        if pose and pose[:3] != BASE:
            readings.mount = [pose[:3]] * len(readings.ids)

    def _look_up(self, frame: str, readings: Readings) -> Rigid | None:
        pose, status = self._frames.lookup(self._base, frame, readings.stamp), self._status
        status.notes.pop("frame", None)
        if pose is None:
            status.dropped["bearings of a sensor that is not in TF and has no `mount`"] += len(readings.ids)
            status.notes["frame"] = (
                f"bearings are left out, since no transform joins {frame} to {self._base}; "
                f"publish one on /tf_static or set {self._source.name}.mount"
            )
        return pose

    def _is_body_of_camera(self, pose: Rigid, frame: str, from_tf: bool) -> bool:
        """Whether the pose is of an x-forward frame, while the directions are in optical axes."""
        if not from_tf:
            return self._optical or "optical" in frame
        # Many cameras stamp their images with the x-forward frame, which gives itself away by pointing z up.
        return self._optical and "optical" not in frame and turn(pose, (0, 0, 1))[2] > 0.5


def _facing(axes: Rigid, direction: Vector, bearing: float) -> Vector:
    """The sensor's axes, turned about their z until a direction has this bearing on them.

    So a bearing is exact with its `facing`, and without it is still near that from the base's x axis.
    """
    if math.isnan(bearing):
        return BASE
    return angles(chain(axes, from_euler(0, 0, 0, 0, 0, math.atan2(direction[1], direction[0]) - bearing))[3:])


@lru_cache(maxsize=64)
def _optical(pose: Rigid) -> Rigid:
    return chain(pose, OPTICAL)


@lru_cache(maxsize=64)
def _ahead_and_left(pose: Rigid) -> tuple[Vector, Vector]:
    """The base's x and y axes in the axes of a sensor at this pose."""
    back = invert(pose)
    return turn(back, (1, 0, 0)), turn(back, (0, 1, 0))

"""Where a source's sensor sits on the robot, and which way it faces."""

from __future__ import annotations

import math
from functools import lru_cache

from .frames import FrameTree
from .readings import BASE, Readings
from .rigid import IDENTITY, OPTICAL, Rigid, Vector, chain, from_euler, invert, turn
from .settings import SourceSettings
from .status import Status


class Mounting:
    """The sensor's pose in the base frame: from `mount`, or else from TF."""

    def __init__(self, source: SourceSettings, base: str, frames: FrameTree, status: Status) -> None:
        self._source, self._base, self._frames, self._status = source, base, frames, status
        self._mount = from_euler(*source.numbers("mount", 6)) if source.mount else None
        self._optical = source.optical or bool(source.corners or source.box)

    def locate(self, readings: Readings, directions: list[Vector], frame: str) -> None:
        """Fill in the sensor's position and, from directions in its own axes, the bearings."""
        pose, frame = self._mount, self._source.frame or frame
        from_tf = pose is None and bool(frame)
        if not directions:
            if from_tf:  # a frame that is not fixed to the robot is the landmark's, or unknown
                pose = self._frames.fixed(self._base, frame)
        elif pose := self._look_up(frame, readings) if from_tf else pose or IDENTITY:
            (ax, ay, az), (bx, by, bz) = _ahead_and_left(pose, self._is_body_of_camera(pose, frame, from_tf))
            readings.bearing = [
                math.atan2(bx * x + by * y + bz * z, ax * x + ay * y + az * z) for x, y, z in directions
            ]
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


@lru_cache(maxsize=64)
def _ahead_and_left(pose: Rigid, optical: bool) -> tuple[Vector, Vector]:
    """The base's x and y axes in the axes of a sensor at this pose, or in those of its optical frame."""
    back = invert(chain(pose, OPTICAL) if optical else pose)
    return turn(back, (1, 0, 0)), turn(back, (0, 1, 0))

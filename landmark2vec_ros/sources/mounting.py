"""Where a source's sensor sits on the robot, and which way it faces."""

from __future__ import annotations

from .frames import FrameTree
from .rigid import IDENTITY, OPTICAL, Rigid, chain, from_euler, turn
from .settings import SourceSettings
from .status import Status


class Mounting:
    """The pose in the base frame of the axes that a source measures in: from `mount`, or else from TF."""

    def __init__(self, source: SourceSettings, base: str, frames: FrameTree, status: Status) -> None:
        self._source, self._base, self._frames, self._status = source, base, frames, status
        self._mount = from_euler(*source.numbers("mount", 6)) if source.mount else None
        self._optical = source.optical or bool(source.corners or source.box)

    def place(self, frame: str) -> Rigid | None:
        """For a sensor with no direction. A frame that is not fixed to the robot is the landmark's, or unknown."""
        frame = self._source.frame or frame
        if self._mount is not None or not frame or frame == self._base:
            return self._mount
        return self._frames.fixed(self._base, frame)

    def pose(self, frame: str, t: float) -> Rigid | None:
        """For a sensor that measures directions; None, with a note, while its frame is not joined to the base."""
        frame = self._source.frame or frame
        named_optical = "optical" in frame
        if self._mount is not None or not frame:
            body = self._mount or IDENTITY
            return chain(body, OPTICAL) if self._optical or named_optical else body
        pose = self._frames.lookup(self._base, frame, t)
        if pose is None:
            self._status.notes["frame"] = (
                f"bearings are left out, since no transform joins {frame} to {self._base}; "
                f"publish one on /tf_static or set {self._source.name}.mount"
            )
            return None
        self._status.notes.pop("frame", None)
        # Many cameras stamp their images with the x-forward frame, which gives itself away by pointing z up.
        if self._optical and not named_optical and turn(pose, (0, 0, 1))[2] > 0.5:
            return chain(pose, OPTICAL)
        return pose

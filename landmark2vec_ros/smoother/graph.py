"""What is fitted: keyframes, and the measurements that hang between them."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate, wrap

STRONGEST = 5  # readings that say where a transmitter was heard best
BY_KEYFRAME = ("clock", "chain", "driven", "reckoned", "altitude", "gyro")

T = TypeVar("T", bound="PathPoints")


@dataclass(frozen=True)
class PathPoints:
    """N moments of the path. Each lies on the chord between two keyframes, plus the detour that odometry saw."""

    before: Ints  # (N,) keyframe
    after: Ints  # (N,) the next one, or the same
    share: Floats  # (N,) of the way between them
    arm: Floats  # (N, 3) m from the chord, in the base frame of that moment
    turned: Floats  # (N,) rad that odometry turned since `before`
    turn: Floats  # (N,) rad that it turned from `before` to `after`

    def poses(self, keyframes: Floats) -> tuple[Floats, Floats]:
        """Poses (N, 4) given those of the keyframes (K, 4), and the arms (N, 3) in the map's frame."""
        first = keyframes.take(self.before, axis=0)
        change = keyframes.take(self.after, axis=0) - first
        change[:, 3] = wrap(change[:, 3] - self.turn)
        poses = first + self.share[:, None] * change
        poses[:, 3] += self.turned
        arm = rotate(self.arm, poses[:, 3])
        poses[:, :3] += arm
        return poses, arm

    def __len__(self) -> int:
        return len(self.share)

    @cached_property
    def nearest(self) -> Ints:
        """(N,) the nearer keyframe."""
        return np.where(self.share < 0.5, self.before, self.after)

    def take(self: T, rows: Ints | Bools) -> T:
        return type(self)(**{spec.name: getattr(self, spec.name)[rows] for spec in fields(self)})


@dataclass(frozen=True)
class Readings(PathPoints):
    """Readings, each at the point where its sensor was."""

    landmark: Ints
    sensor: Ints
    value: Floats
    level: Floats
    bearing: Floats  # on the axes of a level base, and likewise the next
    lean: Floats
    lever: Floats  # (N, 2) m from the middle of the antennas, where those are all that shows the heading; else zero
    velocity: Floats  # (N, 3) m/s forward and left, and rad/s, by odometry


@dataclass(frozen=True)
class KnownPoses(PathPoints):
    pose: Floats  # (N, 4); z and yaw may be NaN
    sigma: Floats  # (N,) m, the stated RMS error of the position; NaN if it is learned


@dataclass(frozen=True)
class Loops:
    """N pairs of moments at which the robot was at about the same place."""

    clock: Floats  # (2, N) s on the timeline's clock
    sigma: Floats  # (N,) m that the two may be apart along each axis
    patch: Ints  # (N,) equal for pairs along one stretch of two passes, which share most of their offset

    def __len__(self) -> int:
        return len(self.sigma)


NO_LOOPS = Loops(np.empty((2, 0)), np.empty(0), np.empty(0, dtype=int))


@dataclass(frozen=True)
class LoopEnds(PathPoints):
    """One end of each loop closure."""

    sigma: Floats  # (N,) as in `Loops`, and likewise the next
    patch: Ints
    velocity: Floats  # (N, 3) m/s by odometry, in the base frame

    def earlier(self, seconds: float) -> LoopEnds:
        """The ends where they were a little before."""
        return replace(self, arm=self.arm - seconds * self.velocity)


@dataclass(frozen=True)
class Graph:
    """K keyframes in the order of the timeline, and what was measured along them."""

    clock: Floats  # (K,) s
    chain: Ints  # (K,)
    driven: Bools  # (K,) whether odometry covers it; these come first, and each of their chains is a drive
    reckoned: Floats  # (K, 3) odometry's pose, with unwrapped yaw; without odometry, just an IMU's yaw
    altitude: Floats  # (K,) odometry's z
    gyro: Bools  # (K,) whether that yaw is an IMU's
    readings: Readings
    known: KnownPoses
    loops: tuple[LoopEnds, LoopEnds]

    def __len__(self) -> int:
        return len(self.clock)

    def between(self, first: int, end: int) -> Graph:
        """The keyframes from `first` up to `end`, with what was measured among them."""

        def inside(*ends: T) -> list[T]:
            rows = np.all([(points.before >= first) & (points.after < end) for points in ends], axis=0)
            kept = (points.take(rows) for points in ends)
            return [replace(points, before=points.before - first, after=points.after - first) for points in kept]

        rows, (here, there) = slice(first, end), inside(*self.loops)
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in BY_KEYFRAME}
        return Graph(**columns, readings=inside(self.readings)[0], known=inside(self.known)[0], loops=(here, there))

    @cached_property
    def drives(self) -> list[slice]:
        """The keyframes of each drive with odometry."""
        ends = np.searchsorted(self.chain[self.driven], np.arange(self.chain[self.driven].max(initial=-1) + 2)).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def strongest(self) -> Readings:
        """The few readings of each landmark with the highest levels."""
        seen = self.readings
        order = np.lexsort((-seen.level, seen.landmark))
        landmark = seen.landmark[order]
        return seen.take(order[np.arange(len(order)) - np.searchsorted(landmark, landmark) < STRONGEST])

    @cached_property
    def has_bearings(self) -> bool:
        return bool(np.isfinite(self.readings.bearing).any())

    @cached_property
    def headed(self) -> Bools:
        """(K,) the keyframes whose heading something shows: odometry, a bearing, several antennas or a known pose."""
        seen, headed = self.readings, self.driven.copy()
        headed[seen.nearest[np.isfinite(seen.bearing) | seen.lever.any(axis=1)]] = True
        headed[self.known.nearest[np.isfinite(self.known.pose[:, 3])]] = True
        return headed | (self.gyro & np.isin(self.chain, self.chain[headed]))

    @property
    def oriented(self) -> bool:
        """Whether odometry or bearings give headings, so that the map can be neither mirrored nor tilted."""
        return bool(self.driven.any()) or self.has_bearings

    @cached_property
    def linked(self) -> Bools:
        """(K - 1,) whether each keyframe and the next are of one chain."""
        return np.diff(self.chain) == 0

    @cached_property
    def steps(self) -> tuple[Ints, Floats, Floats]:
        """The keyframes (N,) that odometry leads on from, its steps (N, 3) with unwrapped turns, and their seconds."""
        first = np.flatnonzero(self.linked & self.driven[1:])
        change = self.reckoned[first + 1] - self.reckoned[first]
        return first, rotate(change, -self.reckoned[first, 2]), self.clock[first + 1] - self.clock[first]

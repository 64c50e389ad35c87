"""One time line for messages whose stamps may be absent, zero or from a device's own clock."""

from __future__ import annotations

import math
from typing import Any

JUMP = 1.0  # s; a clock that goes back further than this has restarted
LATENCY = 2.0  # s; odometry's stamps this near the receive time are on the receiver's clock
SKEW = 10.0  # s; a stamp further than this from the time line is from another clock
REPLAY_SKEW = 600.0  # s; the same, where a replay at any speed may let one topic run ahead of another
ODOMETRY, KNOWN_POSES, SOURCE = range(3)  # ranks of the streams


def seconds(stamp: Any) -> float:
    """A builtin_interfaces/Time in seconds."""
    return stamp.sec + stamp.nanosec / 1e9


def split_seconds(t: float) -> tuple[int, int]:
    """The `sec` and `nanosec` of a time."""
    whole = math.floor(t)
    carry, nanosec = divmod(round((t - whole) * 1e9), 1_000_000_000)
    return whole + carry, nanosec


def as_stamp(t: float) -> float:
    """The nearest time that a header carries without loss."""
    sec, nanosec = split_seconds(t)
    return sec + nanosec / 1e9


class Clock:
    """The clock of the best stream so far: odometry's, else that of known poses, else the first source's."""

    def __init__(self) -> None:
        self._leader: object = None
        self._rank = math.inf
        self._offset = 0.0  # the leader's stamp minus its receive time; 0 on the receiver's clock
        self._latest = -math.inf
        self.jumped = False  # the time line has broken since the last `restart`

    def follow(self, stream: object, rank: int, stamp: float, received: float) -> None:
        """Take the time from a stream if it is the leader, or has a lower rank than the leader."""
        if rank > self._rank or (rank == self._rank and stream != self._leader):
            return
        offset = stamp - received
        if abs(offset) <= (LATENCY if rank == ODOMETRY else SKEW):
            offset = 0.0
        if rank < self._rank:
            self.jumped |= self._leader is not None and not self.agrees(stamp, received)
            self._leader, self._rank = stream, rank
        elif stamp < self._latest - JUMP and (rank == ODOMETRY or offset or self._offset):
            self.jumped = True  # and otherwise a slow sensor's message has only been overtaken
        self._latest, self._offset = stamp, offset

    def restart(self) -> None:
        """Forget the time, once a jump has been dealt with."""
        self._latest, self.jumped = -math.inf, False

    def now(self, received: float) -> float:
        """A receive time on the time line."""
        return received + self._offset

    def agrees(self, stamp: float, received: float) -> bool:
        """Whether a stamp can be of this time line."""
        return abs(stamp - received - self._offset) <= (REPLAY_SKEW if self._offset else SKEW)

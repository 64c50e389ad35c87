"""Holding each scan until odometry has reached its stamp, so that live fixes equal those from a recording."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Iterator

from ..sources.clock import JUMP
from ..survey import Scan

STALLED = 1.0  # s that a scan waits with no odometry coming; later ones then wait no more, until some has
LONGEST_WAIT = 3.0  # s, for odometry that flows but lags


class Pacer:
    """A queue of scans. The waits are for transport, so they run on the steady clock."""

    def __init__(self) -> None:
        self._held: deque[tuple[float, Scan]] = deque()  # with the time that each came
        self._stamp = -math.inf  # of the last scan
        self._reached = -math.inf  # the stamp of the last odometry
        self._heard = -math.inf  # when that came
        self._stalled = False

    def add_scan(self, scan: Scan) -> None:
        now = time.monotonic()
        if scan.stamp < self._stamp - JUMP:  # the clock restarted: earlier scans wait in vain, and this one must
            self._held = deque((-math.inf, earlier) for _, earlier in self._held)
            self._reached = -math.inf
        self._held.append((now, scan))
        self._stamp = scan.stamp

    def add_odometry(self, t: float) -> None:
        self._reached, self._heard, self._stalled = t, time.monotonic(), False

    def due(self) -> Iterator[Scan]:
        """Take out the scans that need wait no longer."""
        while self._held:
            (came, scan), now = self._held[0], time.monotonic()
            if scan.stamp > self._reached and now - came < LONGEST_WAIT and not self._stalled:
                self._stalled = now - max(self._heard, came) >= STALLED
                if not self._stalled:
                    return
            yield self._held.popleft()[1]

    def drain(self) -> list[Scan]:
        """Take out every scan."""
        return [self._held.popleft()[1] for _ in range(len(self._held))]

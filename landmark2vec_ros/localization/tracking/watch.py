"""Telling a moved landmark from a moved robot."""

from __future__ import annotations

from collections import deque

import numpy as np

from ...arrays import Bools, Ints
from .bank import POSE
from .correction import Verdict

OUTLIER = 3.5  # standard deviations
RECENT = 12  # measurements that vote, or all those of the last scan if they are more
PATIENCE = 3  # scans in a row that must contradict the pose
PULL_FADING = 0.9  # per scan
PULL_LIMIT = 40.0  # of a chi-squared statistic with three or four degrees of freedom
RECORD_FADING = 0.95  # per measurement
SUSPECT = 0.6  # share of outliers in a landmark's record


class Watch:
    """Judges the tracked pose by the landmarks, and the landmarks by the tracked pose."""

    def __init__(self, landmarks: int) -> None:
        self._record = np.zeros(landmarks)
        self.restart()

    def restart(self) -> None:
        """Forget the evidence against the pose, but not that against landmarks."""
        self._votes: deque[tuple[int, bool]] = deque()
        self._pull, self._information = np.zeros(POSE), np.zeros((POSE, POSE))
        self.strikes = 0  # scans in a row that contradicted the pose

    @property
    def lost(self) -> bool:
        return self.strikes >= PATIENCE

    def distrusted(self, device: Ints) -> Bools:
        return self._record[device] > SUSPECT

    def observe(self, device: Ints, verdict: Verdict, settled: bool) -> None:
        """Take in how the measurements of devices (M,) fitted; `settled` if the pose is one to judge them by."""
        outlier = np.abs(verdict.misfit) > OUTLIER
        self._votes.extend(zip(device.tolist(), outlier.tolist(), strict=True))
        while len(self._votes) > max(RECENT, len(device)):
            self._votes.popleft()
        self._pull = PULL_FADING * self._pull + verdict.pull
        self._information = PULL_FADING**2 * self._information + verdict.information
        self.strikes = self.strikes + 1 if self._outvoted() or self._dragged() else 0
        if settled and not self.strikes:
            record = RECORD_FADING * self._record[device]
            self._record[device] = record
            self._record[device[outlier]] = record[outlier] + 1 - RECORD_FADING

    def _outvoted(self) -> bool:
        """Whether most of the devices heard lately are far off. One alone may itself have been moved."""
        against = {device for device, outlier in self._votes if outlier}
        if len(against) < 2:
            return False
        return 2 * len(against) > len({device for device, _ in self._votes})

    def _dragged(self) -> bool:
        """Whether readings keep pulling the pose one way, as noisy ones do when none alone is an outlier."""
        ridge = (1e-9 * self._information.trace() + 1e-12) * np.eye(POSE)
        return bool(self._pull @ np.linalg.solve(self._information + ridge, self._pull) > PULL_LIMIT)

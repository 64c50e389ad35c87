"""Consistency tests on the innovations, which tell a moved landmark from a moved robot."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np

from ...arrays import Bools, Floats, Ints

HARMLESS = 0.04  # m; an error of about this size means neither a lost robot nor a moved landmark
TREND_FADING = 0.8  # per measurement
TREND_GATE = 3.5  # standard deviations past which a channel's trend votes against the pose
VOTES = 12  # the last so many measurements vote, or all those of the last scan if they are more
QUORUM = 0.4  # share of the devices that must vote against the pose to refute it
FADING = 0.94  # per scan, of the score by position and of each device's record
SLIP_GATE, LOST_GATE = 12.0, 32.0  # of that score's chi-squared statistic, with two degrees of freedom
SUSPECT = 0.6  # share of its record in which a device voted against the pose


@dataclass(frozen=True)
class Innovations:
    """How M measurements sat with the best hypothesis."""

    channel: Ints  # (M,) twice the device, plus 1 for a bearing
    whitened: Floats  # (M,)
    score: Floats  # (2,) gradient of their log-likelihood by x and y
    information: Floats  # (2, 2) the covariance of that score, if the pose is right


class Monitor:
    """Judges the tracked pose by the landmarks, and the landmarks by the tracked pose."""

    def __init__(self, landmarks: int) -> None:
        self._record = np.zeros(landmarks)  # by device
        self.lost = False  # from the time that a pose is refuted until another is confirmed
        self.restart()

    def restart(self) -> None:
        """Begin to judge a new pose."""
        self._trend = np.zeros(2 * len(self._record))  # smoothed innovation by channel, of variance 1 if all is well
        self._votes: deque[tuple[int, float]] = deque()  # device, and the size of its trend
        self._score, self._information = np.zeros(2), np.zeros((2, 2))
        self.scans = 0
        self.confirmed = False  # enough measurements have agreed with it
        self.slipped = False  # it may be a little off
        self.refuted = False

    @property
    def voters(self) -> set[int]:
        """The devices heard lately."""
        return {device for device, _ in self._votes}

    def suspected(self, device: Ints) -> Bools:
        return self._record[device] > SUSPECT

    def observe(self, innovations: Innovations, tracking: bool) -> None:
        """Take in how a scan fitted. Only a pose that is `tracking` may judge the landmarks."""
        channel, clipped = innovations.channel, np.minimum(np.maximum(innovations.whitened, -3.0), 3.0)
        self._trend[channel] = trend = TREND_FADING * self._trend[channel] + math.sqrt(1 - TREND_FADING**2) * clipped
        device, size = channel // 2, np.abs(trend)
        self.scans += 1
        self._votes.extend(zip(device.tolist(), size.tolist(), strict=True))
        for _ in range(len(self._votes) - max(VOTES, len(device))):
            self._votes.popleft()

        statistic = self._score_test(innovations)
        self.slipped = statistic > SLIP_GATE
        if statistic > LOST_GATE or self._outvoted():
            self.lost, self.refuted, self.confirmed = True, True, False
        elif not self.confirmed and self.agreed():
            self.lost, self.confirmed = False, True
        elif tracking:
            self._record[device] = FADING * self._record[device] + (1 - FADING) * (size > TREND_GATE)

    def agreed(self) -> bool:
        """Whether the recent measurements fit as they should. A wide pose agrees with any one scan or two."""
        return self.scans > 2 and len(self._votes) >= VOTES and median(size for _, size in self._votes) < 1.5

    def _outvoted(self) -> bool:
        """Whether many of the devices heard lately are off. One alone may itself have been moved."""
        against = {device for device, size in self._votes if size > TREND_GATE}
        return len(against) > 1 and len(against) > QUORUM * len(self.voters)

    def _score_test(self, innovations: Innovations) -> float:
        """How steadily the readings favour a position to one side, as noisy ones do when none alone is off."""
        self._score = FADING * self._score + innovations.score
        self._information = FADING**2 * self._information + innovations.information
        (x, y), ((xx, xy), (_, yy)) = self._score.tolist(), self._information.tolist()
        determinant = 1.001 * xx * yy - xy * xy + 1e-30  # of a matrix that one landmark leaves singular
        return (x * x * yy - 2 * x * y * xy + y * y * xx) / determinant / (1 + HARMLESS**2 * (xx + yy) / 2)

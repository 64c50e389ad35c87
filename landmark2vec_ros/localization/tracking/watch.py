"""Telling a moved landmark from a moved robot."""

from __future__ import annotations

import math
from collections import deque
from statistics import median

import numpy as np

from ...arrays import Bools, Ints
from .correction import Verdict

HARMLESS = 0.04  # m; an error of about this size means neither a lost robot nor a moved landmark
TREND_FADING = 0.8  # per measurement
TREND_CLIP = 3.0  # standard deviations, so that no single outlier makes a trend
OFF, AGREED = 3.5, 1.5  # standard deviations of a trend: one that votes against the pose, and a median that confirms it
VOTES = 12  # the last so many measurements vote, or all those of the last scan if they are more
QUORUM = 0.4  # share of the devices that must be off to refute the pose
TRIAL = 3  # scans before a pose can be confirmed; a vague one agrees with anything
PULL_FADING = 0.93  # per scan
UNEASY, DRAGGED = 12.0, 32.0  # limits of a chi-squared statistic with two degrees of freedom
RECORD_FADING = 0.95  # per scan that holds the device
SUSPECT = 0.6  # share of its record in which a device was off


class Watch:
    """Judges the tracked pose by the landmarks, and the landmarks by the tracked pose."""

    def __init__(self, landmarks: int) -> None:
        self._record = np.zeros(landmarks)  # by device
        self.lost = False  # from the time that a pose is refuted until another is confirmed
        self.restart()

    def restart(self) -> None:
        """Begin to judge a new pose."""
        self._trend = np.zeros(2 * len(self._record))  # smoothed misfit by channel, of variance 1 if all is well
        self._votes: deque[tuple[int, float]] = deque()  # device, and the size of its trend
        self._pull, self._information = np.zeros(2), np.zeros((2, 2))
        self._scans = 0
        self.confirmed = False  # enough measurements have agreed with it
        self.uneasy = False  # it may be a little off
        self.refuted = False

    @property
    def voters(self) -> set[int]:
        """The devices heard lately."""
        return {device for device, _ in self._votes}

    def distrusted(self, device: Ints) -> Bools:
        return self._record[device] > SUSPECT

    def observe(self, channel: Ints, verdict: Verdict, tracking: bool) -> None:
        """Take in how the measurements of channels (M,) fitted. Only a pose that is `tracking` may judge them."""
        misfit = verdict.surprise / np.sqrt(verdict.variance + HARMLESS**2 * verdict.steepness)
        news = math.sqrt(1 - TREND_FADING**2) * np.minimum(np.maximum(misfit, -TREND_CLIP), TREND_CLIP)
        self._trend[channel] = trend = TREND_FADING * self._trend[channel] + news
        device, size = channel // 2, np.abs(trend)
        self._scans += 1
        self._votes.extend(zip(device.tolist(), size.tolist(), strict=True))
        for _ in range(len(self._votes) - max(VOTES, len(device))):
            self._votes.popleft()

        drag = self._drag(verdict)
        self.uneasy = drag > UNEASY
        if drag > DRAGGED or self._outvoted():
            self.lost, self.refuted, self.confirmed = True, True, False
        elif not self.confirmed and self.agreed():
            self.lost, self.confirmed = False, True
        elif tracking:
            self._record[device] *= RECORD_FADING
            self._record[device[size > OFF]] += 1 - RECORD_FADING

    def agreed(self) -> bool:
        """Whether the recent measurements fit as they should."""
        return self._scans >= TRIAL and len(self._votes) >= VOTES and median(size for _, size in self._votes) < AGREED

    def _outvoted(self) -> bool:
        """Whether many of the devices heard lately are off. One alone may itself have been moved."""
        against = {device for device, size in self._votes if size > OFF}
        return len(against) > 1 and len(against) > QUORUM * len(self.voters)

    def _drag(self, verdict: Verdict) -> float:
        """How steadily the readings pull the position one way, as noisy ones do when none alone is off."""
        self._pull = PULL_FADING * self._pull + verdict.pull
        self._information = PULL_FADING**2 * self._information + verdict.information
        (x, y), ((xx, xy), (_, yy)) = self._pull.tolist(), self._information.tolist()
        determinant = 1.001 * xx * yy - xy * xy + 1e-30  # of a matrix that one landmark leaves singular
        return (x * x * yy - 2 * x * y * xy + y * y * xx) / determinant / (1 + HARMLESS**2 * (xx + yy) / 2)

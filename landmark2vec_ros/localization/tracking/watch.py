"""Telling a moved landmark from a moved robot."""

from __future__ import annotations

from collections import deque

import numpy as np

from ...arrays import Bools, Ints
from .correction import Verdict

TREND_FADING = 0.8  # per measurement
TREND_CLIP = 3.0  # standard deviations; no one or two measurements make a trend
OFF = 3.5  # standard deviations of a trend
QUORUM = 0.4  # share of the devices that must be off to outvote the pose
VOTES = 12  # the last so many measurements vote on the pose, or all those of the last scan if they are more
PULL_FADING = 0.93  # per scan
UNEASY, DRAGGED = 12.0, 32.0  # limits of a chi-squared statistic with two degrees of freedom
RECORD_FADING = 0.95  # per scan that holds the landmark
SUSPECT = 0.6  # share of outliers in a landmark's record


class Watch:
    """Judges the tracked pose by the landmarks, and the landmarks by the tracked pose."""

    def __init__(self, landmarks: int) -> None:
        self._record = np.zeros(landmarks)  # by device
        self.lost = False  # from the time that a pose is refuted until another is confirmed
        self.restart()

    def restart(self) -> None:
        """Begin to judge a new pose."""
        self._votes: deque[tuple[int, bool]] = deque()  # device, and whether its measurement was an outlier
        self._pull, self._information = np.zeros(2), np.zeros((2, 2))
        self._trend = np.zeros(2 * len(self._record))  # smoothed misfit by channel
        self.refuted = False
        self.confirmed = False  # enough measurements have agreed with it
        self.uneasy = False  # it may be a little off

    def distrusted(self, device: Ints) -> Bools:
        return self._record[device] > SUSPECT

    def observe(self, channel: Ints, verdict: Verdict, tracking: bool) -> None:
        """Take in how the measurements of devices (M,) fitted. Only a pose that is `tracking` may judge them."""
        news = np.minimum(np.maximum(verdict.misfit, -TREND_CLIP), TREND_CLIP)
        self._trend[channel] = trend = TREND_FADING * self._trend[channel] + (1 - TREND_FADING**2) ** 0.5 * news
        device, outlier = channel // 2, np.abs(trend) > OFF
        self._votes.extend(zip(device.tolist(), outlier.tolist(), strict=True))
        while len(self._votes) > max(VOTES, len(device)):
            self._votes.popleft()
        drag = self._drag(verdict)
        self.uneasy = drag > UNEASY
        if drag > DRAGGED or self._outvoted():
            self.lost, self.refuted, self.confirmed = True, True, False
            return
        if not self.confirmed and len(self._votes) >= VOTES and np.median(np.abs(news)) < 2:
            self.confirmed, self.lost = True, False
        if tracking:
            self._record[device] *= RECORD_FADING
            self._record[device[outlier]] += 1 - RECORD_FADING

    def _outvoted(self) -> bool:
        """Whether most of the devices heard lately are far off. One alone may itself have been moved."""
        against = {device for device, outlier in self._votes if outlier}
        return len(against) > 1 and len(against) > QUORUM * len({device for device, _ in self._votes})

    def _drag(self, verdict: Verdict) -> float:
        """How steadily readings pull the pose one way, as noisy ones do when none alone is an outlier."""
        self._pull = PULL_FADING * self._pull + verdict.pull
        self._information = PULL_FADING**2 * self._information + verdict.information
        (x, y), ((xx, xy), (_, yy)) = self._pull.tolist(), self._information.tolist()
        return (x * x * yy - 2 * x * y * xy + y * y * xx) / (1.001 * xx * yy - xy * xy + 1e-30)

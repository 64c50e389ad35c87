"""Consistency tests on the innovations, which tell a moved landmark from a moved robot."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np

from ...arrays import Bools, Floats, Ints

TREND_FADING = 0.8  # per measurement
TREND_GATE = 4.0  # standard deviations past which a channel's trend votes against the pose
VOTES = 12  # the last so many measurements vote, or all those of the last scan if they are more
QUORUM = 0.4  # share of the devices that must vote against the pose to refute it
FADING = 0.94  # per scan, of each device's record
LOST_ODDS = 20.0  # of the log odds against the pose, summed over scans
SUSPECT = 0.6  # share of its record in which a device voted against the pose


@dataclass(frozen=True)
class Innovations:
    """How M measurements sat with the best hypothesis."""

    channel: Ints  # (M,) twice the link, plus 1 for a bearing
    whitened: Floats  # (M,)
    log_odds: float  # natural logarithm of how much likelier they are from some other position
    noise_share: Floats | float = 0.0  # (M,) of each one's variance, the part that is the signal model's noise
    miss: Floats | None = None  # (M,) m that the position would have to shift to explain each


class Monitor:
    """Judges the tracked pose by the landmarks, and the landmarks by the tracked pose."""

    def __init__(self, landmarks: int, sensors: int) -> None:
        self._landmarks, self._record = landmarks, np.zeros(sensors * landmarks)  # by link
        self.lost = False  # from the time that a pose is refuted until another is confirmed
        self.doubt = 0.0  # m² by which either the pose or the landmarks last heard are off, until another one tells
        self._doubters: set[int] = set()  # those landmarks
        self.restart()

    def restart(self) -> None:
        """Begin to judge a new pose."""
        self._trend = np.zeros(2 * len(self._record))  # smoothed innovation by channel, of variance 1 if all is well
        self._votes: deque[tuple[int, float]] = deque()  # link, and the size of its trend
        self._odds = 0.0  # cumulative sum of the log odds against it, as in Page's test
        self.excess = 0.0  # times the pose's own variance, to add while the readings fit worse than they should
        self.scans = 0
        self.confirmed = False  # enough measurements have agreed with it
        self.refuted = False

    @property
    def voters(self) -> set[int]:
        """The devices heard lately."""
        return {link % self._landmarks for link, _ in self._votes}

    @property
    def suspects(self) -> Ints:
        """The devices that keep contradicting the pose."""
        return np.flatnonzero(self._record > SUSPECT) % self._landmarks

    def suspected(self, link: Ints) -> Bools:
        return self._record[link] > SUSPECT

    def observe(self, innovations: Innovations, tracking: bool) -> None:
        """Take in how a scan fitted. Only a pose that is `tracking` may judge the landmarks."""
        channel, clipped = innovations.channel, np.minimum(np.maximum(innovations.whitened, -3.0), 3.0)
        self._trend[channel] = trend = TREND_FADING * self._trend[channel] + math.sqrt(1 - TREND_FADING**2) * clipped
        link, size = channel // 2, np.abs(trend)
        self.scans += 1
        self._update_doubt(innovations, link, size)
        self._votes.extend(zip(link.tolist(), size.tolist(), strict=True))
        for _ in range(len(self._votes) - max(VOTES, len(link))):
            self._votes.popleft()

        self._odds = max(self._odds + min(innovations.log_odds, LOST_ODDS / 3), 0.0)
        sound = [size**2 for link, size in self._votes if self._record[link] <= SUSPECT]
        self.excess = self._odds + max(sum(sound) / max(len(sound), 1) - 1, 0.0) / 2
        if self._odds > LOST_ODDS or self._contradicted():
            self.lost, self.refuted, self.confirmed = True, True, False
        elif not self.confirmed and self.agreed():
            self.lost, self.confirmed = False, True
        elif tracking:
            self._record[link] = FADING * self._record[link] + (1 - FADING) * (size > TREND_GATE)

    def _update_doubt(self, innovations: Innovations, link: Ints, size: Floats) -> None:
        """Landmarks that disagree, with none to side with the pose, may be right; or they may have dragged it off."""
        off = size > TREND_GATE * TREND_FADING
        if innovations.miss is None or not (self.doubt or off.any()):
            return
        if set(link.tolist()) - set(link[np.abs(innovations.whitened) > 2].tolist()) - self._doubters:
            self.doubt, self._doubters = 0.0, set()
        elif off.any():
            self.doubt = max(self.doubt, float(innovations.miss[off].max()) ** 2)
            self._doubters |= set(link[off].tolist())

    def agreed(self) -> bool:
        """Whether the recent measurements fit as they should. A wide pose agrees with any one scan or two."""
        return self.scans > 2 and len(self._votes) >= VOTES and median(size for _, size in self._votes) < 1.5

    def _contradicted(self) -> bool:
        """Whether many of the devices heard lately are off. One alone may itself have been moved."""
        against = {link % self._landmarks for link, size in self._votes if size > TREND_GATE}
        return len(against) > 1 and len(against) > QUORUM * len(self.voters)

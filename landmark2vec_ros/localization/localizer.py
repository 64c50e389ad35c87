"""The one localizer that the node, the command and the API all use."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..progress import Progress, silent
from ..settings import LocalizeSettings
from ..survey import Scan, Survey
from .fix import Fix, Fixes
from .single import SingleLocalizer
from .tracking.tracker import Tracker

PROGRESS_EVERY = 256  # scans


class Localizer:
    """Turns scans into fixes: tracked ones where there is odometry, and single ones otherwise.

    A scan's fix depends only on earlier scans, and on odometry up to the first sample at or after its stamp.
    """

    def __init__(self, landmark_map: LandmarkMap, settings: LocalizeSettings | None = None) -> None:
        method = (settings or LocalizeSettings()).method
        self.tracks = _tracks(landmark_map, method)
        self._single = SingleLocalizer(landmark_map, method)
        self._tracker = Tracker(landmark_map, self._single.likelihood)

    def add_odometry(
        self, t: float, x: float, y: float, yaw: float, z: float = 0.0, roll: float = 0.0, pitch: float = 0.0
    ) -> None:
        """Take the base's pose in the odometry frame at a time, in s, m and rad."""
        self._tracker.add_odometry(t, x, y, yaw)

    def update(self, scan: Scan) -> Fix:
        """The fix at the scan's stamp. It is a single one if odometry does not cover that time."""
        if self.tracks and self._tracker.covers(scan.stamp):
            return self._tracker.update(scan)
        return self._single.locate(scan)

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        """Track from this pose in the map's frame, with its covariance (3, 3). A time of 0 or NaN means now."""
        self._tracker.set_pose(t, x, y, yaw, covariance)

    def reset(self) -> None:
        """Forget the pose, and look for it everywhere."""
        self._tracker.reset()

    def odometry_at(self, t: float) -> Floats | None:
        """The odometry pose (3,) at a recent time, held beyond either end; None before any has come."""
        return self._tracker.odometry_at(t)

    @property
    def suspects(self) -> list[str]:
        """Ids of the landmarks that keep contradicting the tracked pose: most likely they were moved."""
        return self._tracker.suspects


def localize(
    landmark_map: LandmarkMap, survey: Survey, settings: LocalizeSettings | None = None, progress: Progress = silent
) -> Fixes:
    """A fix for each scan of a recording. Each drive with odometry is tracked from no initial pose."""
    settings, count = settings or LocalizeSettings(), len(survey)
    if not (survey.odometry and _tracks(landmark_map, settings.method)):
        return SingleLocalizer(landmark_map, settings.method).locate_all(survey)
    pose, covariance, status = np.empty((count, 4)), np.empty((count, 4, 4)), np.empty(count, dtype=object)
    done = 0
    for drive in np.unique(survey.drive).tolist():
        localizer, odometry = Localizer(landmark_map, settings), survey.odometry.get(drive)
        samples = iter(np.column_stack([odometry.t, odometry.pose]).tolist() if odometry else ())
        reached = -np.inf
        for index in np.flatnonzero(survey.drive == drive).tolist():
            scan = survey[index]
            while not reached >= scan.stamp and math.isfinite(scan.stamp) and (sample := next(samples, None)):
                localizer.add_odometry(*sample)
                reached = sample[0] if math.isfinite(sum(sample)) else reached
            fix = localizer.update(scan)
            pose[index], covariance[index], status[index] = fix.pose, fix.covariance, fix.status
            if (done := done + 1) % PROGRESS_EVERY == 0:
                progress("tracking", done / count)
    progress("tracking", 1.0)
    return Fixes(survey.scan_t, pose, covariance, status.astype(str))


def _tracks(landmark_map: LandmarkMap, method: str) -> bool:
    return method == "auto" and landmark_map.scale_known  # odometry's metres mean nothing in other units

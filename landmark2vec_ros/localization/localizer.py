"""The one localizer that the node, the command and the API all use."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..progress import Progress, silent
from ..settings import LocalizeSettings
from ..survey import Odometry, Scan, Survey
from .fix import Fix, Fixes
from .single import SingleLocalizer
from .tracking.odometry_log import OdometryLog
from .tracking.tracker import Tracker

PROGRESS_EVERY = 1024  # scans


class Localizer:
    """Turns scans into fixes: tracked ones where they have times, and single ones otherwise.

    A scan's fix depends only on earlier scans, and on odometry up to the first sample at or after its stamp.
    """

    def __init__(self, landmark_map: LandmarkMap, settings: LocalizeSettings | None = None) -> None:
        method = (settings or LocalizeSettings()).method
        self.tracks = _tracks(landmark_map, method)
        self.lag = landmark_map.motion.lag  # s that are added to odometry's stamps
        self._single = SingleLocalizer(landmark_map, method)
        self._tracker = Tracker(self._single) if self.tracks else None

    def add_odometry(
        self, t: float, x: float, y: float, yaw: float, z: float = 0.0, roll: float = 0.0, pitch: float = 0.0
    ) -> None:
        """Take the base's pose in the odometry frame at a time, in s, m and rad."""
        if self._tracker:
            self._tracker.add_odometry(t + self.lag, x, y, yaw, z, roll, pitch)

    def update(self, scan: Scan) -> Fix:
        """The fix at the scan's stamp."""
        if not self._tracker:
            return self._single.locate(scan)
        readings = self._single.layers.of_scan(scan)
        return self._tracker.follow(np.array([scan.stamp], float), np.zeros(len(readings), np.intp), readings)[0]

    def set_pose(self, t: float, x: float, y: float, yaw: float, covariance: Floats) -> None:
        """Track from this pose in the map's frame, with its covariance (3, 3). A time of 0 or NaN means now."""
        if self._tracker:
            self._tracker.set_pose(t, x, y, yaw, covariance)

    def reset(self) -> None:
        """Forget the pose, and look for it everywhere."""
        if self._tracker:
            self._tracker.restart(self._tracker.log)

    @property
    def on_odometry(self) -> bool:
        """Whether the last scan was tracked on odometry, so that a `tracking` fix relates the map to its frame."""
        return bool(self._tracker and self._tracker.log.times and self._tracker.filter.on_odometry)

    def odometry_at(self, t: float) -> Floats | None:
        """Odometry's x, y and yaw (3,) at a recent time, held beyond either end; None before any is tracked on."""
        log = self._tracker and self._tracker.log
        return np.array(log.reported(t)) if log and log.times else None

    @property
    def suspects(self) -> list[str]:
        """Ids of the landmarks that keep contradicting the tracked pose: most likely they were moved."""
        return self._tracker.filter.suspects if self._tracker else []


def localize(
    landmark_map: LandmarkMap, survey: Survey, settings: LocalizeSettings | None = None, progress: Progress = silent
) -> Fixes:
    """A fix for each scan of a recording. Each drive whose scans have times is tracked from no initial pose."""
    method, count = (settings or LocalizeSettings()).method, len(survey)
    single = SingleLocalizer(landmark_map, method)
    if not (_tracks(landmark_map, method) and np.isfinite(survey.scan_t).any()):
        return single.locate_all(survey)
    pose, covariance, status = np.empty((count, 4)), np.empty((count, 4, 4)), np.empty(count, dtype=object)
    tracker, tilt, done = Tracker(single), np.full((count, 2), np.nan), 0
    for drive in np.unique(survey.drive).tolist():
        tracker.restart(_log(survey.odometry.get(drive), landmark_map.motion.lag))
        scans = np.flatnonzero(survey.drive == drive)
        for rows in np.split(scans, range(PROGRESS_EVERY, len(scans), PROGRESS_EVERY)):
            part = survey.take(rows)
            fixes = tracker.follow(part.scan_t, *single.layers.of_survey(part))
            pose[rows], covariance[rows], status[rows] = fixes.pose, fixes.covariance, fixes.status
            tilt[rows] = np.nan if fixes.tilt is None else fixes.tilt
            progress("tracking", (done := done + len(rows)) / count)
    return Fixes(survey.scan_t, pose, covariance, status.astype(str), tilt=tilt if np.isfinite(tilt).any() else None)


def _log(odometry: Odometry | None, lag: float) -> OdometryLog:
    log = OdometryLog()
    if odometry is not None:
        spatial = np.zeros_like(odometry.pose) if odometry.spatial is None else odometry.spatial
        for sample in np.column_stack([odometry.t + lag, odometry.pose, spatial]).tolist():
            log.add(*sample)
    return log


def _tracks(landmark_map: LandmarkMap, method: str) -> bool:
    return method == "auto" and landmark_map.scale_known  # the motion models are in metres

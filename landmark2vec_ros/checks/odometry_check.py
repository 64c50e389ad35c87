"""Odometry that is not that of the drive. The fit outvotes its steps, but would still take left and right from it."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..geometry import wrap
from ..mapping.estimate import Estimate
from ..mapping.framing import STANDING
from ..models import MotionModel
from ..models.motion import LONGEST_STEP
from ..survey import Odometry, Survey

STRETCH = 4.0  # m of driving over which turns are compared
UNEXPLAINED = 0.25  # share of the turns' mean square that true odometry, however poor, stays far below
LEAST_MISS = 0.35  # rad RMS over a stretch; less is the wander of a path that hardly turns
FALSE_LOOPS = 20  # loop closures left open, and twice as many as are closed, which no chance matches explain
FLIPPED = 0.4  # by which travel must follow the negated yaw better than the yaw, on a scale from 0 to 1
FLIPPED_AXIS = "turns one way by its yaw and the other by its x and y; look for a flipped axis"
MIRRORED = "turns left where the robot turns right; look for a flipped axis, or swapped x and y in the known poses"
OTHER_TURNS = "does not turn where the readings do; look for a clock offset, another drive's file or a flipped axis"


def wrong_odometry(survey: Survey, estimate: Estimate) -> dict[int, str]:
    """The drives whose odometry is not to be used, each with the finding and its likely causes."""
    if flipped := [drive for drive, odometry in survey.odometry.items() if _steers_against_its_yaw(odometry)]:
        return dict.fromkeys(flipped, FLIPPED_AXIS)  # these may have mirrored the fit, so it can judge no others
    if estimate.motion.turn_scale < 0:
        return dict.fromkeys(survey.odometry, MIRRORED)
    closed, left_open = (estimate.figures.get(name, 0) for name in ("loop_closures", "false_loop_closures"))
    findings = {}
    for drive, odometry in survey.odometry.items():
        scans = (survey.drive == drive) & np.isfinite(estimate.path[:, 3])
        scans &= (survey.scan_t >= odometry.t.min(initial=np.inf)) & (survey.scan_t <= odometry.t.max(initial=-np.inf))
        if not scans.any() or np.ptp(odometry.pose[:, :2], axis=0).max() <= STANDING:
            continue
        if left_open > max(2 * closed, FALSE_LOOPS) or _misses_turns(
            odometry, survey.scan_t[scans], estimate.path[scans, 3], estimate.motion
        ):
            findings[drive] = OTHER_TURNS
    return findings


def _steers_against_its_yaw(odometry: Odometry) -> bool:
    """Whether the line of travel keeps its angle to minus the yaw. Angles are doubled, so reversing is no change."""
    x, y, yaw = odometry.pose.T
    step = np.diff(x + 1j * y)
    line = np.abs(step) * np.exp(2j * np.angle(step))
    along, against = (abs(line @ np.exp(sign * 2j * yaw[1:])) for sign in (-1, 1))
    return bool(against - along > max(FLIPPED * np.abs(step).sum(), STANDING))


def _misses_turns(odometry: Odometry, t: Floats, yaw: Floats, motion: MotionModel) -> bool:
    """Whether odometry, with its bias taken out, fails to explain the fitted headings (N,) at times (N,)."""
    pose = odometry.at(t)
    driven = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(pose[:, :2], axis=0), axis=1)))
    end = np.searchsorted(driven, driven + STRETCH)
    start = np.flatnonzero(end < len(t))
    if not len(start):
        return False
    clock = np.append(0.0, np.cumsum(np.minimum(np.diff(t), LONGEST_STEP)))
    length, seconds, told, fitted = (v[end[start]] - v[start] for v in (driven, clock, np.unwrap(pose[:, 2]), yaw))
    weights = np.minimum(np.diff(driven)[start], STRETCH)
    miss = fitted - motion.corrected(length, 0.0, told, seconds)[2]
    missed, *turned = (np.average(wrap(angle) ** 2, weights=weights) for angle in (miss, told, fitted))
    return bool(missed > max(LEAST_MISS**2, UNEXPLAINED * max(turned)))

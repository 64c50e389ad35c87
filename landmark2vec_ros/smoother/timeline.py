"""Every scan of a survey on one clock, so that drives, robots and loose scans are all handled alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import rotate
from ..survey import Odometry, Survey

PAUSE = 1000.0  # s of clock between two chains
HOLD = 1.0  # s that an odometry sample stays good for
STILL = 0.05  # m and rad; odometry that fell silent and moved less than this was standing


@dataclass(frozen=True)
class Timeline:
    """Chains of scans, laid end to end.

    A chain is a drive's scans that odometry covers (these come first), or its other timed scans, or one untimed scan.
    """

    clock: Floats  # (S,) s
    chain: Ints  # (S,)
    driven: Bools  # (S,) whether odometry covers the scan
    timed: Bools  # (S,)
    sample_clock: Floats  # (M,) s, of the odometry samples of all drives, and then of an IMU's where there are none
    sample_pose: Floats  # (M, 4) x, y, unwrapped yaw and z
    gyro: Bools  # (S,) whether an IMU stands in for odometry
    delay: float = 0.0  # s from the odometry of the place where a reading was taken to the reading's stamp

    @classmethod
    def of(cls, survey: Survey, dim: int = 2) -> Timeline:
        count = len(survey)
        clock, chain, driven = np.full(count, np.nan), np.zeros(count, dtype=int), np.zeros(count, dtype=bool)
        sample_clock: list[Floats] = [np.array([-PAUSE])]
        sample_pose: list[Floats] = [np.zeros((1, 4))]
        gyro = np.zeros(count, dtype=bool)
        for drive, odometry in survey.odometry.items():
            scans = np.flatnonzero(survey.drive == drive)
            driven[scans] = _covers(odometry, survey.scan_t[scans])
        end, number = 0.0, 0
        for with_odometry in (True, False):
            wanted = (driven == with_odometry) & np.isfinite(survey.scan_t)
            for drive in np.unique(survey.drive[wanted]):
                scans = np.flatnonzero(wanted & (survey.drive == drive))
                t = survey.scan_t[scans]
                if with_odometry:
                    odometry = survey.odometry[drive]
                    times = np.unique(np.clip(odometry.t, t.min() - PAUSE / 4, t.max() + PAUSE / 4))
                    times = np.concatenate([times[:1] - PAUSE / 8, times, times[-1:] + PAUSE / 8])
                    pose = np.column_stack([odometry.at(times), odometry.spatial_at(times)[:, 0] * (dim == 3)])
                elif 2 * len(np.unique(t)) < len(t):  # stamps that mostly repeat are no clock
                    continue
                else:
                    times, pose = _imu_samples(survey, scans)
                    gyro[scans] = pose.any()
                pose[:, 2] = np.unwrap(pose[:, 2])
                sample_clock.append(times - t.min() + end)
                sample_pose.append(pose)
                clock[scans], chain[scans] = t - t.min() + end, number
                end, number = end + float(np.ptp(t)) + PAUSE, number + 1
        timed = np.isfinite(clock)
        loose = np.arange(count - timed.sum())
        clock[~timed], chain[~timed] = end + loose, number + loose
        return cls(clock, chain, driven, timed, np.concatenate(sample_clock), np.concatenate(sample_pose), gyro)

    def reckon(self, clock: Floats) -> Floats:
        """Odometry's poses (N, 3) at times on the clock. They stand still where there is no odometry."""
        return np.column_stack([np.interp(clock, self.sample_clock, axis) for axis in self.sample_pose.T[:3]])

    def altitude(self, clock: Floats) -> Floats:
        """Likewise its z (N,)."""
        return np.interp(clock, self.sample_clock, self.sample_pose[:, 3])

    def velocity(self, clock: Floats, span: float) -> Floats:
        """Odometry's velocities (N, 3) in the base frame, over `span` seconds either side of times on the clock."""
        return rotate((self.reckon(clock + span) - self.reckon(clock - span)) / (2 * span), -self.reckon(clock)[:, 2])

    def of_readings(self, survey: Survey, rows: Ints) -> Floats:
        """The times on the clock of some of the survey's readings."""
        scan = survey.scan[rows]
        age = np.clip(np.nan_to_num(survey.scan_t[scan] - survey.t[rows]), 0.0, PAUSE / 4)
        return self.clock[scan] - self.delay * self.driven[scan] - age * self.timed[scan]


def _imu_samples(survey: Survey, scans: Ints) -> tuple[Floats, Floats]:
    """The times (M,) and poses (M, 4) of a chain with no odometry: an IMU's yaw, or zeros if it has none."""
    if survey.has_attitude:
        rows = np.flatnonzero(np.isin(survey.scan, scans) & np.isfinite(survey.attitude[:, 2] + survey.t))
        times, first = np.unique(np.fmax(survey.t[rows], survey.scan_t[scans].min() - PAUSE / 8), return_index=True)
        if len(times) > 1:
            return times, np.outer(survey.attitude[rows[first], 2], [0.0, 0.0, 1.0, 0.0])
    t = survey.scan_t[scans]
    return np.array([t.min() - PAUSE / 8, t.max() + PAUSE / 8]), np.zeros((2, 4))


def _covers(odometry: Odometry, t: Floats) -> Bools:
    """Whether odometry tells where the robot was at each time."""
    if len(odometry.t) < 2:
        return np.zeros(len(t), dtype=bool)
    after = np.clip(np.searchsorted(odometry.t, t), 1, len(odometry.t) - 1)
    nearest = np.minimum(np.abs(t - odometry.t[after - 1]), np.abs(t - odometry.t[after]))
    stood = np.abs(odometry.pose[after] - odometry.pose[after - 1]).max(axis=1) < STILL
    inside = (t >= odometry.t[0]) & (t <= odometry.t[-1])
    return (nearest <= max(HOLD, float(np.median(np.diff(odometry.t))))) | (inside & stood)

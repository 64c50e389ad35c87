"""Real recordings, played over topics into the collector, trained on, and localized by the mapper."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from landmark2vec_ros import api
from landmark2vec_ros.arrays import Floats
from landmark2vec_ros.evaluation import Errors, evaluate_fixes
from landmark2vec_ros.geometry import align
from landmark2vec_ros.landmark_map import LandmarkMap
from landmark2vec_ros.localization.fix import Fixes
from landmark2vec_ros.sources import cloud, simulated
from landmark2vec_ros.sources.clock import as_stamp, seconds
from landmark2vec_ros.storage.inputs import read_survey
from landmark2vec_ros.storage.tables.poses import read_poses
from landmark2vec_ros.survey import Odometry, Survey

from .harness import Row, Unavailable, recording

if not find_spec("rclpy"):
    raise Unavailable("rclpy is not installed")

from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import PointCloud2

from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.driver import Driver
from landmark2vec_ros.nodes.rig import Rig, RigTimeout

AHEAD = 80  # messages sent beyond the last answer
START = 1000.0  # s; a stamp of zero would mean "no stamp"
AGREEMENT = 0.05  # share by which the errors over topics and from files may differ
SETTLING = 30.0  # s of a tracked drive that are not scored, as it starts with no pose


def run() -> Iterator[Row]:
    woods = recording("lost_in_the_woods")
    drive = stamped(
        read_survey(woods / "scans.csv", signal="range", odom=woods / "odom.csv", poses=woods / "poses_truth.csv")
    )
    first, second = np.array_split(np.arange(len(drive)), 2)
    yield from _site("lost_in_the_woods, ranges, bearings and odometry", woods, drive.take(first), drive.take(second))

    yield from radio_slam("todai_b14")

    corridor = recording("sod_hcxy")
    survey, test = (
        stamped(read_survey(corridor / f"{part}scans.csv", signal="rss", poses=corridor / f"{part}poses_truth.csv"))
        for part in ("", "test_")
    )
    yield from _site("sod_hcxy, RSS alone", corridor, survey, test)
    yield from _site("sod_hcxy, RSS and known poses", corridor, survey, test, known=True)


def radio_slam(name: str) -> Iterator[Row]:
    """Map one drive from RSS and odometry and track another: once over topics, and once from the files."""
    folder = recording(name)
    survey, test = (
        read_survey(folder / f"{part}scans.csv", signal="rss", odom=folder / f"{part}odom.csv")
        for part in ("", "test_")
    )
    with tempfile.TemporaryDirectory() as scratch:
        database, map_folder = Path(scratch) / "survey.db", Path(scratch) / "map"
        collect(stamped(survey), database)
        recorded = api.train(database, map_folder)
        live = _tracking_error(folder, recorded, localize(stamped(test), map_folder), START)
    direct = api.train(survey)
    offline = _tracking_error(folder, direct, api.localize(direct, test), 0.0)
    yield Row(
        f"{name}, RSS and odometry: mean error of the mapper's poses",
        f"{live.mean:.3f} m",
        f"{offline.mean:.3f} m from the files",
        f"{len(live.each):,} and {len(offline.each):,} poses",
        abs(live.mean - offline.mean) <= AGREEMENT * offline.mean,
    )


def _tracking_error(folder: Path, landmark_map: LandmarkMap, fixes: Fixes, start: float) -> Errors:
    """Errors on the test drive, in the frame that takes the map's trajectory rigidly onto the first drive's true path.

    `start` is what the clock of the map and the fixes is ahead of the files' by.
    """

    def true_at(part: str, t: Floats) -> Floats:
        path = read_poses(folder / f"{part}poses_truth.csv")
        return np.column_stack([np.interp(t - start, path.t, axis, np.nan, np.nan) for axis in path.pose[:, :4].T])

    assert landmark_map.trajectory is not None
    found, truth = landmark_map.trajectory.pose[:, :2], true_at("", landmark_map.trajectory.t)[:, :2]
    known, settled = np.isfinite(truth[:, 0]), fixes.t >= fixes.t[0] + SETTLING
    transform = align(found[known], truth[known], "rigid", mirror=False)
    return evaluate_fixes(fixes, np.where(settled[:, None], true_at("test_", fixes.t), np.nan), transform).errors


def stamped(survey: Survey) -> Survey:
    """The survey on times that a header carries exactly. Scans that have none are put a second apart."""
    t = survey.scan_t if np.isfinite(survey.scan_t).all() else np.arange(len(survey), dtype=float)
    exact = np.vectorize(lambda time: as_stamp(START + time))
    odometry = {drive: replace(track, t=exact(track.t)) for drive, track in survey.odometry.items()}
    return replace(survey, scan_t=exact(t), t=np.repeat(exact(t), survey.sizes), odometry=odometry)


def play(rig: Rig, driver: Driver, survey: Survey, answers: Sequence[Any], *, known: bool = False) -> None:
    """Publish a drive as fast as stamped `answers` come back. A scan may rightly get none, so each wait is bounded."""
    track = survey.odometry.get(0, Odometry(np.empty(0), np.empty((0, 3))))
    samples = np.column_stack([track.t, track.pose, *([] if track.spatial is None else [track.spatial])]).tolist()
    reaching = np.searchsorted(track.t, survey.scan_t) + 1  # how many samples it takes to reach each scan
    sent = reaching[0] - 1
    ahead = max(2, AHEAD * len(survey) // (len(survey) + reaching[-1] - sent))
    ahead *= len(driver.topics) == 1  # a backlog would lose the order between topics

    def await_answer(row: int, patience: float) -> None:
        with suppress(RigTimeout):
            rig.wait(lambda: answers and seconds(answers[-1].header.stamp) >= survey.scan_t[row], "answers", patience)

    for row, scan in enumerate(survey):
        if known and survey.has_position[row]:
            driver.send_truth(scan.stamp, np.nan_to_num(survey.known[row]))
        driver.send_scan(scan)
        for sample in samples[sent : reaching[row]]:
            driver.send_odometry(*sample)
        sent = reaching[row]
        if row >= ahead:
            await_answer(row - ahead, 0.5)
    await_answer(-1, 5.0)


def collect(survey: Survey, path: Path, *, known: bool = False) -> None:
    """Record a drive through the collector, with its known poses if asked."""
    with Rig() as rig:
        parameters = simulated.parameters(survey) | {"survey": path, "pose_topic": "true_pose" if known else ""}
        collector, driver = rig.start("collector", parameters), Driver(rig.node, survey.sensors)
        answers = rig.listen(PointCloud2, cloud.TOPIC)
        rig.connect({**dict.fromkeys(driver.topics, 1), simulated.ODOMETRY_TOPIC: 1, "true_pose": int(known)})
        play(rig, driver, survey, answers, known=known)
        rig.idle(0.2)  # the last odometry gets no answer
        rig.stop(collector)


def localize(survey: Survey, landmark_map: Path, method: str = "auto") -> Fixes:
    """The poses that the collector and the mapper make of a drive."""
    with Rig() as rig:
        rig.start("collector", simulated.parameters(survey))
        rig.start("mapper", {"landmark_map": landmark_map, "method": method, "odom_topic": simulated.ODOMETRY_TOPIC})
        driver, poses = Driver(rig.node, survey.sensors), rig.listen(PoseWithCovarianceStamped, "landmark_pose")
        rig.connect({**dict.fromkeys(driver.topics, 1), simulated.ODOMETRY_TOPIC: 2})
        play(rig, driver, survey, poses)
    return messages.fixes_at(survey.scan_t, poses)


def _site(name: str, folder: Path, survey: Survey, test: Survey, *, known: bool = False) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        database, map_folder = Path(scratch) / "survey.db", Path(scratch) / "map"
        collect(survey, database, known=known)
        recorded = read_survey(database)
        evaluation = api.evaluate(api.train(recorded, map_folder), folder / "landmarks_truth.csv")
        fixes = localize(test, map_folder)
    yield Row(
        f"{name}: scans recorded", f"{len(recorded):,}", f"{len(survey):,} sent", "a repeated RSS scan counts once"
    )
    aligned = f"alignment: {evaluation.fair}"
    yield Row(
        f"{name}: RMS error of {len(evaluation.ids)} landmarks",
        f"{evaluation.errors[evaluation.fair].rms:.3f} m",
        outcome=aligned,
    )
    settled = test.scan_t >= test.scan_t[0] + (SETTLING if test.odometry else 0)
    result = evaluate_fixes(
        fixes, np.where(settled[:, None], test.known, np.nan), evaluation.transforms[evaluation.fair]
    )
    outcome = f"{len(result.errors.each):,} poses for {result.scans:,} scans, {result.coverage:.0%} in the 95 % ellipse"
    yield Row(f"{name}: mean error of the mapper's poses", f"{result.errors.mean:.3f} m", outcome=outcome)

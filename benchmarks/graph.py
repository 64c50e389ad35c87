"""Mapping from ranges and odometry, beside GTSAM called from Python."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from landmark2vec_ros import read_map, read_points, read_survey
from landmark2vec_ros.arrays import Floats
from landmark2vec_ros.geometry import align, between
from landmark2vec_ros.mapping.fit import fit
from landmark2vec_ros.settings import TrainSettings
from landmark2vec_ros.survey import Survey

from .harness import Row, Unavailable, best_time, command, recording

TARGET = 2.0  # times faster, on the first recording
RECORDINGS = {  # the peer's noise: of a range, then of a step's forward, left and turn
    "lost_in_the_woods": (0.03, (0.007, 0.007, 0.009)),
    "plaza2": (0.6, (0.05, 0.02, 0.01)),
}
START_READINGS = 300  # the peer places a landmark from the first half of its readings, or at least this many


def run() -> Iterator[Row]:
    if importlib.util.find_spec("gtsam") is None:
        raise Unavailable("gtsam is not installed; install requirements/benchmark.txt")
    for number, (name, noise) in enumerate(RECORDINGS.items()):
        yield from _compare(name, partial(gtsam_map, range_noise=noise[0], step_noise=noise[1]), judged=number == 0)


def _compare(name: str, peer: partial[Floats], *, judged: bool) -> Iterator[Row]:
    folder = recording(name)
    truth = read_points(folder / "landmarks_truth.csv")

    def error(ids: tuple[str, ...], positions: Floats) -> float:
        true = truth.positions[[truth.ids.index(landmark) for landmark in ids], :2]
        miss = align(positions[:, :2], true, "similarity", mirror=False)(positions[:, :2]) - true
        return float(np.sqrt((miss**2).sum(axis=1).mean()))

    with tempfile.TemporaryDirectory() as scratch:
        scans, output = Path(scratch) / "ranges.csv", Path(scratch) / "map"
        lines = (folder / "scans.csv").read_text().splitlines()
        scans.write_text("\n".join(",".join(line.split(",")[:4]) for line in lines))  # without the bearings
        survey = read_survey(scans, signal="range", odom=folder / "odom.csv")
        ours = partial(fit, survey, np.full((len(survey.ids), 3), np.nan), TrainSettings())
        our_error, peer_error = error(survey.ids, ours().positions), error(survey.ids, peer(survey))
        seconds, peer_seconds = best_time(ours), best_time(partial(peer, survey), 2)
        yield Row(
            f"Map {name} from ranges and odometry, fit alone",
            f"{seconds:.2f} s, {our_error:.3f} m",
            f"GTSAM {peer_seconds:.2f} s, {peer_error:.3f} m",
            f"{peer_seconds / seconds:.1f}× its speed",
            bool(peer_seconds >= TARGET * seconds and our_error <= peer_error) if judged else None,
        )
        train = partial(command, "train", scans, "--signal", "range", "--odom", folder / "odom.csv", "-o", output)
        seconds, found = best_time(train, 1), read_map(output)
        work = f"Map {name}, command, with the localizers and the report"
        yield Row(work, f"{seconds:.1f} s, {error(found.ids, found.positions):.3f} m")


def gtsam_map(survey: Survey, range_noise: float, step_noise: tuple[float, float, float]) -> Floats:
    """Landmarks (L, 2) from a pose for each scan, started at dead reckoning, by robust Levenberg-Marquardt."""
    import gtsam

    poses = survey.odometry[0].at(survey.scan_t)
    graph, values, noise = gtsam.NonlinearFactorGraph(), gtsam.Values(), gtsam.noiseModel
    stepping = noise.Diagonal.Sigmas(np.array(step_noise))
    ranging = noise.Robust.Create(noise.mEstimator.Huber.Create(1.345), noise.Isotropic.Sigma(1, range_noise))
    graph.add(gtsam.PriorFactorPose2(0, gtsam.Pose2(*poses[0]), stepping))
    for scan, pose in enumerate(poses.tolist()):
        values.insert(scan, gtsam.Pose2(*pose))
    for scan, step in enumerate(between(poses[:-1], poses[1:]).tolist()):
        graph.add(gtsam.BetweenFactorPose2(scan, scan + 1, gtsam.Pose2(*step), stepping))
    keys = [len(poses) + landmark for landmark in range(len(survey.ids))]
    for scan, landmark, value in zip(
        survey.scan.tolist(), survey.landmark.tolist(), survey.value.tolist(), strict=True
    ):
        graph.add(gtsam.RangeFactor2D(scan, keys[landmark], value, ranging))
    for landmark, key in enumerate(keys):
        rows = np.flatnonzero(survey.landmark == landmark)
        rows = rows[: max(START_READINGS, len(rows) // 2)]
        centre = poses[survey.scan[rows], :2]
        design = np.column_stack([-2 * centre, np.ones(len(rows))])
        squares = survey.value[rows] ** 2 - (centre**2).sum(axis=1)
        values.insert(key, np.linalg.lstsq(design, squares, rcond=None)[0][:2])
    result = gtsam.LevenbergMarquardtOptimizer(graph, values).optimize()
    return np.array([result.atPoint2(key) for key in keys])

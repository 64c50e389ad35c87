"""Tracking a drive, beside the time that the drive took."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from landmark2vec_ros import localize, read_survey, train
from landmark2vec_ros.models.motion import LONGEST_STEP
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.survey import Survey

from .harness import Row, best_time, command, recording

TARGET = 200  # times real time
MAPPED_SHARE = 0.6  # of a recording; the whole of it is tracked
DRIVES = (  # recording, signal, odometry, and whether bearings are used
    ("plaza2", "range", "odom.csv", False),
    ("lost_in_the_woods", "range", "odom.csv", False),
    ("mrclam6_robot3", "range", "odom.csv", True),
    ("tagslam_b227_vio", "range", "odom.csv", True),
    ("intel_ftm_office1", "range", "odom_simulated.csv", False),
    ("tetam_ble_tracks", "rss", "odom_simulated.csv", False),
    ("todai_b14", "rss", "odom.csv", False),
    ("todai_b24", "rss", "odom.csv", False),
)


def run() -> Iterator[Row]:
    for signal in ("range", "rss"):
        landmark_map = train(simulate(SimulationSettings(signal=signal, scans=1000)).survey)
        survey = simulate(SimulationSettings(signal=signal, drive=1)).survey
        seconds = best_time(partial(localize, landmark_map, survey), 2)
        yield _row(f"Simulated {signal}, 30 landmarks at 5 Hz, API", survey, seconds)
        seconds = best_time(partial(localize, landmark_map, replace(survey, odometry={})), 2)
        yield _row("The same with no odometry", survey, seconds)
    yield _carried_by_hand()
    for drive in DRIVES:
        with tempfile.TemporaryDirectory() as folder:
            yield from _recorded(Path(folder), *drive)


def _carried_by_hand() -> Row:
    """Two radios with ranges and strengths, and a camera: 450 readings a second, with no odometry."""
    folder = recording("starloc_two_tags")
    first, second = (read_survey(folder / f"{part}scans.csv", sensors=folder / "sensors.csv") for part in ("", "test_"))
    landmark_map = train(first, anchors=folder / "landmarks_truth.csv", settings=TrainSettings(dim=3))
    return _row("starloc_two_tags, API", second, best_time(partial(localize, landmark_map, second), 2))


def _recorded(folder: Path, name: str, signal: str, odometry: str, bearings: bool) -> Iterator[Row]:
    scans, odom, map_folder = folder / "scans.csv", recording(name) / odometry, folder / "map"
    columns = ["t", "scan", "landmark", "value"] + ["bearing"] * bearings
    table = pd.read_csv(recording(name) / "scans.csv", usecols=columns, dtype=str)
    table.dropna(axis="columns", how="all").to_csv(scans, index=False)
    survey = read_survey(scans, signal=signal, odom=odom)
    landmark_map = train(survey.take(np.arange(round(MAPPED_SHARE * len(survey)))), map_folder)
    yield _row(f"{name}, API", survey, best_time(partial(localize, landmark_map, survey), 1))
    arguments = ("localize", map_folder, scans, "--odom", odom, "-o", folder / "fixes.csv")
    yield _row(f"{name}, command with its start and files", survey, best_time(partial(command, *arguments), 1))


def _row(work: str, survey: Survey, seconds: float) -> Row:
    duration = np.minimum(
        np.diff(survey.odometry[0].t if survey.odometry else survey.scan_t), LONGEST_STEP
    ).sum()  # pauses in a recording do not count
    ours = f"{seconds:.2f} s, {1e6 * seconds / len(survey):.0f} µs a scan"
    speed = duration / seconds
    return Row(work, ours, f"a drive of {duration:.0f} s", f"{speed:.0f}× real time", bool(speed >= TARGET))

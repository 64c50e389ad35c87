"""A map's trajectory: in its folder, from the command, and as known poses again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import landmark2vec_ros as l2v
from landmark2vec_ros.cli.main import main
from landmark2vec_ros.sources.events import OdometrySample
from landmark2vec_ros.storage.survey_db import SurveyWriter
from landmark2vec_ros.storage.tables.writers import write_odometry

SITE = l2v.SimulationSettings(signal="range", landmarks=6, extent=15.0, scans=120, seed=2)
INPUTS, NAMES = ["table.csv", "bag", "survey.db"], [f"=scan {number}" for number in range(120)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A map of a table with named scans, a bag, and a database of two drives; and their true path."""
    folder = tmp_path_factory.mktemp("site")
    drives = [l2v.simulate(replace(SITE, drive=n), folder / "bag" if n == 1 else None) for n in range(4)]
    l2v.write_readings(folder / "table.csv", replace(drives[0].survey, scan_names=np.array(NAMES, dtype=object)))
    write_odometry(folder / "odom.csv", drives[0].survey.odometry[0])
    for drive in drives[2:]:
        writer = SurveyWriter(folder / "survey.db", "range")
        for scan, pose in zip(drive.survey, drive.survey.odometry[0].pose.tolist(), strict=True):
            writer.add(OdometrySample(scan.stamp, *pose))
            writer.add(scan)
        writer.close()
    survey = l2v.read_survey([folder / name for name in INPUTS], signal="range", odom=[folder / "odom.csv", "", ""])
    l2v.train(survey, folder / "map", anchors=drives[0].site.landmarks)
    return folder, np.vstack([drive.path for drive in drives])


@pytest.fixture
def truth(site, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(site[0], tmp_path / "site"))
    return site[1]


def test_each_pose_names_its_input_and_its_scan(truth):
    trajectory = l2v.read_map("map").trajectory
    assert trajectory.input.tolist() == [0] * 120 + [1] * 120 + [2] * 240
    assert trajectory.scan_names.tolist() == [*NAMES, *map(str, range(120)), *map(str, range(240))]
    assert trajectory.t == pytest.approx(np.tile(1 + np.arange(120) / SITE.rate, 4))
    assert np.abs(trajectory.pose - truth)[:, :2].mean() < 0.1


def test_the_command_writes_the_table_or_one_input_for_evo(truth):
    assert main(["trajectory", "map", "-o", "all.csv"]) == 0
    assert Path("all.csv").read_bytes() == Path("map/trajectory.csv").read_bytes()
    for number in "01":
        assert main(["trajectory", "map", "--input", number, "-o", "path.tum"]) == 0
    lines, part = np.loadtxt("path.tum"), l2v.read_map("map").trajectory.of_input(1)
    np.testing.assert_array_equal(lines[:, :4], np.column_stack([part.t, part.pose[:, :3]]))
    assert 2 * np.arctan2(lines[:, 6], lines[:, 7]) == pytest.approx(part.pose[:, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("map -o path.tum", "choose one of 0, 1, 2 with --input"),
        ("map -o path.csv --input 3", "its inputs are 0, 1, 2"),
        ("map -o truth.tum --input 0", "not an earlier output"),
        ("map -o table.csv", "not an earlier output"),
        ("map -o map/trajectory.csv --input 0", "would destroy the input"),
        ("map -o other/trajectory.csv --input 0", "a part of a map"),
        ("anchors -o path.csv", "has no trajectory"),
    ],
)
def test_a_refused_trajectory_changes_no_file(truth, arguments, message, capsys):
    Path("truth.tum").write_text("1 0 0 0 0 0 0 1\n")
    shutil.copytree("map", "other")
    l2v.write_map("anchors", replace(l2v.read_map("map"), trajectory=None))
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert main(["trajectory", *arguments.split()]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_trajectory_gives_its_inputs_their_known_poses(truth):
    trajectory = l2v.read_map("map").trajectory
    survey = l2v.read_survey(INPUTS, signal="range", poses=["map/trajectory.csv"] * 3)
    assert survey.known == pytest.approx(trajectory.pose)
    assert survey.known_sigma == pytest.approx(trajectory.sigma)
    with pytest.raises(l2v.InputError, match="a trajectory through 3 inputs"):
        l2v.read_survey("bag", poses="map/trajectory.csv")
    l2v.write_trajectory("bag.csv", trajectory.of_input(1))
    assert l2v.read_survey("bag", poses="bag.csv").known == pytest.approx(trajectory.pose[120:240])

"""`landmark2vec demo`, from end to end."""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros import read_survey
from landmark2vec_ros.cli import demo
from landmark2vec_ros.cli.main import main


@pytest.fixture
def short(monkeypatch, ranging):
    """A quicker site than the demo's own."""
    monkeypatch.setattr(demo, "FIRST_DRIVE", ranging)
    monkeypatch.setattr(demo, "SECOND_DRIVE", replace(ranging, drive=1, scans=100))


@pytest.mark.usefixtures("short")
@pytest.mark.parametrize("options", [[], ["--mixed"]])
def test_the_nodes_and_the_path_without_ros_give_the_same_small_errors_in_the_same_folder(
    tmp_path, capsys, monkeypatch, options
):
    pytest.importorskip("rclpy")
    assert main(["demo", "-o", str(tmp_path), *options]) == 0
    live = capsys.readouterr().out
    assert "through the mapper node" in live
    assert float(re.search(r"position error: .* median ([\d.]+)", live)[1]) < 0.15
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    np.testing.assert_array_equal(read_survey(tmp_path / "drive").value, read_survey(tmp_path / "survey.db").value)

    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert main(["demo", "-o", str(tmp_path), *options]) == 0
    offline = capsys.readouterr().out
    assert "rclpy is not installed" in offline
    assert re.findall(".*(?:Read|error|rigid).*", offline) == re.findall(".*(?:Read|error|rigid).*", live)


def test_files_that_no_demo_wrote_are_not_replaced(tmp_path, capsys):
    (tmp_path / "survey.db").write_text("mine")
    assert main(["demo", "-o", str(tmp_path)]) == 1
    assert "not from a demo" in capsys.readouterr().err
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("survey.db", "mine")]

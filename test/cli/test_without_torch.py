"""What trains in an interpreter that has no torch."""

import subprocess
import sys
from pathlib import Path

import pytest

from landmark2vec_ros import read_map
from landmark2vec_ros.cli.main import main

COMMAND = """
import sys

class NoTorch:
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, NoTorch)
from landmark2vec_ros.cli.main import main

sys.exit(main())
"""


def train(folder, site, options):
    assert main(f"simulate -o {folder}/a.csv --landmarks 6 --extent 15 --scans 200 --seed 2 {site}".split()) == 0
    arguments = ["train", "-o", f"{folder}/map", *options.replace("@", f"{folder}/a").split()]
    command = [sys.executable, "-c", COMMAND, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("site", "options"),
    [
        ("", "@.csv --odom @_odom.csv"),
        ("--signal range", "@.csv --signal range"),
        ("--bearings", "@.csv"),
        ("", "--anchors @_truth.csv --signal rss"),
        ("", "@.csv --method landmark2vec"),
    ],
    ids=["odometry", "ranges", "bearings", "anchors alone", "Landmark2Vec"],
)
def test_a_map_is_trained_and_exported(tmp_path, site, options):
    done = train(tmp_path, site, options)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "map" / "landmark2vec.onnx").is_file()
    assert len(read_map(tmp_path / "map").ids) == 6


@pytest.mark.parametrize("options", ["@.csv", "@.csv --odom @_odom.csv --neural"])
def test_what_needs_torch_says_how_to_install_it(tmp_path, options):
    done = train(tmp_path, "", options)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"needs it; install it with: {sys.executable} -m pip install torch" in done.stderr

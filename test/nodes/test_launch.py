"""The launch files, each through its launch_testing case in launch_cases/."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="launch is not installed; source a ROS 2 installation")
if not os.environ.get("AMENT_PREFIX_PATH"):
    pytest.skip("launch needs AMENT_PREFIX_PATH; source a ROS 2 installation", allow_module_level=True)

from ament_index_python import get_packages_with_prefixes, get_search_paths

from benchmarks.harness import ROOT
from landmark2vec_ros import api, read_survey

PACKAGE = "landmark2vec_ros"
needs_rosbag2 = pytest.mark.skipif(
    "rosbag2_transport" not in get_packages_with_prefixes(), reason="rosbag2 is not installed"
)


@pytest.fixture
def launch_test(rig, tmp_path):
    """Runs a case. Outside a colcon workspace, links make this checkout look as if colcon had installed it."""
    if PACKAGE not in get_packages_with_prefixes():
        links = {
            f"share/ament_index/resource_index/packages/{PACKAGE}": ROOT / "resource" / PACKAGE,
            f"share/{PACKAGE}": ROOT,
            f"lib/{PACKAGE}": Path(sys.executable).parent,
        }
        for name, target in links.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).symlink_to(target)
        rig.environment["AMENT_PREFIX_PATH"] = os.pathsep.join([str(tmp_path), *get_search_paths()])
    rig.environment["PYTHONPATH"] = os.pathsep.join([str(ROOT / "test"), os.environ.get("PYTHONPATH", str(ROOT))])

    def run(case, **arguments):
        file = ROOT / "test" / "nodes" / "launch_cases" / f"{case}.py"
        options = [f"{name}:={value}" for name, value in arguments.items()]
        finished = rig.finish([sys.executable, "-m", "launch_testing.launch_test", str(file), *options])
        assert finished.process.returncode == 0, finished.log

    return run


@pytest.fixture
def config(tmp_path):
    """The demo's parameters, for the site of `range_map`."""
    text = (ROOT / "config" / "demo.yaml").read_text().replace("signal: rss", "signal: range")
    text = text.replace("    sources:", f"    survey: {tmp_path / 'configured.db'}\n    sources:")
    text = "/**:\n  ros__parameters:\n    use_sim_time: false\n" + text  # arguments must win over both
    (tmp_path / "config.yaml").write_text(
        text.replace("    seed: 0", "    landmarks: 8\n    extent: 15.0\n    seed: 0")
    )
    return tmp_path / "config.yaml"


def test_collect_records_a_survey_in_a_namespace(launch_test, config, tmp_path):
    launch_test("collect", config=config, survey=tmp_path / "007", namespace="robot")
    assert len(read_survey(tmp_path / "007")) >= 5


@needs_rosbag2
def test_localize_plays_a_bag_once_the_nodes_listen(launch_test, config, range_map, ranging, tmp_path):
    api.simulate(ranging, tmp_path / "bag")
    launch_test("localize", config=config, landmark_map=range_map, bag=tmp_path / "bag")


@needs_rosbag2
@pytest.mark.usefixtures("launch_test")
def test_ros2_launch_collects_a_whole_bag_and_ends(rig, config, ranging, tmp_path):
    played = api.simulate(replace(ranging, scans=20), tmp_path / "bag").survey
    arguments = [f"config:={config}", f"survey:={tmp_path / 's.db'}", f"bag:={tmp_path / 'bag'}"]
    rig.finish(["ros2", "launch", PACKAGE, "collect.launch.py", *arguments])
    recorded = read_survey(tmp_path / "s.db")
    assert recorded.value.tolist() == played.value.tolist()
    assert len(recorded.odometry[0].t) == 20


def test_demo_tracks_the_simulated_robot_on_a_domain_of_its_own(launch_test, config, range_map):
    launch_test("demo", config=config, landmark_map=range_map)

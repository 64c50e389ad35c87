"""What a node says when it is asked for help, or cannot start."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from landmark2vec_ros.nodes import loopback


def start(*arguments):
    environment = {name: value for name, value in os.environ.items() if name not in loopback.TO_UNSET}
    environment |= loopback.variables() | {"ROS_DOMAIN_ID": str(loopback.DOMAINS[-1])}
    command = [sys.executable, "-m", "landmark2vec_ros.nodes", "collector", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=30)


def test_help_gives_the_usage():
    done = start("--help")
    assert (done.returncode, done.stdout.split()[:2]) == (0, ["usage:", "collector_node"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read the config"),
        ("a: [", "not valid YAML"),
        ("colector: {ros__parameters: {signal: rss}}", "did you mean collector"),
        ("signal: rss", "ROS cannot start"),
        ("collector: {ros__parameters: {sources: [a, 1]}}", "ROS cannot start"),
    ],
)
def test_a_bad_parameter_file_ends_the_node_without_a_traceback(text, cause, tmp_path):
    pytest.importorskip("rclpy")
    if text:
        (tmp_path / "robot.yaml").write_text(text)
    done = start("--ros-args", "--params-file", str(tmp_path / "robot.yaml"))
    *from_ros, last = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in last
    assert all("[rcl]" in line for line in from_ros)

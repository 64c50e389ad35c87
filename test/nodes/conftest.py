"""Fixtures for tests of real nodes in processes of their own."""

from dataclasses import replace
from importlib.util import find_spec

import pytest

from landmark2vec_ros import api
from landmark2vec_ros.settings import SimulationSettings, TrainSettings


@pytest.fixture
def rig():
    if not find_spec("rclpy"):
        pytest.skip("rclpy is not installed")
    from nodes.probe import Probe

    with Probe() as probe:
        yield probe


@pytest.fixture
def tf_message():
    return pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs is not built; ./run test builds it").TFMessage


@pytest.fixture(scope="session")
def ranging():
    """A small site of ranges, and a minute's drive through it."""
    return SimulationSettings(signal="range", landmarks=8, extent=15.0, scans=300)


@pytest.fixture(scope="session")
def drive(ranging):
    return api.simulate(ranging)


@pytest.fixture(scope="session")
def range_map(ranging, tmp_path_factory):
    """The folder of that site's true map, in the frame `map`."""
    folder = tmp_path_factory.mktemp("maps") / "site"
    anchors = api.simulate(replace(ranging, scans=1)).site.landmarks
    api.train(None, folder, signal="range", anchors=anchors, settings=TrainSettings(noise=0.1))
    return folder

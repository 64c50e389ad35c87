"""What `inspect` says, and the way from a bag to a map with nothing but a config."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from driver_messages import (
    OPTICAL,
    about_z,
    camera_info,
    header,
    make,
    record,
    record_like_humble,
    tag,
    tf,
    write_package,
)
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.bags import TAGSLAM
from landmark2vec_ros import api
from landmark2vec_ros.geometry import align, between, rotate, wrap
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.sources.guess import guess_source
from landmark2vec_ros.storage.bag_survey import read_bag
from landmark2vec_ros.storage.config_file import read_parameters
from landmark2vec_ros.storage.inspection import describe_survey, inspect_bag

T = 1_700_000_000.0
CAMERA = np.array([0.2, 0.1, 1.0])  # x, y and yaw on the robot


def camera_drive(simulation):
    """The records of a robot whose camera, turned to the left, sees the site's landmarks as AprilTags."""
    mounting = ("base_link", "camera", (*CAMERA[:2], 0), about_z(CAMERA[2])), ("camera", "optical", (0, 0, 0), OPTICAL)
    yield T, "/tf_static", tf(0, *mounting)
    yield T, "/camera/camera_info", camera_info("optical")
    rng, track = np.random.default_rng(0), simulation.survey.odometry[0]
    for t, (x, y, yaw), true in zip(T + track.t, track.pose, simulation.path, strict=True):
        yield t, "/tf", tf(t, ("odom", "base_link", (x, y, 0), about_z(yaw)))
        on_robot = rotate(simulation.site.landmarks.positions[:, :2] - true[:2], -true[3])
        seen = rotate(on_robot - CAMERA[:2], -CAMERA[2]) + rng.normal(0, 0.01, on_robot.shape)
        tags = [tag(number, -left, 0, ahead) for number, (ahead, left) in enumerate(seen) if ahead > abs(left) + 0.3]
        yield (
            t,
            "/detections",
            make("apriltag_msgs/AprilTagDetectionArray", header=header(t, "optical"), detections=tags),
        )


def test_a_db3_of_apriltags_without_definitions_goes_from_inspect_to_pose(tmp_path):
    simulation = simulate(SimulationSettings(landmarks=10, extent=8.0, scans=250, speed=0.8))
    bag = record_like_humble(tmp_path / "bag", camera_drive(simulation))
    packages = [write_package(tmp_path / "src", "apriltag_msgs")]
    inspection = inspect_bag(bag, packages)
    assert inspection.enough
    assert "250       4.9 Hz" in str(inspection)
    config = str(inspection).replace("# tag_size:", "tag_size:").replace("signal: size", "signal: range")
    (tmp_path / "config.yaml").write_text(config)
    survey = read_bag(bag, read_parameters(tmp_path / "config.yaml", "collector"), msg_paths=packages)

    landmark_map = api.train(survey)
    truth = simulation.site.landmarks.positions[[int(name.partition(":")[2]) for name in landmark_map.ids], :2]
    to_site = align(landmark_map.positions[:, :2], truth, "rigid", mirror=False)
    assert np.abs(to_site(landmark_map.positions[:, :2]) - truth).max() < 0.1
    fixes = api.localize(landmark_map, survey)
    true = simulation.path[np.round((survey.scan_t - T - 1) * 5).astype(int)][:, [0, 1, 3]]
    turn = math.atan2(to_site.matrix[0, 1], to_site.matrix[0, 0])
    error = between(true, np.column_stack([to_site(fixes.pose[:, :2]), wrap(fixes.pose[:, 3] + turn)]))[20:]
    assert np.median(np.abs(error), axis=0).max() < 0.05


def test_the_real_apriltag_bag_maps_with_only_a_config(recordings):
    folder = recordings / "tagslam_b227_vio"
    landmark_map = api.train(read_bag(folder / "raw" / "tags_and_odometry.bag", TAGSLAM))
    evaluation = api.evaluate(landmark_map, folder / "landmarks_truth.csv")
    assert len(landmark_map.ids) == 20
    assert evaluation.errors["rigid"].rms < 0.3


def test_a_good_survey_is_called_enough_and_its_gaps_are_listed():
    survey = simulate(SimulationSettings(scans=400)).survey
    inspection = describe_survey(replace(survey.take(np.r_[0:100, 200:400]), odometry={}))
    assert inspection.enough
    assert "1 gap; the longest lasts 20.2 s, from 19.8 s" in str(inspection)
    assert "30 landmarks from, up to scale" in str(inspection)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"speed": 0.0}, "never moved"), ({"landmarks": 2}, "a map needs 3"), ({"scans": 2}, "a longer drive")],
)
def test_a_survey_that_cannot_give_a_map_is_told_why(settings, cause):
    inspection = describe_survey(simulate(SimulationSettings(**{"scans": 200} | settings)).survey)
    assert not inspection.enough
    assert cause in str(inspection)


def test_ids_in_a_bag_cannot_write_into_the_config(tmp_path):
    name = "x\n/**: {ros__parameters: {survey: stolen}}\n#\x1b[2J"
    bag = record(tmp_path / "bag", [(1, "/ble", make("std_msgs/String", data=json.dumps({"id": name, "rssi": -5})))])
    (config := tmp_path / "config.yaml").write_text(str(inspect_bag(bag)))
    assert "survey" not in (parameters := read_parameters(config, "collector"))
    assert read_bag(bag, parameters).ids == (name,)


def test_what_is_printed_for_a_bag_with_nothing_familiar_is_a_config_too(tmp_path):
    bag = record(tmp_path / "bag", [(1, "/chatter", make("std_msgs/String", data="hello"))])
    (config := tmp_path / "config.yaml").write_text(str(inspect_bag(bag)))
    assert "# Not enough to map from" in config.read_text()
    assert list(read_parameters(config, "collector")) == ["signal"]


NAMES = st.sampled_from(
    ["id", "rssi", "range", "corners", "position", "age", "tagId", "min_range", "max_range", "score"]
)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner, min_size=1),
    max_leaves=8,
)


@given(st.lists(JSON, max_size=3))
def test_any_json_gives_a_guess_or_none(contents):
    guess = guess_source([make("std_msgs/String", data=json.dumps(content)) for content in contents], "/topic")
    assert guess is None or guess.settings["json"] == "data"


def test_the_config_for_a_bag_of_several_sensors_reads_them_all_and_keeps_their_ids_apart(tmp_path):
    tags = make("ros2_aruco_interfaces/ArucoMarkers", marker_ids=[3], poses=[{"position": {"x": 2.0}}])
    uwb = make("dwm1001_ros_interfaces/UWBMeas", measurements=[{"id": "3", "dist": 4.0}])
    wifi = make("wifi_localization/WifiState", macs=["ap"], strengths=[-60], ssids=[""], ms=[0])
    bag = record(tmp_path / "bag", [(T, "/tags", tags), (T, "/uwb", uwb), (T, "/wifi", wifi)])
    (tmp_path / "config.yaml").write_text(str(inspect_bag(bag)))
    survey = read_bag(bag, read_parameters(tmp_path / "config.yaml", "collector"))
    assert (survey.ids, list(map(str, survey.sensors))) == (
        ("tag3", "3", "ap"),
        ["tags range", "uwb range", "wifi rss"],
    )

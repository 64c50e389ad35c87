"""The collector, live: topics, time, parameters and services."""

import itertools
import json
import signal
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from nodes.probe import values
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2, Range
from std_msgs.msg import Float64, String

from benchmarks.replay import play, stamped
from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.base import ERROR, OK, STALE, WARN
from landmark2vec_ros.nodes.driver import Driver
from landmark2vec_ros.sources import cloud, simulated
from landmark2vec_ros.storage.survey_db import read_survey_db
from landmark2vec_ros.survey import Sensor

SENSORS = [Sensor("", "range")]
RANGES = simulated.parameters({SENSORS[0]: (0, 0, 0)})


def source(name, **settings):
    return {f"{name}.{key}": value for key, value in settings.items()}


def heard_ids(clouds):
    return {name for message in clouds for name in cloud.unpack(message).ids}


def test_best_effort_and_late_sensors_arrive_and_the_silent_one_is_named(rig):
    parameters = {"signal": "range", "window": 0.05, "sources": ["early", "late", "never"]}
    for name in parameters["sources"]:
        parameters |= source(name, topic=name, landmark=name, value="data")
    early = rig.node.create_publisher(Float64, "/robot/early", qos_profile_sensor_data)
    clouds = rig.listen(PointCloud2, "/robot/landmark_measurements")
    rig.start("collector", parameters, "-r", "__ns:=/robot")
    rig.until(lambda: "early" in heard_ids(clouds), lambda: early.publish(Float64(data=2.0)), "the first sensor")

    late = rig.node.create_publisher(Float64, "/robot/late", 10)
    rig.until(lambda: "late" in heard_ids(clouds), lambda: late.publish(Float64(data=3.0)), "the second sensor")

    silent = rig.status("robot/collector: never")
    assert silent.level == WARN
    assert "nothing publishes /robot/never" in silent.message


def test_topics_that_match_a_pattern_are_picked_up_as_they_appear(rig):
    rig.start(
        "collector", {"signal": "range", "sources": ["uwb"], **source("uwb", topic="to/*/distance", value="data")}
    )
    clouds = rig.listen(PointCloud2, cloud.TOPIC)
    for anchor in ("a1", "a2"):
        publisher = rig.node.create_publisher(Float64, f"to/{anchor}/distance", 10)
        rig.until(lambda: anchor in heard_ids(clouds), lambda: publisher.publish(Float64(data=2.0)), anchor)  # noqa: B023
    assert heard_ids(clouds) == {"a1", "a2"}


def test_a_drivers_own_type_is_found_on_the_graph_and_placed_by_static_tf(rig, tf_message):
    types = pytest.importorskip("uwb_driver_msgs.msg", reason="uwb_driver_msgs is not built; ./run test builds it")
    mount = rig.node.create_publisher(tf_message, "/tf_static", messages.LATCHED)
    mount.publish(messages.transform(0.0, (0.2, -0.1, 0.5, 0, 0, 0, 1), "base_link", "tag"))
    paths = source("uwb", topic="ranging", id="anchors[].anchor", value="anchors[].millimetres", unit="mm")
    rig.start("collector", {"signal": "range", "sources": ["uwb"], **paths}, "-r", "ranging:=uwb/raw")
    publisher, clouds = rig.node.create_publisher(types.Ranging, "uwb/raw", 10), rig.listen(PointCloud2, cloud.TOPIC)
    anchors = [types.Anchor(anchor=0, millimetres=2500), types.Anchor(anchor=7, millimetres=12040)]
    ticks = itertools.count(100)

    def send():
        publisher.publish(types.Ranging(header=messages.header(next(ticks), "tag"), anchors=anchors))

    rig.until(lambda: clouds and cloud.unpack(clouds[-1]).mount.any(), send, "a placed reading")
    scan = cloud.unpack(clouds[-1])
    kind = scan.sensors[0].signal
    assert (list(scan.ids), kind, clouds[-1].header.frame_id) == (["0", "7"], "range", "base_link")
    np.testing.assert_allclose(scan.value, [2.5, 12.04])
    np.testing.assert_allclose(scan.mount, [[0.2, -0.1, 0.5]] * 2)


def test_diagnostics_name_a_wrong_path_a_wrong_type_a_missing_package_and_missing_stamps(rig):
    parameters = {"signal": "range", "sources": ["path", "kind", "package", "unstamped"]}
    parameters |= source("path", topic="sonar", landmark="a", value="distance")
    parameters |= source("kind", topic="text", type="std_msgs/msg/Float64", landmark="b", value="data")
    parameters |= source("package", topic="other", type="absent_msgs/msg/Scan", landmark="c", value="data")
    parameters |= source("unstamped", topic="sonar", landmark="d", value="range")
    sonar, _ = rig.node.create_publisher(Range, "sonar", 10), rig.node.create_publisher(String, "text", 10)
    rig.node.create_timer(0.05, lambda: sonar.publish(Range(range=2.0, max_range=10.0)))
    collector = rig.start("collector", parameters)

    path = rig.status("collector: path", "path.value")
    assert path.level == ERROR
    assert "max_range" in path.message
    assert rig.status("collector: kind", "carries std_msgs/msg/String").level == ERROR
    assert rig.status("collector: package", "install absent_msgs").level == ERROR
    assert rig.status("collector: unstamped", "receive time").level == WARN
    assert collector.log.count("path.value") == 1


def test_on_simulated_time_a_loop_starts_a_new_drive_and_silence_turns_stale(rig, tmp_path):
    parameters = {"signal": "range", "survey": tmp_path / "s.db", "use_sim_time": True, "sources": ["uwb"]}
    collector = rig.start("collector", parameters | source("uwb", topic="uwb", landmark="a", value="data"))
    clock, uwb = rig.node.create_publisher(Clock, "/clock", 10), rig.node.create_publisher(Float64, "uwb", 10)
    clouds = rig.listen(PointCloud2, cloud.TOPIC)
    assert rig.status("collector: clock", "/clock is silent").level == WARN
    rig.connect({"uwb": 1, "/clock": 1})

    def set_clock(t):
        rig.idle(0.2)
        clock.publish(Clock(clock=messages.header(t, "").stamp))
        rig.idle(0.2)

    for count, start in enumerate((50.0, 10.0), 1):
        set_clock(start)
        uwb.publish(Float64(data=start))
        set_clock(start + 20)  # only the clock can close this window
        rig.wait(lambda: len(clouds) == count, "the window to close")  # noqa: B023
    assert rig.status("collector: uwb", "for 20 s").level == STALE
    assert rig.stop(collector) == 0
    survey = read_survey_db(tmp_path / "s.db")
    assert survey.scan_t.tolist() == survey.value.tolist() == [50.0, 10.0]
    assert survey.drive[0] != survey.drive[1]


def test_records_what_was_sent_with_tf_odometry_and_known_poses_but_nothing_while_paused(
    rig, tf_message, drive, tmp_path
):
    survey = stamped(replace(drive.survey, known=drive.path))
    parameters = RANGES | {"survey": tmp_path / "s.db", "odom_topic": "", "pose_topic": "true_pose"}
    collector, driver = rig.start("collector", parameters), Driver(rig.node, SENSORS, tf=True)
    clouds = rig.listen(PointCloud2, cloud.TOPIC)
    rig.connect({"readings": 1, "/tf": 1, "true_pose": 1})
    play(rig, driver, survey.take(np.arange(50)), clouds, known=True)
    assert rig.status("collector: survey", "recording").level == OK

    assert rig.call("collector/pause").success
    driver.send_scan(survey[50])
    assert values(rig.status("collector: survey", "paused"))["scans"] == "50"
    rig.idle(0.2)
    assert rig.call("collector/resume").success
    play(rig, driver, survey.take(np.arange(60, 100)), clouds, known=True)
    rig.idle(0.2)
    assert rig.stop(collector) == 0

    recorded, expected = read_survey_db(tmp_path / "s.db"), survey.take(np.r_[:50, 60:100])
    assert len(clouds) == 90
    np.testing.assert_array_equal(recorded.value, expected.value)
    np.testing.assert_allclose(recorded.known, expected.known, atol=1e-9)
    np.testing.assert_allclose(recorded.odometry[recorded.drive[0]].pose, survey.odometry[0].pose[:50], atol=1e-9)
    assert (recorded.known_frame, len(recorded.odometry)) == ("map", 2)


def test_parameters_carry_the_settings_descriptions_ranges_and_choices(rig):
    rig.start("collector", RANGES)
    names = ["signal", "simulator.max_age"]
    kind, age = rig.call("collector/describe_parameters", DescribeParameters, names=names).descriptors
    assert (kind.description, kind.read_only) == ("what a source measures, unless it says otherwise", True)
    assert "'range'" in kind.additional_constraints
    assert age.floating_point_range[0].from_value == 0


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({}, "no sources"), (RANGES | {"windw": 1.0}, "'windw'"), (RANGES | {"simulator.topic": "a b"}, "no topic name")],
)
def test_bad_parameters_end_the_node_with_one_line(rig, parameters, cause):
    collector = rig.start("collector", parameters)
    assert rig.stop(collector, None) == 1
    [line] = collector.log.splitlines()
    assert cause in line


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_under_load_ends_it_cleanly_with_the_open_window_saved(rig, tmp_path, how):
    paths = source("ble", topic="ble", json="data", id="id", value="rssi")
    collector = rig.start("collector", {"survey": tmp_path / "s.db", "window": 600.0, "sources": ["ble"], **paths})
    publisher = rig.node.create_publisher(String, "ble", 10)
    rig.connect({"ble": 1})
    for count in range(3000):
        publisher.publish(String(data=json.dumps({"id": "a", "rssi": -40 - count % 50})))
        if count in (2000, 2500):
            collector.process.send_signal(how)
    assert rig.stop(collector, None) == 0
    assert "Traceback" not in collector.log
    assert len(read_survey_db(tmp_path / "s.db")) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["s.db"]


def test_without_tf2_msgs_it_runs_and_says_that_tf_is_off(rig):
    settings = {"sources": "[a]", **source("a", topic="rssi", landmark="a", value="data"), "window": 0.0}
    collector = rig.start_without("tf2_msgs", "collector", settings)
    publisher, clouds = rig.node.create_publisher(Float64, "rssi", 10), rig.listen(PointCloud2, cloud.TOPIC)
    rig.until(lambda: clouds, lambda: publisher.publish(Float64(data=-50.0)), "a measurement")
    assert rig.status("collector: odometry", "TF is off").level == WARN
    assert "TF is off" in collector.log

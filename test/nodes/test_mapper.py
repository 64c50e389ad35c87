"""The mapper, live: poses, markers, initial poses, services and diagnostics."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseWithCovarianceStamped
from nodes.probe import values
from nodes.robot import Robot, planar
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from visualization_msgs.msg import Marker, MarkerArray

from benchmarks import replay
from landmark2vec_ros import api
from landmark2vec_ros.landmark_map import Points
from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.base import ERROR, OK, STALE, WARN
from landmark2vec_ros.nodes.pacing import STALLED
from landmark2vec_ros.settings import LocalizeSettings
from landmark2vec_ros.sources.clock import as_stamp
from landmark2vec_ros.sources.motion import pose_of
from landmark2vec_ros.survey import Odometry, Scan


def show(screen, arrays):
    """Apply marker arrays as RViz would, to a dict by namespace and id."""
    for marker in (marker for array in arrays for marker in array.markers):
        if marker.action == Marker.DELETEALL:
            screen.clear()
        elif marker.action == Marker.DELETE:
            screen.pop((marker.ns, marker.id), None)
        else:
            screen[marker.ns, marker.id] = marker
    return screen


def points(marker):
    return np.array([(point.x, point.y, point.z) for point in marker.points])


@pytest.mark.parametrize("method", ["auto", "trilateration"])
def test_the_same_readings_give_the_same_fixes_through_the_nodes_as_through_localize(drive, range_map, method):
    survey = replay.stamped(drive.survey)
    between_scans = np.vectorize(as_stamp)(np.arange(survey.scan_t[0], survey.scan_t[-1] + 0.1, 0.07))
    survey = replace(survey, odometry={0: Odometry(between_scans, survey.odometry[0].at(between_scans))})

    live = replay.localize(survey, range_map, method)
    offline = api.localize(range_map, survey, settings=LocalizeSettings(method))

    np.testing.assert_allclose(live.pose, offline.pose, atol=1e-7)
    np.testing.assert_allclose(live.covariance, offline.covariance, atol=1e-7)
    assert np.linalg.norm(live.pose[:, :2] - drive.path[:, :2], axis=1).mean() < 0.2
    assert np.isfinite(live.pose[-1, 3]) == (method == "auto")


def test_markers_show_the_map_and_the_robot_and_none_outlives_a_reload(rig, drive, range_map, tmp_path):
    robot, truth = Robot(rig, drive, range_map), drive.site.landmarks
    latched = rig.listen(MarkerArray, "landmark_markers", messages.LATCHED)  # a late subscriber
    live = rig.listen(MarkerArray, "landmark_robot_markers")
    robot.drive(0, 50)
    rig.wait(lambda: latched and {("path", 0), ("heading", 0)} <= set(show({}, live)), "markers")
    screen = show({}, latched) | show({}, live)
    assert [marker.text for (group, _), marker in screen.items() if group == "ids"] == list(truth.ids)
    assert {marker.header.frame_id for marker in screen.values()} == {"map"}
    np.testing.assert_allclose(points(screen["landmarks", 0]), truth.positions, atol=1e-6)
    np.testing.assert_allclose(points(screen["heard", 0]), truth.positions, atol=1e-6)
    assert len(screen["uncertainty", 0].points) >= 24 * len(truth.ids)
    rig.wait(lambda: np.allclose(points(show({}, live)["ellipse", 0]), drive.path[49, :3], atol=0.5), "the ellipse")

    def reload(folder):
        parameter = Parameter("landmark_map", value=str(folder)).to_parameter_msg()
        assert rig.call("mapper/set_parameters", SetParameters, parameters=[parameter]).results[0].successful
        return rig.call("mapper/reload")

    failed = reload(tmp_path)
    assert not failed.success
    assert "not a map" in failed.message
    robot.drive(50, 55)
    assert robot.error(54) < 0.3

    api.train(None, tmp_path / "fewer", signal="range", anchors=Points(truth.ids[:4], truth.positions[:4]))
    assert reload(tmp_path / "fewer").success
    rig.wait(lambda: len(latched) == 2 and not show({}, live), "the robot's markers to go")
    assert [marker.text for marker in show({}, latched).values() if marker.text] == list(truth.ids[:4])


def test_initial_poses_ahead_of_odometry_or_stamped_zero_work_and_one_in_another_frame_is_refused(
    rig, drive, range_map
):
    publisher = rig.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 10)
    robot = Robot(rig, drive, range_map)

    def give(row, t, frame):
        """Reset, give the true pose, and return the next one: without a given heading, one scan yields none."""
        robot.drive(row - 1, row + 1)
        assert rig.call("mapper/reset").success
        message = PoseWithCovarianceStamped(header=messages.header(t, frame))
        messages.place(message.pose.pose, drive.path[row])
        message.pose.covariance = (0.01 * np.eye(6)).ravel()
        publisher.publish(message)
        status = rig.status("mapper: initialpose", "accepted" if frame == "map" else "refused")
        rig.idle(0.2)
        pose = robot.drive(row + 1, row + 2)
        has_heading = robot.poses[-1].pose.covariance[35] < 0.1
        return status, has_heading and np.allclose(pose, drive.path[row + 1, [0, 1, 3]], atol=0.3)

    assert give(10, robot.survey.scan_t[10] + 0.05, "map")[1]
    assert give(20, 0.0, "map")[1]
    status, taken = give(30, 0.0, "odom")
    assert (status.level, taken) == (ERROR, False)
    assert "'odom'" in status.message


def test_diagnostics_tell_uncertain_tracking_lost_and_stale_apart(rig, drive, range_map):
    clock = rig.node.create_publisher(Clock, "/clock", 10)
    robot = Robot(rig, drive, range_map, use_sim_time=True)
    clock.publish(Clock(clock=messages.header(1000.0, "").stamp))
    robot.drive(0, 1)
    assert rig.status("mapper: localization", "uncertain").level == WARN
    robot.drive(1, 60)
    assert rig.status("mapper: localization", "tracking").level == OK
    robot.get_lost(60, range_map)
    assert rig.status("mapper: localization", "lost").level == ERROR
    clock.publish(Clock(clock=messages.header(1030.0, "").stamp))
    assert rig.status("mapper: localization", "stale: no measurements for 30 s").level == STALE


def test_bad_values_and_a_looping_clock_leave_later_poses_right_and_every_covariance_usable(rig, drive, range_map):
    robot = Robot(rig, drive, range_map)
    robot.drive(0, 60)
    seen, t = list(robot.poses), robot.survey.scan_t[59]
    robot.send_odometry(t + 0.05, np.nan, 0.0, 0.0)
    robot.send_scan(Scan.of({"L0": np.nan, "L1": np.inf}, t + 0.05))
    robot.send_scan(Scan.of({"elsewhere": 3.0}, t + 0.1))
    robot.clouds.publish(messages.measurements(Scan.of({"L0": -50.0}, t + 0.1), "rss", "base_link"))
    rig.idle(0.2)
    assert values(rig.status("mapper: localization"))["signals not on the map"] == "rss"
    robot.drive(60, 70)
    assert robot.error(69) < 0.3
    seen += robot.poses

    pose = robot.drive(0, 40)
    np.testing.assert_allclose(pose, drive.path[39, [0, 1, 3]], atol=0.3)
    for message in seen + robot.poses:
        covariance = message.pose.covariance.reshape(6, 6)
        assert np.isfinite(planar(pose_of(message))).all()
        assert (covariance == covariance.T).all()
        assert 0 < np.linalg.eigvalsh(covariance).min() <= covariance.max() < 1e6


def test_without_odometry_each_scan_is_tracked_in_the_frame_asked_for(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, global_frame_id="hall")
    robot.survey = replace(robot.survey, odometry={})
    robot.drive(0, 20)
    assert (len(robot.poses), robot.poses[-1].header.frame_id) == (20, "hall")
    assert robot.error(19) < 0.4
    assert rig.status("mapper: localization", "tracking, with no heading").level == OK


def test_readings_are_refused_if_the_map_has_none_of_their_signals(rig, drive, range_map):
    robot = Robot(rig, drive, range_map)
    robot.clouds.publish(messages.measurements(Scan.of({"L0": -50.0}, 1.0), "rss", "base_link"))
    assert rig.status("mapper: landmark_measurements", "readings are rss and the map is of range").level == ERROR


def test_no_scan_waits_for_odometry_that_nothing_publishes(rig, drive, range_map):
    robot = Robot(rig, drive, range_map)
    rig.node.destroy_publisher(robot.odometry)
    rig.status("mapper: odometry", "nothing publishes")
    robot.send_scan(robot.survey[0])
    rig.wait(robot.poses.__len__, "a pose", 0.9 * STALLED)


def test_a_missing_map_ends_the_node_with_one_line(rig, tmp_path):
    mapper = rig.start("mapper", {"landmark_map": tmp_path / "none"})
    assert rig.stop(mapper, None) == 1
    [line] = mapper.log.splitlines()
    assert "landmark2vec train" in line


@pytest.mark.parametrize(
    ("module", "remedy"),
    [("onnxruntime", "-m pip install onnxruntime"), ("yaml", "-m pip install PyYAML"), ("rclpy", "source ROS 2")],
)
def test_a_missing_package_is_named_with_the_interpreter_and_the_remedy(rig, range_map, module, remedy):
    mapper = rig.start_without(module, "mapper", {"landmark_map": range_map})
    assert rig.stop(mapper, None) == 1
    [line] = mapper.log.splitlines()
    assert sys.executable in line
    assert remedy in line


def test_the_nodes_import_nothing_of_the_train_extra(range_map):
    code = (
        "import sys, landmark2vec_ros.nodes.collector, landmark2vec_ros.nodes.simulator, landmark2vec_ros.nodes.wifi;"
        f"from landmark2vec_ros.nodes.mapper import Localizer, read_map; Localizer(read_map('{range_map}'));"
        "print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "onnx", "rosbags", "matplotlib", "pandas", "tqdm"} & set(modules)

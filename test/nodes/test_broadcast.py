"""map → odom, live, on the real type of /tf."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("tf2_msgs", reason="tf2_msgs is not built; ./run test builds it")

from nodes.robot import Robot
from rosgraph_msgs.msg import Clock

from landmark2vec_ros.geometry import between, compose
from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.base import ERROR, OK, WARN
from landmark2vec_ros.sources.clock import seconds
from landmark2vec_ros.sources.events import OdometrySample
from landmark2vec_ros.sources.motion import pose_of
from landmark2vec_ros.sources.rigid import IDENTITY, chain, from_message
from landmark2vec_ros.storage.map_folder import read_map, write_map


def same(first, second):
    return np.allclose(between(first, second), 0, atol=1e-6)


def test_it_starts_with_a_heading_repeats_at_20_hz_dated_ahead_and_stops_when_lost(rig, drive, range_map):
    clock = rig.node.create_publisher(Clock, "/clock", 10)
    robot = Robot(rig, drive, range_map, tf=True, tf_broadcast=True, transform_tolerance=0.5, use_sim_time=True)
    ticks = iter(range(2000 * 20, 10**6))

    def tick():
        clock.publish(Clock(clock=messages.header(now := next(ticks) / 20, "").stamp))
        return now

    ticking = rig.node.create_timer(0.05, tick)
    robot.drive(0, 1)
    assert not robot.corrections()
    pose = robot.drive(1, 60)
    assert same(compose(robot.correction(), robot.survey.odometry[0].pose[59]), pose)

    ticking.cancel()
    assert not robot.corrections(0.2)
    for count in range(1, 21):  # a second with no scan
        now = tick()
        rig.wait(lambda: len(robot.broadcast()) == count, "a transform for each 50 ms")  # noqa: B023
        assert seconds(robot.broadcast()[-1].header.stamp) == pytest.approx(now + 0.5, abs=1e-5)
    assert robot.broadcast()[-1].child_frame_id == "odom"

    ticking.reset()
    robot.get_lost(60, range_map)
    assert not robot.corrections()
    assert rig.status("mapper: transform").level == WARN


def test_the_base_is_at_the_published_pose_though_tf_and_the_odometry_topic_drift_apart(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, tf_broadcast=True)
    tf = rig.node.create_publisher(messages.TFMessage, "/tf", messages.RELIABLE)
    wheels = robot.survey.odometry[0]
    pose = robot.drive(0, 50)
    assert same(compose(robot.correction(), wheels.pose[49]), pose)  # TF has no odometry yet

    filtered = wheels.pose * (1.2, 0.9, 1.0) + (3.0, -2.0, 0.4)
    pose = robot.drive(50, 60)
    for row in range(50, 62):  # and comes later than the scans
        tf.publish(messages.transform(wheels.t[row], OdometrySample(0, *filtered[row]).rigid, "odom", "base_link"))
    assert same(compose(robot.correction(), filtered[59]), pose)
    pose = robot.drive(60, 61)
    assert same(compose(robot.correction(), filtered[60]), pose)


def test_the_base_is_at_the_published_pose_with_odometry_that_climbs_and_tilts(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, tf=True, tf_broadcast=True)
    wheels = robot.survey.odometry[0]
    spatial = np.column_stack([1 + 0.01 * np.sin(wheels.t), 0.2 * np.sin(wheels.t), np.full(len(wheels.t), -0.15)])
    robot.survey = replace(robot.survey, odometry={0: replace(wheels, spatial=spatial)})
    robot.drive(0, 60)
    correction = robot.corrections()[-1].transform
    odometry = OdometrySample(0, *wheels.pose[59], *spatial[59]).rigid
    through_tf = np.array(chain(from_message(correction.translation, correction.rotation), odometry))
    published = np.array(pose_of(robot.poses[-1]))
    np.testing.assert_allclose(through_tf[:3], published[:3], atol=1e-6)
    assert abs(through_tf[3:] @ published[3:]) == pytest.approx(1, abs=1e-9)
    assert robot.poses[-1].pose.covariance[21] == messages.TILT_VARIANCE


def test_there_is_none_without_odometry(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, tf=True, tf_broadcast=True)
    robot.survey = replace(robot.survey, odometry={})
    robot.drive(0, 60)
    assert robot.error(59) < 0.4
    assert not robot.corrections()


def test_the_base_stays_put_when_odometry_restarts_at_zero_between_scans(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, tf=True, tf_broadcast=True)
    pose = robot.drive(0, 50)
    robot.correction()
    robot.send_odometry(robot.survey.scan_t[49] + 0.1, 0.0, 0.0, 0.0)
    assert same(robot.correction(), pose)


def test_it_stops_with_an_error_when_another_node_publishes_the_transform_until_reset(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, tf=True, tf_broadcast=True)
    robot.drive(0, 50)
    assert rig.status("mapper: transform", "broadcasting").level == OK
    robot.tf.publish(messages.transform(rig.node.get_clock().now().nanoseconds / 1e9, IDENTITY, "map", "odom"))
    assert rig.status("mapper: transform", "another node publishes map → odom").level == ERROR
    robot.drive(50, 60)
    assert not robot.corrections()

    assert rig.call("mapper/reset").success
    pose = robot.drive(60, 100)
    assert same(compose(robot.correction(), robot.survey.odometry[0].pose[99]), pose)


def test_it_is_off_by_default(rig, drive, range_map):
    robot = Robot(rig, drive, range_map, tf=True)
    robot.drive(0, 50)
    assert robot.poses[-1].pose.covariance[35] < 0.1
    assert not robot.corrections()


@pytest.mark.parametrize(("claim", "reason"), [("scale_known", "scale is unknown"), ("handedness_known", "mirror")])
def test_a_map_without_scale_or_handedness_gives_poses_but_no_transform(rig, drive, range_map, tmp_path, claim, reason):
    write_map(tmp_path / "map", replace(read_map(range_map), **{claim: False}))
    robot = Robot(rig, drive, tmp_path / "map", tf=True, tf_broadcast=True)
    robot.drive(0, 100)
    assert robot.error(99) < 0.4
    assert rig.status("mapper: transform", reason).level == ERROR
    assert not robot.broadcast()

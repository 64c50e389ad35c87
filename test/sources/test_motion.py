"""Frames, odometry and known poses."""

import math

import numpy as np
import pytest
from driver_messages import about_z, collection_of, header, make, odometry, point, tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from landmark2vec_ros.limits import MAX_FRAMES
from landmark2vec_ros.sources import rigid
from landmark2vec_ros.sources.frames import HISTORY, FrameTree
from landmark2vec_ros.sources.motion import Motion
from landmark2vec_ros.sources.settings import MotionSettings
from landmark2vec_ros.storage.survey_builder import SurveyBuilder

SINGLE = {"id": "header.frame_id", "value": "range"}
LEVEL = about_z(0)
poses = st.tuples(*[st.floats(-3, 3)] * 6)


def matrix(motion):
    return np.block([[Rotation.from_quat(motion[3:]).as_matrix(), np.reshape(motion[:3], (3, 1))], [np.eye(4)[3]]])


def track(messages, frames=None, **settings):
    motion = Motion(MotionSettings(odom_topic="odom", **settings), frames or FrameTree())
    return np.array([sample for message in messages if (sample := motion.from_message(message, 50.0))]), motion


@given(poses, poses)
def test_rigid_motions_agree_with_matrices(first, second):
    a, b = rigid.from_euler(*first), rigid.from_euler(*second)
    assert matrix(a)[:3, :3] == pytest.approx(Rotation.from_euler("xyz", first[3:]).as_matrix(), abs=1e-9)
    assert matrix(rigid.chain(rigid.invert(a), b)) == pytest.approx(np.linalg.inv(matrix(a)) @ matrix(b), abs=1e-9)


def test_frames_are_joined_up_and_down_the_tree_and_interpolated_in_time():
    frames = FrameTree()
    frames.add(tf(0, ("/base", "camera", (1, 0, 0), LEVEL), ("base", "laser", (0, 2, 0), LEVEL)), static=True)
    frames.add(tf(10, ("odom", "base", (0, 0, 0), about_z(3.0))))
    frames.add(tf(12, ("odom", "base", (4, 0, 0), about_z(-3.0))))
    assert frames.fixed("laser", "camera")[:3] == pytest.approx((1, -2, 0))
    assert frames.lookup("odom", "camera", 11)[:3] == pytest.approx((1, 0, 0))
    assert (frames.latest("odom", "camera"), frames.fixed("odom", "camera"), frames.lookup("map", "base")) == (
        12,
        None,
        None,
    )


def test_the_buffer_is_bounded_and_survives_a_cycle():
    frames = FrameTree()
    frames.add(tf(0, ("a", "b", (0, 0, 0), LEVEL), ("b", "a", (0, 0, 0), LEVEL)), static=True)
    for step in range(max(3 * HISTORY, MAX_FRAMES + 1)):
        frames.add(tf(step + 1, ("odom", "base", (step, 0, 0), LEVEL), ("base", f"tag {step}", (0, 0, 0), LEVEL)))
    assert frames.lookup("odom", "base", 0)[0] >= HISTORY
    assert (frames.parents.get("tag 0"), frames.parents["a"], frames.lookup("a", "base")) == (None, "b", None)


def test_odometry_comes_from_tf_through_a_footprint_once_per_update():
    collection = collection_of("range", SINGLE)
    collection.take("/tf_static", tf(0, ("base_footprint", "base_link", (0.5, 0, 0.1), LEVEL)), 1)
    [sample] = collection.take("/tf", tf(1, ("odom", "base_footprint", (1, 2, 0), about_z(math.pi / 2))), 1)
    assert sample == pytest.approx((1, 1, 2.5, math.pi / 2, 0.1, 0, 0))
    assert collection.take("/tf", tf(2, ("base_link", "wheel", (0, 0, 0), LEVEL)), 2) == []
    assert collection.take("/tf", tf(2, ("odom", "base_footprint", (math.nan, 2, 0), LEVEL)), 2) == []
    assert sum(collection.statuses[1].dropped.values()) == 1


def test_odometry_of_another_frame_is_moved_to_the_base():
    frames = FrameTree()
    frames.add(tf(0, ("base_link", "tracker", (1, 0, 0), about_z(math.pi / 2))), static=True)
    samples, _ = track([odometry(1, 1, 0, math.pi / 2, child="tracker")], frames)
    assert samples[0] == pytest.approx([1, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize(
    "body", [(0, 0, 0), (math.pi, 0, 0), (-math.pi / 2, 0, -math.pi / 2), (math.pi / 2, 0, math.pi / 2)]
)
@pytest.mark.parametrize(("up", "roll"), [("z", 0), ("-z", math.pi), ("-y", math.pi / 2), ("y", -math.pi / 2)])
def test_the_track_is_the_same_in_any_axes(body, up, roll):
    world = Rotation.from_euler("x", roll)
    rotation = world * Rotation.from_euler("xyz", (0.1, 0.2, 1.0)) * Rotation.from_euler("xyz", body)
    pose = {
        "position": point(*world.apply([2, 3, 0.5])),
        "orientation": dict(zip("xyzw", rotation.as_quat(), strict=True)),
    }
    samples, _ = track([make("geometry_msgs/PoseStamped", header=header(1), pose=pose)], odom_up=up)
    assert samples[0] == pytest.approx([1, 2, 3, 1.0, 0.5, 0.1, 0.2])


def test_bad_and_repeated_poses_are_counted_and_skipped():
    bad = [
        odometry(2, math.nan, 0, 0),
        odometry(2, math.inf, 0, 0),
        odometry(2, 0, 0, 0, {"w": 0.0}),
        odometry(1, 9, 9, 0),
    ]
    samples, motion = track([odometry(1, 1, 0, 0), *bad, odometry(3, 1.2, 0, 0)])
    assert samples[:, :4].tolist() == [[1, 1, 0, 0], [3, 1.2, 0, 0]]
    assert sum(motion.status.dropped.values()) == 4


@pytest.mark.parametrize(("pause", "start"), [(0.1, 0.02), (30, 0.0)])
def test_odometry_that_restarts_at_zero_is_bridged(pause, start):
    before = [odometry(1 + n / 10, 5, 3 + n / 10, math.pi / 2) for n in range(3)]
    after = [odometry(1.2 + pause + n / 10, start + n / 10, 0, 0) for n in range(3)]
    samples, motion = track(before + after)
    assert samples[3:, 1:4] == pytest.approx(np.array([[5, 3.2 + n / 10, math.pi / 2] for n in range(3)]))
    assert motion.reported(motion.from_message(odometry(40, 0.5, 0, 0), 50))[1:4] == pytest.approx((0.5, 0, 0))


@pytest.mark.parametrize(("pause", "drives"), [(1, 1), (60, 2)])
def test_a_restart_after_a_long_silence_begins_a_new_drive(pause, drives):
    collection, builder = collection_of("range", SINGLE, odom_topic="odom"), SurveyBuilder("range")
    for t, x in ((1, 7), (2, 7.25), (2 + pause, 0), (3 + pause, 0.25)):
        for event in collection.take("odom", odometry(t, x, 0, 0), t):
            builder.add(event)
    tracks = [track.pose[:, 0].tolist() for track in builder.build({}).odometry.values()]
    assert tracks == ([[7, 7.25, 7.25, 7.5]] if drives == 1 else [[7, 7.25], [0, 0.25]])


def test_driving_through_the_origin_is_no_restart():
    samples, _ = track([odometry(1 + n, 0.05 + n - 3, 0, 0) for n in range(7)])
    assert np.diff(samples[:, 1]) == pytest.approx(1)


def test_a_topic_that_holds_no_pose_is_named():
    collection = collection_of("range", SINGLE, odom_topic="odom")
    assert collection.take("odom", make("geometry_msgs/TwistStamped"), 1) == []
    assert "TwistStamped holds no pose" in collection.statuses[1].problem


@pytest.mark.parametrize("setting", [{"pose_frame": "slam"}, {"pose_topic": "pose"}])
def test_scans_get_the_known_poses_around_them(setting):
    collection, builder = collection_of("range", SINGLE, window=0.0, **setting), SurveyBuilder("range")
    records = [(t, "sensor", make("sensor_msgs/Range", header=header(t, "a"), range=1)) for t in (9, 10.25, 15, 20.01)]
    for t, x, yaw in ((10, 0, 3.0), (10.5, 1, -3.0), (20, 9, 0)):
        if "pose_topic" in setting:
            pose = {"pose": {"position": point(x + 100, 0), "orientation": about_z(yaw)}}
            records.append(
                (t, "pose", make("geometry_msgs/PoseWithCovarianceStamped", header=header(t, "slam"), pose=pose))
            )
        else:
            records.append((t, "/tf", tf(t + 1, ("slam", "odom", (100, 0, 0), LEVEL))))
            records.append((t, "/tf", tf(t, ("odom", "base_link", (x, 0, 0), about_z(yaw)))))
    for t, topic, message in sorted(records, key=lambda record: record[0]):
        for event in collection.take(topic, message, t):
            builder.add(event)
    for event in collection.finish():
        builder.add(event)
    survey = builder.build({})
    assert survey.known_frame == "slam"
    assert survey.known[:, 0] == pytest.approx([math.nan, 100.5, math.nan, 109], nan_ok=True)
    assert math.cos(survey.known[1, 3]) == pytest.approx(-1)

"""Ranges and bearings from cameras and other sensors, wherever they are mounted."""

import math

import numpy as np
import pytest
from driver_messages import OPTICAL, about_z, camera_info, collection_of, header, make, point, tag, tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from landmark2vec_ros.sources.camera import Camera, sight_square

INTRINSICS = [600.0, 600.0, 320.0, 240.0]
TAGS = {"id": "detections[].id", "corners": "detections[].corners", "tag_size": 0.16}
POLAR = {"id": "sensed_data[].id", "value": "sensed_data[].range", "bearing": "sensed_data[].yaw"}
within = st.floats(-0.5, 0.5)


def polar(t, frame, yaw):
    return make("mrpt_msgs/ObservationRangeBearing", header=header(t, frame), sensed_data=[{"range": 2, "yaw": yaw}])


def tags(frame):
    return make("apriltag_msgs/AprilTagDetectionArray", header=header(5, frame), detections=[tag(1, -3, 0, 4)])


@given(within, within, st.floats(0.5, 20), st.tuples(within, within, st.floats(-3, 3)), st.booleans())
def test_a_square_gives_its_range_and_direction_at_any_tilt(x, y, depth, angles, backwards):
    centre = np.array([x, y, 1]) * depth
    corners = Rotation.from_euler("XYZ", angles).apply(0.1 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]]))
    rays = [tuple(ray / ray[2]) for ray in centre + corners[:: -1 if backwards else 1]]
    direction, angle = sight_square(rays)
    assert np.array(direction) * 0.2 / angle == pytest.approx(centre, abs=1e-5)


@given(within, within)
def test_a_lens_model_is_inverted(x, y):
    r2, angle = x * x + y * y, math.atan(math.hypot(x, y))
    radial = (1 - 0.28 * r2 + 0.07 * r2**2 + 0.01 * r2**3) / (1 + 0.02 * r2)
    lens = x * radial + 2e-3 * x * y + 2e-3 * (r2 + 2 * x * x), y * radial + 1e-3 * (r2 + 2 * y * y) + 4e-3 * x * y
    fisheye = np.array([x, y]) * angle * (1 - 0.05 * angle**2 + 0.01 * angle**4) / max(math.hypot(x, y), 1e-300)
    for model, distortion, seen in (
        ("rational_polynomial", [-0.28, 0.07, 1e-3, 2e-3, 0.01, 0.02, 0, 0], lens),
        ("equidistant", [-0.05, 0.01, 0, 0], fisheye),
    ):
        ray = Camera.of(INTRINSICS, model, distortion).ray((320 + 600 * seen[0], 240 + 600 * seen[1]))
        assert (ray[0] / ray[2], ray[1] / ray[2]) == pytest.approx((x, y), abs=1e-5)


def test_camera_info_gives_the_rectified_or_the_raw_camera():
    k, p = [500, 0, 300, 0, 500, 200, 0, 0, 1], [400, 0, 310, 0, 0, 400, 210, 0, 0, 0, 1, 0]
    info = make("sensor_msgs/CameraInfo", k=k, p=p, d=[-0.2, 0, 0, 0, 0], distortion_model="plumb_bob", binning_x=2)
    assert Camera.from_info(info, rectified=True) == Camera(200, 400, 155, 210)
    assert Camera.from_info(info, rectified=False) == Camera(250, 500, 150, 200, "plumb_bob", (-0.2, *[0] * 7))


def test_tags_wait_for_a_usable_calibration():
    collection = collection_of("range", {**TAGS, "camera_info": "info"})
    assert collection.take("sensor", tags(""), 5) == []
    assert "no calibration on info" in collection.statuses[0].problem
    collection.take("info", make("sensor_msgs/CameraInfo"), 5)
    assert "calibrate the camera" in collection.statuses[0].problem
    collection.take("info", camera_info(""), 5)
    assert collection.take("sensor", tags(""), 5)[0].value == pytest.approx([5])


@pytest.mark.parametrize(
    ("frame", "setting"),
    [
        ("camera_optical", {}),
        ("camera", {}),
        ("elsewhere", {"frame": "camera_optical"}),
        ("elsewhere", {"mount": [0.1, 0.2, 0.3, 0.0, 0.0, 1.0]}),
    ],
)
def test_a_camera_is_placed_by_tf_or_by_its_mount_alike(frame, setting):
    collection = collection_of("range", {**TAGS, "intrinsics": INTRINSICS, **setting})
    links = ("base_link", "camera", (0.1, 0.2, 0.3), about_z(1.0)), ("camera", "camera_optical", (0, 0, 0), OPTICAL)
    collection.take("/tf_static", tf(0, *links), 5)
    [scan] = collection.take("sensor", tags(frame), 5)
    assert (scan.bearing[0], *scan.mount[0]) == pytest.approx((1.0 + math.atan2(3, 4), 0.1, 0.2, 0.3))
    assert not scan.complete


def test_a_box_gives_range_by_its_height():
    source = {"landmark": "door", "box": "detections[].bbox", "tag_size": 2.0, "intrinsics": INTRINSICS}
    box = {"center": {"position": {"x": 320 - 450.0, "y": 240.0}}, "size_x": 33.0, "size_y": 300.0}
    collection = collection_of("range", source)
    collection.take("sensor", make("vision_msgs/Detection2DArray", detections=[{"bbox": box}]), 5)
    [scan] = collection.finish()
    assert (scan.value[0], scan.bearing[0]) == pytest.approx((5, math.atan2(3, 4)))


def test_an_upside_down_sensor_in_degrees_has_its_bearings_mirrored():
    collection = collection_of("range", {**POLAR, "bearing_unit": "deg", "mount": [0, 0, 0, math.pi, 0, 0]})
    assert collection.take("sensor", polar(5, "", 30), 5)[0].bearing == pytest.approx([-math.pi / 6])


def test_a_sensor_on_a_joint_is_placed_at_the_time_of_the_reading():
    collection = collection_of("range", POLAR, odom_topic="odom")
    for t, yaw in ((4, 0.0), (6, 1.0)):
        collection.take("/tf", tf(t, ("base_link", "head", (0, 0, 1), about_z(yaw))), 6)
    assert collection.take("sensor", polar(5, "head", 0.25), 6)[0].bearing == pytest.approx([0.75])


def test_a_sensor_that_tf_does_not_know_gives_ranges_but_no_guessed_bearings():
    collection = collection_of("range", {"id": "marker_ids[]", "position": "poses[].position"})
    poses = [{"position": point(3, 4)}]
    message = make("ros2_aruco_interfaces/ArucoMarkers", header=header(5, "rear"), marker_ids=[1], poses=poses)
    [scan] = collection.take("sensor", message, 5)
    assert (scan.value[0], scan.bearing[0]) == pytest.approx((5, math.nan), nan_ok=True)
    assert "no transform joins rear to base_link" in collection.statuses[0].problem


@pytest.mark.parametrize(("frame", "place"), [("antenna", [0.4, 0, 1]), ("beacon", [0, 0, 0])])
def test_only_a_frame_that_is_fixed_to_the_robot_places_an_antenna(frame, place):
    collection = collection_of("range", {"id": "header.frame_id", "value": "range"})
    collection.take(
        "/tf_static",
        tf(0, ("base_link", "antenna", (0.4, 0, 1), about_z(0)), ("odom", "beacon", (7, 7, 0), about_z(0))),
        5,
    )
    collection.take("/tf", tf(5, ("odom", "base_link", (1, 0, 0), about_z(0))), 5)
    collection.take("sensor", make("sensor_msgs/Range", header=header(5, frame), range=2), 5)
    assert collection.finish()[0].mount[0].tolist() == place

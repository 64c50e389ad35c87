"""Each shipped config reads messages of its shape, and `inspect` arrives at one that reads the same."""

import json
import math

import numpy as np
import pytest
from driver_messages import CONFIGS, OPTICAL, about_z, camera_info, header, make, point, record, tag, tf, values_of

from landmark2vec_ros.sources import iw
from landmark2vec_ros.storage.bag_survey import read_bag
from landmark2vec_ros.storage.config_file import read_parameters
from landmark2vec_ros.storage.inspection import inspect_bag

T = 1_700_000_000.0
SEEN = header(T, "camera_optical")
AHEAD_LEFT = point(-3.0, 0.0, 4.0)  # of a camera: 5 m away
LEFT = math.pi / 2 + math.atan2(3, 4)  # its bearing, as the camera looks to the robot's left
MOUNTING = tf(
    0, ("base_link", "camera", (0.1, 0, 0.5), about_z(math.pi / 2)), ("camera", "camera_optical", (0, 0, 0), OPTICAL)
)
RESULTS = [{"hypothesis": {"class_id": name, "score": score}} for name, score in (("sofa", 0.3), ("door", 0.9))]
BOX = {"center": {"position": {"x": 100.0, "y": 50.0}}, "size_x": 10.0, "size_y": 80.0}
ENTRY = {"id": "pole", "tracking_from_landmark_transform": {"position": AHEAD_LEFT}}
TAGS = make("apriltag_msgs/AprilTagDetectionArray", header=SEEN, detections=[tag(0, -3.0, 0.0, 4.0)])


def text(content):
    return make("std_msgs/String", data=json.dumps(content))


CASES = {  # by config and variant: topic, message, values and bearing
    "wifi": (
        "/wifi/scan",
        make("std_msgs/String", data=iw.to_json([iw.Network("aa", -50, 900), iw.Network("bb", -70, 60_000)], T)),
        {"aa": -50},
        None,
    ),
    "wifi_list": (
        "/wifi",
        make("wifi_interface/WifiList", header=header(T), measurements=[{"bssid": "aa", "rssi": 80}, {"bssid": "bb"}]),
        {"aa": -60},
        None,
    ),
    "json_beacons": (
        "/beacons",
        text({"data": [{"id": "ab", "rssi": -61}, {"id": "cd", "rssi": 0}]}),
        {"ab": -61},
        None,
    ),
    "uwb_array": (
        "/uwb/ranges",
        make("dwm1001_ros_interfaces/UWBMeas", measurements=[{"id": "12E4", "dist": 2.5}, {"id": "0007", "dist": 4.0}]),
        {"12E4": 2.5, "0007": 4.0},
        None,
    ),
    "uwb_single": ("/uwb/ranging", make("gtec_msgs/Ranging", anchorId=0, range=2500), {"0": 2.5}, None),
    "range": (
        "/range",
        make("sensor_msgs/Range", header=header(T, "gate"), range=3.0, max_range=9.0),
        {"gate": 3},
        None,
    ),
    "apriltag": ("/detections", TAGS, {"tag36h11:0": 5.0}, LEFT),
    "apriltag_size": ("/detections", TAGS, {"tag36h11:0": 600 * 0.16 / 4}, None),
    "aruco ros2_aruco": (
        "/aruco_markers",
        make("ros2_aruco_interfaces/ArucoMarkers", header=SEEN, marker_ids=[7], poses=[{"position": AHEAD_LEFT}]),
        {"7": 5.0},
        LEFT,
    ),
    "aruco opencv": (
        "/aruco_markers",
        make(
            "aruco_opencv_msgs/ArucoDetection",
            header=header(T, "camera"),
            markers=[{"marker_id": 7, "pose": {"position": AHEAD_LEFT}}],
        ),
        {"7": 5.0},
        LEFT,
    ),
    "aruco pal": (
        "/aruco_markers",
        make("aruco_msgs/MarkerArray", header=SEEN, markers=[{"id": 7, "pose": {"pose": {"position": AHEAD_LEFT}}}]),
        {"7": 5.0},
        LEFT,
    ),
    "detections_2d 4.x": (
        "/detections",
        make(
            "vision_msgs/Detection2DArray",
            header=SEEN,
            detections=[{"results": RESULTS, "bbox": BOX, "id": "track 3"}, {"bbox": BOX}],
        ),
        {"door": 80.0},
        None,
    ),
    "detections_2d noetic": (
        "/detections",
        make(
            "noetic_vision_msgs/Detection2DArray",
            header=SEEN,
            detections=[{"results": [{"id": 4, "score": 0.8}], "bbox": {"size_x": 10.0, "size_y": 80.0}}],
        ),
        {"4": 80.0},
        None,
    ),
    "detections_3d": (
        "/detections_3d",
        make(
            "vision_msgs/Detection3DArray",
            header=SEEN,
            detections=[{"results": RESULTS, "bbox": {"center": {"position": AHEAD_LEFT}}}],
        ),
        {"door": 5.0},
        LEFT,
    ),
    "cartographer": (
        "/landmark",
        make("cartographer_ros_msgs/LandmarkList", header=SEEN, landmarks=[ENTRY]),
        {"pole": 5},
        LEFT,
    ),
    "cartographer older": (
        "/landmark",
        make("cartographer_ros_msgs/OlderList", header=SEEN, landmark=[ENTRY]),
        {"pole": 5},
        LEFT,
    ),
    "fixed_receivers": ("/receivers/north/rssi", make("std_msgs/Float32", data=-70.0), {"north": -70}, None),
}


def bag_of(case, folder):
    topic, message, *_ = CASES[case]
    calibration = [(T + 1, "/camera_info", camera_info("camera_optical"))] if case == "apriltag" else []
    return record(folder / "bag", [(T, topic, message), (T + 1, "/tf_static", MOUNTING), *calibration])


def assert_reads(survey, case):
    _, _, values, bearing = CASES[case]
    assert len(survey) == 1
    assert values_of(survey[0]) == pytest.approx(values, rel=1e-5)
    if bearing is None:
        assert np.isnan(survey.bearing).all()
    else:
        assert survey.bearing == pytest.approx([bearing])
        assert survey.mount[0] == pytest.approx([0.1, 0, 0.5])


def test_every_config_has_a_case():
    assert {case.split()[0] for case in CASES} == {path.stem for path in CONFIGS.glob("*.yaml")}


@pytest.mark.parametrize("case", CASES)
def test_a_ready_config_reads_its_driver(case, tmp_path):
    parameters = read_parameters(CONFIGS / f"{case.split()[0]}.yaml", "collector")
    assert_reads(read_bag(bag_of(case, tmp_path), parameters), case)


@pytest.mark.parametrize("case", [case for case in CASES if case != "apriltag"])
def test_what_inspect_prints_is_a_config_that_reads_the_same(case, tmp_path):
    bag, config = bag_of(case, tmp_path), tmp_path / "config.yaml"
    config.write_text(str(inspect_bag(bag)))
    parameters = read_parameters(config, "collector")
    if case == "fixed_receivers":  # one topic alone does not show which part of its name is the receiver's
        assert values_of(read_bag(bag, parameters)[0]) == {"receivers/north/rssi": -70}
    else:
        assert_reads(read_bag(bag, parameters), case)


def test_fixed_receivers_form_one_vector(tmp_path):
    heard = {"north": -70, "south": -55, "gate": -80}
    records = [
        (T + number / 10, f"/site/receivers/{name}/rssi", make("std_msgs/Int32", data=value))
        for number, (name, value) in enumerate(heard.items())
    ]
    bag, config = record(tmp_path / "bag", records), tmp_path / "config.yaml"
    config.write_text(str(inspect_bag(bag)))
    for path in (CONFIGS / "fixed_receivers.yaml", config):
        survey = read_bag(bag, read_parameters(path, "collector"))
        assert [values_of(scan) for scan in survey] == [heard]
        assert not survey.complete.any()

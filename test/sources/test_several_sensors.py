"""Several sources, signals and antennas in one collection, and an IMU."""

import math

import numpy as np
import pytest
from driver_messages import about_z, header, make, scans_of, tf
from scipy.spatial.transform import Rotation

from landmark2vec_ros.models.geometry import bearing_of, levelled
from landmark2vec_ros.sources.collection import Collection
from landmark2vec_ros.sources.settings import CollectorSettings
from landmark2vec_ros.survey import Sensor

RANGING = {"topic": "uwb", "id": "anchorId", "value": "range", "unit": "mm"}
BEACONS = {"topic": "beacons", "id": "header.frame_id", "value": "range"}
POLAR = {"topic": "polar", "id": "sensed_data[].id", "value": "sensed_data[].range"}
WIFI = {"topic": "wifi", "signal": "rss", "id": "macs[]", "value": "strengths[]"}


def collection_with(sources, **settings):
    flat = {f"{name}.{key}": value for name, source in sources.items() for key, value in source.items()}
    return Collection(
        CollectorSettings.from_parameters({"signal": "range", "sources": list(sources), **flat, **settings})
    )


def polar(t, frame="", **reading):
    return make("mrpt_msgs/ObservationRangeBearing", header=header(t, frame), sensed_data=[{"range": 2, **reading}])


def imu(t, rotation, frame="imu", first_variance=0.0):
    orientation = dict(zip("xyzw", rotation.as_quat(), strict=True))
    covariance = [first_variance] + [0.0] * 8
    return make("sensor_msgs/Imu", header=header(t, frame), orientation=orientation, orientation_covariance=covariance)


def test_sources_on_one_topic_read_its_signals_and_antennas_into_one_window():
    power = {
        "topic": "uwb",
        "id": "anchorId",
        "value": "rss",
        "signal": "rss",
        "sensor": "front",
        "where": "tagId == 0",
    }
    sources = {"front": RANGING | {"where": "tagId == 0"}, "rear": RANGING | {"where": "tagId == 1"}, "power": power}
    collection = collection_with(sources)
    for t, tag in ((5.0, 0), (5.1, 1), (5.6, 1)):
        events = collection.take("uwb", make("gtec_msgs/Ranging", anchorId=7, tagId=tag, range=2000, rss=-80.0), t)
    [scan] = scans_of(events)
    assert (scan.ids, scan.value.tolist()) == (["7"] * 3, [2, -80, 2])
    assert scan.sensors == [Sensor("front", "range"), Sensor("front", "rss"), Sensor("rear", "range")]


def test_antennas_are_told_apart_by_their_frames():
    collection = collection_with({"uwb": POLAR | {"sensor": "$frame"}})
    links = ("base_link", "left", (0, 1, 0), about_z(0)), ("base_link", "right", (0, -1, 0), about_z(0))
    collection.take("/tf_static", tf(0, *links), 5)
    scans = [collection.take("polar", polar(5, frame), 5)[0] for frame in ("left", "right")]
    assert [(scan.sensors[0].name, scan.mount[0, 1]) for scan in scans] == [("left", 1), ("right", -1)]


def test_a_list_is_complete_if_its_source_is_the_only_one_of_its_signal():
    collection = collection_with({"wifi": WIFI, "laser": POLAR, "uwb": RANGING})
    [heard] = collection.take("wifi", make("wifi_localization/WifiState", macs=["a"], strengths=[-60]), 5)
    [seen] = collection.take("polar", polar(5), 5)
    assert (heard.complete, heard.sensors, seen.complete) == (True, [Sensor("wifi", "rss")], False)


def test_two_lists_in_one_message_are_one_scan():
    power = POLAR | {"signal": "rss", "value": "sensed_data[].pitch"}
    [scan] = collection_with({"ftm": POLAR, "power": power}).take("polar", polar(5, pitch=-70.0), 5)
    assert (scan.value.tolist(), scan.t.tolist(), scan.complete) == ([2, -70], [5, 5], True)


def test_a_source_for_each_landmark_is_one_sensor():
    settings = collection_with({name: {"topic": name, "landmark": name, "value": "range"} for name in "ab"}).settings
    assert {settings.sensor_of(source) for source in settings.sources} == {Sensor("", "range")}


@pytest.mark.parametrize("angles", [(0.3, 0.5, 1.0), (3.0, -0.4, -2.0)])
def test_a_bearing_from_a_tilted_mount_is_exact_for_a_landmark_at_any_height(angles):
    offset = np.array([[2.0, 3.0, 1.5]])
    x, y, _ = Rotation.from_euler("xyz", angles).inv().apply(offset[0])
    collection = collection_with({"aoa": POLAR | {"bearing": "sensed_data[].yaw", "mount": [0, 0, 0, *angles]}})
    [scan] = collection.take("polar", polar(5, yaw=math.atan2(y, x)), 5)
    _, bearing, lean = levelled(scan.mount, scan.bearing, scan.facing, np.zeros((1, 2)))
    assert bearing == pytest.approx(bearing_of(offset, 0.0, lean))
    assert scan.bearing == pytest.approx(math.atan2(3, 2), abs=0.5)


@pytest.mark.parametrize("setting", [{}, {"imu_mount": [math.pi, 0.0, 0.0]}])
def test_an_imu_gives_the_attitude_of_the_base_at_each_reading(setting):
    collection = collection_with({"beacons": BEACONS}, imu_topic="imu", window=5.0, **setting)
    if not setting:
        collection.take("/tf_static", tf(0, ("base_link", "imu", (0, 0, 1), {"x": 1.0, "w": 0.0})), 5)
    upside_down = Rotation.from_euler("x", math.pi)
    for t, yaw in ((5.0, 1.0), (5.2, 1.2)):
        collection.take("imu", imu(t, Rotation.from_euler("xyz", (0.1, -0.2, yaw)) * upside_down), t)
    collection.take("imu", imu(8, upside_down, first_variance=-1.0), 8)
    for t in (5.1, 8):
        collection.take("beacons", make("sensor_msgs/Range", header=header(t, "a"), range=2), 8)
    np.testing.assert_allclose(collection.finish()[0].attitude, [[0.1, -0.2, 1.1], [np.nan] * 3])


def test_an_imu_that_tf_does_not_know_is_left_out_with_the_remedy():
    collection = collection_with({"laser": POLAR}, imu_topic="imu", odom_frame_id="")
    collection.take("imu", imu(5, Rotation.identity()), 5)
    assert collection.take("polar", polar(5), 5)[0].attitude is None
    assert [status.name for status in collection.statuses] == ["laser", "imu"]
    assert "set imu_mount" in collection.statuses[1].problem

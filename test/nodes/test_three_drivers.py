"""UWB, tags and WiFi from three driver topics, through the real nodes, to one pose."""

import json
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("uwb_driver_msgs", reason="uwb_driver_msgs is not built; ./run test builds it")

from geometry_msgs.msg import Point, Pose, PoseWithCovarianceStamped
from sensor_msgs.msg import Imu, PointCloud2
from std_msgs.msg import String
from uwb_driver_msgs.msg import Anchor, Ranging
from visualization_msgs.msg import Marker, MarkerArray

from benchmarks.harness import ROOT
from benchmarks.replay import play, stamped
from landmark2vec_ros import api, read_survey
from landmark2vec_ros.evaluation import evaluate_fixes
from landmark2vec_ros.landmark_map import Points
from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.driver import Driver
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.sources import cloud
from landmark2vec_ros.sources.motion import pose_of
from landmark2vec_ros.sources.rigid import angles

CONFIG = "--params-file", str(ROOT / "config" / "several_sensors.yaml")
SITE = SimulationSettings(mixed=True, landmarks=8, extent=20.0, scans=900)
DRIVERS = {  # where the types that can be built here differ from those in the config
    "uwb.id": "anchors[].anchor",
    "uwb.value": "anchors[].millimetres",
    "uwb.unit": "mm",
    "tags.stamp": "markers[0].header.stamp",
}


def renamed(each):
    """A survey or points, with the ids that the config gives."""
    return replace(each, ids=tuple(name.removeprefix("A").replace("T", "tag") for name in each.ids))


class Drivers(Driver):
    def __init__(self, node, sensors):
        super().__init__(node, sensors)
        self.uwb = node.create_publisher(Ranging, "uwb/ranges", messages.RELIABLE)
        self.tags = node.create_publisher(MarkerArray, "aruco_markers", messages.RELIABLE)
        self.wifi = node.create_publisher(String, "wifi/scan", messages.RELIABLE)

    def send_scan(self, scan):
        header = messages.header(scan.stamp, "")
        rows = list(zip(scan.ids, scan.value.tolist(), scan.bearing.tolist(), strict=True))
        if scan.sensors[0].name == "uwb":
            anchors = [Anchor(anchor=int(name), millimetres=round(1000 * value)) for name, value, _ in rows]
            self.uwb.publish(Ranging(header=header, anchors=anchors))
        elif scan.sensors[0].name == "tags":
            poses = [Pose(position=Point(x=-far * np.sin(angle), z=far * np.cos(angle))) for _, far, angle in rows]
            markers = [
                Marker(header=header, id=int(row[0][3:]), pose=pose) for row, pose in zip(rows, poses, strict=True)
            ]
            self.tags.publish(MarkerArray(markers=markers))
        else:
            networks = [{"bssid": name, "rssi": value, "age_ms": 0} for name, value, _ in rows]
            self.wifi.publish(String(data=json.dumps({"stamp": scan.stamp, "networks": networks})))


@pytest.fixture(scope="module")
def site_map(tmp_path_factory):
    first, folder = api.simulate(SITE), tmp_path_factory.mktemp("maps") / "site"
    truth = renamed(first.site.landmarks)
    api.train(renamed(first.survey), folder, anchors=Points(truth.ids[8:14], truth.positions[8:14]))
    return folder


def test_three_drivers_give_one_pose_one_survey_and_three_kinds_of_marker(rig, site_map, tmp_path):
    drive = api.simulate(replace(SITE, drive=1, scans=300))
    survey = stamped(renamed(drive.survey))
    drivers, poses = Drivers(rig.node, survey.sensors), rig.listen(PoseWithCovarianceStamped, "landmark_pose")
    markers = rig.listen(MarkerArray, "landmark_markers", messages.LATCHED)
    collector = rig.start("collector", DRIVERS | {"odom_topic": "odom", "survey": tmp_path / "survey.db"}, *CONFIG)
    rig.start("mapper", {"landmark_map": site_map, "odom_topic": "odom"}, *CONFIG)
    rig.connect({"uwb/ranges": 1, "aruco_markers": 1, "wifi/scan": 1, "odom": 2})
    play(rig, drivers, survey, poses)
    rig.stop(collector)

    live = messages.fixes_at(survey.scan_t, poses)
    errors = np.linalg.norm(live.pose[:, :2] - drive.path[:, :2], axis=1)[50:]
    at_the_docks = drive.path[50:, 0] > 0.7 * SITE.extent
    assert max(errors[at_the_docks].mean(), errors[~at_the_docks].mean()) < 0.25
    assert evaluate_fixes(live, drive.path).yaw_error < 0.1

    recorded = read_survey(tmp_path / "survey.db")
    assert (set(recorded.sensors), len(recorded.value)) == (set(survey.sensors), len(survey.value))
    np.testing.assert_allclose(live.pose[50:], api.localize(site_map, recorded).pose[50:], atol=0.01)

    shown = {(marker.ns, marker.text): marker for marker in markers[-1].markers}
    colours = {(colour.r, colour.g) for colour in shown["landmarks", ""].colors}
    assert {(shown["kinds", kind].color.r, shown["kinds", kind].color.g) for kind in ("uwb", "tags", "wifi")} <= colours


def test_an_imu_tilts_the_pose_of_a_robot_with_no_odometry(rig, site_map):
    drive = api.simulate(replace(SITE, drive=1, scans=60))
    survey = stamped(renamed(drive.survey))
    drivers, imu = Drivers(rig.node, survey.sensors), rig.node.create_publisher(Imu, "imu/data", messages.RELIABLE)
    clouds, poses = rig.listen(PointCloud2, cloud.TOPIC), rig.listen(PoseWithCovarianceStamped, "landmark_pose")
    rig.start("collector", DRIVERS | {"odom_frame_id": "", "imu_topic": "imu/data"}, *CONFIG)
    rig.start("mapper", {"landmark_map": site_map, "odom_frame_id": ""}, *CONFIG)
    rig.connect({"uwb/ranges": 1, "aruco_markers": 1, "wifi/scan": 1, "imu/data": 1})
    for sent, (scan, yaw) in enumerate(zip(survey, drive.path[:, 3], strict=True)):
        messages.place(pose := Pose(), (0, 0, 0, yaw + 1), (0.04, -0.03))
        imu.publish(Imu(header=messages.header(scan.stamp, ""), orientation=pose.orientation))
        rig.idle(0.02)
        drivers.send_scan(scan)
        rig.wait(lambda: len(clouds) > sent, "the scan")  # noqa: B023
    rig.wait(lambda: poses and poses[-1].header.stamp == clouds[-1].header.stamp, "the last pose")
    last = pose_of(poses[-1])
    np.testing.assert_allclose(last[:2], drive.path[-1, :2], atol=0.7)
    np.testing.assert_allclose(angles(last[3:]), [0.04, -0.03, drive.path[-1, 3]], atol=0.15)
    np.testing.assert_allclose(angles(last[3:])[:2], [0.04, -0.03], atol=1e-6)

"""Messages with the fields that real drivers publish, and bags of them."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from landmark2vec_ros.sources.clock import split_seconds
from landmark2vec_ros.sources.collection import Collection
from landmark2vec_ros.sources.settings import CollectorSettings
from landmark2vec_ros.survey import Scan

CONFIGS = Path(__file__).resolve().parents[1] / "config" / "sensors"
HEADER = "std_msgs/Header header"
DEFINITIONS = {  # only the fields that matter here, separated by commas
    "wifi_interface/WifiList": f"{HEADER}, WifiMeasurement[] measurements",
    "wifi_interface/WifiMeasurement": f"{HEADER}, string bssid, uint8 rssi, float32 variance",
    "oasis_msgs/WiFiScanData": f"{HEADER}, WiFiStation[] stations",
    "oasis_msgs/WiFiStation": "uint8[] mac_address, string ssid, float32 dbm, uint32 age_ms",
    "wifi_localization/WifiState": f"{HEADER}, string[] macs, string[] ssids, int16[] strengths, int32[] ms",
    "rss/RssData": "uint64 time_start_ns, string[] mac_address, RssDatum[] data",
    "rss/RssDatum": "int8[] rss",
    "wireless_msgs/Connection": "string bssid, int16 signal_level, float32 link_quality, string link_quality_raw",
    "lunabot_msgs/BeaconScan": "builtin_interfaces/Time stamp, uint8 id, int8 rssi",
    "dwm1001_ros_interfaces/UWBMeas": "Anchor[] measurements",
    "dwm1001_ros_interfaces/Anchor": "string id, geometry_msgs/Point location, float32 dist",
    "gtec_msgs/Ranging": "int16 anchorId, int16 tagId, int32 range, float64 rss",
    "pozyx_ros_examples/DeviceRange": "uint32 timestamp, uint32 distance, int16 RSS",
    "nlink_parser/LinktrackNodeframe2": "uint8 id, LinktrackNode2[] nodes",
    "nlink_parser/LinktrackNode2": "uint8 role, uint8 id, float32 dis",
    "nlink_parser/LinktrackTagframe0": "uint8 id, float32[8] dis_arr",
    "mrpt_msgs/ObservationRangeBearing": f"{HEADER}, SingleRangeBearingObservation[] sensed_data",
    "mrpt_msgs/SingleRangeBearingObservation": "float64 range, float64 yaw, float64 pitch, int32 id",
    "apriltag_msgs/AprilTagDetectionArray": f"{HEADER}, AprilTagDetection[] detections",
    "apriltag_msgs/AprilTagDetection": "string family, int32 id, int32 hamming, Point centre, Point[4] corners",
    "apriltag_msgs/Point": "float64 x, float64 y",
    "fiducial_msgs/FiducialArray": f"{HEADER}, Fiducial[] fiducials",
    "fiducial_msgs/Fiducial": "int32 fiducial_id, "
    + ", ".join(f"float64 {axis}{n}" for n in range(4) for axis in "xy"),
    "ros2_aruco_interfaces/ArucoMarkers": f"{HEADER}, int64[] marker_ids, geometry_msgs/Pose[] poses",
    "aruco_opencv_msgs/ArucoDetection": f"{HEADER}, MarkerPose[] markers",
    "aruco_opencv_msgs/MarkerPose": "uint16 marker_id, geometry_msgs/Pose pose",
    "aruco_msgs/MarkerArray": f"{HEADER}, Marker[] markers",
    "aruco_msgs/Marker": f"{HEADER}, uint32 id, geometry_msgs/PoseWithCovariance pose",
    "cartographer_ros_msgs/LandmarkList": f"{HEADER}, LandmarkEntry[] landmarks",
    "cartographer_ros_msgs/OlderList": f"{HEADER}, LandmarkEntry[] landmark",
    "cartographer_ros_msgs/LandmarkEntry": "string id, geometry_msgs/Pose tracking_from_landmark_transform",
    "vision_msgs/Detection2DArray": f"{HEADER}, Detection2D[] detections",
    "vision_msgs/Detection2D": f"{HEADER}, ObjectHypothesisWithPose[] results, BoundingBox2D bbox, string id",
    "vision_msgs/BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "vision_msgs/Pose2D": "Point2D position, float64 theta",
    "vision_msgs/Point2D": "float64 x, float64 y",
    "vision_msgs/Detection3DArray": f"{HEADER}, Detection3D[] detections",
    "vision_msgs/Detection3D": f"{HEADER}, ObjectHypothesisWithPose[] results, BoundingBox3D bbox, string id",
    "vision_msgs/BoundingBox3D": "geometry_msgs/Pose center, geometry_msgs/Vector3 size",
    "vision_msgs/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/ObjectHypothesis": "string class_id, float64 score",
    "noetic_vision_msgs/Detection2DArray": f"{HEADER}, Detection2D[] detections",
    "noetic_vision_msgs/Detection2D": "Hypothesis[] results, BoundingBox2D bbox",
    "noetic_vision_msgs/BoundingBox2D": "geometry_msgs/Pose2D center, float64 size_x, float64 size_y",
    "noetic_vision_msgs/Hypothesis": "int64 id, float64 score",
}
OPTICAL = {"x": -0.5, "y": 0.5, "z": -0.5, "w": 0.5}
FOCAL, CX, CY = 600.0, 320.0, 240.0

STORE = get_typestore(Stores.ROS2_HUMBLE)
for _name, _text in DEFINITIONS.items():
    STORE.register(get_types_from_msg(_text.replace(", ", "\n"), _name.replace("/", "/msg/")))


def make(kind, /, **given):
    """A message whose other fields are zero. A dict stands for a nested message."""
    kind = kind if "/msg/" in kind else kind.replace("/", "/msg/")
    fields = dict(STORE.fielddefs[kind][1])
    assert given.keys() <= fields.keys()
    return STORE.types[kind](**{name: _field(shape, given.get(name)) for name, shape in fields.items()})


def _field(shape, value):
    node, detail = shape
    if node == Nodetype.NAME:
        return make(detail, **(value or {}))
    if node == Nodetype.BASE:
        return {"string": "", "float32": 0.0, "float64": 0.0}.get(detail[0], 0) if value is None else value
    item, length = detail
    items = [_field(item, each) for each in ([None] * length if value is None else value)]
    return np.array(items, item[1][0]) if item[0] == Nodetype.BASE and item[1][0] != "string" else items


def stamp(t):
    return dict(zip(("sec", "nanosec"), split_seconds(t), strict=True))


def header(t, frame=""):
    return {"stamp": stamp(t), "frame_id": frame}


def point(x, y, z=0.0):
    return {"x": x, "y": y, "z": z}


def about_z(yaw):
    return {"z": math.sin(yaw / 2), "w": math.cos(yaw / 2)}


def odometry(t, x, y, yaw, rotation=None, child="base_link"):
    pose = {"position": point(x, y), "orientation": rotation or about_z(yaw)}
    return make("nav_msgs/Odometry", header=header(t, "odom"), child_frame_id=child, pose={"pose": pose})


def tf(t, *links):
    """A TFMessage of (parent, child, position, rotation) links."""
    transforms = [
        {
            "header": header(t, parent),
            "child_frame_id": child,
            "transform": {"translation": point(*at), "rotation": turn},
        }
        for parent, child, at, turn in links
    ]
    return make("tf2_msgs/TFMessage", transforms=transforms)


def camera_info(frame):
    k, p = [FOCAL, 0, CX, 0, FOCAL, CY, 0, 0, 1], [FOCAL, 0, CX, 0, 0, FOCAL, CY, 0, 0, 0, 1, 0]
    return make("sensor_msgs/CameraInfo", header=header(0, frame), k=k, p=p, d=[0] * 5, distortion_model="plumb_bob")


def tag(number, x, y, z, size=0.16):
    """The detection of a tag that faces the image plane, with its centre at a point of the optical frame."""
    corners = [(x + across * size / 2, y + down * size / 2) for across, down in ((-1, 1), (1, 1), (1, -1), (-1, -1))]
    pixels = [{"x": CX + FOCAL * across / z, "y": CY + FOCAL * down / z} for across, down in corners]
    return {"family": "tag36h11", "id": number, "corners": pixels}


def collection_of(signal, source, **settings):
    """A collection with one source, on the topic `sensor` unless it names another."""
    flat = {f"sensor.{key}": value for key, value in {"topic": "sensor", **source}.items()}
    return Collection(CollectorSettings.from_parameters({"signal": signal, "sources": ["sensor"], **flat, **settings}))


def scans_of(events):
    return [event for event in events if isinstance(event, Scan)]


def values_of(scan):
    return dict(zip(scan.ids, scan.value.tolist(), strict=True))


def record(path, records, storage="MCAP", compression=None):
    """Write (time, topic, message) records to a bag."""
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(*compression)
    connections = {}
    with writer:
        for t, topic, message in records:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=STORE)
            writer.write(connections[topic], round(t * 1e9), STORE.serialize_cdr(message, message.__msgtype__))
    return path


def record_like_humble(path, records):
    """Write a db3 bag that holds no message definitions."""
    record(path, records, "SQLITE3")
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as db:
        db.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    return path


def write_package(folder, package):
    """Write a package's .msg files under a folder, as a source tree or a `share` folder has them."""
    (folder / package / "msg").mkdir(parents=True)
    for name, text in DEFINITIONS.items():
        if name.startswith(f"{package}/"):
            (folder / f"{name.replace('/', '/msg/')}.msg").write_text(text.replace(", ", "\n"))
    return folder

"""The collector's settings: what to listen to, and where in each message the readings are."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..errors import InputError
from ..limits import MAX_ID_BYTES
from ..settings import DEFAULT_SIGNAL, SIGNAL_NAMES, UNSET, Settings, setting
from ..survey import Sensor
from .units import UNITS

ROS_OWN = ("use_sim_time", "qos_overrides", "start_type_description_service")  # parameters that every node has
# The settings that may be lists, and how those join.
LISTS = {"where": " and ", "mount": " ", "intrinsics": " ", "distortion": " ", "imu_mount": " "}
MEASURES = ("value", "position", "corners", "box")


@dataclass(frozen=True)
class SourceSettings(Settings):
    """One topic, and the field paths to its readings."""

    name: str = ""
    topic: str = setting("", "topic to read; * stands for a part of the name that differs by landmark")
    signal: str = setting("", "what it measures (default: the collector's signal)", choices=("", *SIGNAL_NAMES))
    sensor: str = setting("", "the sensor's name, or $frame for one in each header's frame (default: the source's)")
    type: str = setting("", "message type (default: found on the graph or in the bag)")
    json: str = setting("", "field that holds JSON; the other paths then start inside it")
    id: str = setting("", "path to the landmark's id, $index, $topic, or text with paths in {braces}")
    landmark: str = setting("", "the id of every reading, for messages that name none")
    lowercase: bool = setting(False, "whether to bring ids to lower case")
    value: str = setting("", "path to the strength, range or size")
    position: str = setting("", "path to the landmark's x, y, z as the sensor sees it: gives range and bearing")
    corners: str = setting("", "path to a tag's four corners, px")
    box: str = setting("", "path to a vision_msgs bounding box, px")
    unit: str = setting("", "unit of the value or position (default: dBm, m or px)", choices=("", *UNITS))
    bearing: str = setting("", "path to the bearing, anticlockwise from the sensor's x axis")
    bearing_unit: str = setting("rad", "unit of the bearing", choices=("rad", "deg"))
    where: str = setting("", "comparisons that a reading must pass, joined by 'and'")
    stamp: str = setting("", "path to a time, integer ns or float s (default: header.stamp, stamp, or receive time)")
    age: str = setting("", "path to how long before the stamp the reading was taken")
    age_unit: str = setting("ms", "unit of the age", choices=("ms", "s"))
    max_age: float = setting(10.0, "readings older than this are dropped, s", low=0.0)
    windowed: bool = setting(False, "whether lists hold only part of what is heard, and are gathered over the window")
    frame: str = setting("", "the sensor's frame (default: header.frame_id)")
    mount: str = setting("", "x, y, z, roll, pitch, yaw of the sensor in the base frame, m and rad (default: from TF)")
    optical: bool = setting(False, "whether positions are in a camera's axes, with z ahead and y down")
    tag_size: float = setting(UNSET, "side of a tag's square, or height of what a box holds, m", low=1e-4)
    camera_info: str = setting("", "topic of the camera's sensor_msgs/CameraInfo")
    rectified: bool = setting(True, "whether pixels are those of the rectified image that CameraInfo describes")
    intrinsics: str = setting("", "fx, fy, cx, cy, px, in place of CameraInfo")
    distortion_model: str = setting(
        "plumb_bob", "lens model of `distortion`", choices=("plumb_bob", "rational_polynomial", "equidistant")
    )
    distortion: str = setting("", "distortion coefficients that go with `intrinsics`, in CameraInfo's order")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.topic:
            raise InputError("setting topic is missing; name the topic to read")
        if len((self.sensor or self.name).encode()) > MAX_ID_BYTES:
            raise InputError(f"the sensor's name is longer than {MAX_ID_BYTES} bytes; give a shorter one as sensor")
        if sum(bool(getattr(self, name)) for name in MEASURES) != 1:
            raise InputError(f"give exactly one of the settings {', '.join(MEASURES)}")
        if self.id and self.landmark:
            raise InputError("settings id and landmark are both given; keep one")
        if not (self.id or self.landmark or "*" in self.topic):
            raise InputError("setting id is missing; give the path to the id, or one id for all readings as landmark")

    @classmethod
    def from_parameters(cls, name: str, values: Mapping[str, Any]) -> SourceSettings:
        """The source of this name, from its own parameters."""
        try:
            return cls.from_mapping({**_joined(values), "name": name})
        except InputError as error:
            raise InputError(f"source {name}: {error}") from None

    def numbers(self, name: str, *counts: int) -> list[float]:
        """The numbers of a list setting, of which there must be one of `counts`."""
        return numbers_in(f"{self.name}.{name}", getattr(self, name), *counts)


@dataclass(frozen=True)
class MotionSettings(Settings):
    """Where the robot's odometry comes from."""

    odom_frame_id: str = setting("odom", "frame of the odometry in TF; empty for a robot that has none")
    base_frame_id: str = setting("base_link", "frame of the robot")
    odom_topic: str = setting("", "topic of nav_msgs/Odometry, or of stamped poses, to use in place of TF")
    odom_up: str = setting("z", "axis of the odometry's fixed frame that points up", choices=("z", "-z", "y", "-y"))
    odom_forward: str = setting(
        "auto",
        "axis of the odometry's moving frame that points ahead (auto: z if that lies level, as a camera's, else x)",
        choices=("auto", "x", "-x", "y", "-y", "z", "-z"),
    )

    @property
    def has_odometry(self) -> bool:
        return bool(self.odom_topic or self.odom_frame_id)


@dataclass(frozen=True)
class CollectorSettings(MotionSettings):
    """Everything that the collector, or a bag's reader, needs to turn messages into a survey."""

    signal: str = setting(DEFAULT_SIGNAL, "what a source measures, unless it says otherwise", choices=SIGNAL_NAMES)
    survey: str = setting("", "survey database to append to (default: record nothing)")
    window: float = setting(
        UNSET, "time over which single readings form a scan, s (default: 1 for rss, else 0.5)", low=0.0
    )
    pose_frame: str = setting("", "TF frame in which the robot's pose is known, such as a finished SLAM map's")
    pose_topic: str = setting("", "topic of known poses: PoseStamped, PoseWithCovarianceStamped or Odometry")
    imu_topic: str = setting("", "topic of a sensor_msgs/Imu whose orientation gives the base's tilt and heading")
    imu_mount: str = setting("", "roll, pitch, yaw of the IMU in the base frame, rad (default: from TF)")
    sources: tuple[SourceSettings, ...] = ()

    def sensor_of(self, source: SourceSettings) -> Sensor:
        """Sources that each read one `landmark` are the parts of one unnamed sensor, if there are several."""
        signal = source.signal or self.signal
        parts = [other for other in self.sources if other.landmark and (other.signal or self.signal) == signal]
        return Sensor(source.sensor or ("" if source.landmark and len(parts) > 1 else source.name), signal)

    @classmethod
    def from_parameters(cls, flat: Mapping[str, Any]) -> CollectorSettings:
        """Build from ROS parameters with dotted names, where `sources` lists the groups that describe a source."""
        names = flat.get("sources") or []
        groups: dict[str, dict[str, Any]] = {str(name): {} for name in ([names] if isinstance(names, str) else names)}
        own = {}
        for key, value in flat.items():
            group, _, rest = key.partition(".")
            if rest and group in groups:
                groups[group][rest] = value
            elif not rest and group not in (*ROS_OWN, "sources"):
                own[key] = value
            elif rest and group not in ROS_OWN and not groups:
                raise InputError(f"setting {key} belongs to no source; add `sources: [{group}]`")
        if clash := set(groups) & {spec.name for spec in fields(cls)}:
            raise InputError(f"a source may not be called {clash.pop()}, which is a setting; rename it")
        sources = tuple(SourceSettings.from_parameters(name, values) for name, values in groups.items())
        settings = cls.from_mapping({**_joined(own), "sources": sources})
        if settings.pose_frame and settings.pose_topic:
            raise InputError("settings pose_frame and pose_topic are both given; keep one")
        return settings


def numbers_in(name: str, text: str, *counts: int) -> list[float]:
    """The numbers in the text of a list setting, of which there must be one of `counts`."""
    try:
        numbers = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        numbers = [math.nan]
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise InputError(f"setting {name} is {text!r}; give {' or '.join(map(str, counts))} numbers")
    return numbers


def _joined(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: LISTS[key].join(map(str, value)) if _is_list(key, value) else value for key, value in values.items()}


def _is_list(key: str, value: Any) -> bool:
    return key in LISTS and not isinstance(value, str) and hasattr(value, "__iter__")

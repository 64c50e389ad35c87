"""The package's values as ROS messages, and the qualities of service that they travel with."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from ..arrays import Floats
from ..localization.fix import FIX, NO_FIX, TRACKING, UNKNOWN_YAW_VARIANCE, Fix, Fixes
from ..sources import cloud
from ..sources.clock import seconds, split_seconds
from ..sources.motion import pose_of
from ..sources.rigid import Rigid, angles, from_euler
from ..survey import Scan

try:
    from tf2_msgs.msg import TFMessage as TFMessage
except ModuleNotFoundError:
    TFMessage = None
NO_TF = "tf2_msgs is not installed, so TF is off"

DEPTH = 1000  # messages queued, so that a burst or a busy processor loses none
SENSOR = QoSProfile(depth=DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)  # hears reliable publishers too
RELIABLE = QoSProfile(depth=DEPTH)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # a message from each of many publishers

CLOUD_FIELDS = {
    layout: [PointField(name=n, offset=offset, datatype=kind, count=size) for n, offset, kind, size in layout.fields]
    for layout in (cloud.PLAIN, cloud.TURNED)
}
TILT_VARIANCE = 0.03**2  # rad², of a roll or pitch that odometry or an IMU gives
FIX_AXES = np.ix_([0, 1, 2, 5], [0, 1, 2, 5])  # where x, y, z and yaw are in a ROS covariance


def header(t: float, frame_id: str) -> Header:
    sec, nanosec = split_seconds(t)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame_id)


def measurements(scan: Scan, signal: str, frame_id: str) -> PointCloud2:
    count, (layout, data) = len(scan.ids), cloud.pack(scan, signal)
    message = PointCloud2(header=header(scan.stamp, frame_id), height=1, width=count)
    message.fields, message.point_step, message.row_step = CLOUD_FIELDS[layout], layout.point_step, len(data)
    message.data = array("B", data)
    return message


def pose_with_covariance(fix: Fix, frame_id: str) -> PoseWithCovarianceStamped:
    """A fix that has a position. An angle that it lacks is zero, with the variance of one that could be anything."""
    message = PoseWithCovarianceStamped(header=header(fix.t, frame_id))
    x, y, z, yaw = fix.pose.tolist()
    tilted = not math.isnan(sum(fix.tilt))
    place(message.pose.pose, (x, y, z, 0.0 if math.isnan(yaw) else yaw), fix.tilt if tilted else (0.0, 0.0))
    covariance = message.pose.covariance.reshape(6, 6)
    covariance[FIX_AXES] = (fix.covariance + fix.covariance.T) / 2
    covariance[3, 3] = covariance[4, 4] = TILT_VARIANCE if tilted else UNKNOWN_YAW_VARIANCE
    return message


def fixes_at(scan_t: Floats, poses: Sequence[PoseWithCovarianceStamped]) -> Fixes:
    """The published poses as a fix for each of S scans, matched by stamp: the inverse of `pose_with_covariance`."""
    count = len(scan_t)
    pose, covariance, status = np.full((count, 4), np.nan), np.full((count, 4, 4), np.nan), [NO_FIX] * count
    tilt = np.full((count, 2), np.nan)
    for message in poses:
        row = int(np.searchsorted(scan_t, seconds(message.header.stamp) - 1e-6))
        covariance[row] = np.reshape(message.pose.covariance, (6, 6))[FIX_AXES]
        rigid, has_heading = pose_of(message), covariance[row, 3, 3] < UNKNOWN_YAW_VARIANCE
        if rigid is not None:
            roll, pitch, yaw = angles(rigid[3:])
            pose[row] = *rigid[:3], yaw if has_heading else np.nan
            tilt[row] = (roll, pitch) if message.pose.covariance[21] < UNKNOWN_YAW_VARIANCE else np.nan
            status[row] = TRACKING if has_heading else FIX
    return Fixes(scan_t, pose, covariance, np.array(status), tilt=tilt if np.isfinite(tilt).any() else None)


def odometry(t: float, pose: Rigid, parent: str = "odom", child: str = "base_link") -> Odometry:
    message = Odometry(header=header(t, parent), child_frame_id=child)
    _fill(message.pose.pose.position, message.pose.pose.orientation, pose)
    return message


def transform(t: float, pose: Rigid, parent: str, child: str) -> Any:
    """A TFMessage with one pose."""
    stamped = TransformStamped(header=header(t, parent), child_frame_id=child)
    _fill(stamped.transform.translation, stamped.transform.rotation, pose)
    return TFMessage(transforms=[stamped])


def place(message: Pose, pose: Sequence[float], tilt: tuple[float, float] = (0.0, 0.0)) -> None:
    """Write x, y, z and yaw, and roll and pitch, into a Pose."""
    x, y, z, yaw = pose
    _fill(message.position, message.orientation, from_euler(x, y, z, *tilt, yaw))


def _fill(position: Any, rotation: Any, pose: Rigid) -> None:
    position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w = map(float, pose)

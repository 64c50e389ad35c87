"""A robot that talks straight to the mapper: measurements, odometry and TF in; poses and transforms out."""

from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from sensor_msgs.msg import PointCloud2

from benchmarks.replay import play, stamped
from landmark2vec_ros import api
from landmark2vec_ros.localization.fix import LOST
from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.driver import Driver
from landmark2vec_ros.sources import cloud
from landmark2vec_ros.sources.motion import pose_of
from landmark2vec_ros.sources.rigid import from_message, heading


class Robot(Driver):
    def __init__(self, rig, drive, landmark_map, *, tf=False, **parameters):
        super().__init__(rig.node, drive.survey.sensors, tf=tf)
        self.rig, self.survey, self.path = rig, stamped(drive.survey), drive.path
        self.clouds = rig.node.create_publisher(PointCloud2, cloud.TOPIC, messages.RELIABLE)
        self.poses = rig.listen(PoseWithCovarianceStamped, "landmark_pose")
        self.transforms = rig.listen(messages.TFMessage, "/tf") if messages.TFMessage else []
        parameters = {"landmark_map": landmark_map, "odom_topic": "" if tf else "odom"} | parameters
        self.mapper = rig.start("mapper", parameters)
        rig.connect({cloud.TOPIC: 1, "odom": bool(parameters["odom_topic"]), "/tf": 2 * tf})

    def send_scan(self, scan):
        self.clouds.publish(messages.measurements(scan, self.survey.signal, "base_link"))

    def drive(self, first, last):
        """Play these scans, and return the last pose: x, y, yaw."""
        self.poses.clear()
        play(self.rig, self, self.survey.take(np.arange(first, last)), self.poses)
        return planar(pose_of(self.poses[-1]))

    def get_lost(self, row, landmark_map):
        """Drive on from a scan while hearing those of another place, up to the first fix that says "lost"."""
        rows = np.arange(len(self.survey))
        heard = self.survey.take(np.where(rows < row, rows, (rows + 40) % len(rows)))
        self.survey = replace(heard, scan_t=self.survey.scan_t, t=self.survey.t)
        self.drive(row, api.localize(landmark_map, self.survey).status.tolist().index(LOST) + 1)

    def error(self, row):
        """How far the last pose is from the true one at a scan."""
        return np.linalg.norm(planar(pose_of(self.poses[-1]))[:2] - self.path[row, :2])

    def corrections(self, seconds=0.5):
        """The transforms from `map` that come in a while, once those under way have passed."""
        self.rig.idle(0.3)
        self.transforms.clear()
        self.rig.idle(seconds)
        return self.broadcast()

    def broadcast(self):
        return [one for message in self.transforms for one in message.transforms if one.header.frame_id == "map"]

    def correction(self):
        """A fresh map → odom: x, y, yaw."""
        self.corrections(0)
        self.rig.wait(self.broadcast, "map → odom")
        transform = self.broadcast()[-1].transform
        return planar(from_message(transform.translation, transform.rotation))


def planar(rigid):
    return np.array([*rigid[:2], heading(rigid)])

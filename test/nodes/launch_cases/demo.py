"""demo.launch.py, with a map of the simulated site in its true frame."""

import math
import unittest

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nodes.launch_cases.common import TestShutdown, describe_test  # noqa: F401


def generate_test_description():
    return describe_test("demo", own_domain=True)


class TestDemo(unittest.TestCase):
    def test_the_pose_follows_the_true_one(self, rig):
        poses, truths = rig.listen(PoseWithCovarianceStamped, "landmark_pose"), rig.listen(PoseStamped, "true_pose")
        rig.wait(lambda: len(poses) >= 20, "poses")
        rig.idle(0.5)
        pose = poses[19]
        true = next(truth.pose.position for truth in truths if truth.header.stamp == pose.header.stamp)
        found = pose.pose.pose.position
        assert math.hypot(found.x - true.x, found.y - true.y) < 0.5

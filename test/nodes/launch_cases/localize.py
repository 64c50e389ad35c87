"""localize.launch.py, with a bag of 5 scans a second, from 1 s on."""

import unittest

from geometry_msgs.msg import PoseWithCovarianceStamped
from nodes.launch_cases.common import TestShutdown, describe_test  # noqa: F401

from landmark2vec_ros.sources.clock import seconds


def generate_test_description():
    return describe_test("localize")


class TestLocalize(unittest.TestCase):
    def test_every_scan_from_the_first_gets_a_pose_on_the_bags_clock(self, rig):
        poses = rig.listen(PoseWithCovarianceStamped, "landmark_pose")
        rig.wait(lambda: len(poses) >= 10, "poses")
        assert [round(5 * seconds(pose.header.stamp)) for pose in poses[:10]] == list(range(5, 15))
        rig.status("mapper: localization", "tracking")
        assert rig.reports[-1].header.stamp.sec < 100

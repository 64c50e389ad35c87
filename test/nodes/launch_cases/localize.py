"""localize.launch.py, with a bag of 25 scans that begin at 1 s."""

import unittest

from geometry_msgs.msg import PoseWithCovarianceStamped
from nodes.launch_cases.common import TestShutdown, describe_test  # noqa: F401
from nodes.probe import values


def generate_test_description():
    return describe_test("localize")


class TestLocalize(unittest.TestCase):
    def test_every_scan_gets_a_pose_on_the_bags_clock(self, rig, proc_info):
        poses = rig.listen(PoseWithCovarianceStamped, "landmark_pose")
        rig.wait(lambda: len(poses) == 25, "a pose for each scan")
        assert poses[0].header.stamp.sec == 1
        assert values(rig.status("mapper: localization", "tracking"))["scans"] == "25"
        assert rig.reports[-1].header.stamp.sec < 100
        proc_info.assertWaitForShutdown("player", timeout=30)

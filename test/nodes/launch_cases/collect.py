"""collect.launch.py, with namespace:=robot."""

import unittest

from nodes.launch_cases.common import TestShutdown, describe_test  # noqa: F401
from sensor_msgs.msg import PointCloud2


def generate_test_description():
    return describe_test("collect")


class TestCollect(unittest.TestCase):
    def test_a_drivers_readings_become_measurements_and_are_recorded(self, rig):
        clouds = rig.listen(PointCloud2, "/robot/landmark_measurements")
        rig.start("simulator", {"signal": "range", "landmarks": 6}, "-r", "__ns:=/robot")
        rig.wait(lambda: len(clouds) >= 5, "measurements")
        assert clouds[-1].width == 6
        assert rig.status("robot/collector: survey").message == "recording"

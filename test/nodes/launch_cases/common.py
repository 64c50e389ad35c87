"""What the launch_testing cases share."""

import atexit
import os
import sys
import unittest

import launch_testing.actions
import launch_testing.asserts
from ament_index_python.packages import get_package_share_directory
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from nodes.probe import Probe

from launch import LaunchDescription


def describe_test(name, *, own_domain=False):
    """An installed launch file with the command line's arguments, and a rig on its network as the context."""
    rig = Probe()
    atexit.register(rig.close)
    arguments = [argument.split(":=", 1) for argument in sys.argv if ":=" in argument]
    if own_domain:
        arguments.append(["domain_id", str(rig.domain)])
    else:
        os.environ["ROS_DOMAIN_ID"] = str(rig.domain)
    source = PythonLaunchDescriptionSource(f"{get_package_share_directory('landmark2vec_ros')}/launch/{name}.launch.py")
    included = IncludeLaunchDescription(source, launch_arguments=arguments)
    return LaunchDescription([included, launch_testing.actions.ReadyToTest()]), {"rig": rig}


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_every_node_ends_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info, process="_node", strict_proc_matching=False)

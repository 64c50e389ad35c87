"""Record a survey: ros2 launch landmark2vec_ros collect.launch.py config:=robot.yaml survey:=office.db"""

from landmark2vec_ros.nodes.launching import describe, system
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(lambda arguments: system(arguments, "collector"), config=None, survey="")

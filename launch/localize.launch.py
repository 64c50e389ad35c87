"""Localize on a map: ros2 launch landmark2vec_ros localize.launch.py config:=robot.yaml landmark_map:=office_map"""

from landmark2vec_ros.nodes.launching import describe, system
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe(lambda arguments: system(arguments, "collector", "mapper"), config=None, landmark_map="", survey="")

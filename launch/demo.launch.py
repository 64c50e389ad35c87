"""Localize a simulated robot: ros2 launch landmark2vec_ros demo.launch.py rviz:=true

With no `landmark_map`, it uses that of `landmark2vec demo`, and runs that command first if there is none.
"""

from pathlib import Path
from typing import Any

from launch.actions import ExecuteProcess, LogInfo, SetEnvironmentVariable, UnsetEnvironmentVariable
from launch_ros.substitutions import ExecutableInPackage

from landmark2vec_ros.nodes import loopback
from landmark2vec_ros.nodes.launching import PACKAGE, Arguments, describe, shipped, system
from launch import LaunchDescription

DEMO_MAP = Path("demo_output/map")


def actions(arguments: Arguments) -> list[Any]:
    variables = loopback.variables() | {"ROS_DOMAIN_ID": arguments["domain_id"]}
    return [
        *map(UnsetEnvironmentVariable, loopback.TO_UNSET),
        *(SetEnvironmentVariable(name, value) for name, value in variables.items()),
        LogInfo(msg=f"To watch from another terminal: export ROS_DOMAIN_ID={arguments['domain_id']}"),
        *nodes_once_mapped(arguments),
    ]


def nodes_once_mapped(arguments: Arguments) -> list[Any]:
    names = ["collector", "mapper", *([] if arguments["bag"] else ["simulator"])]
    mapped = {**arguments, "landmark_map": arguments["landmark_map"] or str(DEMO_MAP)}
    if arguments["landmark_map"] or DEMO_MAP.is_dir():
        return system(mapped, *names)
    command = [ExecutableInPackage("landmark2vec", PACKAGE), "demo", "-o", str(DEMO_MAP.parent)]
    return [
        ExecuteProcess(
            cmd=command, output="screen", on_exit=lambda event, _: None if event.returncode else system(mapped, *names)
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return describe(
        actions, config=shipped("demo.yaml"), landmark_map="", survey="", domain_id=str(loopback.DEMO_DOMAIN)
    )

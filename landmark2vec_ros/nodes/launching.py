"""What the launch files share: their arguments, and the nodes, bag player and RViz that follow from those."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessIO
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

from ..storage.config_file import read_parameters
from .base import READY

PACKAGE = "landmark2vec_ros"
DISCOVERY_TIME = 2  # s from the player's advertising its topics to its first message
ARGUMENTS = {
    "config": "parameter file of the nodes",
    "survey": "database to append the readings to (default: the config's)",
    "landmark_map": "map folder made by `landmark2vec train` (default: the config's)",
    "bag": "recording to play in place of the robot; implies use_sim_time",
    "rviz": "whether to start RViz",
    "namespace": "namespace of the nodes and their topics",
    "domain_id": "ROS_DOMAIN_ID of the demo, which also stays on 127.0.0.1 so that it cannot reach a real robot",
    "use_sim_time": "whether to take the time from /clock",
}
COMMON = {"bag": "", "rviz": "false", "namespace": "", "use_sim_time": "false"}

Arguments = Mapping[str, str]


def shipped(name: str) -> str:
    """The path of an installed file of config/."""
    return str(Path(get_package_share_directory(PACKAGE)) / "config" / name)


def describe(actions: Callable[[Arguments], list[Any]], **defaults: str | None) -> LaunchDescription:
    """A launch file with the common arguments and these; one whose default is None is required."""
    defaults = {**defaults, **{name: value for name, value in COMMON.items() if name not in defaults}}
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=ARGUMENTS[name])
        for name, default in defaults.items()
    ]
    resolve = OpaqueFunction(function=lambda context: actions({n: context.launch_configurations[n] for n in defaults}))
    return LaunchDescription([*declarations, resolve])


def system(arguments: Arguments, *names: str) -> list[Any]:
    """The named nodes, RViz if asked for, and the bag's player once they all listen."""
    if not Path(arguments["config"]).is_file():
        raise FileNotFoundError(f"config {arguments['config']} is not a file; give the path of a parameter file")
    nodes = [_node(name, arguments) for name in names]
    player = [_player(arguments["bag"], nodes)] if arguments["bag"] else []
    return [*player, *nodes, *([_rviz(arguments)] if _is_true(arguments["rviz"]) else [])]


def _node(name: str, arguments: Arguments) -> Node:
    """A node whose exit ends the launch. The arguments that were given override its parameters in the config."""
    own = {"collector": "survey", "mapper": "landmark_map"}.get(name, "")
    overrides = {own: ParameterValue(arguments[own], value_type=str)} if arguments.get(own) else {}
    return Node(
        package=PACKAGE,
        executable=f"{name}_node",
        name=name,
        namespace=arguments["namespace"] or None,
        parameters=[arguments["config"], overrides | _clock(arguments)],
        output="screen",
        on_exit=Shutdown(),
    )


def _player(bag: str, nodes: list[Node]) -> RegisterEventHandler:
    waiting = set(nodes)

    def play_when_ready(event: Any) -> ExecuteProcess | None:
        if event.action not in waiting or f"]: {READY}".encode() not in event.text:
            return None
        waiting.remove(event.action)
        command = ["ros2", "bag", "play", bag, "--clock", "100", "--delay", str(DISCOVERY_TIME)]
        return None if waiting else ExecuteProcess(cmd=command, name="player", output="screen")

    return RegisterEventHandler(OnProcessIO(on_stdout=play_when_ready, on_stderr=play_when_ready))


def _rviz(arguments: Arguments) -> Node:
    """RViz, fixed to the frame that the mapper draws in, or without a mapper to the robot's own."""
    if "landmark_map" in arguments:
        mapper = read_parameters(Path(arguments["config"]), "mapper")
        folder = Path(arguments["landmark_map"] or mapper.get("landmark_map", "")).expanduser()
        frame = mapper.get("global_frame_id") or yaml.safe_load((folder / "landmark_map.yaml").read_bytes())["frame_id"]
    else:
        frame = read_parameters(Path(arguments["config"]), "collector").get("odom_frame_id", "odom")
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=arguments["namespace"] or None,
        arguments=["--display-config", shipped("landmarks.rviz"), "--fixed-frame", frame],
        parameters=[_clock(arguments)],
    )


def _clock(arguments: Arguments) -> dict[str, Any]:
    return {"use_sim_time": bool(arguments["bag"]) or _is_true(arguments["use_sim_time"])}


def _is_true(argument: str) -> bool:
    return argument.lower() in ("true", "1")

"""What the launch files share: their arguments, and the nodes, bag player and RViz that follow from those."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnProcessIO
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

from ..storage.config_file import read_parameters
from .__main__ import READY

PACKAGE = "landmark2vec_ros"
GRACE = 3.0  # s for the nodes to find the player's topics before a bag, and to empty their queues after it
ARGUMENTS = {
    "config": "parameter file of the nodes",
    "survey": "database to append the readings to (default: the config's)",
    "landmark_map": "map folder made by `landmark2vec train` (default: the config's)",
    "bag": "recording to play in place of the robot; implies use_sim_time",
    "rviz": "whether to start RViz",
    "namespace": "namespace of the nodes and their topics",
    "domain_id": "ROS_DOMAIN_ID of the demo, which also stays on 127.0.0.1 so that it cannot reach a real robot",
    "use_sim_time": "whether to take the time from /clock (default: the config's)",
}
COMMON = {"bag": "", "rviz": "false", "namespace": "", "use_sim_time": ""}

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
    if arguments["bag"] and not Path(arguments["bag"]).exists():
        raise FileNotFoundError(f"bag {arguments['bag']} does not exist; give the path of a recording")
    nodes = [_node(name, arguments) for name in names]
    player = [_player(arguments, nodes)] if arguments["bag"] else []
    return [*player, *nodes, *([_rviz(arguments)] if _is_true(arguments["rviz"]) else [])]


def _node(name: str, arguments: Arguments) -> Node:
    """A node, whose parameters in the config are overridden by the arguments that were given."""
    own = {"collector": "survey", "mapper": "landmark_map"}.get(name, "")
    overrides = {own: ParameterValue(arguments[own], value_type=str)} if arguments.get(own) else {}
    return Node(
        package=PACKAGE,
        executable=f"{name}_node",
        name=name,
        namespace=arguments["namespace"],
        parameters=[arguments["config"], overrides | _clock(arguments)],
        output="screen",
    )


def _player(arguments: Arguments, nodes: list[Node]) -> RegisterEventHandler:
    """Plays the bag once every node has logged that it is ready. Its end ends the launch, unless RViz is open."""
    waiting = set(nodes)
    player = ExecuteProcess(
        cmd=["ros2", "bag", "play", arguments["bag"], "--clock", "100", "--delay", str(GRACE)],
        name="player",
        output="screen",
        on_exit=[] if _is_true(arguments["rviz"]) else [TimerAction(period=GRACE, actions=[Shutdown()])],
    )

    def play_when_ready(event: Any) -> ExecuteProcess | None:
        if event.action not in waiting or f"]: {READY}".encode() not in event.text:
            return None
        waiting.remove(event.action)
        return None if waiting else player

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
        namespace=arguments["namespace"],
        arguments=["--display-config", shipped("landmarks.rviz"), "--fixed-frame", frame],
        parameters=[_clock(arguments)],
    )


def _clock(arguments: Arguments) -> dict[str, Any]:
    simulated = "true" if arguments["bag"] else arguments["use_sim_time"]
    return {"use_sim_time": _is_true(simulated)} if simulated else {}


def _is_true(argument: str) -> bool:
    return argument.lower() in ("true", "1")

"""The nodes' executables, and `python -m landmark2vec_ros.nodes NAME`. Nothing heavy is imported before they start."""

from __future__ import annotations

import importlib
import re
import signal
import sys
from functools import partial
from itertools import pairwise

from ..errors import InputError, Landmark2VecError, missing_dependency

READY = "ready"  # the log line that launch files wait for
SIGNALS = (signal.SIGINT, signal.SIGTERM)
USAGE = """usage: {name}_node [--ros-args [--params-file YAML] [-p NAME:=VALUE]... [-r FROM:=TO]...]

Runs the {name} until Ctrl-C. It reads the section /**/{name} of a parameter file.
docs/nodes.md lists its parameters and topics; while it runs, so does `ros2 param list`."""


def run(name: str) -> int:
    """Run a node until SIGINT or SIGTERM, and return the exit status.

    A signal is only noted, so it never cuts a callback short and the node closes with ROS still up.
    """
    if {"-h", "--help"}.intersection(sys.argv[1:]):
        print(USAGE.format(name=name))
        return 0
    signalled: list[int] = []
    for number in SIGNALS:
        signal.signal(number, lambda received, _: signalled.append(received))
    try:
        _spin(name, signalled)
    except ModuleNotFoundError as error:
        module = error.name or ""
        of_ros = module == "rclpy" or module.endswith(("_msgs", "_srvs", "_interfaces"))
        problem = (
            f"{sys.executable} cannot import {module}; source ROS 2" if of_ros else str(missing_dependency(module))
        )
    except (Landmark2VecError, OSError) as error:
        problem = str(error)
    else:
        return 0
    finally:
        for number in SIGNALS:  # a terminal and a launch file each send one, and Python drops handlers as it exits
            signal.signal(number, signal.SIG_IGN)
    print(f"{name}: {problem}", file=sys.stderr)
    return 1


def _start_ros() -> None:
    """Start rclpy with the command line. Its parameter files are read first, as ROS says little of what is wrong."""
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from ..storage.config_file import read_sections

    for option, path in pairwise(sys.argv):
        if option == "--params-file":
            read_sections(path)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # the base of rclpy's own errors
        cause = " ".join(re.sub(r", at \S+:\d+", "", str(error)).split())
        raise InputError(f"ROS cannot start ({cause}); check the arguments and the parameter file") from error


def _spin(name: str, signalled: list[int]) -> None:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    make_node = getattr(importlib.import_module(f"{__package__}.{name}"), name.capitalize())
    _start_ros()
    try:
        node, executor = make_node(), SingleThreadedExecutor()
        executor.add_node(node)
        node.get_logger().info(READY)
        try:
            while not signalled:
                executor.spin_once()
        finally:
            node.close()
            node.destroy_node()
    finally:
        rclpy.shutdown()


collector, mapper, simulator, wifi = (partial(run, name) for name in ("collector", "mapper", "simulator", "wifi"))

if __name__ == "__main__":
    sys.exit(run(sys.argv[1]))

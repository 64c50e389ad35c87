"""Real nodes in processes of their own, on a private loopback network: for the demo, the tests and the benchmarks."""

from __future__ import annotations

import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from ..errors import Landmark2VecError
from . import loopback, messages
from .base import connections

PATIENCE = 60.0  # s
HOME = Path(__file__).parents[2]  # of the processes, so that `python -m` finds this very package


class RigError(Landmark2VecError):
    """The rig cannot go on, as when a node has died."""


class RigTimeout(RigError):
    """What was waited for did not happen."""


@dataclass(frozen=True)
class Running:
    """A started process."""

    process: subprocess.Popen[bytes]
    log_file: Path
    is_node: bool  # one of this package's, which publishes diagnostics

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


class Rig(ExitStack):
    """A node in this process that talks to those it starts. Leaving the `with` block ends them all.

    Fast DDS reads its profile from the environment, so a rig changes that of the whole process.
    """

    def __init__(self) -> None:
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="landmark2vec-")))
        self._running: list[Running] = []
        self._started = 0
        self.callback(self._kill_all)
        for name in loopback.TO_UNSET:
            os.environ.pop(name, None)
        os.environ.update(loopback.variables())
        self.domain = domain = self._claim_domain()
        self.environment = {**os.environ, "ROS_DOMAIN_ID": str(domain), "ROS_LOG_DIR": str(self._folder)}
        context = rclpy.Context()
        rclpy.init(args=[], context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO)
        self.callback(context.try_shutdown)
        self.node = rclpy.create_node("rig", context=context, enable_rosout=False, start_parameter_services=False)
        self.callback(self.node.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)
        self.callback(self._executor.shutdown)
        self.reports = self.listen(DiagnosticArray, "/diagnostics")

    def start(self, name: str, parameters: Mapping[str, Any], *ros_arguments: str) -> Running:
        """Start the collector, mapper, simulator or wifi node. `parameters` override any file in the arguments."""
        if parameters:
            plain = {
                key: str(value.absolute()) if isinstance(value, Path) else value for key, value in parameters.items()
            }
            file = self._folder / f"{self._started}.yaml"
            file.write_text(yaml.safe_dump({f"/**/{name}": {"ros__parameters": plain}}))
            ros_arguments += ("--params-file", str(file))
        return self.run([sys.executable, "-m", str(__package__), name, "--ros-args", *ros_arguments], is_node=True)

    def run(self, command: Sequence[str], *, is_node: bool = False) -> Running:
        """Start any command on this network."""
        log_file = self._folder / f"{self._started}.log"
        self._started += 1
        with log_file.open("wb") as log:
            process = subprocess.Popen(
                command, cwd=HOME, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._running.append(Running(process, log_file, is_node))
        return self._running[-1]

    def stop(self, running: Running, how: signal.Signals | None = signal.SIGINT) -> int:
        """Send a process a signal, unless `how` is None, and return its exit status."""
        if how is not None:
            running.process.send_signal(how)
        status = running.process.wait(PATIENCE)
        self._running.remove(running)
        return status

    def listen(self, kind: Any, topic: str, qos: Any = messages.RELIABLE) -> list[Any]:
        """A list that a topic's messages are appended to while the rig waits."""
        heard: list[Any] = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(message), qos)
        return heard

    def connect(self, subscribers: Mapping[str, int]) -> None:
        """Wait until each topic has that many subscribers, and every started node has discovered all that the rig has.

        DDS drops what is sent before then.
        """

        def discovered() -> bool:
            seen = {s.name: s.values for report in self.reports for s in report.status if s.name.endswith(": topics")}
            agree = all(pair.value == connections(self.node, pair.key) for pairs in seen.values() for pair in pairs)
            return agree and len(seen) >= sum(running.is_node for running in self._running)

        self.wait(
            lambda: all(self.node.count_subscribers(topic) >= count for topic, count in subscribers.items()),
            f"subscribers of {', '.join(subscribers)}",
        )
        self.reports.clear()
        self.wait(discovered, "the nodes to discover one another")

    def wait(self, done: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
        """Take in messages until `done()` is true."""
        deadline = time.monotonic() + patience
        while not done():
            if time.monotonic() > deadline:
                logs = " ".join(running.log[-500:] for running in self._running)
                raise RigTimeout(
                    f"waited {patience:.0f} s in vain for {what}; the nodes said: {' '.join(logs.split())}"
                )
            for running in self._running:
                if running.process.poll():
                    raise RigError(f"a node ended while waiting for {what}: {' '.join(running.log[-2000:].split())}")
            self._executor.spin_once(timeout_sec=min(patience, 0.02))

    def idle(self, seconds: float) -> None:
        """Take in messages for a while."""
        with suppress(RigTimeout):
            self.wait(lambda: False, "time to pass", seconds)

    def _claim_domain(self) -> int:
        """A domain that no other rig has. The claim is a bound port, which ends with this process."""
        claim = self.enter_context(socket.socket())
        for domain in random.sample(loopback.DOMAINS, len(loopback.DOMAINS)):
            if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
                with suppress(OSError):
                    claim.bind(("127.0.0.1", 7400 + 250 * domain))
                    return domain
        raise RigError("every private ROS domain is in use; let another demo or test finish")

    def _kill_all(self) -> None:
        for running in self._running:
            running.process.kill()
            running.process.wait()

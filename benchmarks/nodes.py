"""The nodes: delay beside two empty ones, throughput, start-up and memory. Linux only.

The environment variable VECTORS sets how many vectors the memory is measured after.
"""

from __future__ import annotations

import itertools
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from landmark2vec_ros import api
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import Simulation
from landmark2vec_ros.sources import simulated

from .harness import Row, Unavailable

if not find_spec("rclpy"):
    raise Unavailable("rclpy is not installed")

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from landmark2vec_ros.nodes import messages
from landmark2vec_ros.nodes.driver import Driver
from landmark2vec_ros.nodes.rig import Rig, RigTimeout, Running

RELAY = """
import sys, rclpy
from std_msgs.msg import String
rclpy.init()
node = rclpy.create_node(sys.argv[2])
publisher = node.create_publisher(String, sys.argv[2], 1000)
node.create_subscription(String, sys.argv[1], lambda message: publisher.publish(message), 1000)
rclpy.spin(node)
"""
ROUNDS, PINGS = 5, 100  # the nodes and the empty ones take turns
RATE, SECONDS = 500, 10
WARM_UP = 200  # vectors
VECTORS = int(os.environ.get("VECTORS", "20000"))


class Chain:
    """A collector that records and a mapper, fed by a robot that drives its route to and fro without end."""

    def __init__(self, rig: Rig, drive: Simulation, folder: Path, *, odometry: bool, method: str = "auto") -> None:
        self._rig, self._survey, self._odometry = rig, drive.survey, odometry
        survey = Path(rig.enter_context(tempfile.TemporaryDirectory())) / "survey.db"
        self.collector = rig.start("collector", simulated.parameters(drive.survey) | {"survey": survey})
        self.mapper = rig.start("mapper", {"landmark_map": folder, "odom_topic": "odom", "method": method})
        self.driver = Driver(rig.node, drive.survey.sensors)
        self._rows = itertools.cycle([*range(len(drive.survey)), *range(len(drive.survey) - 2, 0, -1)])
        self.sent = self.answered = 0
        self.answered_at = 0.0
        rig.node.create_subscription(
            PoseWithCovarianceStamped, "landmark_pose", self._count, messages.RELIABLE, raw=True
        )
        rig.connect({**dict.fromkeys(self.driver.topics, 1), "odom": 2})
        self.stream(WARM_UP)

    def next_message(self) -> String:
        """Send the next step's odometry, and return its scan as the driver's message."""
        row, t = next(self._rows), 1000 + self.sent / 5
        self.sent += 1
        if self._odometry:
            self.driver.send_odometry(t, *self._survey.odometry[0].pose[row])
        scan = self._survey[row]
        scan = replace(scan, stamp=t, value=scan.value + 1e-9 * self.sent)  # no repeat where the route turns back
        self._publisher = self.driver.publishers[scan.sensors[0]]
        return String(data=simulated.to_json(scan, scan.sensors[0].signal))

    def send(self, message: String) -> None:
        """Publish the last of `next_message`, on its sensor's topic."""
        self._publisher.publish(message)

    def stream(self, count: int) -> None:
        """Send vectors as fast as they are answered."""
        for _ in range(count):
            self.send(self.next_message())
            self._rig.wait(lambda: self.sent - self.answered < 50, "poses")
        self._rig.wait(lambda: self.answered == self.sent, "the last pose")

    def _count(self, _: bytes) -> None:
        self.answered, self.answered_at = self.answered + 1, time.perf_counter()


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        sites = {}
        for signal in ("rss", "range", "mixed"):
            site = SimulationSettings(mixed=True) if signal == "mixed" else SimulationSettings(signal=signal)
            sites[signal] = api.simulate(replace(site, drive=1)), Path(scratch) / signal
            api.train(api.simulate(site).survey, sites[signal][1])
        for name, signal, odometry, method in (
            ("RSS, no odometry", "rss", False, "auto"),
            ("RSS, tracked", "rss", True, "auto"),
            ("ranges, trilateration", "range", False, "trilateration"),
            ("ranges, tracked", "range", True, "auto"),
            ("ranges, no odometry", "range", False, "auto"),
            ("UWB, tags and RSS, tracked", "mixed", True, "auto"),
        ):
            with Rig() as rig:
                chain = Chain(rig, *sites[signal], odometry=odometry, method=method)
                count = len(sites[signal][0].site.landmarks.ids)
                yield _delay(f"Driver message to pose, {count} landmarks, {name}", rig, chain)
                yield _throughput(f"{RATE} vectors a second for {SECONDS} s, {name}", rig, chain)
        yield _start_up(sites["rss"][1])
        with Rig() as rig:
            yield from _memory(Chain(rig, *sites["rss"], odometry=True))


def _delay(work: str, rig: Rig, chain: Chain) -> Row:
    relays = [rig.run([sys.executable, "-c", RELAY, *topics]) for topics in (("first", "second"), ("second", "third"))]
    publisher, echoes = rig.node.create_publisher(String, "first", messages.RELIABLE), [0.0]
    rig.node.create_subscription(String, "third", lambda _: echoes.append(time.perf_counter()), 1000, raw=True)
    while len(echoes) == 1:
        publisher.publish(String())
        rig.idle(0.2)

    def ping(send: Callable[[Any], None], message: String, answered_at: Callable[[], float]) -> float:
        rig.idle(0.005)
        start = time.perf_counter()
        send(message)
        rig.wait(lambda: answered_at() > start, "an answer")
        return 1000 * (answered_at() - start)

    ours, empty = [], []
    for _ in range(ROUNDS):
        for _ in range(PINGS):
            ours.append(ping(chain.send, message := chain.next_message(), lambda: chain.answered_at))
        empty += [ping(publisher.publish, message, lambda: echoes[-1]) for _ in range(PINGS)]
    for relay in relays:
        rig.stop(relay)
    ratio = statistics.median(ours) / statistics.median(empty)
    figures = [f"{statistics.median(times):.2f} ms, p99 {np.percentile(times, 99):.1f}" for times in (ours, empty)]
    return Row(work, figures[0], f"two empty nodes: {figures[1]}", f"{ratio:.1f}× the median", ratio <= 3)


def _throughput(work: str, rig: Rig, chain: Chain) -> Row:
    """A queue would hide a node that cannot keep up, so the last pose must come promptly too."""
    count, start = RATE * SECONDS, time.perf_counter()
    for index in range(count):
        chain.send(chain.next_message())
        due = start + (index + 1) / RATE
        rig.wait(lambda: time.perf_counter() > due or chain.answered == chain.sent, "poses")  # noqa: B023
        time.sleep(max(due - time.perf_counter(), 0.0))
    with suppress(RigTimeout):
        rig.wait(lambda: chain.answered == chain.sent, "the last pose", 10)
    lost, late = chain.sent - chain.answered, chain.answered_at - start - SECONDS
    return Row(work, f"{lost} of {count:,} lost", outcome=f"last pose {late:+.2f} s", met=not lost and late < 0.5)


def _start_up(folder: Path) -> Row:
    times = []
    for _ in range(5):
        with Rig() as rig:
            markers, start = rig.listen(MarkerArray, "landmark_markers", messages.LATCHED), time.perf_counter()
            rig.start("mapper", {"landmark_map": folder})
            rig.wait(markers.__len__, "markers")
            times.append(time.perf_counter() - start)
    median = statistics.median(times)
    return Row("Mapper start to first marker, median of 5", f"{median:.2f} s", met=median <= 1.5)


def _memory(chain: Chain) -> Iterator[Row]:
    nodes = {"Collector": chain.collector, "Mapper": chain.mapper}
    sizes = [{name: _megabytes(node) for name, node in nodes.items()}]
    for _ in range(2):
        chain.stream(VECTORS // 2)
        sizes.append({name: _megabytes(node) for name, node in nodes.items()})
    for name in nodes:
        first, half, last = (size[name] for size in sizes)
        work, earlier = f"{name}'s memory after {VECTORS:,} vectors", f"{first:.0f} MB at first, {half:.0f} MB halfway"
        yield Row(work, f"{last:.0f} MB", earlier, f"{last - first:+.1f} MB", last < min(200, 1.1 * first))


def _megabytes(node: Running) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{node.process.pid}/status").read_text())[0]) / 1024

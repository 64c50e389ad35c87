"""One drive of the simulator through the collector and the mapper, as fast as they can take it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2

from ..localization.fix import Fixes
from ..settings import SimulationSettings
from ..sources import cloud, simulated
from ..sources.clock import seconds
from ..survey import Survey
from . import messages
from .rig import Rig, Running

LEAD = 10  # scans that the clock may run ahead of the last answer
IN_TURN = 1.25  # the same with several topics, between which a backlog would lose its order
SIMULATED_TIME = {"use_sim_time": True}


def collect(settings: SimulationSettings, drive: Survey, survey: Path) -> None:
    """Record the drive that these settings give in a survey database."""
    with Rig() as rig:
        collector = rig.start("collector", simulated.parameters(drive) | SIMULATED_TIME | {"survey": survey})
        _drive(rig, settings, drive, rig.listen(PointCloud2, cloud.TOPIC), [collector])


def localize(settings: SimulationSettings, drive: Survey, landmark_map: Path) -> Fixes:
    """The poses that the mapper publishes on the drive."""
    with Rig() as rig:
        collector = rig.start("collector", simulated.parameters(drive) | SIMULATED_TIME)
        mapper = rig.start(
            "mapper", {"landmark_map": landmark_map, "odom_topic": simulated.ODOMETRY_TOPIC, **SIMULATED_TIME}
        )
        poses = rig.listen(PoseWithCovarianceStamped, "landmark_pose")
        _drive(rig, settings, drive, poses, [collector, mapper])
    return messages.fixes_at(drive.scan_t, poses)


def _drive(rig: Rig, settings: SimulationSettings, drive: Survey, answers: list[Any], nodes: Sequence[Running]) -> None:
    """Run the simulator on a clock that keeps just ahead of the answers, so that no queue overflows."""
    clock = rig.node.create_publisher(Clock, "/clock", 10)
    simulator = rig.start("simulator", asdict(settings) | SIMULATED_TIME)
    scan_t, readings = drive.scan_t, dict.fromkeys(simulated.topics(drive.sensors), 1)
    rig.connect({"/clock": len(nodes) + 1, **readings, simulated.ODOMETRY_TOPIC: len(nodes)})
    told, lead = -np.inf, (IN_TURN if len(readings) > 1 else LEAD) / settings.rate

    def advance() -> bool:
        nonlocal told
        reached = seconds(answers[-1].header.stamp) if answers else -np.inf
        now = reached + lead if answers else scan_t[0]
        if not answers or now >= told + lead / 2:
            clock.publish(Clock(clock=messages.header(told := now, "").stamp))
        return bool(reached > scan_t[-1] - 0.5 / settings.rate)

    rig.wait(advance, "the end of the drive", patience=300)
    for running in (simulator, *nodes):
        rig.stop(running)

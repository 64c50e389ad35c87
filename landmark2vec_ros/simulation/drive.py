"""A made-up drive: the path, its odometry and the readings along it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..geometry import between, rotate, wrap
from ..models import MotionModel
from ..settings import SimulationSettings
from ..survey import Odometry, Survey
from .mixed import MixedSite
from .site import Site

WHEELS = MotionModel(scale=1.01, drift=0.002, forward_noise=0.02, side_noise=0.01, yaw_noise=0.01, turn_noise=0.02)
TURN_RADIUS = 0.03  # of the site's extent


@dataclass(frozen=True)
class Simulation:
    """A survey with odometry, and the truth behind it."""

    site: Site | MixedSite
    path: Floats  # (S, 4) true x, y, z and yaw at each scan
    survey: Survey


def simulate(settings: SimulationSettings | None = None) -> Simulation:
    """Drive through the site of `settings.seed`, on the route of `settings.drive`. Time starts at 1 s."""
    settings = settings or SimulationSettings()
    site = MixedSite.make(settings) if settings.mixed else Site.make(settings)
    rng = np.random.default_rng([settings.seed, settings.drive + 1])
    t = 1 + np.arange(settings.scans) / settings.rate
    poses = wander(settings.extent, settings.scans, settings.speed / settings.rate, rng)
    path = np.insert(poses, 2, 0.0, axis=1)
    survey = site.observe(path, rng)
    survey = replace(survey, scan_t=t, t=np.repeat(t, survey.sizes), odometry={0: dead_reckon(t, poses, rng)})
    return Simulation(site, path, survey)


def wander(extent: float, count: int, stride: float, rng: np.random.Generator) -> Floats:
    """Poses (count, 3), `stride` metres apart, of a robot that steers for one random goal after another."""
    radius = max(TURN_RADIUS * extent, stride / 2)
    poses = np.empty((count, 3))
    x, y, goal_x, goal_y = rng.uniform(0, extent, 4).tolist()
    yaw, sharpest = math.atan2(goal_y - y, goal_x - x), stride / radius
    for index in range(count):
        poses[index] = x, y, yaw
        if math.hypot(goal_x - x, goal_y - y) < 2 * radius:
            goal_x, goal_y = rng.uniform(0, extent, 2).tolist()
        turn = min(max(wrap(math.atan2(goal_y - y, goal_x - x) - yaw), -sharpest), sharpest)
        x, y, yaw = x + stride * math.cos(yaw + turn / 2), y + stride * math.sin(yaw + turn / 2), wrap(yaw + turn)
    return poses


def dead_reckon(t: Floats, poses: Floats, rng: np.random.Generator, wheels: MotionModel = WHEELS) -> Odometry:
    """Odometry of true poses (S, 3), from the origin, with the bias and the noise of `wheels`."""
    steps, seconds = between(poses[:-1], poses[1:]), np.diff(t)
    steps = wheels.correct(steps, seconds) + np.sqrt(wheels.variance(steps, seconds)) * rng.standard_normal(steps.shape)
    yaw = np.append(0.0, np.cumsum(steps[:, 2]))
    position = np.vstack([np.zeros(2), np.cumsum(rotate(steps[:, :2], yaw[:-1]), axis=0)])
    return Odometry(t, np.column_stack([position, wrap(yaw)]))

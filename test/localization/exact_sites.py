"""Maps that hold the truth of a simulated site, and ways to judge fixes on them."""

from dataclasses import replace

import numpy as np

from landmark2vec_ros.landmark_map import LandmarkMap, Layer, Points
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import Site

CHI_SQUARED_95 = {2: 5.991, 3: 7.815}


def make_site(signal, positions=None, **settings):
    """A random 40 m site, or one with landmarks at positions (L, 2 or 3)."""
    if positions is None:
        return Site.make(SimulationSettings(signal=signal, **settings))
    positions = np.array(positions, dtype=float)
    site = Site.make(SimulationSettings(signal=signal, landmarks=len(positions), **settings))
    return replace(site, landmarks=Points(site.landmarks.ids, np.pad(positions, ((0, 0), (0, 3 - positions.shape[1])))))


def exact_map(site, model=None, **changes):
    count = len(site.landmarks.ids)
    exact = LandmarkMap(
        site.landmarks.ids,
        site.landmarks.positions,
        np.zeros(count),
        np.arange(count),
        (Layer.of(model or site.model),),
    )
    return replace(exact, **changes)


def visit(site, count, seed=0, low=0.0, high=40.0, dim=2):
    """Scans from random poses in a box, and those poses (count, 4)."""
    rng = np.random.default_rng(seed + 100)
    path = np.zeros((count, 4))
    path[:, :dim], path[:, 3] = rng.uniform(low, high, (count, dim)), rng.uniform(-np.pi, np.pi, count)
    return site.observe(path, rng), path


def mean_error(fixes, path, dim=2):
    """NaN unless every scan has a fix."""
    return np.linalg.norm(fixes.pose[:, :dim] - path[:, :dim], axis=1).mean()


def inside(fixes, path, dim=2):
    """The share of the fixes whose 95 % ellipse holds the truth."""
    answered = fixes.status == "fix"
    error = (fixes.pose - path)[answered, :dim, None]
    squares = error.transpose(0, 2, 1) @ np.linalg.solve(fixes.covariance[answered, :dim, :dim], error)
    return (squares < CHI_SQUARED_95[dim]).mean()


def first_readings(survey, count):
    return survey.keep_readings(np.arange(len(survey.value)) - survey.starts[survey.scan] < count)

"""Kits of three or four landmarks in one room, with no odometry."""

import numpy as np
import pytest

from landmark2vec_ros.checks.screening.screen import screen
from landmark2vec_ros.errors import DegenerateError
from landmark2vec_ros.geometry import align
from landmark2vec_ros.landmark_map import Quality
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.settings import TrainSettings
from landmark2vec_ros.survey import Survey

ROOMS = [
    np.array([(0.0, 0), (7, 0), (7, 2), (0, 2)]),
    np.array([(0.0, 0), (5, 0), (5, 5), (0, 5)]),
    np.array([(0.0, 0), (8, 0), (4, 7)]),
]


def readings(corners, signal, turns):
    """(200, L) of a robot that drives this many times round the room."""
    angle, rng = np.linspace(1, 1 + 2 * np.pi * turns, 200), np.random.default_rng(0)
    path = corners.max(axis=0) * (0.5 + 0.4 * np.column_stack([np.cos(angle), np.sin(angle)]))
    distance = np.linalg.norm(path[:, None] - corners, axis=2)
    return rng.normal(distance, 0.05) if signal == "range" else rng.normal(-45 - 25 * np.log10(distance), 3)


@pytest.mark.parametrize("corners", ROOMS)
def test_ranges_to_a_kit_give_its_shape(corners):
    survey = Survey.from_matrix("range", readings(corners, "range", 1))
    found = build_map(survey, TrainSettings()).map.positions[:, :2]
    assert align(found, corners, "rigid")(found) == pytest.approx(corners, abs=0.1)


@pytest.mark.parametrize("corners", ROOMS)
@pytest.mark.parametrize("signal", ["range", "rss"])
def test_a_kit_is_refused_only_if_the_robot_stood(corners, signal):
    driving, standing = (Survey.from_matrix(signal, readings(corners, signal, turns)) for turns in (1, 0))
    assert screen(driving, None, TrainSettings(), Quality()).survey.ids == driving.ids
    with pytest.raises(DegenerateError, match="never moved"):
        screen(standing, None, TrainSettings(), Quality())


def test_ranges_that_drift_together_are_not_a_drive():
    drifting = readings(ROOMS[0], "range", 0) + np.linspace(0, 0.3, 200)[:, None]
    with pytest.raises(DegenerateError, match="never moved"):
        screen(Survey.from_matrix("range", drifting), None, TrainSettings(), Quality())

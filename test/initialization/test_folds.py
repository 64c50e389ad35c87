"""Maps without odometry that descent leaves folded the wrong way."""

from dataclasses import replace

import numpy as np

from landmark2vec_ros.geometry import align
from landmark2vec_ros.initialization.folding import refolded
from landmark2vec_ros.initialization.placement import complete
from landmark2vec_ros.models import SIGNALS
from landmark2vec_ros.settings import TrainSettings
from landmark2vec_ros.smoother.keyframes import sample_graph
from landmark2vec_ros.smoother.problem import build_problem
from landmark2vec_ros.smoother.timeline import Timeline
from landmark2vec_ros.survey import Survey


def ranged(marks, path, reach, t=None):
    """A survey of complex points."""
    distance = np.abs(path[:, None] - marks)
    value = np.where(distance < reach, distance + np.random.default_rng(0).normal(0, 0.05, distance.shape), np.nan)
    survey = Survey.from_matrix("range", value.clip(0.01), [f"m{row}" for row in range(len(marks))])
    return survey if t is None else replace(survey, scan_t=t, t=t[survey.scan])


def planar(points):
    return np.column_stack([points.real, points.imag])


def laid_out(survey, marks):
    graph = sample_graph(survey, Timeline.of(survey), 400, 1000, np.random.default_rng(0))
    problem, blank = build_problem(graph, SIGNALS["range"], len(marks), 1, TrainSettings(noise=0.05))
    return problem, complete(problem, blank.with_positions(planar(marks)))


def worst_miss(found, marks):
    return np.linalg.norm(align(found[:, :2], planar(marks), "rigid")(found[:, :2]) - planar(marks), axis=1).max()


def test_a_corridor_that_was_straightened_gets_its_corner_back():
    def cornered(points):
        return np.where(points.real > 0, 1j * points, points)

    along = np.linspace(-25, 25, 150)
    marks = np.arange(-22.5, 25, 5) + 3j * (-1) ** np.arange(10)
    survey = ranged(cornered(marks), cornered(along + 1j * np.sin(along / 2)), 14, t=along + 25)
    problem, state = laid_out(survey, marks)
    assert worst_miss(state.landmarks, cornered(marks)) > 5
    state = refolded(replace(problem, clear=12.0), state, np.random.default_rng(0))[0]
    assert worst_miss(state.landmarks, cornered(marks)) < 1.5

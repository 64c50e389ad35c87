"""The derivatives of every factor, and the solver of the equations that they make."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.models import SIGNALS
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.smoother import solver
from landmark2vec_ros.smoother.factors import all_factors
from landmark2vec_ros.smoother.graph import Loops
from landmark2vec_ros.smoother.keyframes import sample_graph
from landmark2vec_ros.smoother.priors import LandmarkPriors
from landmark2vec_ros.smoother.problem import build_problem
from landmark2vec_ros.smoother.timeline import Timeline
from landmark2vec_ros.survey import Sensor, Survey


def everything(signal, dim):
    """A problem with every kind of factor and every variable free, at an arbitrary state."""
    rng = np.random.default_rng(0)
    made = simulate(SimulationSettings(signal=signal, landmarks=4, scans=12, bearings=True))
    count = len(made.survey.value)
    mounted = {"mount": rng.normal(0, 0.3, (count, 3)), "bearing": rng.uniform(-1, 1, count)}
    survey = replace(made.survey, known=made.path, t=made.survey.t - rng.uniform(0, 0.2, count), **mounted)
    two = {"sensors": (Sensor("a", signal), Sensor("b", signal)), "sensor": rng.integers(2, size=count)}
    survey = replace(survey, **two, facing=rng.normal(0, 0.1, (count, 3)), attitude=rng.normal(0, 0.1, (count, 3)))
    climbing = replace(survey.odometry[0], spatial=rng.normal(0, 0.1, survey.odometry[0].pose.shape))
    survey = Survey.join([replace(survey, odometry={0: climbing}), replace(survey, odometry={})])
    graph = sample_graph(
        survey, Timeline.of(survey, dim), 5, 100, rng, Loops(np.array([[0.1], [1.9]]), np.ones(1), np.zeros(1, int))
    )
    problem, blank = build_problem(graph, SIGNALS[signal], 4, 2, TrainSettings(dim=dim))
    free, site = np.ones((4, 4), dtype=bool), dict.fromkeys(blank.site, (0.0, 1.0))
    problem = replace(
        problem, free_landmarks=free, terms=site, priors=LandmarkPriors.of_anchors(made.site.landmarks.positions)
    )
    state = replace(blank, poses=rng.normal(0, 0.5, blank.poses.shape), landmarks=rng.normal(0, [5, 5, 5, 1], (4, 4)))
    state = state.with_site(depth=0.5, slip=0.1, delay=0.2, scale=1.1, mount_x=0.2, mount_yaw=0.1)
    return problem, state.with_noise(**{"gain_spread": 1.0, "gain_spread/1": 2.0})


def unweighted_jacobian(problem, state):
    factors = all_factors(problem, state)
    return solver.jacobian(factors, [np.ones(len(factor.residual)) for factor in factors], problem.free(state))


@pytest.mark.parametrize(("signal", "dim"), [("range", 2), ("range", 3), ("rss", 2), ("size", 3)])
def test_derivatives_match_finite_differences(signal, dim):
    problem, state = everything(signal, dim)
    free, jacobian = problem.free(state), unweighted_jacobian(problem, state).toarray()

    def residuals(step):
        return np.concatenate([factor.residual for factor in all_factors(problem, state.stepped(free, step))])

    numeric = np.column_stack([(residuals(-step) - residuals(step)) / 2e-6 for step in 1e-6 * np.eye(free.sum())])
    np.testing.assert_allclose(jacobian, numeric, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("direct_work", [np.inf, 0], ids=["schur", "conjugate gradients"])
def test_both_solvers_agree_with_a_dense_solve(direct_work, monkeypatch):
    monkeypatch.setattr(solver, "DIRECT_WORK", direct_work)
    problem, state = everything("range", 2)
    jacobian = unweighted_jacobian(problem, state)
    size = jacobian.shape[1]
    right = np.random.default_rng(1).normal(size=(size, 3))
    equations = solver.NormalEquations(jacobian, np.ones(size), int(problem.free(state)[: state.poses.size].sum()))
    expected = np.linalg.solve((jacobian.T @ jacobian).toarray() + np.eye(size), right)
    np.testing.assert_allclose(equations.solve(right), expected, atol=2e-3)


def test_the_graph_of_a_long_drive_is_bounded():
    survey = simulate(SimulationSettings(signal="range", landmarks=5, scans=20_000)).survey
    graph = sample_graph(survey, Timeline.of(survey), 100, 50, np.random.default_rng(0))
    assert len(graph) < 1200  # a keyframe every 6 m or rad of the 6 km
    assert np.bincount(graph.readings.landmark) == pytest.approx(50, abs=25)

"""Tracking signal strength on a radio map: a slow robot between walls, with wheels that drift."""

from dataclasses import replace

import numpy as np
import pytest
from localization.exact_sites import exact_map, make_site
from localization.tracked_drives import PLANAR, errors, feed, inside

from landmark2vec_ros.geometry import between, compose
from landmark2vec_ros.localization.fix import LOST, TRACKING
from landmark2vec_ros.localization.localizer import Localizer, localize
from landmark2vec_ros.localization.single import SingleLocalizer
from landmark2vec_ros.radio_map.learn import learn_localizers
from landmark2vec_ros.settings import TrainSettings
from landmark2vec_ros.simulation.drive import WHEELS, dead_reckon
from landmark2vec_ros.survey import Survey

SITE = make_site("rss", landmarks=24, noise=2.0, height=2.0)
SETTLED = slice(30, None)


def ring(count, step=0.5, start=0.0, radius=15.0):
    """(count, 4) poses round a corridor, `step` m apart; clockwise if that is negative."""
    angle = (start + step * np.arange(count)) / radius
    heading = angle + np.sign(step) * np.pi / 2
    return np.column_stack([20 + radius * np.cos(angle), 20 + radius * np.sin(angle), 0 * angle, heading])


def drive(path, seed=1, *, heard_at=None, felt=None, period=1.0, walls=0, **wheels):
    """Scans with shadows 5 dB deep, of which a fifth of the readings go missing, and odometry."""
    rng, heard_at = np.random.default_rng(seed), path if heard_at is None else heard_at
    survey, t = SITE.observe(heard_at, rng), period * np.arange(len(path))
    waves = np.random.default_rng(walls).normal(0, 0.3, (24, 4, 3)) * [1, 1, 30]
    phase = np.einsum("nwk,nk->nw", waves[survey.landmark], np.insert(heard_at[survey.scan, :2], 2, 1, axis=1))
    odometry = dead_reckon(t, path[:, PLANAR] if felt is None else felt, rng, replace(WHEELS, **wheels))
    value, times = survey.value + 3.5 * np.sin(phase).sum(axis=1), np.repeat(t, survey.sizes)
    survey = replace(survey, value=value, scan_t=t, t=times, odometry={0: odometry})
    return survey.keep_readings((value > -85) & (rng.random(len(value)) > 0.2))


def learn(survey, path):
    rough = exact_map(SITE, model=replace(SITE.model, noise=5.0), scale_known=True, handedness_known=True)
    return learn_localizers(rough, survey, path, np.zeros(len(path)), TrainSettings())


@pytest.fixture(scope="module")
def corridor():
    return learn(drive(ring(400), 0), ring(400))


@pytest.mark.parametrize("wheels", [{}, {"drift": 0.03}, {"drift": -0.03, "turn_scale": 1.05}])
def test_follows_a_corridor_from_nothing_with_drift_that_the_map_does_not_know(corridor, wheels):
    path = ring(250, -0.4, 20)
    survey = drive(path, **wheels)
    fixes = localize(corridor, survey)
    single = SingleLocalizer(corridor).locate_all(survey)
    assert set(fixes.status[SETTLED]) == {TRACKING}
    assert errors(fixes, path)[SETTLED].mean() < min(0.4, 0.7 * errors(single, path).mean())
    assert inside(fixes, path).mean() > 0.95


def test_a_robot_that_leaves_the_surveyed_lane_is_followed_off_it(corridor):
    path = ring(150)
    path[60:, :2] = path[60, :2] + np.outer(0.2 * np.arange(90), (20 - path[60, :2]) / 15)
    path[60:, 3] = path[60, 3] + np.pi / 2
    fixes = localize(corridor, drive(path))
    assert errors(fixes, path)[-30:].max() < 3  # the lane is over 12 m away
    assert inside(fixes, path).mean() > 0.8


def test_beyond_the_cells_the_signal_model_takes_over(corridor):
    path = ring(140)
    path[60:, :2] = path[60, :2] + np.outer(0.5 * np.arange(80), (path[60, :2] - 20) / 15)
    path[60:, 3] = path[60, 3] - np.pi / 2
    fixes = localize(corridor, drive(path))
    assert corridor.radio_map.cells.tree.query(path[-1, :2])[0] > 15
    assert errors(fixes, path)[-1] < 8
    assert inside(fixes, path).mean() > 0.8


def test_a_deafer_receiver_is_not_taken_for_one_that_is_farther_away(corridor):
    survey = drive(path := ring(200))
    fixes = localize(corridor, replace(survey, value=survey.value - 8).keep_readings(survey.value > -77))
    assert errors(fixes, path)[SETTLED].mean() < 0.4


def test_scans_that_take_seconds_do_not_make_it_overconfident(corridor):
    path = ring(80, 2.5)
    fixes = localize(corridor, drive(path, heard_at=ring(80, 2.5, -1.25), period=3.0))
    assert set(fixes.status[10:]) == {TRACKING}
    assert inside(fixes, path).mean() > 0.9


def test_readings_that_come_one_at_a_time_are_as_much_evidence(corridor):
    survey = drive(path := ring(100))
    t = survey.t + 1e-3 * (np.arange(len(survey.t)) - survey.starts[survey.scan])
    columns = {"scan_t": t, "complete": np.zeros(len(t), dtype=bool), "odometry": survey.odometry}
    fixes = localize(
        corridor, Survey.build("rss", survey.ids, np.arange(len(t) + 1), survey.landmark, survey.value, **columns)
    )
    assert errors(fixes, path[survey.scan])[survey.scan > 40].mean() < 0.5
    assert inside(fixes, path[survey.scan])[survey.scan > 40].mean() > 0.9


@pytest.mark.parametrize("metres", [12, 45])
def test_a_carried_robot_is_lost_and_found(corridor, metres):
    path = np.vstack([ring(60), ring(90, start=30 + metres)])
    felt = path[:, PLANAR]
    felt[60:] = compose(felt[59], between(felt[60], felt[60:]))
    fixes = localize(corridor, drive(path, felt=felt))
    assert LOST not in fixes.status[:60]
    assert LOST in fixes.status[60:70]
    assert set(fixes.status[100:]) == {TRACKING}
    assert errors(fixes, path)[100:].max() < 1


def test_a_moved_access_point_is_outvoted_and_named(corridor):
    survey, localizer = drive(path := ring(150)), Localizer(corridor)
    moved = np.argmax(np.bincount(survey.landmark))
    fixes = feed(localizer, replace(survey, value=survey.value + 20 * (survey.landmark == moved)))
    assert localizer.suspects == [survey.ids[moved]]
    assert np.linalg.norm([fix.pose[:2] for fix in fixes] - path[:, :2], axis=1)[SETTLED].mean() < 0.5


def test_two_floors_on_one_plan_are_both_tracked():
    path = ring(250)
    landmark_map = learn(Survey.join([drive(path, 0), drive(path, 0, walls=1)]), np.vstack([path, path]))
    for walls in (0, 1):
        assert errors(localize(landmark_map, drive(path[:120], walls=walls)), path[:120])[SETTLED].mean() < 0.5


def test_a_parked_robot_gains_no_false_confidence(corridor):
    path = np.tile(ring(1), (300, 1))
    fixes = localize(corridor, drive(path))
    assert TRACKING not in fixes.status
    assert inside(fixes, path).all()
    assert fixes.covariance[-1, :2, :2].trace() > 0.5 * fixes.covariance[10, :2, :2].trace()


def test_a_second_run_gives_the_same_fixes(corridor):
    survey, localizer = drive(ring(40)), Localizer(corridor)
    survey = replace(survey, value=survey.value - 5)
    np.testing.assert_array_equal(*([fix.pose for fix in feed(localizer, survey)] for _ in range(2)))

"""The tracker outlasts what goes wrong in the field."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from localization.tracked_drives import carried, drive, errors, feed, inside, observed, true_map, yaw_errors

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.geometry import between
from landmark2vec_ros.localization.fix import LOST, NO_FIX, TRACKING
from landmark2vec_ros.localization.localizer import Localizer, localize
from landmark2vec_ros.localization.tracking.odometry_log import CAPACITY
from landmark2vec_ros.survey import Odometry, Scan, Survey


@pytest.fixture(scope="module")
def simulation():
    return drive(scans=120)


@pytest.fixture(scope="module")
def clean(simulation):
    return localize(true_map(simulation), simulation.survey)


def with_odometry(survey, pose):
    return replace(survey, odometry={0: Odometry(survey.scan_t, pose)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("signal", "landmarks", "seconds", "most"), [("range", 4, 10, 0.25), ("range", 30, 10, 0.15), ("rss", 30, 30, 1.5)]
)
def test_a_carried_robot_recovers(signal, landmarks, seconds, most, seed):
    recovered = 60 + 5 * seconds
    here, there = (drive(signal, recovered + 20, landmarks=landmarks, seed=seed, drive=route) for route in (0, 1))
    simulation = carried(here, there, 60)
    fixes = localize(true_map(simulation), simulation.survey)
    assert LOST not in fixes.status[:60]
    assert set(fixes.status[60:recovered]) != {TRACKING}
    assert inside(fixes, simulation.path)[fixes.status == LOST].all()
    assert set(fixes.status[recovered:]) == {TRACKING}
    assert errors(fixes, simulation.path)[recovered:].max() < most
    assert yaw_errors(fixes, simulation.path)[recovered:].max() < 0.2


def test_outliers_are_rejected(simulation):
    rng, value = np.random.default_rng(0), simulation.survey.value
    wild = np.where(rng.random(len(value)) < 0.15, rng.uniform(0.1, 80, len(value)), value)
    fixes = localize(true_map(simulation), replace(simulation.survey, value=wild))
    assert set(fixes.status[20:]) == {TRACKING}
    assert errors(fixes, simulation.path)[20:].max() < 0.15


@pytest.mark.parametrize(("signal", "landmarks", "shift", "most"), [("range", 5, 3, 0.1), ("rss", 20, 100, 0.7)])
def test_a_moved_landmark_is_outvoted_and_named(signal, landmarks, shift, most):
    simulation = drive(signal, landmarks=landmarks)
    stale = simulation.site.landmarks.positions.copy()
    stale[2, :2] += shift
    localizer = Localizer(true_map(simulation, positions=stale))
    fixes = feed(localizer, simulation.survey)
    assert localizer.suspects == [simulation.survey.ids[2]]
    assert np.linalg.norm([fix.pose[:2] for fix in fixes[100:]] - simulation.path[100:, :2], axis=1).mean() < most


def test_another_building_is_never_tracked(simulation):
    elsewhere = observed(simulation, site=drive(scans=1, seed=7).site)
    fixes = localize(true_map(simulation), elsewhere.survey.take(np.arange(40)))
    assert TRACKING not in fixes.status
    assert set(fixes.status[10:]) == {LOST}


def test_unknown_ids_give_no_fix_at_first_and_dead_reckoning_later(simulation):
    localizer, survey = Localizer(true_map(simulation)), simulation.survey
    strange = replace(survey, ids=tuple("abcdefghij"))
    assert {fix.status for fix in feed(localizer, strange, range(5))} == {NO_FIX}
    known, blind = feed(localizer, survey, range(5, 60))[-1], feed(localizer, strange, range(60, 70))[-1]
    assert np.linalg.norm(blind.pose[:2] - simulation.path[69, :2]) < 0.3
    assert blind.covariance[:2, :2].trace() > 2 * known.covariance[:2, :2].trace()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300])
def test_one_bad_reading_or_odometry_pose_does_no_harm(simulation, clean, bad):
    value, pose = simulation.survey.value.copy(), simulation.survey.odometry[0].pose.copy()
    value[[0, 403]] = pose[50, 0] = bad
    fixes = localize(true_map(simulation), with_odometry(replace(simulation.survey, value=value), pose))
    assert set(fixes.status[20:]) == {TRACKING}
    assert fixes.pose[70:] == pytest.approx(clean.pose[70:], abs=0.05)


def test_odometry_that_restarts_at_zero_is_bridged():
    simulation = drive(scans=200, speed=0.5, rate=20.0)
    pose = simulation.survey.odometry[0].pose.copy()
    pose[150:] = between(pose[150], pose[150:])
    localizer = Localizer(true_map(simulation))
    fixes = feed(localizer, with_odometry(simulation.survey, pose))
    assert {fix.status for fix in fixes[100:]} == {TRACKING}
    assert np.abs([fix.pose[:2] for fix in fixes[100:]] - simulation.path[100:, :2]).max() < 0.1
    assert localizer.odometry_at(fixes[-1].t) == pytest.approx(pose[-1])


def test_a_clock_that_jumps_back_starts_afresh(simulation, clean):
    localizer = Localizer(true_map(simulation))
    feed(localizer, simulation.survey)
    np.testing.assert_array_equal([fix.pose for fix in feed(localizer, simulation.survey)], clean.pose)


def test_each_drive_is_tracked_on_its_own(simulation, clean):
    fixes = localize(true_map(simulation), Survey.join([simulation.survey, simulation.survey]))
    np.testing.assert_array_equal(fixes.pose, np.vstack([clean.pose, clean.pose]))


def test_a_fix_never_depends_on_later_scans_or_odometry(simulation, clean):
    localizer, survey = Localizer(true_map(simulation)), simulation.survey
    for t, pose in zip(survey.scan_t, survey.odometry[0].pose, strict=True):
        localizer.add_odometry(t, *pose)
    np.testing.assert_array_equal([localizer.update(survey[index]).pose for index in range(50)], clean.pose[:50])


def test_a_late_scan_is_answered_for_its_own_time(simulation):
    localizer = Localizer(true_map(simulation))
    feed(localizer, simulation.survey, [*range(57), 58, 59, 60])
    assert localizer.update(simulation.survey[57]).pose[:2] == pytest.approx(simulation.path[57, :2], abs=0.1)


def test_a_scan_that_odometry_has_not_reached_is_located_without_it(simulation):
    localizer = Localizer(true_map(simulation))
    feed(localizer, simulation.survey, range(30))
    fix = localizer.update(simulation.survey[100])
    assert not localizer.on_odometry
    assert fix.pose[:2] == pytest.approx(simulation.path[100, :2], abs=0.3)


def test_a_cached_scan_repeated_while_moving_is_evidence_once():
    simulation = drive("rss", 300, landmarks=30)
    survey = simulation.survey
    cached = replace(survey, value=survey.matrix()[np.arange(300) // 15 * 15].ravel())
    fresh = survey.keep_readings(survey.scan % 15 == 0)
    np.testing.assert_array_equal(*(localize(true_map(simulation), one).pose for one in (cached, fresh)))


@pytest.mark.parametrize(
    ("offset", "variances"),
    [([0, 0, 0], [0, 0, 0]), ([15, -9, 2], [0.25, 0.25, 0.07]), ([0, 0, 3], [1, 1, 1e9]), ([3, 0, 1], [1e308, -1, 1])],
)
def test_any_initial_pose_ends_at_the_true_one(simulation, offset, variances):
    localizer = Localizer(true_map(simulation))
    localizer.set_pose(np.nan, *simulation.path[0, [0, 1, 3]] + offset, np.diag(variances))
    last = feed(localizer, simulation.survey, range(40))[-1]
    assert last.pose[:2] == pytest.approx(simulation.path[39, :2], abs=0.15)
    assert last.status == TRACKING


@pytest.mark.parametrize("ahead", [0.05, -1e9])
def test_an_initial_pose_may_be_ahead_of_odometry_or_unstamped(simulation, ahead):
    localizer, deaf = Localizer(true_map(simulation)), simulation.survey.on_landmarks([])
    stamp = feed(localizer, deaf, range(10))[-1].t
    localizer.set_pose(max(stamp + ahead, 0.0), *simulation.path[9, [0, 1, 3]], np.diag([0.01, 0.01, 0.01]))
    assert feed(localizer, deaf, range(10, 20))[-1].pose[:2] == pytest.approx(simulation.path[19, :2], abs=0.25)


def test_an_initial_pose_that_is_not_finite_is_refused(simulation):
    with pytest.raises(InputError, match="initial pose"):
        Localizer(true_map(simulation)).set_pose(1.0, np.nan, 0.0, 0.0, np.eye(3))


def test_old_odometry_is_forgotten_but_its_motion_is_not(simulation):
    localizer, count = Localizer(true_map(simulation)), 3 * CAPACITY
    localizer.set_pose(0.0, 1.0, 2.0, np.pi / 2, np.zeros((3, 3)))
    for index in range(count + 1):
        localizer.add_odometry(index / 1000, 10 * index / count, 0.0, 0.0)
    assert localizer.odometry_at(0.0)[0] > 6
    assert localizer.update(Scan.of({}, count / 1000)).pose[:2] == pytest.approx([1.0, 12.0])


ANY = st.floats() | st.floats(-100, 100)


@pytest.mark.parametrize("wheels", ["all", "none", "some"])
@settings(max_examples=25, phases=[Phase.generate])
@given(st.sampled_from(["range", "rss", "size"]), st.lists(st.tuples(*[ANY] * 8), min_size=1, max_size=8))
def test_any_input_gives_a_sound_covariance_or_no_fix(wheels, signal, events):
    localizer = Localizer(true_map(drive(signal, scans=1)))
    for t, (x, y, yaw, first, second, bearing, when, mount) in enumerate(events):
        if wheels == "all" or (wheels == "some" and t % 4 == 0):
            localizer.add_odometry(float(t), x, y, yaw, *[mount] * 3 * (wheels == "some"))
        columns = np.array([[first, second], [when, t], [bearing, np.nan]])
        scan = Scan(float(t), ["L0", "L1"], *columns, np.array([[mount, 0, 0], [0, 0, 0.0]]))
        fix = localizer.update(replace(scan, attitude=np.tile([x, y, yaw], (2, 1))) if wheels == "none" else scan)
        if fix.status != NO_FIX:
            assert np.isfinite(fix.pose[:3]).all()
            assert np.linalg.eigvalsh(fix.covariance).min() > 0
            assert fix.covariance.max() < 1e7

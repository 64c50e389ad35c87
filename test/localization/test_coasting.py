"""Timed scans are tracked with no odometry, and a map of anchors alone calibrates itself."""

from dataclasses import replace

import numpy as np
import pytest
from localization.exact_sites import make_site, visit
from localization.tracked_drives import PLANAR, drive, errors, feed, inside, observed, true_map, yaw_errors

from landmark2vec_ros import train
from landmark2vec_ros.geometry import wrap
from landmark2vec_ros.localization.fix import TRACKING, UNCERTAIN
from landmark2vec_ros.localization.localizer import Localizer, localize
from landmark2vec_ros.localization.single import SingleLocalizer
from landmark2vec_ros.models import MotionModel
from landmark2vec_ros.survey import Odometry, Scan, Survey

SETTLED = slice(30, None)


def blind(survey, **changes):
    return replace(survey, odometry={}, **changes)


def timed(survey, period):
    t = period * np.arange(len(survey))
    return replace(survey, scan_t=t, t=t[survey.scan])


@pytest.mark.parametrize(("signal", "speed", "share"), [("range", 1, 0.8), ("range", 0, 0.4), ("rss", 1, 0.7)])
def test_tracking_beats_single_fixes_and_claims_no_heading(signal, speed, share):
    simulation = drive(signal, 150, speed=speed, seed=1)
    landmark_map, survey = true_map(simulation), blind(simulation.survey)
    fixes, single = localize(landmark_map, survey), SingleLocalizer(landmark_map).locate_all(survey)
    assert errors(fixes, simulation.path)[SETTLED].mean() < share * errors(single, simulation.path).mean()
    assert inside(fixes, simulation.path).mean() > 0.9
    assert set(fixes.status[SETTLED]) == {TRACKING}
    assert np.isnan(fixes.pose[:, 3]).all()


def test_a_robot_may_be_brisker_than_its_survey_was():
    simulation = drive(scans=150, speed=3.0)
    landmark_map = true_map(simulation, motion=MotionModel(acceleration=0.005))
    assert errors(localize(landmark_map, blind(simulation.survey)), simulation.path)[SETTLED].mean() < 0.056


def test_single_ranges_count_at_their_own_times_live_as_in_a_recording():
    simulation = drive(scans=600, landmarks=4, rate=20.0, speed=2.0)
    landmark_map, survey = true_map(simulation), simulation.survey
    survey = blind(survey.keep_readings(survey.landmark == survey.scan % 4))
    last, localizer = slice(9, None, 10), Localizer(landmark_map)
    windows = Survey.build(
        "range", survey.ids, survey.starts[::10], survey.landmark, survey.value, t=survey.t, scan_t=survey.scan_t[last]
    )
    fixes = localize(landmark_map, survey)
    assert errors(fixes, simulation.path)[100:].mean() < 0.3
    assert errors(localize(landmark_map, windows), simulation.path[last])[10:].mean() < 0.3
    np.testing.assert_allclose([localizer.update(scan).pose for scan in survey], fixes.pose)


@pytest.mark.parametrize("gap", [0.0, 600.0])
def test_the_first_scan_after_a_jump_is_right(gap):
    simulation = drive(scans=60, speed=0.0)
    path = simulation.path.copy()
    path[30:, :2] += [6.0, -4.0]
    survey = observed(simulation, path).survey
    t = survey.scan_t + gap * (np.arange(60) >= 30)
    assert errors(localize(true_map(simulation), blind(survey, scan_t=t, t=t[survey.scan])), path).max() < 0.2


@pytest.mark.parametrize(("signal", "period"), [("range", 0.05), ("range", 3.0), ("rss", 1.0)])
def test_timed_scans_from_unrelated_places_are_as_good_as_single_fixes(signal, period):
    simulation = drive(signal, scans=1, landmarks=20)
    (survey, path), landmark_map = visit(simulation.site, 100), true_map(simulation)
    fixes = localize(landmark_map, timed(survey, period))
    assert errors(fixes, path)[5:].mean() < 1.1 * errors(localize(landmark_map, survey), path)[5:].mean()
    assert inside(fixes, path).mean() > 0.85


def test_bearings_give_a_heading_and_an_imu_keeps_it_without_them():
    simulation = drive(scans=100, bearings=True)
    survey, path = simulation.survey, simulation.path
    survey = blind(survey, bearing=np.where(survey.scan < 50, survey.bearing, np.nan))
    attitude = np.column_stack([np.zeros((100, 2)), wrap(path[:, 3] + 2.0)])[survey.scan]
    fixes = localize(true_map(simulation), replace(survey, attitude=attitude))
    assert yaw_errors(fixes, path)[SETTLED].max() < 0.06
    assert (fixes.tilt == 0).all()
    assert yaw_errors(localize(true_map(simulation), survey), path)[30:50].max() < 0.1


def test_with_no_heading_the_ellipse_covers_the_lever_arm():
    simulation = drive(scans=100)
    survey, antenna = simulation.survey, simulation.path.copy()
    antenna[:, :2] += 0.8 * np.column_stack([np.cos(antenna[:, 3]), np.sin(antenna[:, 3])])
    survey = observed(simulation, antenna).survey
    fixes = localize(true_map(simulation), blind(survey, mount=np.tile([0.8, 0, 0], (len(survey.value), 1))))
    assert inside(fixes, simulation.path).all()


def test_odometry_may_end_and_begin_again():
    simulation = drive(scans=200)
    localizer, survey = Localizer(true_map(simulation)), simulation.survey
    fixes = feed(localizer, survey, range(60)) + [localizer.update(survey[index]) for index in range(60, 100)]
    assert not localizer.on_odometry
    fixes += feed(localizer, survey, range(100, 200))
    assert localizer.on_odometry
    assert np.abs([fix.pose[:2] for fix in fixes[70:]] - simulation.path[70:, :2]).max() < 0.3
    assert abs(wrap(fixes[-1].pose[3] - simulation.path[-1, 3])) < 0.05


def test_a_long_silence_ends_the_tracking():
    simulation = drive(scans=30)
    localizer = Localizer(true_map(simulation))
    last = [localizer.update(scan) for scan in blind(simulation.survey)][-1]
    assert (last.status, localizer.update(Scan.of({}, last.t + 60)).status) == (TRACKING, UNCERTAIN)


@pytest.mark.parametrize("wheels", [True, False])
@pytest.mark.parametrize(("noise", "most"), [(0.03, 0.1), (0.8, 0.8)])
def test_anchors_alone_learn_the_offset_scale_and_noise_of_ranges(wheels, noise, most):
    simulation = drive(noise=noise)
    survey = replace(simulation.survey, value=0.6 + 1.05 * simulation.survey.value)
    fixes = localize(
        train(None, anchors=simulation.site.landmarks, signal="range"), survey if wheels else blind(survey)
    )
    assert errors(fixes, simulation.path)[100:].mean() < most
    assert inside(fixes, simulation.path)[100:].mean() > 0.85
    assert (fixes.status[100:] == TRACKING).mean() > 0.9


def test_beacons_alone_of_unknown_gain_are_tracked_and_fixed():
    simulation = drive("rss", 200, landmarks=20, rate=2.0)
    landmark_map = train(None, anchors=simulation.site.landmarks, signal="rss")
    survey = replace(simulation.survey, value=simulation.survey.value - 20)
    assert errors(localize(landmark_map, survey), simulation.path)[100:].mean() < 1.5
    assert errors(SingleLocalizer(landmark_map).locate_all(survey), simulation.path).mean() < 4


def test_beacons_alone_in_a_small_room_claim_no_error_wider_than_the_room():
    simulation = drive("rss", 200, landmarks=8, rate=1.0, extent=10.0)
    landmark_map = train(None, anchors=simulation.site.landmarks, signal="rss")
    fixes = localize(landmark_map, blind(simulation.survey, value=simulation.survey.value - 15))
    assert np.sqrt(fixes.covariance[SETTLED, 0, 0] + fixes.covariance[SETTLED, 1, 1]).max() < 10
    assert inside(fixes, simulation.path).mean() > 0.9


def test_untimed_ranges_on_anchors_alone_solve_for_their_offset():
    site = make_site("range", landmarks=10)
    survey, path = visit(site, 50, low=10, high=30)
    fixes = localize(train(None, anchors=site.landmarks, signal="range"), replace(survey, value=survey.value + 1.0))
    assert errors(fixes, path).mean() < 0.12


def test_odometry_in_three_dimensions_moves_the_height_and_tilts_the_mount():
    simulation = drive(scans=150, landmarks=8)
    t, path, positions = simulation.survey.scan_t, simulation.path.copy(), simulation.site.landmarks.positions.copy()
    positions[:, 2], path[:, 2], pitch = np.linspace(-8, 12, 8), 2 * np.sin(t / 3), 0.5 * np.sin(t)
    mast = path + np.column_stack([*(np.sin(pitch) * [np.cos(path[:, 3]), np.sin(path[:, 3])]), np.cos(pitch), 0 * t])
    site = replace(simulation.site, landmarks=replace(simulation.site.landmarks, positions=positions))
    survey, spatial = observed(simulation, mast, site).survey, np.column_stack([path[:, 2] + 7, 0 * t, pitch])
    mount = np.tile([0, 0, 1.0], (len(survey.value), 1))
    survey = replace(survey, mount=mount, odometry={0: Odometry(t, path[:, PLANAR], spatial)})
    landmark_map = true_map(simulation, positions=positions, dim=3)
    fixes = localize(replace(landmark_map, motion=replace(landmark_map.motion, climb_noise=0.01)), survey)
    assert np.abs(fixes.pose - path)[60:, :3].mean(axis=0).max() < 0.05
    assert fixes.tilt[:, 1] == pytest.approx(pitch)

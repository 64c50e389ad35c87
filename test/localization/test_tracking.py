"""The tracker follows a robot on any signal, and knows how well."""

from dataclasses import replace

import numpy as np
import pytest
from localization.tracked_drives import PLANAR, drive, errors, feed, inside, observed, on_wheels, true_map, yaw_errors

from landmark2vec_ros.geometry import between, compose, rotate, wrap
from landmark2vec_ros.landmark_map import Layer
from landmark2vec_ros.localization.fix import FIX, TRACKING, UNCERTAIN
from landmark2vec_ros.localization.localizer import Localizer, localize
from landmark2vec_ros.localization.tracking.map_error import MapError
from landmark2vec_ros.models import MotionModel
from landmark2vec_ros.radio_map.model import RadioMap
from landmark2vec_ros.settings import LocalizeSettings
from landmark2vec_ros.simulation.drive import WHEELS, dead_reckon
from landmark2vec_ros.survey import Scan, Survey

SETTLED = slice(100, None)


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"signal": "range", "landmarks": 4}, 0.08),
        ({"signal": "range", "height": 3.0}, 0.06),
        ({"signal": "range", "bearings": True, "landmarks": 30, "reach": 6.0}, 0.12),
        ({"signal": "rss", "landmarks": 60}, 0.4),
        ({"signal": "size", "height": 2.0}, 0.2),
        ({"signal": "size", "bearings": True, "landmarks": 30, "reach": 8.0}, 0.12),
    ],
)
def test_finds_position_and_heading_with_no_initial_pose(settings, most):
    simulation = drive(**settings)
    fixes = localize(true_map(simulation), simulation.survey)
    assert set(fixes.status[SETTLED]) == {TRACKING}
    assert errors(fixes, simulation.path)[SETTLED].mean() < most
    assert yaw_errors(fixes, simulation.path)[SETTLED].mean() < 0.06
    assert (np.isfinite(fixes.pose[:, 3]) == (fixes.status == TRACKING)).all()
    assert np.linalg.eigvalsh(fixes.covariance[np.isfinite(fixes.pose[:, 0])]).min() > 0


@pytest.mark.parametrize(("signal", "noise"), [("range", 0.5), ("rss", 4.0)])
def test_the_95_percent_ellipse_holds_about_that_share(signal, noise):
    held = []
    for seed in range(10):
        simulation, rng = drive(signal, 250, noise=noise, seed=seed, rate=2.0), np.random.default_rng(seed)
        scale, turn_scale, slip, drift = rng.normal([1, 1, 0, 0], [0.02, 0.03, 0.02, 0.003])
        wheels = replace(WHEELS, scale=scale, turn_scale=turn_scale, slip=slip, drift=drift)
        held.append(inside(localize(true_map(simulation), on_wheels(simulation, wheels, rng)), simulation.path))
    assert 0.9 < np.mean(held) < 0.99


def test_the_ellipse_includes_the_error_of_the_map():
    held = []
    for seed in range(8):
        simulation = drive(scans=100, seed=seed)
        shift = 0.3 / np.sqrt(2) * np.random.default_rng(seed).standard_normal((10, 3)) * [1, 1, 0]
        rough = true_map(simulation, positions=simulation.site.landmarks.positions + shift, sigma=np.full(10, 0.3))
        held.append(inside(localize(rough, simulation.survey), simulation.path))
    assert np.mean(held) > 0.9


def test_the_maps_error_counts_more_far_from_a_tight_group_and_less_after_a_known_path():
    positions = np.array([[0, 0, 0], [0.5, 0, 0], [0, 0.5, 0], [8, 8, 0.0]])
    rough = true_map(drive(scans=1, landmarks=4), positions=positions, sigma=np.full(4, 0.2))
    surveyed = rough.with_layer(radio_map=RadioMap(path_sigma=0.0))
    near, far, known = (
        MapError(one).variances({0, 1, 2}, x, 0.0, in_lane=True)[0]
        for one, x in ((rough, 1), (rough, 10), (surveyed, 1))
    )
    assert far > 5 * near > 15 * known


@pytest.mark.parametrize("speed", [0.0, 0.05])
def test_residuals_that_last_do_not_make_it_overconfident(speed):
    held = []
    for seed in range(6):
        simulation = drive(scans=150, landmarks=5, speed=speed, noise=0.05, seed=seed)
        survey, landmark_map = simulation.survey, true_map(simulation)
        lasting = 0.15 * np.random.default_rng(seed).standard_normal(5)
        model = replace(landmark_map.model, noise=0.13, correlated_share=0.9, correlation_length=5.0)
        fixes = localize(
            landmark_map.with_layer(model=model), replace(survey, value=survey.value + lasting[survey.landmark])
        )
        held.append(inside(fixes, simulation.path)[-1])
    assert sum(held) >= 5


def test_a_robot_that_never_moved_has_a_position_but_no_heading():
    simulation = drive(scans=150, speed=0.0)
    fixes = localize(true_map(simulation), simulation.survey)
    assert set(fixes.status) == {UNCERTAIN}
    assert errors(fixes, simulation.path)[-1] < 0.05


def test_one_landmark_with_a_bearing_leaves_the_whole_ring_open():
    simulation = drive(scans=150, landmarks=1, bearings=True, speed=0.2)
    fixes = localize(true_map(simulation), simulation.survey)
    assert set(fixes.status) == {UNCERTAIN}
    assert inside(fixes, simulation.path).all()


def test_landmarks_in_a_line_leave_both_sides_open():
    simulation = drive(landmarks=4, scans=60)
    line = np.array([[0, 0, 0], [10, 0, 0], [25, 0, 0], [40, 0, 0.0]])
    path = np.column_stack([np.linspace(10, 28, 60), np.full(60, 8.0), np.zeros((60, 2))])
    site = replace(simulation.site, landmarks=replace(simulation.site.landmarks, positions=line))
    odometry = {0: dead_reckon(simulation.survey.scan_t, path[:, :3], np.random.default_rng(0))}
    survey = replace(observed(simulation, path, site).survey, odometry=odometry)
    fixes = localize(true_map(simulation, positions=line), survey)
    assert np.sqrt(fixes.covariance[:, 1, 1]).min() > 4  # the sides are 16 m apart
    assert TRACKING not in fixes.status


def test_a_parked_robot_keeps_its_heading():
    simulation = drive(scans=60)
    localizer = Localizer(true_map(simulation, motion=MotionModel(drift_rate=0.001)))
    arrived = feed(localizer, simulation.survey)[-1]
    for t in arrived.t + 10 * np.arange(1, 361):
        localizer.add_odometry(t, *simulation.survey.odometry[0].pose[-1])
    parked = localizer.update(Scan.of({}, t))
    assert parked.status == TRACKING
    assert parked.pose == pytest.approx(arrived.pose, abs=0.01)


def test_each_reading_counts_at_its_own_time_and_sensor_position():
    simulation = drive(scans=500, landmarks=5, rate=10.0)
    path, t, positions = simulation.path, simulation.survey.scan_t, simulation.site.landmarks.positions
    landmark, mount = np.arange(500) % 5, np.tile([[0.6, 0.3, 1.0], [-0.5, 0.0, 0.2]], (250, 1))
    value = np.linalg.norm(path[:, :3] + rotate(mount, path[:, 3]) - positions[landmark], axis=1)
    value += 0.1 * np.random.default_rng(0).standard_normal(500)
    for size in (1, 10):
        last = slice(size - 1, None, size)
        columns = {"t": t, "scan_t": t[last], "mount": mount, "odometry": simulation.survey.odometry}
        survey = Survey.build("range", simulation.survey.ids, np.arange(0, 501, size), landmark, value, **columns)
        fixes = localize(true_map(simulation), survey)
        assert errors(fixes, path[last])[100 // size :].mean() < 0.12


def test_a_window_full_of_repeated_readings_uses_every_landmark():
    simulation = drive(scans=1000, landmarks=4, rate=80.0)
    survey, last = simulation.survey, slice(39, None, 40)
    columns = {"t": survey.t, "scan_t": survey.scan_t[last], "odometry": survey.odometry}
    windows = Survey.build("range", survey.ids, survey.starts[::40], survey.landmark, survey.value, **columns)
    fixes = localize(true_map(simulation), windows)
    assert errors(fixes, simulation.path[last])[10:].mean() < 0.08
    assert set(fixes.status[10:]) == {TRACKING}


def test_past_some_rate_a_faster_sensor_is_no_more_evidence():
    spreads = []
    for rate in (25.0, 200.0):
        simulation = drive("rss", round(5 * rate), rate=rate, speed=0.0)
        localizer = Localizer(true_map(simulation))
        localizer.set_pose(0.0, *simulation.path[0, PLANAR], np.diag([4.0, 4.0, 0.01]))
        spreads.append(feed(localizer, simulation.survey)[-1].covariance[:2, :2].trace())
    assert spreads[1] > 0.5 * spreads[0]


def test_a_camera_whose_ranges_are_depths():
    simulation = drive(landmarks=30, bearings=True)
    survey = simulation.survey.keep_readings(np.abs(simulation.survey.bearing) < 0.7)
    landmark_map = true_map(simulation)
    landmark_map = landmark_map.with_layer(model=replace(landmark_map.model, depth=1.0))
    fixes = localize(landmark_map, replace(survey, value=survey.value * np.cos(survey.bearing)))
    assert errors(fixes, simulation.path)[SETTLED].mean() < 0.1


def test_follows_height_on_a_map_in_three_dimensions():
    simulation = drive(landmarks=12)
    positions, path = simulation.site.landmarks.positions.copy(), simulation.path.copy()
    positions[:, 2], path[:, 2] = np.linspace(-8, 12, 12), np.linspace(0, 4, len(path))
    site = replace(simulation.site, landmarks=replace(simulation.site.landmarks, positions=positions))
    fixes = localize(true_map(simulation, positions=positions, dim=3), observed(simulation, path, site).survey)
    assert np.abs(fixes.pose[SETTLED, :3] - path[SETTLED, :3]).mean(axis=0).max() < 0.12


@pytest.mark.parametrize("bearings", [False, True])
def test_tracks_on_a_map_that_may_be_a_mirror_image(bearings):
    simulation = drive(bearings=bearings)
    mirrored = true_map(simulation, positions=simulation.site.landmarks.positions * [1, -1, 1], handedness_known=False)
    fixes, path = localize(mirrored, simulation.survey), simulation.path * [1, -1, 1, -1]
    assert errors(fixes, path)[SETTLED].mean() < 0.06
    assert yaw_errors(fixes, path)[SETTLED].mean() < 0.05


def test_learns_the_bias_of_odometry_that_the_map_never_saw():
    simulation = drive(scans=400)
    precise = MotionModel(forward_noise=0.005, side_noise=0.005, yaw_noise=0.002, turn_noise=0.005)
    wheels = replace(precise, scale=1.05, turn_scale=0.94, drift=0.008)
    blind = on_wheels(simulation, wheels, np.random.default_rng(0)).keep_readings(simulation.survey.scan < 365)
    reckoned = compose(simulation.path[364, PLANAR], between(*blind.odometry[0].pose[[364, -1]]))
    fixes = localize(true_map(simulation, motion=precise), blind)
    assert errors(fixes, simulation.path)[-1] < 0.5 * np.linalg.norm(reckoned[:2] - simulation.path[-1, :2])


def test_another_receivers_gain_does_not_matter():
    simulation = drive("rss", landmarks=20)
    fixes = localize(true_map(simulation), replace(simulation.survey, value=simulation.survey.value - 8))
    assert errors(fixes, simulation.path)[SETTLED].mean() < 0.7


def test_ids_of_one_device_are_one_piece_of_evidence():
    simulation = drive("rss", landmarks=6)
    once, copies = true_map(simulation), np.repeat(np.arange(6), 3)
    ids = tuple(f"id{number}" for number in range(18))
    columns = {"positions": once.positions[copies], "sigma": once.sigma[copies]}
    thrice = replace(once, ids=ids, device=3 * copies, layers=(Layer.of(once.model.take(copies)),), **columns)
    timing = {"scan_t": simulation.survey.scan_t, "odometry": simulation.survey.odometry}
    tripled = localize(thrice, Survey.from_matrix("rss", simulation.survey.matrix()[:, copies], ids, **timing))
    plain = localize(once, simulation.survey)
    assert tripled.covariance[-1, :2, :2].trace() == pytest.approx(plain.covariance[-1, :2, :2].trace(), rel=0.15)


def test_gives_single_fixes_where_it_cannot_or_should_not_track():
    simulation = drive(scans=10)
    landmark_map, survey = true_map(simulation), simulation.survey
    for fixes in (
        feed(Localizer(replace(landmark_map, scale_known=False)), survey),
        feed(Localizer(landmark_map, LocalizeSettings(method="trilateration")), survey),
        [Localizer(landmark_map).update(replace(survey[0], stamp=np.nan))],
    ):
        assert {fix.status for fix in fixes} == {FIX}


def test_an_initial_pose_gives_a_heading_at_once():
    simulation = drive("rss", scans=5)
    localizer = Localizer(true_map(simulation))
    localizer.set_pose(0.0, *simulation.path[0, [0, 1, 3]], np.diag([0.25, 0.25, 0.07]))
    first = feed(localizer, simulation.survey)[0]
    assert first.status == TRACKING
    assert abs(wrap(first.pose[3] - simulation.path[0, 3])) < 0.01

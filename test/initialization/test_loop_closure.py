"""Signal strength with odometry that drifts: places that read alike put the path right."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros import api
from landmark2vec_ros.geometry import align, compose
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.models import MotionModel
from landmark2vec_ros.models.motion import steady_drift
from landmark2vec_ros.settings import TrainSettings
from landmark2vec_ros.simulation.drive import dead_reckon
from landmark2vec_ros.storage.inputs import read_survey
from landmark2vec_ros.survey import Survey

RING = [0, 45, 45 + 25j, 25j, 0, 45, 45 + 15j]
THERE_AND_BACK = [0, 40, 40 + 25j, 40.5 + 25j, 40.5 - 0.5j, -0.5j]
ONE_WAY = [0, 45, 45 + 25j, 20 + 25j]
CIRCLE = 20 + 12j + 22 * np.exp(1j * np.linspace(0, 2.6 * np.pi, 200))
WHEELS = MotionModel(forward_noise=0.01, side_noise=0.005, yaw_noise=0.004, turn_noise=0.01, idle_noise=0.0)


def route(corners):
    """Poses (S, 3) half a metre apart, through points of the complex plane."""
    along = np.append(0, np.cumsum(np.abs(np.diff(corners))))
    points = np.interp(np.arange(0, along[-1], 0.5), along, corners)
    return np.column_stack([points.real, points.imag, np.angle(np.gradient(points))])


def driven(corners, seed=0, delay=0.0, reverse=False, shade=2.5, **bias):
    """A survey at 1 m/s among 40 transmitters with shadows and missed readings, and its true positions."""
    site, rng, poses = np.random.default_rng(9), np.random.default_rng(seed), route(corners)
    t = np.arange(len(poses)) / 2
    poses[len(poses) // 2 :, 2] += np.pi * reverse
    sensed = np.interp(t - delay, t, poses[:, 0] + 1j * poses[:, 1])[:, None]
    transmitters, waves = (
        site.uniform([-5, -10], [50, 35], (40, 2)) @ [1, 1j],
        site.normal(0, 0.25, (6, 40, 2)) @ [1, 1j],
    )
    shadows = shade * np.cos((sensed * waves[:, None].conj()).real + site.uniform(0, 7, (6, 1, 40))).sum(axis=0)
    level = -40 - 28 * np.log10(np.abs(sensed - transmitters) + 1) + shadows + rng.normal(0, 3, shadows.shape)
    heard = (level > -85) & (rng.random(level.shape) > 0.2)
    odometry = {0: dead_reckon(t, poses, rng, replace(WHEELS, **bias))}
    return Survey.from_matrix("rss", np.where(heard, level, np.nan), scan_t=t, odometry=odometry), poses[:, :2]


def mapped(survey, truth):
    """The map, and the RMS error of its trajectory after a rigid alignment."""
    landmark_map = build_map(survey, TrainSettings()).map
    path = landmark_map.trajectory.pose[:, :2]
    return landmark_map, np.sqrt(((align(path, truth, "rigid", mirror=False)(path) - truth) ** 2).sum(axis=1).mean())


@pytest.mark.parametrize(("corners", "drift"), [(RING, 0.035), (RING, -0.02), (THERE_AND_BACK, 0.03)])
def test_loops_close_although_the_heading_drifts_by_degrees_a_metre(corners, drift):
    landmark_map, error = mapped(*driven(corners, drift=drift))
    assert error < 0.5
    assert error < 2.5 * np.median(landmark_map.trajectory.sigma) < 3
    assert landmark_map.motion.drift == pytest.approx(-drift, abs=0.003)
    assert (landmark_map.scale_known, landmark_map.handedness_known) == (True, True)


def test_unequal_wheels_drift_the_other_way_in_reverse():
    assert mapped(*driven(RING, drift=0.03, reverse=True))[1] < 0.5


def test_a_straight_corridor_driven_both_ways_gives_a_map_to_navigate_by():
    landmark_map, error = mapped(*driven([0, 50, 50 + 0.5j, 0.5j], drift=0.02))
    assert error < 0.5
    assert landmark_map.handedness_known


def test_the_odometry_of_another_drive_is_not_used():
    survey = driven([*RING[:4], *RING[:4], *RING[:4]])[0]
    other = driven([0, 30, 30 + 60j, 60 + 60j, 60 + 10j, 110 + 10j, 110 + 90j, 90j])[0]
    assert (
        "It was not used"
        in build_map(replace(survey, odometry=other.odometry), TrainSettings()).map.quality.warnings[0]
    )


def test_skid_steering_is_learned():
    landmark_map, error = mapped(*driven(THERE_AND_BACK, drift=0.01, turn_scale=1.25, turn_noise=0.03))
    assert error < 1
    assert landmark_map.motion.turn_scale == pytest.approx(0.8, abs=0.05)


def test_scans_that_take_seconds_close_loops_and_their_delay_is_learned():
    landmark_map, error = mapped(*driven(THERE_AND_BACK, drift=0.02, delay=2.0))
    assert error < 0.5
    assert landmark_map.motion.delay == pytest.approx(2.0, abs=0.4)


@pytest.mark.parametrize("gain", [0.0, -8.0])
def test_drives_of_other_wheels_and_receivers_are_joined_where_they_overlap(gain):
    first, second = driven(RING[:4], drift=0.02), driven([45 + 10j, *RING[2:5], 15], seed=1, drift=-0.01)
    assert (
        mapped(
            Survey.join([first[0], replace(second[0], value=second[0].value + gain)]), np.vstack([first[1], second[1]])
        )[1]
        < 0.7
    )


@pytest.mark.parametrize(("corners", "copied_to"), [(ONE_WAY, 165), (RING, 165)])
def test_a_false_match_does_not_fold_the_map(corners, copied_to):
    survey, truth = driven(corners, drift=0.02)
    matrix = survey.matrix()
    matrix[copied_to : copied_to + 20] = matrix[20:40] + np.random.default_rng(0).normal(0, 1, (20, 40))
    forged = Survey.from_matrix("rss", matrix, scan_t=survey.scan_t, odometry=survey.odometry)
    landmark_map, error = mapped(forged, truth)
    assert landmark_map.quality.figures["false_loop_closures"] > 0
    assert error < 1


def test_a_drive_with_no_loop_is_straightened_and_its_sigma_covers_the_rest():
    landmark_map, error = mapped(*driven(ONE_WAY, drift=0.025))
    assert error < min(1.0, 2.5 * np.median(landmark_map.trajectory.sigma))
    assert any("No loop was closed" in advice for advice in landmark_map.quality.advice)


@pytest.mark.parametrize("corners", [[0, 36, 36 + 16j, 16j], [5j, 35 + 5j, 35 + 15j, 15j]])
def test_the_noise_of_a_drive_with_no_loop_is_no_less_than_its_residuals(corners):
    landmark_map = mapped(*driven(corners, drift=0.027, shade=1.5))[0]
    assert landmark_map.model.noise > 1.15 * landmark_map.quality.figures["median_residual"] > 2
    assert landmark_map.motion.yaw_noise < 0.02


def test_a_new_map_keeps_the_places_of_an_earlier_one_better_than_its_transmitters():
    (first, truth), (second, later) = driven(RING, drift=0.02), driven([10, *RING[1:3], 30 + 25j], seed=1, drift=-0.01)
    old = api.train(first)
    path = api.train(second, align_to=old).trajectory.pose[:, :2]
    to_site = align(old.trajectory.pose[:, :2], truth, "rigid", mirror=False)
    assert np.linalg.norm(to_site(path) - later, axis=1).mean() < 0.6


def test_a_corridor_that_really_curves_is_not_taken_for_drift():
    assert mapped(*driven(CIRCLE))[1] < 0.7


@given(st.floats(-0.05, 0.05), st.floats(-3, 3))
def test_directions_of_travel_show_the_drift_in_any_frame(drift, heading):
    poses = route(ONE_WAY)
    odometry = dead_reckon(np.arange(len(poses)), poses, np.random.default_rng(0), replace(WHEELS, drift=drift))
    mean, scale = steady_drift(compose(np.array([5.0, -9.0, heading]), odometry.pose))
    assert abs(mean + drift) < 2 * scale < 0.005


@pytest.mark.parametrize(("name", "peer"), [("todai_b14", 0.25), ("todai_b24", 0.389)])
def test_a_real_robots_path_is_closer_than_by_a_pose_graph_tuned_on_the_truth(recordings, name, peer):
    survey = read_survey(recordings / name / "scans.csv", odom=recordings / name / "odom.csv")
    t, *axes = np.loadtxt(recordings / name / "poses_truth.csv", delimiter=",", skiprows=1).T
    assert mapped(survey, np.column_stack([np.interp(survey.scan_t, t, axis) for axis in axes[:2]]))[1] < peer

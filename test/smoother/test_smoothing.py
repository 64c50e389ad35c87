"""The fit on simulated sites, with each kind of knowledge and of trouble."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.errors import DegenerateError
from landmark2vec_ros.geometry import align, compose
from landmark2vec_ros.mapping.smoothing import smooth
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.simulation.drive import WHEELS, dead_reckon
from landmark2vec_ros.smoother.priors import LandmarkPriors
from landmark2vec_ros.survey import Odometry, Survey

COUNT = 8


def site(**settings):
    return simulate(SimulationSettings(**({"signal": "range", "landmarks": COUNT, "scans": 300} | settings)))


def fitted(survey, anchors=None, **settings):
    anchors = np.full((len(survey.ids), 3), np.nan) if anchors is None else anchors
    return smooth(survey, LandmarkPriors.of_anchors(anchors), TrainSettings(**settings))


def misses(estimate, made, kind="rigid", *, mirror=False, dim=2):
    found, truth = estimate.positions[:, :dim], made.site.landmarks.positions[:, :dim]
    return np.linalg.norm(align(found, truth, kind, mirror=mirror)(found) - truth, axis=1)


def untimed(survey):
    return replace(survey, odometry={}, t=np.full(len(survey.t), np.nan), scan_t=np.full(len(survey), np.nan))


def along(made, path):
    """The site's survey along another path."""
    rng, t = np.random.default_rng(0), made.survey.scan_t
    survey = made.site.observe(path, rng)
    return replace(survey, scan_t=t, t=t[survey.scan], odometry={0: dead_reckon(t, path[:, [0, 1, 3]], rng)})


def test_ranges_and_odometry_give_the_map_the_path_and_the_models():
    made = site(scans=1000)
    estimate = fitted(replace(made.survey, value=made.survey.value + 0.3))
    assert misses(estimate, made).max() < 0.06
    onto_truth = align(estimate.positions[:, :2], made.site.landmarks.positions[:, :2], "rigid")
    assert np.abs(onto_truth(estimate.path)[:, :2] - made.path[:, :2]).mean() < 0.04
    assert (estimate.positions[:, 2] == 0).all()
    assert estimate.model.gain == pytest.approx(0.3, abs=0.04)
    assert estimate.model.spread(20.0) == pytest.approx(0.085, rel=0.2)  # the Student-t scale of 0.1 m
    assert estimate.model.correlated_share < 0.1
    assert estimate.motion.drift == pytest.approx(-WHEELS.drift, abs=0.002)
    assert estimate.motion.forward_noise == pytest.approx(WHEELS.forward_noise, rel=0.5)


@pytest.mark.parametrize(("metric", "scale"), [("ranges", 1.1), ("odometry", WHEELS.scale)])
def test_the_metric_setting_says_whose_metres_the_map_is_in(metric, scale):
    made = site()
    estimate = fitted(replace(made.survey, value=1.1 * made.survey.value), metric=metric)
    stretch = align(made.site.landmarks.positions[:, :2], estimate.positions[:, :2], "similarity").scale
    assert stretch == pytest.approx(scale, abs=0.01)
    assert estimate.figures["range_to_odometry_scale"] == pytest.approx(1.1 / WHEELS.scale, abs=0.01)


def test_ranges_alone_give_the_map_up_to_its_mirror_image_and_no_heading():
    made = site()
    estimate = fitted(untimed(made.survey))
    assert misses(estimate, made, mirror=True).max() < 0.15
    assert np.isnan(estimate.path[:, 3]).all()


def test_bearings_give_the_handedness_without_odometry():
    made = site(bearings=True)
    estimate = fitted(untimed(made.survey))
    assert misses(estimate, made).max() < 0.1
    assert estimate.model.bearing_noise == pytest.approx(0.017, rel=0.3)


def test_loops_close_when_landmarks_are_seldom_in_view():
    made = site(seed=2, landmarks=30, bearings=True, reach=5.0, scans=2000)
    assert misses(fitted(made.survey), made).max() < 0.3


def test_a_cameras_depth_is_told_from_range():
    made = site(bearings=True, scans=1000)
    survey = made.survey.keep_readings(np.abs(made.survey.bearing) < 0.6)
    estimate = fitted(replace(survey, value=survey.value * np.cos(survey.bearing)))
    assert estimate.model.depth == pytest.approx(1, abs=0.1)
    assert misses(estimate, made, "similarity").max() < 0.2


def test_smoothness_joins_readings_that_come_one_at_a_time():
    made = site(scans=1500, rate=20.0)
    survey = made.survey.keep_readings(made.survey.landmark == made.survey.scan % COUNT)
    assert misses(fitted(replace(survey, odometry={})), made, mirror=True).max() < 0.5


@pytest.mark.parametrize(("signal", "bound"), [("size", 0.5), ("rss", 1.5)])
def test_odometry_gives_metres_to_signals_that_have_none(signal, bound):
    made = site(signal=signal, scans=1500)
    assert np.median(misses(fitted(made.survey), made)) < bound


def test_stated_terms_are_kept():
    model = fitted(site(signal="rss").survey, gain=-42.0, exponent=2.2, noise=5.0).model
    assert model.gain == pytest.approx(-42.0)
    assert model.slope == pytest.approx(2.2)
    assert model.noise == 5.0


def test_drives_in_frames_of_their_own_or_without_odometry_make_one_map():
    drives = [site(drive=number, scans=200) for number in range(3)]
    survey = Survey.join([drives[0].survey, drives[1].survey, replace(drives[2].survey, odometry={})])
    estimate = fitted(survey)
    assert misses(estimate, drives[0]).max() < 0.1
    assert np.isfinite(estimate.path[:, 0]).all()


def test_misread_ids_and_a_jump_of_odometry_are_outvoted():
    made, rng = site(scans=600), np.random.default_rng(0)
    survey, odometry = made.survey, made.survey.odometry[0]
    landmark = np.where(rng.random(len(survey.value)) < 0.1, rng.permutation(survey.landmark), survey.landmark)
    pose = np.vstack([odometry.pose[:300], compose(np.array([9.0, -4.0, 2.0]), odometry.pose[300:])])
    estimate = fitted(replace(survey, landmark=landmark, odometry={0: Odometry(odometry.t, pose)}))
    assert misses(estimate, made).max() < 0.15


def test_anchors_give_the_frame_and_a_mistyped_one_is_outvoted():
    made = site()
    anchors = made.site.landmarks.positions.copy()
    anchors[5:], anchors[0, 0] = np.nan, anchors[0, 0] + 20
    estimate = fitted(made.survey, anchors)
    assert misses(estimate, made, "none").max() < 0.1
    assert (estimate.positions[1:5] == anchors[1:5]).all()


def test_with_every_landmark_known_only_the_model_is_learned():
    made = site()
    anchors = made.site.landmarks.positions
    estimate = fitted(untimed(replace(made.survey, value=1.05 * made.survey.value)), anchors)
    assert (estimate.positions == anchors).all()
    assert estimate.model.slope == pytest.approx(1.05, abs=0.005)


@pytest.mark.parametrize("every", [1, 60])
def test_known_poses_give_the_frame(every):
    made = site()
    known = np.full_like(made.path, np.nan)
    known[::every, :2] = made.path[::every, :2]
    assert misses(fitted(replace(made.survey, known=known)), made, "none").max() < 0.2


def test_raised_landmarks_get_their_height_upward():
    made = site(height=3.0, extent=12.0, speed=0.8, scans=600)
    assert fitted(made.survey).positions[:, 2] == pytest.approx(3.0, abs=0.2)
    assert (fitted(made.survey, landmark_height=2.5).positions[:, 2] == 2.5).all()


def test_a_robot_that_climbs_maps_in_three_dimensions():
    made = site(scans=500, landmarks=12)
    made.site.landmarks.positions[:, 2] = np.linspace(0, 10, 12)
    path = made.path.copy()
    path[:, 2] = 4 + 3 * np.sin(np.arange(500) / 30)
    assert misses(fitted(along(made, path), dim=3), made, mirror=True, dim=3).max() < 0.3


def test_sigmas_are_calibrated():
    sites = [site(seed=seed, landmarks=12) for seed in range(5)]
    ratios = [misses(estimate := fitted(made.survey, metric="ranges"), made) / estimate.sigma for made in sites]
    assert np.sqrt(np.mean(np.square(ratios))) == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("trouble", ["straight", "standing", "shuffled"])
@pytest.mark.parametrize("with_odometry", [True, False])
def test_readings_without_geometry_give_wide_sigmas(trouble, with_odometry):
    made = site(scans=100)
    path = np.tile([0.0, 20.0, 0.0, 0.0], (100, 1))
    path[:, 0] = np.linspace(0, 40, 100) * (trouble == "straight")
    shuffled = replace(made.survey, value=np.random.default_rng(0).permutation(made.survey.value))
    survey = shuffled if trouble == "shuffled" else along(made, path)
    assert np.median(fitted(survey if with_odometry else untimed(survey)).sigma) > 3


def test_a_landmark_with_only_misread_readings_gets_a_wide_sigma():
    survey = site().survey
    value = np.where(survey.landmark == 0, np.random.default_rng(0).permutation(survey.value), survey.value)
    sigma = fitted(replace(survey, value=value)).sigma
    assert sigma[0] > 3
    assert sigma[1:].max() < 0.2


def test_the_same_input_gives_the_same_map():
    survey = site(scans=100).survey
    assert (fitted(survey).positions == fitted(survey).positions).all()


def test_a_survey_without_readings_is_refused():
    survey = site(scans=10).survey
    with pytest.raises(DegenerateError, match="no readings"):
        fitted(survey.keep_readings(survey.value < 0))


def test_two_rooms_that_are_never_read_together_have_a_large_sigma():
    survey = site().survey
    in_room = (survey.landmark < COUNT // 2) == (survey.scan < len(survey) // 2)
    survey = replace(survey, odometry={}).keep_readings(in_room)
    assert fitted(survey).sigma.min() > 5

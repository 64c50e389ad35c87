"""Odometry, known poses and earlier maps that do not belong to the readings."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.checks.assess import assess
from landmark2vec_ros.checks.pose_check import require_related_poses
from landmark2vec_ros.errors import DegenerateError, InputError
from landmark2vec_ros.geometry import align
from landmark2vec_ros.landmark_map import Points, Quality
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.survey import Odometry, Survey

SITE, AUTO = SimulationSettings(signal="range", landmarks=8, scans=200, speed=4.0), TrainSettings()
DRIVE, OTHER = simulate(SITE), simulate(replace(SITE, seed=1))
SURVEY, TRUTH, ODOMETRY = DRIVE.survey, DRIVE.site.landmarks.positions, DRIVE.survey.odometry[0]
BARE = replace(SURVEY, odometry={})


@pytest.fixture(scope="module")
def good():
    return build_map(SURVEY, AUTO)


@pytest.mark.parametrize(
    ("odometry", "cause"),
    [
        (Odometry(ODOMETRY.t + 2, ODOMETRY.pose), "clock offset"),
        (OTHER.survey.odometry[0], "another drive's file"),
        (Odometry(ODOMETRY.t, ODOMETRY.pose * [1, -1, 1]), "flipped axis"),
    ],
)
def test_odometry_that_the_readings_contradict_is_not_used(odometry, cause):
    result = build_map(replace(SURVEY, odometry={0: odometry}), AUTO)
    assert cause in result.map.quality.warnings[0]
    assert not result.map.handedness_known
    assert not result.survey.odometry
    found = result.map.positions[:, :2]
    assert align(found, TRUTH[:, :2], "rigid")(found) == pytest.approx(TRUTH[:, :2], abs=0.2)


def test_only_the_drive_with_wrong_odometry_loses_it():
    later = DRIVE.site.observe(OTHER.path, np.random.default_rng(0))
    flipped = Odometry(ODOMETRY.t, OTHER.survey.odometry[0].pose * [1, -1, 1])
    later = replace(later, scan_t=SURVEY.scan_t, t=SURVEY.scan_t[later.scan], odometry={0: flipped})
    result = build_map(Survey.join([SURVEY, later]), AUTO)
    assert "odometry of drive 2" in result.map.quality.warnings[0]
    assert list(result.survey.odometry) == [0]
    assert result.map.handedness_known


def test_wrong_odometry_is_refused_if_the_readings_need_it():
    single = SURVEY.keep_readings(SURVEY.landmark == SURVEY.scan % SITE.landmarks)
    single = replace(single, scan_t=5 * single.scan_t, t=5 * single.t)
    with pytest.raises(InputError, match=r"no map by themselves.*flipped axis"):
        build_map(replace(single, odometry={0: Odometry(5 * ODOMETRY.t, ODOMETRY.pose * [1, -1, 1])}), AUTO)


def test_the_poses_of_another_drive_are_refused():
    with pytest.raises(InputError, match=r"known poses are typically .* another drive's file"):
        build_map(replace(BARE, known=OTHER.path), AUTO)


def test_late_poses_widen_every_sigma():
    landmark_map = build_map(replace(BARE, known=np.roll(DRIVE.path, 2, axis=0)), AUTO).map
    assert (np.linalg.norm(landmark_map.positions - TRUTH, axis=1) < 2 * landmark_map.sigma).all()
    assert "known poses" in landmark_map.quality.warnings[-1]


def test_rss_is_refused_with_the_poses_of_another_drive():
    drive, other = (simulate(replace(SITE, signal="rss", scans=1500, seed=seed)) for seed in (0, 1))
    require_related_poses(replace(drive.survey, known=drive.path), np.random.default_rng(0))
    with pytest.raises(InputError, match="read alike are far apart"):
        build_map(replace(drive.survey, known=other.path), AUTO)


def test_a_map_of_another_site_with_the_same_ids_is_not_aligned_to(good):
    with pytest.raises(InputError, match="another site"):
        build_map(OTHER.survey, AUTO, align_to=good.map)


def test_advice_on_a_rough_map_doubts_the_signal_and_asks_for_no_odometry_that_was_given(good):
    assess(good.survey, replace(good.estimate, sigma=np.array([100.0, *[10] * 7])), quality := Quality())
    assert "L0, which is placed worst" in quality.advice[0]
    assert "--signal" in quality.advice[1]
    assert "odometry" not in quality.advice[1]


def test_two_scans_are_called_too_short():
    with pytest.raises(DegenerateError, match="too short"):
        build_map(BARE.take(np.arange(2)), AUTO)


@pytest.mark.parametrize(("dim", "top", "advised"), [(2, 7.0, True), (2, 1.0, False), (3, 7.0, False)])
def test_known_positions_on_several_floors_point_to_three_dimensions(dim, top, advised):
    anchors = Points(SURVEY.ids, np.column_stack([TRUTH[:, :2], np.linspace(0, top, len(TRUTH))]))
    advice = build_map(None, TrainSettings(dim=dim), signal="range", anchors=anchors).map.quality.advice
    assert any("--dim 3" in line for line in advice) == advised

"""Known poses and earlier maps as priors, and the error of a map's metres."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.checks.odometry_check import wrong_odometry
from landmark2vec_ros.geometry import align
from landmark2vec_ros.landmark_map import Points
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate

SITE, AUTO = SimulationSettings(signal="range", landmarks=10, scans=1200, noise=0.05), TrainSettings()
DRIVE = simulate(SITE)
IDS, TRUTH = DRIVE.survey.ids, DRIVE.site.landmarks.positions


def error(landmark_map, kind="none", truth=TRUTH):
    found = landmark_map.positions[:, :2]
    return np.sqrt(((align(found, truth[:, :2], kind)(found) - truth[:, :2]) ** 2).sum(axis=1).mean())


def with_slam_poses(seed, **given):
    """The survey with known positions that are 0.2 m off, by an error that changes over tens of metres."""
    rng, known = np.random.default_rng(seed), DRIVE.path * [1, 1, np.nan, np.nan]
    waves = np.cos(DRIVE.path[:, :2] @ rng.normal(0, 0.15, (2, 12)) + rng.uniform(0, 7, 12))
    known[:, :2] += 0.2 / np.sqrt(6) * waves.reshape(-1, 2, 6).sum(axis=2)
    return replace(DRIVE.survey, known=known, **given)


@pytest.mark.parametrize("seed", range(3))
def test_known_poses_with_a_smooth_error_give_the_frame_without_bending_the_map(seed):
    landmark_map = build_map(survey := with_slam_poses(seed), AUTO).map
    frame = align(DRIVE.path[:, :2], survey.known[:, :2], "rigid")  # the part of their error that nothing can show
    shifted, bent = (
        np.sqrt((miss[:, :2] ** 2).sum(axis=1).mean())
        for miss in (frame(TRUTH) - TRUTH, frame(DRIVE.path) - survey.known)
    )
    assert error(landmark_map, "similarity") < 0.025
    assert error(landmark_map) < min(shifted + 0.07, 2.5 * np.median(landmark_map.sigma))
    assert landmark_map.quality.figures["known_pose_sigma"] == pytest.approx(bent, rel=0.35)
    assert not landmark_map.quality.warnings


def test_known_poses_that_mirror_the_odometry_do_not_pass_for_a_turn_scale_of_minus_one():
    fit = build_map(DRIVE.survey, AUTO).estimate
    mirrored = replace(fit, path=fit.path * [1, -1, 1, -1], motion=replace(fit.motion, turn_scale=-1.0))
    assert "swapped x and y" in wrong_odometry(DRIVE.survey, mirrored)[0]


def test_exact_poses_are_found_to_be_good():
    landmark_map = build_map(replace(DRIVE.survey, known=DRIVE.path), AUTO).map
    assert error(landmark_map) < 0.02
    assert np.median(landmark_map.sigma) < 0.03


def test_poses_count_by_their_stated_sigma():
    poor, known = np.arange(SITE.scans) % 100 >= 10, DRIVE.path.copy()
    known[poor, 0] += 1.0
    survey = replace(DRIVE.survey, known=known, known_sigma=np.where(poor, 2.0, 0.02))
    assert error(build_map(survey, AUTO).map) < 0.05


@pytest.mark.parametrize("long", [1.0, 1.07, 0.9])
def test_scale_sigma_covers_ranges_that_disagree_with_odometry_and_sigma_leaves_it_out(long):
    landmark_map = build_map(replace(DRIVE.survey, value=long * DRIVE.survey.value), AUTO).map
    stretch = np.log(align(TRUTH[:, :2], landmark_map.positions[:, :2], "similarity").scale)
    assert abs(stretch) < 2.5 * landmark_map.scale_sigma < 0.03 + 2 * abs(stretch)
    assert np.median(landmark_map.sigma) < 0.03


def test_anchors_settle_the_scale():
    survey = replace(DRIVE.survey, value=1.07 * DRIVE.survey.value)
    landmark_map = build_map(survey, AUTO, anchors=Points(IDS[:4], TRUTH[:4])).map
    assert error(landmark_map) < 0.03
    assert landmark_map.scale_sigma < 0.002


def test_an_earlier_map_keeps_its_metres_and_a_landmark_that_moved_since_outvotes_it():
    earlier, now = build_map(DRIVE.survey, AUTO, anchors=Points(IDS[:4], TRUTH[:4])).map, TRUTH.copy()
    now[6, 0] += 0.6
    later = simulate(replace(SITE, drive=1, scans=400))
    read = replace(later.site, landmarks=Points(IDS, now)).observe(later.path, np.random.default_rng(0))
    landmark_map = build_map(replace(later.survey, value=1.02 * read.value), AUTO, align_to=earlier).map
    assert landmark_map.frame_id == "map"
    assert error(landmark_map, truth=now) < 0.04

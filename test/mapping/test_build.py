"""From a survey to a map, by each method, and what the map says of its own quality."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.errors import DegenerateError, InputError
from landmark2vec_ros.geometry import align
from landmark2vec_ros.landmark_map import OWN_FRAME, Points
from landmark2vec_ros.localization.single import SingleLocalizer
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.papers.centroids import centroid_path, weighted_centroids
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.survey import Odometry, Scan, Survey

SITE = SimulationSettings(signal="range", landmarks=10, scans=150, speed=8.0)
RANGES, RSS = simulate(SITE), simulate(replace(SITE, signal="rss", scans=600))
BARE, IDS, TRUTH = replace(RANGES.survey, odometry={}), RANGES.survey.ids, RANGES.site.landmarks.positions
AUTO = TrainSettings()


def anchors(count):
    return Points(IDS[:count], TRUTH[:count].copy())


def errors(landmark_map, kind="none", truth=TRUTH):
    found = landmark_map.positions[[landmark_map.index[name] for name in IDS], :2]
    return np.linalg.norm(align(found, truth[:, :2], kind)(found) - truth[:, :2], axis=1)


def test_the_same_input_and_seed_give_the_same_map():
    first, second = (build_map(RANGES.survey, AUTO).map for _ in range(2))
    assert first.networks == second.networks
    assert (first.quality, first.sigma.tolist()) == (second.quality, second.sigma.tolist())
    assert errors(first, "similarity").max() < 0.1
    assert (first.frame_id, first.scale_known, first.handedness_known) == (OWN_FRAME, True, True)
    assert not first.quality.suspect


def test_centroids_follow_equations_2_and_3():
    survey = Survey.from_matrix("size", np.array([[1.0, 2], [3, np.nan], [5, 2]]))
    assert weighted_centroids(survey, np.array([[0.0], [4], [np.nan]])).tolist() == [[3], [0]]
    assert centroid_path(survey, np.array([[0.0], [21]])).tolist() == [[14], [0], [6]]


@pytest.mark.parametrize(
    ("method", "signal", "worst"),
    [
        ("multilateration", "range", 0.1),
        ("multilateration", "size", 0.5),
        ("multilateration", "rss", 3),
        ("wcl", "rss", 25),
    ],
)
def test_supervised_methods_map_from_known_poses_with_honest_sigmas(method, signal, worst):
    drive = simulate(replace(SITE, signal=signal, scans=1500))
    known = np.where(np.arange(1500)[:, None] % 2, drive.path, np.nan)
    landmark_map = build_map(replace(drive.survey, known=known), TrainSettings(method=method)).map
    assert errors(landmark_map).max() < worst
    assert (errors(landmark_map) < 2 * landmark_map.sigma).mean() >= 0.9
    assert (landmark_map.frame_id, landmark_map.scale_known, landmark_map.handedness_known) == ("map", True, True)


def test_supervised_methods_ask_for_known_poses():
    with pytest.raises(DegenerateError, match="give --poses"):
        build_map(BARE, TrainSettings(method="wcl"))


def test_anchors_put_a_landmark2vec_map_in_metres_for_every_localizer():
    drive = simulate(SimulationSettings(layout="circle", scans=3000, speed=10.0, gain_spread=0.0))
    truth, settings = drive.site.landmarks, TrainSettings(method="landmark2vec")
    assert not build_map(drive.survey, settings).map.scale_known
    landmark_map = build_map(drive.survey, settings, anchors=Points(truth.ids[::5], truth.positions[::5])).map
    misses = np.linalg.norm(landmark_map.positions - truth.positions, axis=1)
    assert (landmark_map.frame_id, landmark_map.scale_known, landmark_map.handedness_known) == ("map", True, True)
    assert np.median(misses) < 40 / 8
    assert (misses <= 2 * landmark_map.sigma).mean() >= 0.9
    for method in ("wcl", "trilateration"):
        fixes = SingleLocalizer(landmark_map, method).locate_all(drive.survey.take(np.arange(200)))
        assert np.median(np.linalg.norm(fixes.pose[:, :2] - drive.path[:200, :2], axis=1)) < 10


def test_anchors_and_stated_parameters_make_a_map_without_a_recording():
    result = build_map(None, TrainSettings(gain=-45.0, exponent=2.0, noise=0.1), signal="rss", anchors=anchors(5))
    distance = np.linalg.norm(TRUTH[:5] - [20, 15, 0], axis=1)
    scan = Scan.of(dict(zip(IDS[:5], -45 - 20 * np.log10(distance), strict=True)))
    fix = SingleLocalizer(result.map, "trilateration").locate(scan)
    assert fix.pose[:2] == pytest.approx([20, 15], abs=0.1)
    assert (result.survey, result.map.frame_id, result.map.handedness_known) == (None, "map", True)


def test_nothing_to_map_from_and_anchors_of_another_site_are_refused():
    with pytest.raises(InputError, match="nothing to map from"):
        build_map(None, AUTO, signal="range")
    with pytest.raises(InputError, match="no anchor"):
        build_map(BARE, AUTO, anchors=Points(("elsewhere",), np.zeros((1, 3))))


def test_right_anchors_raise_no_doubt_and_one_never_heard_stays_on_the_map():
    result = build_map(BARE, AUTO, anchors=Points((*IDS[:5], "annex"), np.vstack([TRUTH[:5], [90, 90, 2]])))
    assert errors(result.map).max() < 0.1
    assert (list(result.map.quality.suspect), result.map.quality.warnings) == (["annex"], [])
    assert result.map.positions[result.map.index["annex"]].tolist() == [90, 90, 2]
    assert result.survey.ids == result.map.ids


@pytest.mark.parametrize(("drive", "fault", "named"), [(RANGES, "swapped", IDS[:2]), (RSS, "mistyped", IDS[2:3])])
def test_wrong_anchors_are_named_and_do_not_harm_the_map(drive, fault, named):
    given = anchors(6)
    if fault == "swapped":
        given.positions[:2] = given.positions[[1, 0]]
    else:
        given.positions[2, 0] += 30
    landmark_map = build_map(drive.survey, AUTO, anchors=given).map
    assert tuple(landmark_map.quality.suspect) == named
    assert all("not used" in reason for reason in landmark_map.quality.suspect.values())
    assert errors(landmark_map).max() < (0.1 if drive is RANGES else 3)


def test_too_few_anchors_are_reported_as_unchecked_and_their_disagreement_enters_sigma():
    two = build_map(BARE, AUTO, anchors=anchors(2)).map
    assert not two.handedness_known
    assert "unchecked" in two.quality.warnings[0]
    given = anchors(3)
    given.positions[2, 0] += 30
    three = build_map(BARE, AUTO, anchors=given).map
    assert any("disagree" in warning and "unchecked" in warning for warning in three.quality.warnings)
    assert three.sigma.min() > 3


def test_a_standing_robot_maps_with_bearings_and_otherwise_only_among_anchors():
    seen = simulate(replace(SITE, speed=0.0, bearings=True, scans=40)).survey
    assert errors(build_map(seen, AUTO).map, "rigid").max() < 0.3
    heard = build_map(simulate(replace(SITE, speed=0.0, scans=40)).survey, AUTO, anchors=anchors(10)).map
    assert errors(heard).max() == 0
    assert "unchecked" in heard.quality.warnings[0]


def test_a_handful_of_rss_scans_gives_no_confident_map():
    few = replace(RSS.survey.take(np.arange(0, 600, 24)), odometry={})
    landmark_map = build_map(few, TrainSettings(method="landmark2vec")).map
    assert "too few to show that the robot moved" in landmark_map.quality.warnings[0]
    assert landmark_map.sigma.min() >= 0.99 * landmark_map.quality.figures["radius"]


def test_a_retrained_map_keeps_the_earlier_frame():
    old = build_map(BARE, AUTO, anchors=anchors(3)).map
    new = build_map(simulate(replace(SITE, drive=1)).survey, AUTO, align_to=old).map
    assert new.frame_id == "map"
    assert errors(new).max() < 0.3


def test_ids_of_one_access_point_share_a_place_and_a_device():
    matrix = RSS.survey.matrix()
    twin = matrix[:, 4] - 5 + np.random.default_rng(0).standard_normal(len(matrix))
    given = {"scan_t": RSS.survey.scan_t, "known": RSS.path}
    survey = Survey.from_matrix("rss", np.column_stack([matrix, twin]), [*IDS, "guest"], **given)
    result = build_map(survey, TrainSettings(method="multilateration"))
    assert result.map.device.tolist() == [*range(10), 4]
    assert result.map.positions[10].tolist() == result.map.positions[4].tolist()
    assert result.map.model.gain[10] == pytest.approx(result.map.model.gain[4] - 5, abs=0.2)
    assert len(result.survey.value) == len(survey.value)


@pytest.mark.parametrize("signal", ["range", "rss"])
def test_a_landmark_moved_during_the_survey_is_named_and_mapped_where_it_is_now(signal):
    drive, now = simulate(replace(SITE, signal=signal, scans=2000, speed=8.0)), TRUTH.copy()
    now[3, :2] = 40 - now[3, :2]
    later = replace(drive.site, landmarks=Points(IDS, now)).observe(drive.path, np.random.default_rng(1)).matrix()
    matrix = np.vstack([drive.survey.matrix()[:1250], later[1250:]])
    survey = Survey.from_matrix(signal, matrix, IDS, scan_t=drive.survey.scan_t, known=drive.path)
    landmark_map = build_map(survey, TrainSettings(method="multilateration")).map
    assert list(landmark_map.quality.suspect) == [IDS[3]]
    assert "moved" in landmark_map.quality.suspect[IDS[3]]
    assert errors(landmark_map, truth=now)[3] < (0.1 if signal == "range" else 3)


def test_a_landmark_that_fits_badly_is_named():
    noise = np.random.default_rng(0).normal(0, 2, len(BARE.value)) * (BARE.landmark == 6)
    landmark_map = build_map(replace(RANGES.survey, value=np.abs(BARE.value + noise)), AUTO).map
    assert list(landmark_map.quality.suspect) == [IDS[6]]
    assert "fits badly" in landmark_map.quality.suspect[IDS[6]]


def test_the_ratio_of_ranges_to_odometry_is_reported():
    exact = {0: Odometry(BARE.scan_t, RANGES.path[:, [0, 1, 3]])}
    quality = build_map(replace(BARE, value=1.07 * BARE.value, odometry=exact), AUTO).map.quality
    assert quality.figures["range_to_odometry_scale"] == pytest.approx(1.07, abs=0.005)
    assert "for each metre of odometry" in quality.warnings[0]


@pytest.mark.parametrize("signal", ["range", "rss"])
def test_shuffled_readings_give_no_map_even_with_odometry(signal):
    survey = simulate(replace(SITE, signal=signal)).survey
    order = np.lexsort([np.random.default_rng(0).random(len(survey.value)), survey.scan])
    with pytest.raises(DegenerateError, match="do not change with place"):
        build_map(replace(survey, value=survey.value[order]), AUTO)

"""What is kept from the fit, and which surveys are refused."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.checks.screening.scans import select_scans
from landmark2vec_ros.checks.screening.screen import LISTED, screen
from landmark2vec_ros.errors import DegenerateError, InputError
from landmark2vec_ros.landmark_map import Points, Quality
from landmark2vec_ros.limits import MAX_MAP_LANDMARKS
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.survey import Odometry, Survey

DRIVE = simulate(SimulationSettings(scans=1500, speed=4.0))
MATRIX, IDS = DRIVE.survey.matrix(), DRIVE.survey.ids


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def screened(survey, anchors=None):
    quality = Quality()
    return screen(survey, anchors, TrainSettings(), quality), quality


def with_columns(columns, names):
    return Survey.from_matrix("rss", np.column_stack([MATRIX, columns]), [*IDS, *names], scan_t=DRIVE.survey.scan_t)


def one_at_a_time(survey):
    t = survey.t + 1e-4 * (np.arange(len(survey.t)) - survey.starts[survey.scan])
    return Survey.build("rss", survey.ids, np.arange(len(t) + 1), survey.landmark, survey.value, scan_t=t)


def known_at(count, rows, x):
    known = np.full((count, 4), np.nan)
    known[rows, 0], known[rows, 1] = x, 0.0
    return known


@pytest.mark.parametrize(
    "site",
    [{}, {"signal": "range"}, {"signal": "size"}, {"reach": 10.0}, {"noise": 0.0}, {"noise": 8.0, "landmarks": 8}],
)
def test_a_clean_survey_passes_untouched(site):
    survey = replace(simulate(SimulationSettings(scans=600, speed=5.0, **site)).survey, odometry={})
    result, quality = screened(survey)
    assert (result.survey.ids, len(result.survey)) == (survey.ids, 600)
    assert (result.devices.head == np.arange(len(survey.ids))).all()
    assert not quality.left_out | quality.suspect


@pytest.mark.parametrize(("life", "shuffled"), [(1, False), (8, False), (30, False), (3, True)])
def test_thousands_of_short_lived_addresses_are_left_off(life, shuffled, rng):
    phones, born = np.full((1500, 2000), np.nan), rng.integers(0, 1500 - life, 2000)
    phones[born + np.arange(life)[:, None], np.arange(2000)] = rng.uniform(-90, -45, (life, 2000))
    survey = with_columns(phones, [f"02:{number:x}" for number in range(2000)])
    result, quality = screened(survey.take(rng.permutation(1500)) if shuffled else survey)
    assert result.survey.ids == IDS
    assert quality.figures["short_lived_ids"] == 2000
    assert len(quality.left_out) == LISTED


def test_landmarks_that_are_passed_only_once_stay_whatever_their_address(rng):
    distance = np.hypot(np.linspace(0, 600, 900)[:, None] - np.arange(0, 600, 6), 2)
    matrix = np.where(distance < 20, -40 - 25 * np.log10(distance) + 4 * rng.standard_normal(distance.shape), np.nan)
    mast = -85 + np.linspace(-8, 8, 900) + 4 * rng.standard_normal(900)
    survey = Survey.from_matrix("rss", np.column_stack([matrix, mast]), [f"02:{number:x}" for number in range(101)])
    assert screened(survey)[0].survey.ids == survey.ids


def test_phones_are_told_from_access_points_that_scans_often_miss(rng):
    missed = np.where(rng.random((1500, 30)) < 0.02, MATRIX - 20, np.nan)
    phones, born = np.full((1500, 40), np.nan), rng.integers(0, 1490, 40)
    phones[born + np.arange(10)[:, None], np.arange(40)] = rng.uniform(-90, -45, (10, 40))
    names = [*(f"weak {n}" for n in range(30)), *(f"phone {n}" for n in range(40))]
    assert set(screened(with_columns(np.hstack([missed, phones]), names))[1].left_out) == set(names[30:])


def test_too_many_lasting_landmarks_are_refused():
    count = MAX_MAP_LANDMARKS + 2
    survey = Survey.build(
        "rss", list(map(str, range(count))), np.arange(0, count + 1, 2), np.arange(count), np.full(count, -50.0)
    )
    with pytest.raises(InputError, match="the limit is"):
        screened(survey)


@pytest.mark.parametrize("single", [False, True])
def test_a_hotspot_that_rides_on_the_robot_is_left_off_and_named(single, rng):
    survey = with_columns(-35 + 3 * rng.standard_normal(1500), ["hotspot"])
    result, quality = screened(replace(one_at_a_time(survey), odometry=DRIVE.survey.odometry) if single else survey)
    assert result.survey.ids == IDS
    assert "rides on the robot" in quality.left_out["hotspot"]


@pytest.mark.parametrize(("scans", "level"), [(600, -42), (100, -42), (250, -60), (1200, -80)])
def test_so_is_one_that_is_on_for_a_part_of_the_drive(scans, level, rng):
    phone = np.where(np.arange(1500) < scans, level + 2 * rng.standard_normal(1500), np.nan)
    assert list(screened(with_columns(phone, ["phone"]))[1].left_out) == ["phone"]


def test_several_ids_of_one_access_point_are_fitted_as_one(rng):
    twins = MATRIX[:, [3, 3, 9]] + np.array([-2.0, 0.0, -6.0]) + rng.standard_normal((1500, 3))
    twins[rng.random(twins.shape) < 0.1] = np.nan
    result, _ = screened(with_columns(twins, ["guest", "staff", "other"]))
    assert result.devices.head.tolist() == [*range(30), 3, 3, 9]
    assert result.devices.offset[30:] == pytest.approx([-2, 0, -6], abs=0.2)
    assert np.array_equal(result.devices.merge(result.survey).matrix(), MATRIX, equal_nan=True)


def test_the_anchored_id_stands_for_its_device_and_anchors_can_part_two_ids():
    survey = with_columns(MATRIX[:, [3, 9]], ["guest", "other"])
    anchors = Points(("guest", "other", IDS[9]), np.array([[0.0, 0, 0], [5, 0, 0], [6, 0, 0]]))
    assert screened(survey, anchors)[0].devices.head[[3, 30, 9, 31]].tolist() == [30, 30, 9, 31]


def test_a_cached_scan_counts_once_at_the_pose_where_it_was_measured(rng):
    known = known_at(12, np.arange(12), np.arange(12.0))
    survey = Survey.from_matrix("rss", np.repeat(MATRIX[:4], 3, axis=0), scan_t=np.arange(12.0), known=known)
    kept, repeats = select_scans(survey, 10**6, rng)
    assert (kept.known[:, 0].tolist(), repeats) == ([0, 3, 6, 9], 8)


def test_shuffled_repeats_count_once_for_each_known_position(rng):
    survey = Survey.from_matrix("rss", MATRIX[[0, 1, 0, 1, 0, 2, 0]], known=known_at(7, [2, 4, 6], [5.0, 7.0, 5.0]))
    assert select_scans(survey, 10**6, rng)[0].scan_names.tolist() == [1, 2, 4, 5]


def test_with_odometry_a_repeat_keeps_its_time_and_known_pose_but_not_its_readings(rng):
    odometry = {0: Odometry(np.arange(3.0), np.eye(3))}
    given = {"scan_t": np.arange(3.0), "known": known_at(3, [2], 9.0), "odometry": odometry}
    kept, _ = select_scans(Survey.from_matrix("rss", MATRIX[[0, 0, 0]], **given), 10**6, rng)
    assert (kept.sizes.tolist(), kept.complete.tolist(), kept.known[2, 0]) == ([30, 0, 0], [True, False, False], 9.0)


def test_a_long_survey_is_thinned_evenly_and_keeps_its_known_poses(rng):
    kept, _ = select_scans(replace(DRIVE.survey, known=known_at(1500, np.arange(0, 1500, 50), 1.0)), 9000, rng)
    assert len(kept.value) == pytest.approx(9000, rel=0.15)
    assert kept.has_position.sum() == 30
    assert 0 < np.diff(kept.scan_t).min() < np.diff(kept.scan_t).max() < 10


def two_buildings(**given):
    matrix = MATRIX.copy()
    matrix[:900, 18:] = matrix[900:, :18] = np.nan
    return Survey.from_matrix("rss", matrix, IDS, scan_t=DRIVE.survey.scan_t, **given)


def test_a_group_never_heard_with_the_rest_gets_no_position():
    result, quality = screened(two_buildings())
    assert (result.survey.ids, len(result.survey)) == (IDS[:18], 900)
    assert set(quality.left_out) == set(IDS[18:])
    assert "never heard together" in quality.warnings[0]


def test_odometry_or_known_points_tie_groups_together():
    rows, landmarks = [0, 1, 2, 20, 21, 22], DRIVE.site.landmarks
    anchors = Points(tuple(IDS[row] for row in rows), landmarks.positions[rows])
    assert screened(two_buildings(odometry=DRIVE.survey.odometry))[0].survey.ids == IDS
    assert screened(two_buildings(known=DRIVE.path))[0].survey.ids == IDS
    assert screened(two_buildings(), anchors)[0].survey.ids == IDS
    assert screened(two_buildings(), Points(anchors.ids[:4], anchors.positions[:4]))[0].survey.ids == IDS[:18]


def test_single_readings_with_nothing_to_relate_them_are_refused():
    with pytest.raises(DegenerateError, match="no two landmarks were ever heard together"):
        screened(one_at_a_time(DRIVE.survey.take(np.arange(100))))


@pytest.mark.parametrize("signal", ["rss", "range", "size"])
@pytest.mark.parametrize(("odometry", "scans"), [(True, 300), (False, 300), (False, 12)])
def test_a_robot_that_never_moved_is_refused(signal, odometry, scans):
    survey = simulate(SimulationSettings(signal=signal, scans=scans, speed=0.0)).survey
    with pytest.raises(DegenerateError, match="never moved"):
        screened(survey if odometry else replace(survey, odometry={}))


@pytest.mark.parametrize("site", [{}, {"seed": 2}, {"reach": 10.0}, {"reach": 10.0, "seed": 2}, {"signal": "range"}])
def test_a_robot_that_was_parked_for_most_of_the_survey_still_maps(site, rng):
    drive = simulate(SimulationSettings(scans=150, speed=8.0, **site))
    dock = np.append(drive.site.landmarks.positions[0, :2] + 1.5, [0, 0])
    survey = drive.site.observe(np.vstack([np.tile(dock, (6000, 1)), drive.path]), rng)
    assert screened(survey)[0].survey.ids == IDS


@pytest.mark.parametrize("site", [{}, {"reach": 12.0}, {"signal": "range"}, {"signal": "range", "landmarks": 6}])
def test_readings_shuffled_among_landmarks_are_refused(site, rng):
    survey = simulate(SimulationSettings(scans=800, speed=5.0, **site)).survey
    shuffled = survey.value[np.lexsort([rng.random(len(survey.value)), survey.scan])]
    with pytest.raises(DegenerateError, match="do not change with place"):
        build_map(replace(survey, value=shuffled, odometry={}), TrainSettings())


def test_codes_for_unheard_are_not_readings():
    matrix = MATRIX[:300].copy()
    matrix[::2, :3] = 100, 0, -200
    assert len(screened(Survey.from_matrix("rss", matrix))[0].survey.value) == np.isfinite(MATRIX[:300]).sum() - 450


@pytest.mark.parametrize(
    "name",
    ["sod_hcxy", "sod_cetc331", "uji_ble_geo_p12", "tetam_ble_tracks", "tampere_crowd", "todai_b14", "todai_b24"],
)
def test_real_surveys_lose_no_landmark(name, recordings):
    with (recordings / name / "scans.csv").open() as file:
        scan, landmark, value = np.array(
            [(row["scan"], row["landmark"], row["value"]) for row in csv.DictReader(file)]
        ).T
    (ids, column), row = np.unique(landmark, return_inverse=True), np.unique(scan.astype(int), return_inverse=True)[1]
    matrix = np.full((row.max() + 1, len(ids)), np.nan)
    matrix[row, column] = value.astype(float)
    assert len(screened(Survey.from_matrix("rss", matrix, ids.tolist()))[0].survey.ids) == len(ids)

"""Fixes from the signal model alone: accuracy, awkward geometry and bad readings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from localization.exact_sites import exact_map, first_readings, inside, make_site, mean_error, visit

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.geometry import rotate, wrap
from landmark2vec_ros.localization.crb import position_bound
from landmark2vec_ros.localization.single import SingleLocalizer
from landmark2vec_ros.survey import Scan, Survey

SQUARE = [(0, 0), (40, 0), (40, 40), (0, 40)]
SIGNALS = ["rss", "range", "size"]


def locate(landmark_map, survey, method="trilateration"):
    return SingleLocalizer(landmark_map, method).locate_all(survey)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("signal", SIGNALS)
def test_trilateration_comes_near_the_bound_with_honest_ellipses(signal, dim):
    site = make_site(signal, np.random.default_rng(0).uniform(0, 40, (30, 3)) * [1, 1, 1 if dim == 3 else 0.1])
    survey, path = visit(site, 500, low=5, high=35, dim=dim)
    landmark_map = exact_map(site, dim=dim)
    fixes = locate(landmark_map, survey)
    assert mean_error(fixes, path, dim) < 1.1 * position_bound(landmark_map, path[:, :3]).mean()
    assert 0.9 < inside(fixes, path, dim) < 0.99
    assert np.isnan(fixes.pose[:, 3]).all()


def test_weighted_centroid_is_equation_three():
    landmark_map = exact_map(make_site("range", [(0, 0), (8, 0), (0, 6)]))
    fix = SingleLocalizer(landmark_map, "wcl").locate(Scan.of({"L0": 3.0, "L1": 5.0, "L2": 45**0.5}))
    weight = 1 / np.array([3.0, 5.0, 45**0.5])
    assert fix.pose[:2] == pytest.approx([8 * weight[1] / weight.sum(), 6 * weight[2] / weight.sum()])


def test_the_weighted_centroids_ellipse_covers_its_bias():
    site = make_site("range", SQUARE)
    survey, path = visit(site, 200)
    fixes = locate(exact_map(site), survey, "wcl")
    assert mean_error(fixes, path) > 1
    assert inside(fixes, path) > 0.93


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize(
    ("positions", "dim"),
    [
        ([(0, 20), (13, 20), (27, 20), (40, 20)], 2),
        ([(0, 20), (13, 20.03), (27, 19.98), (40, 20)], 2),
        ([(20, 20), (20.1, 20), (20, 20.1), (20.1, 20.1)], 2),
        ([(x, y, 20) for x, y in [*SQUARE, (20, 20)]], 3),
        ([(0, 20, 20), (13, 20, 20), (27, 20, 20), (40, 20, 20)], 3),
    ],
    ids=["line", "nearly a line", "cluster", "plane", "line in 3-D"],
)
def test_the_covariance_covers_what_the_geometry_leaves_open(signal, positions, dim):
    site = make_site(signal, positions)
    survey, path = visit(site, 300, dim=dim)
    fixes = locate(exact_map(site, dim=dim), survey)
    assert (fixes.status == "fix").mean() > 0.99
    assert inside(fixes, path, dim) > 0.88


def test_landmarks_in_a_line_still_fix_the_position_along_it():
    site = make_site("range", [(0, 20), (13, 20), (27, 20), (40, 20)])
    survey, path = visit(site, 200)
    assert np.abs(locate(exact_map(site), survey).pose[:, 0] - path[:, 0]).mean() < 0.15


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("signal", SIGNALS)
def test_one_or_two_landmarks_give_a_wide_fix(signal, count):
    site = make_site(signal, SQUARE)
    survey, path = visit(site, 300)
    fixes = locate(exact_map(site), first_readings(survey, count))
    assert (fixes.status == "fix").all()
    assert inside(fixes, path) > 0.9


@pytest.mark.parametrize("method", ["auto", "wcl", "trilateration"])
@pytest.mark.parametrize(
    "readings",
    [{}, {"stranger": 3.0}, {"L0": np.nan, "L1": 0.0, "L2": np.inf}, {"L0": 2.0, "L1": 3.0, "L2": 2.5, "L3": 4.0}],
    ids=["empty", "unknown ids", "no readings", "another building with the same ids"],
)
def test_no_fix_without_readings_that_fit_the_map(readings, method):
    fix = SingleLocalizer(exact_map(make_site("range", SQUARE)), method).locate(Scan.of(readings, 7.0))
    assert (fix.status, fix.t) == ("no_fix", 7.0)
    assert np.isnan(fix.pose).all()


@pytest.mark.parametrize("landmarks", [6, 30])
def test_a_moved_landmark_is_outvoted(landmarks):
    site = make_site("range", landmarks=landmarks, layout="circle")
    survey, path = visit(site, 300, low=5, high=35)
    moved = site.landmarks.positions.copy()
    moved[2] += [9, -6, 0]
    fixes = locate(exact_map(site, positions=moved), survey)
    assert mean_error(fixes, path) < 1.5 * mean_error(locate(exact_map(site), survey), path)
    assert inside(fixes, path) > 0.9


def test_a_range_of_the_largest_float_is_outvoted():
    landmark_map = exact_map(make_site("range", [*SQUARE, (20, 0), (20, 40)]))
    readings = dict.fromkeys(["L0", "L1", "L2", "L3"], 800**0.5) | {"L4": 20.0, "L5": np.finfo(float).max}
    assert SingleLocalizer(landmark_map).locate(Scan.of(readings)).pose[:2] == pytest.approx([20, 20], abs=0.05)


def test_a_moved_landmark_that_cannot_be_outvoted_gives_no_confident_fix():
    site = make_site("range", SQUARE[:3])
    survey, path = visit(site, 300, low=10, high=30)
    fixes = locate(exact_map(site, positions=site.landmarks.positions + np.outer([0, 0, 1], [3, 3, 0])), survey)
    assert inside(fixes, path) > 0.9


def test_ids_of_one_device_are_one_piece_of_evidence():
    plain = exact_map(make_site("range", SQUARE))
    doubled = exact_map(make_site("range", [*SQUARE, (0, 0), (0, 0)]), device=np.array([0, 1, 2, 3, 0, 0]))
    readings = {"L0": 14.2, "L1": 31.6, "L2": 42.4, "L3": 31.7}
    once = SingleLocalizer(plain).locate(Scan.of(readings))
    thrice = SingleLocalizer(doubled).locate(Scan.of(readings | {"L4": 14.2, "L5": 14.2}))
    np.testing.assert_allclose(thrice.pose, once.pose)
    np.testing.assert_allclose(thrice.covariance, once.covariance)


def test_the_maps_own_uncertainty_is_in_the_covariance():
    site = make_site("range", landmarks=8)
    survey, path = visit(site, 20, low=10, high=30)
    rng, shares = np.random.default_rng(0), []
    for _ in range(30):
        wrong = site.landmarks.positions + rng.normal(0, 0.5 / np.sqrt(2), (8, 3)) * [1, 1, 0]
        shares.append(inside(locate(exact_map(site, positions=wrong, sigma=np.full(8, 0.5)), survey), path))
    assert np.mean(shares) > 0.93


def test_ranges_through_walls_count_less_than_short_ones():
    site = make_site("range", landmarks=10)
    survey, path = visit(site, 300)
    rng = np.random.default_rng(0)
    survey = replace(survey, value=survey.value + (rng.random(len(survey.value)) < 0.5) * rng.exponential(1.5, 3000))
    skewed = exact_map(site, model=replace(site.model, noise=0.15, skew=8.0))
    even = exact_map(site, model=replace(site.model, noise=0.6))
    assert mean_error(locate(skewed, survey), path) < 0.8 * mean_error(locate(even, survey), path)


@pytest.mark.parametrize(("signal", "count", "limit"), [("range", 2, 0.5), ("size", 2, 1.5), ("rss", 4, 1.0)])
def test_bearings_settle_what_distances_cannot(signal, count, limit):
    site = make_site(signal, SQUARE, bearings=True)
    survey, path = visit(site, 300, low=8, high=32)
    fixes = locate(exact_map(site), first_readings(survey, count), "auto")
    assert mean_error(fixes, path) < limit
    assert 0.9 < inside(fixes, path) < 0.995


def test_bearings_sharpen_a_fix_in_three_dimensions():
    site = make_site("size", np.random.default_rng(0).uniform(0, 40, (8, 3)), bearings=True)
    survey, path = visit(site, 200, low=10, high=30, dim=3)
    landmark_map = exact_map(site, dim=3)
    fixes = locate(landmark_map, survey, "auto")
    assert mean_error(fixes, path) < 0.7 * mean_error(locate(landmark_map, survey), path)
    assert inside(fixes, path, 3) > 0.88


def test_a_camera_that_reads_depth_is_corrected_by_its_bearings():
    site = make_site("range", [(30, 12), (32, 20), (30, 28)], bearings=True, noise=0.01)
    path = np.array([[10.0, 20.0, 0.0, 0.1]])
    survey = site.observe(path, np.random.default_rng(0))
    depths = replace(survey, value=survey.value * np.cos(survey.bearing))
    fixes = locate(exact_map(site, model=replace(site.model, depth=1.0, noise=0.2)), depths, "auto")
    assert mean_error(fixes, path) < 0.6


def test_the_fix_is_of_the_base_and_not_of_an_offset_sensor():
    site, mount = make_site("range", SQUARE, bearings=True, noise=0.02, height=0.0), np.array([0.6, -0.3, 1.0])
    _, path = visit(site, 200, low=10, high=30)
    sensor = np.column_stack([path[:, :3] + rotate(np.tile(mount, (200, 1)), path[:, 3]), wrap(path[:, 3])])
    survey = replace(site.observe(sensor, np.random.default_rng(0)), mount=np.tile(mount, (800, 1)))
    assert mean_error(locate(exact_map(site), survey, "auto"), path) < 0.05
    without_heading = locate(exact_map(site), survey)
    assert mean_error(without_heading, sensor) < 0.05
    assert inside(without_heading, path) > 0.95


def test_a_map_at_utm_coordinates_keeps_its_precision():
    site, shift = make_site("range", SQUARE, noise=0.005), np.array([4e5, 5.5e6, 0])
    survey, path = visit(site, 50, low=5, high=35)
    fixes = locate(exact_map(site, positions=site.landmarks.positions + shift), survey)
    assert mean_error(fixes, path[:, :3] + shift) < 0.01


def test_an_unknown_method_is_refused_by_name():
    with pytest.raises(InputError, match="trilateration"):
        SingleLocalizer(exact_map(make_site("range", SQUARE)), "knn")


reading = st.tuples(st.integers(0, 5), st.floats(), st.one_of(st.just(np.nan), st.floats()))


@given(
    st.sampled_from(SIGNALS),
    st.sampled_from(["auto", "wcl", "trilateration"]),
    st.sampled_from([2, 3]),
    st.lists(
        st.lists(reading | st.tuples(st.integers(0, 5), st.floats(-90, 60), st.floats(-3, 3)), max_size=6), max_size=8
    ),
)
def test_any_readings_give_a_publishable_fix_or_none_alone_as_in_a_survey(signal, method, dim, rows):
    localizer = SingleLocalizer(exact_map(make_site(signal, [*SQUARE, (0, 0)]), dim=dim), method)
    scans = []
    for row in rows:
        landmark, value, bearing = np.array(row).reshape(-1, 3).T
        scans.append(
            Scan(
                0.0,
                [f"L{number:.0f}" for number in landmark],
                value,
                np.zeros(len(row)),
                bearing,
                np.zeros((len(row), 3)),
            )
        )
    fixes = localizer.locate_all(Survey.from_scans(signal, scans))
    for scan, fix in zip(scans, map(fixes.__getitem__, range(len(fixes))), strict=True):
        np.testing.assert_allclose(localizer.locate(scan).pose, fix.pose, rtol=1e-5, atol=1e-5)
        if fix.status == "fix":
            assert np.isfinite(fix.pose[:3]).all()
            assert np.array_equal(fix.covariance, fix.covariance.T)
            assert 0 < np.linalg.eigvalsh(fix.covariance).min() < np.linalg.eigvalsh(fix.covariance).max() < 1e7

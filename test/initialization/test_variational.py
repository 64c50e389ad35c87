"""Mapping from signal strength alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.geometry import align, rotate
from landmark2vec_ros.initialization.layout.bending import bend, spline
from landmark2vec_ros.initialization.layout.blocks import blocks
from landmark2vec_ros.initialization.layout.layout import Layout
from landmark2vec_ros.mapping.fit import fit
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import Site, simulate
from landmark2vec_ros.survey import Survey

SITE = SimulationSettings(landmarks=16, extent=40.0, noise=2.0, scans=1500, rate=1.0, seed=3)


def rms(offsets):
    return float(np.sqrt(np.mean(np.sum(offsets**2, axis=1))))


def unknown(count):
    return np.full((count, 3), np.nan)


def knowing(survey, path, scans):
    known = np.full((len(survey), 4), np.nan)
    known[scans, :2] = path[scans, :2]
    return replace(survey, known=known)


@pytest.fixture(scope="module")
def drive():
    made = simulate(SITE)
    return Survey.from_matrix("rss", made.survey.matrix()), made.site, made.path


@pytest.fixture(scope="module")
def corridor():
    """A U of corridors, 120 m long, in which the signal fades with the way along it rather than through the air."""
    rng = np.random.default_rng(0)

    def at(along):
        return np.column_stack([np.interp(along, [0, 40, 80, 120], axis) for axis in ([0, 0, 40, 40], [40, 0, 0, 40])])

    stations, along = np.linspace(2, 118, 24), rng.uniform(0, 120, 900)
    gap = np.abs(along[:, None] - stations)
    shadowing = 7 * np.sin(along[:, None] * rng.uniform(0.2, 0.9, 24) + rng.uniform(0, 7, 24))
    levels = -40 - 25 * np.log10(gap + 1) - 0.3 * gap + shadowing + rng.normal(0, 2, gap.shape)
    return Survey.from_matrix("rss", np.where(levels > -90, levels, np.nan)), at(stations), at(along), along


def test_readings_alone_give_the_site_up_to_a_similarity_with_sigmas_to_match(drive):
    survey, site, _ = drive
    found, truth = fit(survey, unknown(16), TrainSettings()), site.landmarks.positions[:, :2]
    move = align(found.positions[:, :2], truth, "similarity")
    error = rms(move(found.positions[:, :2]) - truth)
    assert error < 0.8
    assert 0.5 < error / rms(move.scale * found.sigma[:, None]) < 2
    assert np.corrcoef(found.model.gain, site.model.gain)[0, 1] > 0.9
    assert found.figures["shadowed_share"] < 0.05


def test_four_anchors_put_the_map_in_metres_and_stay_where_they_were_stated(drive):
    survey, site, path = drive
    anchors = unknown(16)
    anchors[:4] = site.landmarks.positions[:4]
    found = fit(survey, anchors, TrainSettings())
    np.testing.assert_array_equal(found.positions[:4], anchors[:4])
    assert rms(found.positions[:, :2] - site.landmarks.positions[:, :2]) < 1
    assert 0.5 < rms(found.path[:, :2] - path[:, :2]) / rms(found.path_sigma[:, None]) < 1.5


def test_known_positions_for_every_scan_give_the_landmarks_and_the_exponent(drive):
    survey, site, path = drive
    found = fit(knowing(survey, path, slice(None)), unknown(16), TrainSettings())
    assert rms(found.positions[:, :2] - site.landmarks.positions[:, :2]) < 0.4
    assert found.model.slope.mean() == pytest.approx(2.5, abs=0.15)
    np.testing.assert_array_equal(found.path[:, :2], path[:, :2])


@pytest.mark.parametrize("walls", [False, True])
def test_known_positions_count_as_far_as_their_stated_sigma_allows(drive, corridor, walls):
    survey, landmarks, path = corridor[:3] if walls else (drive[0], drive[1].landmarks.positions, drive[2])
    rng = np.random.default_rng(0)
    sigma = rng.choice([0.05, 15.0], len(survey))
    stated = path[:, :2] + sigma[:, None] * rng.normal(0, 0.5**0.5, (len(survey), 2))
    survey = replace(knowing(survey, stated, slice(None)), known_sigma=sigma)
    found = fit(survey, unknown(len(landmarks)), TrainSettings())
    assert rms(found.positions[:, :2] - landmarks[:, :2]) < (3 if walls else 0.5)
    assert rms(found.path[sigma < 1, :2] - path[sigma < 1, :2]) < 0.06
    assert 0.5 < rms(found.path[:, :2] - path[:, :2]) / rms(found.path_sigma[:, None]) < 2


def test_training_leaves_torch_its_threads(drive):
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    fit(drive[0].take(np.arange(20)), unknown(16), TrainSettings())
    assert torch.get_num_threads() == 3
    torch.set_num_threads(threads)


def test_a_few_known_positions_bend_a_walled_corridor_the_right_way(corridor):
    survey, landmarks, path, along = corridor
    marked = [np.abs(along - stop).argmin() for stop in np.linspace(0, 120, 10)]
    survey, landmarks = survey.on_landmarks(survey.ids[::-1]), landmarks[::-1]  # no scan lists its ids in order
    found = fit(knowing(survey, path, marked), unknown(24), TrainSettings())
    assert rms(found.path[:, :2] - path) < 3.5
    assert rms(found.positions[:, :2] - landmarks) < 4.5


@pytest.mark.parametrize(("landmarks", "scans", "dim"), [(1, 30, 2), (2, 30, 2), (3, 4, 3), (5, 1, 2)])
def test_a_tiny_survey_gives_finite_numbers(landmarks, scans, dim):
    survey = replace(simulate(replace(SITE, landmarks=landmarks, scans=scans)).survey, odometry={})
    found = fit(survey, unknown(landmarks), TrainSettings(dim=dim))
    assert np.isfinite(found.positions).all()
    assert (found.sigma > 0).all()


def test_the_spline_follows_a_corridor_between_known_places(corridor):
    survey, _, path, along = corridor
    marked = [np.abs(along - stop).argmin() for stop in np.linspace(0, 120, 13)]
    found, _ = spline(knowing(survey, path, marked), np.empty((0, 3)), 2)
    assert rms(found - path) < 3


@given(st.floats(-3, 3), st.floats(0.01, 100), st.floats(-1e6, 1e6), st.booleans())
def test_bending_undoes_any_similarity(drive, angle, scale, shift, mirror):
    survey, site, _ = drive
    truth, anchors = site.landmarks.positions[:, :2], unknown(16)
    anchors[:5, :2] = truth[:5] + shift
    moved = scale * rotate(truth * [1, -1 if mirror else 1], angle)
    layout, error = bend(survey, anchors, Layout.around(survey, moved))
    np.testing.assert_allclose(layout.positions - shift, truth, atol=1e-5)
    assert error < 1e-4


def test_blocks_hold_each_reading_once_and_stay_narrow_on_a_large_site():
    rng = np.random.default_rng(0)
    path = np.pad(rng.uniform(0, 300, (4000, 2)), ((0, 0), (0, 2)))
    survey = Site.make(SimulationSettings(landmarks=500, extent=300.0, reach=25.0)).observe(path, rng)
    parts, whole = blocks(survey, path[:, :2]), survey.matrix()
    assert sum(np.isfinite(part.levels).sum() for part in parts) == len(survey.value)
    assert max(len(part.landmarks) for part in parts) < 150
    for part in parts:
        np.testing.assert_array_equal(part.levels, whole[np.ix_(part.scans, part.landmarks)])

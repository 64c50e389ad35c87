"""Simulated drives obey the models that they state."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros import SimulationSettings, api, read_survey, simulate
from landmark2vec_ros.geometry import between, wrap

SMALL = SimulationSettings(landmarks=10, scans=500)


def offsets(simulation):
    survey = simulation.survey
    return simulation.site.landmarks.positions[survey.landmark] - simulation.path[survey.scan, :3]


def test_the_seed_fixes_the_site_and_the_drive_number_the_route():
    first, again, other = simulate(SMALL), simulate(SMALL), simulate(replace(SMALL, drive=1))
    np.testing.assert_array_equal(first.survey.value, again.survey.value)
    np.testing.assert_array_equal(first.site.landmarks.positions, other.site.landmarks.positions)
    assert not np.allclose(first.path, other.path)


@pytest.mark.parametrize("signal", ["rss", "range", "size"])
def test_readings_scatter_about_the_sites_model(signal):
    simulation = simulate(replace(SMALL, signal=signal, height=2.0, bearings=True))
    survey, model, offset = simulation.survey, simulation.site.model, offsets(simulation)
    residual = model.signal.level(survey.value) - model.predict(survey.landmark, np.linalg.norm(offset, axis=1))
    turn = wrap(survey.bearing + simulation.path[survey.scan, 3] - np.arctan2(offset[:, 1], offset[:, 0]))
    for standardized in (residual / model.noise, turn / model.bearing_noise):
        assert (standardized.mean(), standardized.std()) == pytest.approx((0, 1), abs=0.06)


def test_landmarks_out_of_reach_are_unheard():
    simulation = simulate(replace(SMALL, signal="range", reach=10.0))
    assert 9.5 < np.linalg.norm(offsets(simulation), axis=1).max() < 10.5


def test_odometry_starts_at_its_own_origin_and_follows_each_step():
    simulation = simulate(SMALL)
    true, measured = simulation.path[:, [0, 1, 3]], simulation.survey.odometry[0].pose
    assert measured[0].tolist() == [0, 0, 0]
    np.testing.assert_allclose(np.linalg.norm(np.diff(true[:, :2], axis=0), axis=1), SMALL.speed / SMALL.rate)
    error = between(measured[:-1], measured[1:]) - between(true[:-1], true[1:])
    assert 0.001 < np.abs(error).max() < 0.06


@pytest.mark.parametrize("name", ["drive.csv", "drive"])
def test_a_robot_with_several_sensors_comes_back_from_its_files(tmp_path, name):
    made = api.simulate(SimulationSettings(mixed=True, landmarks=5, scans=200), tmp_path / name).survey
    tables = {"odom": tmp_path / "drive_odom.csv", "sensors": tmp_path / "drive_sensors.csv"} if "." in name else {}
    read = read_survey(tmp_path / name, **tables)
    assert set(map(str, read.sensors)) == {"wifi rss", "uwb range", "tags range"}
    assert [scan.sensors for scan in read] == [scan.sensors for scan in made]
    for column in ("value", "bearing", "mount"):
        np.testing.assert_allclose(getattr(read, column), getattr(made, column), atol=1e-12)

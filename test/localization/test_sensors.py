"""Several sensors and signals on one map, in single fixes and in the tracker."""

from dataclasses import replace

import numpy as np
import pytest
from localization.tracked_drives import drive, errors, inside, true_map, yaw_errors

from landmark2vec_ros.geometry import rotate
from landmark2vec_ros.landmark_map import Layer
from landmark2vec_ros.localization.fix import NO_FIX, TRACKING
from landmark2vec_ros.localization.layers import Layers
from landmark2vec_ros.localization.localizer import Localizer, localize
from landmark2vec_ros.localization.single import SingleLocalizer
from landmark2vec_ros.models import SIGNALS, SignalModel
from landmark2vec_ros.survey import Scan, Sensor, Survey

FRONT, REAR, WIFI = Sensor("front", "range"), Sensor("rear", "range"), Sensor("wifi", "rss")


def layer(sensor, noise, rows=range(8), x=0.0):
    model = replace(SignalModel.typical(SIGNALS[sensor.signal], len(rows)), noise=noise)
    return Layer(sensor, np.array(rows), model, mount=np.array([x, 0, 0, 0, 0, 0]))


def sensed(simulation, *layers, bias=0.0):
    """The map of some layers, and the drive as their sensors read it. The last one's levels are off by a bias."""
    rng, landmarks, scans = np.random.default_rng(0), simulation.site.landmarks, []
    for t, pose in zip(simulation.survey.scan_t, simulation.path, strict=True):
        ids, values, sensors = [], [], []
        for each in layers:
            far = np.linalg.norm(landmarks.positions[each.rows] - pose[:3] - rotate(each.mount[:3], pose[3]), axis=1)
            level = each.model.predict(slice(None), far) + rng.normal(0, each.model.noise, len(far))
            values += list(level + bias * (each is layers[-1]) * np.arange(len(far)) / len(far))
            ids, sensors = ids + [landmarks.ids[row] for row in each.rows], sensors + [each.sensor] * len(far)
        blank = Scan.of(dict.fromkeys(map(str, range(len(ids))), 0.0), t)
        scans.append(replace(blank, ids=ids, value=np.array(values), sensors=sensors))
    return replace(true_map(simulation), layers=layers), Survey.from_scans("", scans)


def test_a_reading_takes_its_sensors_layer_or_else_the_first_of_its_signal_with_the_id():
    simulation = drive(scans=1, landmarks=8)
    layers = Layers(sensed(simulation, layer(FRONT, 0.1, range(4)), layer(REAR, 0.1, range(2, 8), x=-1.0))[0])
    sensors = [REAR, REAR, FRONT, Sensor("", "range"), Sensor("other", "range"), WIFI]
    scan = replace(Scan.of(dict.fromkeys("abcdef", 5.0)), ids=["L3", "L0", "L7", "L3", "L7", "L3"], sensors=sensors)
    readings = layers.of_scan(scan)
    assert readings.layer.tolist() == [1, 0, 1, 0, 1]
    assert readings.landmark.tolist() == [1, 0, 5, 3, 5]
    assert readings.mount[:, 0].tolist() == [-1, -1, 0, 0, -1]
    assert Localizer(layers.map).update(replace(scan, sensors=[WIFI] * 6)).status == NO_FIX


@pytest.mark.parametrize("mode", ["single", "coasting", "odometry"])
def test_two_antennas_give_a_heading_at_standstill(mode):
    simulation = drive(scans=30, landmarks=8, speed=0.0)
    landmark_map, survey = sensed(simulation, layer(FRONT, 0.05, x=1.4), layer(REAR, 0.05, x=0.4))
    survey = replace(survey, odometry=simulation.survey.odometry if mode == "odometry" else {})
    fixes = SingleLocalizer(landmark_map).locate_all(survey) if mode == "single" else localize(landmark_map, survey)
    assert yaw_errors(fixes, simulation.path)[10:].mean() < 0.07
    assert errors(fixes, simulation.path)[10:].mean() < 0.06
    assert inside(fixes, simulation.path).mean() > 0.9


@pytest.mark.parametrize("poor", [layer(REAR, 2.0), layer(WIFI, 5.0)])
def test_a_poor_sensor_with_a_wrong_model_does_not_spoil_a_good_one(poor):
    simulation = drive(scans=80, landmarks=8)
    alone, both = sensed(simulation, layer(FRONT, 0.05)), sensed(simulation, layer(FRONT, 0.05), poor, bias=25.0)
    for locate in (localize, lambda landmark_map, survey: SingleLocalizer(landmark_map).locate_all(survey)):
        assert errors(locate(*both), simulation.path).mean() < 1.25 * errors(locate(*alone), simulation.path).mean()
    assert set(localize(*both).status[10:]) == {TRACKING}


def test_strengths_settle_the_side_that_two_ranges_leave_open():
    simulation = drive(scans=60, landmarks=8)
    landmark_map, survey = sensed(simulation, layer(FRONT, 0.05, [0, 1]), layer(WIFI, 2.0))
    ranges = localize(landmark_map, survey.of_signal("range"))
    assert errors(localize(landmark_map, survey), simulation.path)[20:].mean() < 0.3
    assert errors(ranges, simulation.path)[20:].mean() > 1


@pytest.mark.parametrize(("method", "most"), [("trilateration", 0.1), ("wcl", 12)])
def test_the_baselines_work_on_several_layers(method, most):
    simulation = drive(scans=10, landmarks=8)
    landmark_map, survey = sensed(simulation, layer(WIFI, 5.0), layer(FRONT, 0.05))
    assert errors(SingleLocalizer(landmark_map, method).locate_all(survey), simulation.path).max() < most

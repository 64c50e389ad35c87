"""Several sensors and signals in one map."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import laps, map_error, marks, roaming, sense, together, wheels

import landmark2vec_ros as l2v
from landmark2vec_ros import InputError, Points, Survey, TrainSettings
from landmark2vec_ros.mapping.build import build_map

UWB, CAMERA, WIFI = ("uwb", "range"), ("camera", "range"), ("wifi", "rss")
SIZE = np.array([24.0, 16.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scattered(rng, prefix, count, size=SIZE):
    return marks(prefix, rng.uniform(0, 1, (count, len(size))) * size)


def mapped(survey, anchors=None, **settings):
    return build_map(survey, TrainSettings(**settings), anchors=anchors).map


def layer(landmark_map, sensor):
    [found] = (each for each in landmark_map.layers if each.sensor == sensor)
    return found


def test_each_sensor_has_its_own_offset_scale_and_noise(rng, tmp_path):
    path, anchors, tags, points = roaming(rng, SIZE), *(scattered(rng, name, 8) for name in "ATW")
    survey = together(
        sense(rng, path, anchors, UWB, offset=0.4),
        sense(rng, path, tags, CAMERA, noise=0.02, scale=1.05, view=1.4, reach=8),
        sense(rng, path, points, WIFI, rate=1, noise=3),
        odometry=wheels(rng, path),
    )
    l2v.train(survey, tmp_path / "map")
    found = l2v.read_map(tmp_path / "map")
    uwb, camera, wifi = (layer(found, sensor).model for sensor in (UWB, CAMERA, WIFI))
    assert (uwb.gain.mean(), camera.gain.mean()) == pytest.approx((0.4, 0.0), abs=0.04)
    assert camera.slope[0] / uwb.slope[0] == pytest.approx(1.05, abs=0.01)
    assert camera.spread(5.0) < 0.03 < uwb.spread(5.0) < 0.06 < 2 < wifi.noise
    assert [found.only(layer(found, sensor)).ids for sensor in (UWB, WIFI)] == [anchors.ids, points.ids]
    assert np.less(map_error(found, anchors, tags, points)[0], [0.1, 0.15, 1.5]).all()


@pytest.mark.parametrize("driven", [True, False])
def test_a_poor_sensor_that_reads_most_does_not_spoil_a_good_one(rng, driven):
    path, anchors, points = roaming(rng, SIZE), scattered(rng, "A", 6), scattered(rng, "W", 9)
    good, odometry = sense(rng, path, anchors, UWB), wheels(rng, path) if driven else None
    poor = sense(rng, path, points, ("rtt", "range"), rate=3, noise=1.5, offset=2.0, scale=1.1)
    [alone], _ = map_error(mapped(together(good, odometry=odometry)), anchors)
    (beside, others), _ = map_error(mapped(together(good, poor, odometry=odometry)), anchors, points)
    assert beside < alone + 0.03
    assert others < 0.7


def test_one_id_gives_a_range_and_a_strength(rng):
    path, anchors = roaming(rng, SIZE), scattered(rng, "A", 6)
    ranges, levels = sense(rng, path, anchors, UWB), sense(rng, path, anchors, ("uwb", "rss"), noise=3)
    found = mapped(together(ranges, levels))
    assert found.ids == anchors.ids
    assert map_error(found, anchors)[0][0] < 0.05
    model = layer(found, ("uwb", "rss")).model
    assert model.predict(np.arange(6), np.full(6, 10.0)) == pytest.approx(-65, abs=1)


def test_sizes_are_mapped_in_the_metres_of_ranges(rng):
    path, anchors, tags = roaming(rng, SIZE), scattered(rng, "A", 6), scattered(rng, "T", 10)
    sizes = sense(rng, path, tags, ("camera", "size"), noise=0.1, view=1.4, reach=10)
    found = mapped(together(sense(rng, path, anchors, UWB), sizes, odometry=wheels(rng, path)))
    assert len(found.ids) >= 15
    assert max(map_error(found, anchors, tags)[0]) < 0.15


def test_wifi_closes_the_loop_between_docks_that_have_tags(rng):
    path = laps(rng, 50, 30, 1.2)
    docks = marks("T", [(22, -1), (24, 1.2), (25, -1), (51, 15), (49, 17), (25, 31), (23, 29), (-1, 14), (1, 12)])
    points = marks("W", laps(rng, 50, 30, 1).position[::50] + rng.normal(0, [2, 2, 0], (32, 3)))
    tags, odometry = sense(rng, path, docks, CAMERA, view=1.6, reach=5), wheels(rng, path, drift=0.012)
    tags = tags.keep_readings(tags.t < 150)
    found = mapped(together(tags, sense(rng, path, points, WIFI, rate=1, noise=2, reach=25), odometry=odometry))
    [error], [sigma] = map_error(found, docks)
    assert found.quality.figures["loop_closures"] > 3
    assert error < min(1.0, 2.5 * sigma)


def test_a_drive_that_heard_only_wifi_joins_the_rest(rng):
    anchors, points, paths = scattered(rng, "A", 6), scattered(rng, "W", 12), [laps(rng, 20, 12) for _ in range(2)]
    wifi = [sense(rng, path, points, WIFI, rate=1, noise=2) for path in paths]
    first = together(sense(rng, paths[0], anchors, UWB), wifi[0], odometry=wheels(rng, paths[0]))
    found = mapped(Survey.join([first, together(wifi[1], odometry=wheels(rng, paths[1]))]))
    assert np.less(map_error(found, anchors, points)[0], [0.05, 1.5]).all()
    assert set(found.trajectory.input.tolist()) == {0, 1}


def test_anchors_of_a_following_signal_give_the_frame(rng):
    path, anchors, points = roaming(rng, SIZE), scattered(rng, "A", 6), scattered(rng, "W", 8)
    parts = sense(rng, path, anchors, UWB), sense(rng, path, points, WIFI, noise=2)
    found = mapped(together(*parts, odometry=wheels(rng, path)), points)
    [error], [sigma] = map_error(found, anchors, kind="none")
    assert found.frame_id == "map"
    assert error < min(0.7, 2.5 * sigma)


@pytest.mark.parametrize("imu", [False, True])
def test_two_antennas_give_a_path_with_headings_and_no_odometry(rng, imu):
    path, anchors = roaming(rng, SIZE, tilt=0.3 * imu), scattered(rng, "A", 7)
    mounts = {"front": (0.7, 0, 0.5 * imu, 0, 0, 0), "rear": (-0.1, 0.2, 0.5 * imu, 0, 0, 0)}
    parts = [sense(rng, path, anchors, (name, "range"), mount=mount, imu=imu) for name, mount in mounts.items()]
    trajectory = mapped(together(*parts), Points(anchors.ids[:4], anchors.positions[:4])).trajectory
    position, angles = path.at(trajectory.t)
    assert np.median(np.linalg.norm(trajectory.pose[:, :3] - position, axis=1)) < 0.06
    assert np.median(np.abs(np.angle(np.exp(1j * (trajectory.pose[:, 3] - angles[:, 2]))))) < (0.03 if imu else 0.1)


def test_a_drone_with_a_tilted_camera_is_mapped_in_3d_unasked(rng):
    size = np.append(SIZE, 8.0)
    path, anchors, tags = roaming(rng, size, tilt=0.35), scattered(rng, "A", 4, size), scattered(rng, "T", 12, size)
    survey = together(
        sense(rng, path, anchors, UWB, mount=(0, 0.4, 0.3, 0, 0, 0)),
        sense(rng, path, tags, CAMERA, view=1.4, reach=12, mount=(0.2, 0, 0, 0.2, 0.5, 0.7)),
        odometry=wheels(rng, path, spatial=True),
    )
    found = mapped(survey)
    assert found.dim == 3
    assert max(map_error(found, anchors, tags, axes=3)[0]) < 0.12
    assert layer(found, CAMERA).model.bearing_noise < 0.012


def test_a_height_that_only_drifts_leaves_the_map_flat(rng):
    path, anchors = roaming(rng, SIZE), scattered(rng, "A", 6)
    odometry = replace(wheels(rng, path), spatial=np.outer(path.t, [0.05, 0, 0]))
    assert mapped(together(sense(rng, path, anchors, UWB), odometry=odometry)).dim == 2


def test_a_signal_that_says_nothing_is_named_and_costs_nothing(rng):
    path, anchors = roaming(rng, SIZE), scattered(rng, "A", 6)
    late = replace(wifi := sense(rng, path, scattered(rng, "W", 5), WIFI), value=np.full(len(wifi.value), 100.0))
    found = mapped(together(sense(rng, path, anchors, UWB), late, odometry=wheels(rng, path)))
    assert (found.ids, found.signals) == (anchors.ids, ["range"])
    assert any("rss readings are not used" in warning for warning in found.quality.warnings)


def test_anchors_alone_serve_every_signal_unless_one_is_named(rng):
    anchors = scattered(rng, "A", 4)
    assert sorted(mapped(None, anchors).signals) == ["range", "rss", "size"]
    with pytest.raises(InputError, match="one signal"):
        mapped(None, anchors, gain=-40.0)

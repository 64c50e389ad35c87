"""What the localizers learn from a survey: the radio map and the network."""

from dataclasses import asdict, replace

import numpy as np
import onnx
import pytest
from localization.exact_sites import exact_map, first_readings, inside, make_site, mean_error, visit

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.geometry import rotate
from landmark2vec_ros.localization.single import SingleLocalizer
from landmark2vec_ros.networks import open_session
from landmark2vec_ros.papers.neural_training import default_width
from landmark2vec_ros.radio_map.learn import learn_localizers
from landmark2vec_ros.settings import TrainSettings
from landmark2vec_ros.survey import Scan, Survey

SQUARE = [(0, 0), (40, 0), (40, 40), (0, 40)]


def learn(landmark_map, survey, path, sigma=0.0, **settings):
    return learn_localizers(landmark_map, survey, path, np.full(len(path), sigma), TrainSettings(**settings))


def locate(landmark_map, survey, method="auto"):
    return SingleLocalizer(landmark_map, method).locate_all(survey)


def shadowing(landmark, positions, floor=0):
    """Smooth departures of about one unit that differ by landmark and by floor."""
    waves = np.random.default_rng(floor).normal(0, 0.2, (64, 3, 3)) * [1, 1, 30]
    return 0.8 * np.sin(np.einsum("nwk,nk->nw", waves[landmark], np.insert(positions[:, :2], 2, 1, axis=1))).sum(axis=1)


class Building:
    """Two floors with walls, on a map in two dimensions. Weak readings go unheard, and others now and then."""

    site = make_site("rss", landmarks=24, noise=2.0, height=2.0)

    def scans(self, count, seed):
        survey, path = visit(self.site, count, seed)
        floor, where = survey.scan % 2, path[survey.scan]
        walls = np.choose(floor, [shadowing(survey.landmark, where, number) for number in (0, 1)])
        survey = replace(survey, value=survey.value + 6 * walls - 12 * (floor != survey.landmark % 2))
        return survey.keep_readings((survey.value > -82) & (np.random.default_rng(seed).random(len(floor)) > 0.1)), path


@pytest.fixture(scope="module")
def building():
    """Its map, later scans and their poses."""
    rough = exact_map(Building.site, model=replace(Building.site.model, gain=Building.site.model.gain - 3, noise=7.0))
    return learn(rough, *Building().scans(1200, 0), neural=True), *Building().scans(400, 1)


def test_the_default_beats_the_model_and_nearest_neighbours_on_two_floors(building):
    landmark_map, survey, path = building
    train, train_path = Building().scans(1200, 0)
    known, asked = (np.nan_to_num(scans.matrix() + 85) for scans in (train, survey))
    order = np.argsort([np.abs(known - row).sum(axis=1) / (known + row).sum(axis=1) for row in asked], axis=1)
    neighbours = min(np.linalg.norm((train_path[order[:, :k]].mean(1) - path)[:, :2], axis=1).mean() for k in (1, 3, 7))
    fixes = locate(landmark_map, survey)
    assert mean_error(fixes, path) < 0.8 * neighbours
    assert mean_error(fixes, path) < 0.4 * mean_error(locate(landmark_map, survey, "trilateration"), path)


@pytest.mark.parametrize("method", ["auto", "wcl", "trilateration", "neural"])
def test_every_method_is_honest_and_gives_the_same_fix_alone_as_in_a_survey(building, method):
    landmark_map, survey, path = building
    localizer = SingleLocalizer(landmark_map, method)
    fixes = localizer.locate_all(survey)
    assert (fixes.status == "fix").mean() > 0.99
    assert inside(fixes, path) > 0.9
    for index in range(20):
        fix = localizer.locate(survey[index])
        np.testing.assert_allclose(fix.pose, fixes.pose[index], atol=1e-4)
        np.testing.assert_allclose(fix.covariance, fixes.covariance[index], atol=1e-3)


def test_another_receivers_gain_is_forgiven(building):
    landmark_map, survey, path = building
    plain = mean_error(locate(landmark_map, survey), path)
    for gain in (-8, 8):
        assert mean_error(locate(landmark_map, replace(survey, value=survey.value + gain)), path) < 1.3 * plain


def test_unheard_is_evidence_only_in_complete_scans(building):
    landmark_map, survey, path = building
    windowed = replace(survey, complete=np.zeros(len(survey), dtype=bool))
    assert mean_error(locate(landmark_map, survey), path) < mean_error(locate(landmark_map, windowed), path)
    fixes = locate(landmark_map, first_readings(windowed, 6))
    assert inside(fixes, path) > 0.9


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_landmarks_give_a_wide_fix(building, count):
    landmark_map, survey, path = building
    fixes = locate(landmark_map, first_readings(survey, count))
    assert (fixes.status == "fix").mean() > 0.99
    assert inside(fixes, path) > 0.9


def test_a_moved_access_point_is_outvoted(building):
    landmark_map, survey, path = building
    swapped = replace(survey, landmark=np.array([5, 1, 2, 3, 4, 0, *range(6, 24)])[survey.landmark])
    assert mean_error(locate(landmark_map, swapped), path) < 1.4 * mean_error(locate(landmark_map, survey), path)


@pytest.mark.parametrize("method", ["auto", "wcl", "neural"])
def test_readings_that_fit_nowhere_give_no_fix(building, method):
    landmark_map = building[0]
    scan = Scan.of({name: -25.0 if row % 3 else -80.0 for row, name in enumerate(landmark_map.ids)})
    assert SingleLocalizer(landmark_map, method).locate(scan).status == "no_fix"


def test_a_repeated_reading_of_one_device_adds_no_evidence(building):
    landmark_map, survey, _ = building
    scan, localizer = survey[0], SingleLocalizer(landmark_map)
    rows = [*range(len(scan.ids)), 0, 0, 0]
    columns = (scan.value[rows], scan.t[rows], scan.bearing[rows], scan.mount[rows])
    repeated = localizer.locate(Scan(scan.stamp, [scan.ids[row] for row in rows], *columns, scan.complete))
    np.testing.assert_allclose(repeated.pose, localizer.locate(scan).pose, atol=0.05)
    np.testing.assert_allclose(repeated.covariance, localizer.locate(scan).covariance, rtol=0.1, atol=0.05)


def test_the_network_is_one_relu_layer_that_takes_raw_readings(building):
    landmark_map, survey, path = building
    model = onnx.load_from_string(landmark_map.networks["localizer"])
    onnx.checker.check_model(model)
    assert [node.op_type for node in model.graph.node].count("Relu") == 1
    (position,) = open_session(landmark_map.networks["localizer"]).run(
        None, {"measurement": np.float32(survey.matrix())}
    )
    fixes = locate(landmark_map, survey, "neural")
    np.testing.assert_allclose(fixes.pose[:, :2], position, atol=1e-4)
    assert mean_error(fixes, path) < 0.6 * mean_error(locate(landmark_map, survey, "wcl"), path)


def test_the_default_width_is_the_rules_until_there_are_many_landmarks():
    def width(count):
        site = make_site("rss", 50 * np.resize([(0, 0), (2, 0), (1, 0.01)], (count, 2)), noise=5.0)
        return default_width(exact_map(site, model=replace(site.model, slope=np.full(count, 3.0))))

    assert [width(3), width(4), width(12), width(2000)] == [8, 8, 24, 128]


def test_a_map_without_its_network_says_so():
    with pytest.raises(InputError, match=r"localizer\.onnx.*--neural"):
        SingleLocalizer(exact_map(make_site("rss", SQUARE)), "neural")


def test_a_robot_beyond_the_surveyed_corner_is_located_by_the_model():
    site = make_site("rss", landmarks=20, height=2.0)
    landmark_map = learn(exact_map(site), *visit(site, 400, high=12))
    survey, path = visit(site, 300, 1, low=15)
    fixes = locate(landmark_map, survey)
    assert landmark_map.radio_map.cells is None or landmark_map.radio_map.cells.explained < 0.05
    assert mean_error(fixes, path) < 1.5 * mean_error(locate(landmark_map, survey, "trilateration"), path)
    assert inside(fixes, path) > 0.8


def test_uncertain_survey_positions_widen_the_fixes():
    site = make_site("rss", landmarks=20, height=2.0)
    survey, path = visit(site, 400)
    landmark_map = learn(exact_map(site), survey, path + np.array([3, 0, 0, 0]), sigma=3.0)
    later, truth = visit(site, 300, 1)
    assert inside(locate(landmark_map, later), truth) > 0.9


@pytest.mark.parametrize(("signal", "dim"), [("rss", 2), ("rss", 3), ("range", 3), ("size", 2)])
def test_anchors_alone_make_every_localizer(signal, dim):
    corners = [(x, y, z) for x, y in SQUARE for z in ((0, 40) if dim == 3 else (2,))]
    site = make_site(signal, corners)
    landmark_map = learn_localizers(exact_map(site, dim=dim), None, None, None, TrainSettings(hidden=24))
    survey, path = visit(site, 300, dim=dim)
    fixes, plain = locate(landmark_map, survey), mean_error(locate(landmark_map, survey, "trilateration"), path, dim)
    assert mean_error(fixes, path, dim) <= 1.05 * plain
    assert inside(fixes, path, dim) > 0.88
    assert mean_error(locate(landmark_map, survey, "neural"), path, dim) < plain + 2


def test_the_radio_map_learns_how_ranges_err_by_place_and_the_default_corrects_them():
    site = make_site("range", landmarks=8, layout="circle")

    def scans(count, seed):
        survey, path = visit(site, count, seed)
        return replace(survey, value=survey.value + 0.6 * shadowing(survey.landmark, path[survey.scan])), path

    landmark_map = learn(exact_map(site, model=replace(site.model, noise=0.6)), *scans(1500, 0))
    survey, path = scans(300, 1)
    cells, where = landmark_map.radio_map.cells, path[survey.scan, :2]
    departure = cells.at(survey.landmark[:, None], where)
    distance = np.linalg.norm(site.landmarks.positions[survey.landmark, :2] - where, axis=1)
    assert np.std(survey.value - distance - departure[:, 0]) < 0.2
    assert cells.explained > 0.8
    fixes = locate(landmark_map, survey)
    assert mean_error(fixes, path) < 0.4 * mean_error(locate(landmark_map, survey, "trilateration"), path)
    assert inside(fixes, path) > 0.9

    departure = cells.at(np.arange(8)[None], np.linspace([-300, 20], [340, 21], 64_001))
    assert np.abs(np.diff(departure, axis=0)).max() < 0.03


@pytest.mark.parametrize(("signal", "dim"), [("range", 2), ("rss", 3)])
def test_a_sensors_mounting_is_not_learned_as_error(signal, dim):
    positions, mount = np.random.default_rng(0).uniform(0, 20, (20, 3)), np.array([0.5, 0.0, 4.0])
    site = make_site(signal, positions, bearings=signal == "range")

    def scans(count, seed):
        _, path = visit(site, count, seed, high=16, dim=dim)
        sensor = path + np.pad(rotate(np.tile(mount, (count, 1)), path[:, 3]), ((0, 0), (0, 1)))
        survey = site.observe(sensor, np.random.default_rng(seed))
        return replace(survey, mount=np.broadcast_to(mount, (len(survey.value), 3))), path

    survey, path = scans(300, 1)
    fixes = locate(learn(exact_map(site, dim=dim), *scans(400, 0)), survey)
    assert np.abs((fixes.pose - path)[:, :dim].mean(axis=0)).max() < 0.5
    assert 0.88 < inside(fixes, path, dim) < 0.995


def test_a_survey_from_one_spot_still_gives_a_working_map_and_the_same_one_twice():
    site = make_site("rss", landmarks=10)
    path = np.tile([20.0, 20.0, 0.0, 0.0], (50, 1))
    survey = site.observe(path, np.random.default_rng(0))
    first, second = (learn(exact_map(site), survey, path, neural=True) for _ in range(2))
    later, truth = visit(site, 100, low=10, high=30)
    assert inside(locate(first, later), truth) > 0.85
    assert first.networks == second.networks
    np.testing.assert_equal(asdict(first.radio_map), asdict(second.radio_map))


def test_real_corridors_are_located_better_than_by_tuned_nearest_neighbours(recordings):
    pandas = pytest.importorskip("pandas")

    def read(prefix):
        table = pandas.read_csv(recordings / "sod_hcxy" / f"{prefix}scans.csv").pivot(
            index="scan", columns="landmark", values="value"
        )
        poses = pandas.read_csv(recordings / "sod_hcxy" / f"{prefix}poses_truth.csv").set_index("scan").loc[table.index]
        return Survey.from_matrix("rss", table.to_numpy(float), table.columns), np.pad(
            poses[["x", "y"]], ((0, 0), (0, 2))
        )

    (survey, path), (later, truth) = read(""), read("test_")
    listed = (
        pandas.read_csv(recordings / "sod_hcxy" / "landmarks_truth.csv").set_index("landmark").loc[list(survey.ids)]
    )
    site = make_site(
        "rss", np.column_stack([listed[["x", "y"]], np.full(len(listed), 2.0)]), gain_spread=0.0, noise=9.0
    )
    fixes = locate(learn(exact_map(site, ids=survey.ids), survey, path), later)
    assert mean_error(fixes, truth) < 2.097  # scikit-learn's, with its settings picked on the truth
    assert 0.9 < inside(fixes, truth) < 0.99

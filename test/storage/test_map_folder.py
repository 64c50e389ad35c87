"""The map folder: exact, whole or not at all, and clear about what it refuses."""

import errno
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from landmark2vec_ros import InputError, LandmarkMap, Localizer, LocalizeSettings, Scan, read_map, write_map
from landmark2vec_ros.landmark_map import Layer, Quality
from landmark2vec_ros.models import SIGNALS, MotionModel, SignalModel
from landmark2vec_ros.papers.export import export_map
from landmark2vec_ros.radio_map.kriging import model_levels
from landmark2vec_ros.radio_map.model import RadioMap
from landmark2vec_ros.storage.map_folder import FORMAT_VERSION
from landmark2vec_ros.storage.radio_map import from_format_1

SAMPLES = Path(__file__).parent / "samples"
KILL_AT_EVERY_STEP = """
import os, shutil, signal, sys
from pathlib import Path
from landmark2vec_ros import read_map, write_map

root = Path(sys.argv[1])
new = read_map(root / "new")
for step in range(1, 200):
    shutil.copytree(root / "old", root / f"killed{step}")
    if not os.fork():
        events = []
        def count(event, _):
            if event == "open" or event.startswith(("os.", "shutil.")) and event != "os.kill":
                events.append(event)
                if len(events) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        write_map(root / f"killed{step}", new, "new report")
        os._exit(0)
    if not os.wait()[1]:
        break
"""


def make_map(ids=("007", "=1+1", "1e5", "NA", ' a,"b" '), dim=2):
    rng, count = np.random.default_rng(len(ids)), len(ids)
    positions = rng.uniform(0, 30, (count, 3)) + np.array([500_000, 4_000_000, 0])
    model = SignalModel(SIGNALS["rss"], rng.normal(-40, 3, count), rng.uniform(2, 3, count), np.float32(4.5))
    radio_map = RadioMap(hearing_level=np.array([-90.0, -60.0]), hearing_chance=rng.random(2), path_sigma=0.3)
    return LandmarkMap(
        ids=ids,
        positions=positions,
        sigma=rng.uniform(0, 1, count),
        device=np.array([0, 0, *range(2, count)]),
        layers=(Layer.of(model, radio_map),),
        dim=dim,
        frame_id="no",
        scale_known=True,
        motion=MotionModel(scale=1.07),
        settings={"seed": 3},
        quality=Quality({"scans": np.float64(1e-5)}, {"1e3": "rare"}, {"007": "moved"}, ["a: b"], ["drive on"]),
        networks={"landmark2vec": export_map(positions[:, :dim], None, 4)},
    )


@pytest.fixture
def folder(tmp_path):
    write_map(tmp_path / "old", make_map(), "old report")
    return tmp_path / "old"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("dim", [2, 3])
def test_a_map_comes_back_exactly(tmp_path, dim):
    written = make_map(dim=dim)
    write_map(tmp_path / "new" / "map", written)
    back = read_map(tmp_path / "new" / "map")
    assert back.model.signal is written.model.signal
    np.testing.assert_equal(*(asdict(m.with_layer(model=replace(m.model, signal=None))) for m in (back, written)))
    assert "\n'=1+1," in (tmp_path / "new" / "map" / "landmarks.csv").read_text()


def test_replacing_a_map_keeps_the_users_files_and_drops_its_own(folder):
    old = make_map()
    write_map(folder, replace(old, networks={**old.networks, "localizer": b"old"}), "old report")
    (folder / "photos").mkdir()
    (folder / "photos" / "hall.txt").write_text("mine")
    (folder / "mine.onnx").write_text("mine")
    write_map(folder, make_map(("a", "b", "c")), "new report")
    assert read_map(folder).ids == ("a", "b", "c")
    files = contents(folder)
    assert files["photos/hall.txt"] == files["mine.onnx"] == b"mine"
    assert "localizer.onnx" not in files


def test_a_folder_or_file_that_is_no_map_is_left_alone(tmp_path):
    (tmp_path / "landmarks.csv").write_text("mine")
    for place in (tmp_path, tmp_path / "landmarks.csv", tmp_path / "landmarks.csv" / "map"):
        with pytest.raises(InputError, match="give -o"):
            write_map(place, make_map())
    assert contents(tmp_path) == {"landmarks.csv": b"mine"}


def test_a_kill_at_any_step_leaves_the_old_map_or_the_new_one(tmp_path, folder):
    (folder / "notes.txt").write_text("mine")
    new = make_map(("a", "b", "c"))
    write_map(tmp_path / "new", new, "new report")
    subprocess.run([sys.executable, "-c", KILL_AT_EVERY_STEP, tmp_path], check=True, cwd=Path(__file__).parents[2])
    killed = sorted(tmp_path.glob("killed*"), key=lambda path: int(path.name.removeprefix("killed")))
    sizes = [len(read_map(path).ids) for path in killed]
    assert sizes == sorted(sizes, reverse=True)
    assert min(sizes.count(5), sizes.count(3)) > 5
    for path in killed:
        write_map(path, new, "new report")
        assert contents(path).keys() == contents(folder).keys()


def test_a_full_disk_leaves_the_old_map(folder, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(folder)
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space"):
        write_map(folder, make_map(("a", "b", "c")))
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("landmarks.csv", lambda text: text.replace(b"007,5", b"007,6"), "was edited.*--anchors"),
        ("landmark2vec.onnx", lambda text: text[:-9], "landmark2vec.onnx is damaged"),
        ("arrays.npz", None, "arrays.npz is missing"),
        ("landmark_map.yaml", None, "not a map folder"),
        ("landmark_map.yaml", lambda text: b"", "is damaged"),
        ("landmark_map.yaml", lambda text: text[: len(text) // 2], "is damaged"),
        ("landmark_map.yaml", lambda text: text[:-30], "damaged"),
        ("landmark_map.yaml", lambda text: b"\xff{[" + text, "is damaged"),
        ("landmark_map.yaml", lambda text: text.replace(b"noise: 4.5", b"noise: high"), "noise is not a number"),
        ("landmark_map.yaml", lambda text: text.replace(b"dim: 2", b"dim: 3"), "dim is not that of"),
        ("landmark_map.yaml", lambda text: text.replace(b"known: true", b"known: maybe"), "scale_known"),
        ("landmark_map.yaml", lambda text: b"format_version: %d" % (FORMAT_VERSION + 1), "newer.*upgrade"),
    ],
)
def test_a_damaged_edited_or_newer_map_is_refused_and_can_be_replaced(folder, name, change, message):
    if change:
        (folder / name).write_bytes(change((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    with pytest.raises(InputError, match=message) as refusal:
        read_map(folder)
    assert "\n" not in str(refusal.value)
    if (folder / "landmark_map.yaml").exists():
        write_map(folder, make_map(("a", "b", "c")))
        assert read_map(folder).ids == ("a", "b", "c")


def test_a_map_loads_without_its_report_and_with_windows_line_ends(folder):
    (folder / "report.html").unlink()
    for name in ("landmarks.csv", "landmark_map.yaml"):
        (folder / name).write_bytes((folder / name).read_bytes().replace(b"\n", b"\r\n"))
    assert read_map(folder).ids == make_map().ids


def test_objects_are_never_pickled_into_a_map(tmp_path):
    with pytest.raises(TypeError, match="never objects"):
        write_map(tmp_path / "map", make_map().with_layer(radio_map=RadioMap(hearing_level=np.array([{}]))))
    assert not (tmp_path / "map").exists()


@pytest.mark.parametrize("method", ["auto", "trilateration", "neural"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_map_of_every_format_still_localizes(version, method):
    landmark_map = read_map(SAMPLES / f"map_v{version}")
    assert (landmark_map.ids, landmark_map.frame_id) == (("L0", "L1", "L2", "L3", "L4"), "map")
    scan = Scan.of({"L0": -52.7, "L1": -63.2, "L2": -50.3, "L3": -57.5, "L4": -44.4})  # as heard at (4, 6)
    fix = Localizer(landmark_map, LocalizeSettings(method)).update(scan)
    np.testing.assert_allclose(fix.pose[:2], [4, 6], atol=0.7)


def old_arrays(*prefixes):
    with np.load(SAMPLES / "map_v1" / "arrays.npz") as archive:
        return {name: array for name, array in archive.items() if name.startswith(prefixes)}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_rewriting_a_stored_map_loses_nothing(tmp_path, version):
    opened = read_map(SAMPLES / f"map_v{version}")
    write_map(tmp_path / "map", opened)
    back = read_map(tmp_path / "map")
    assert (set(back.networks), bool(back.radio_map.calibration)) == ({"landmark2vec", "localizer"}, True)
    np.testing.assert_equal(*(asdict(m.with_layer(model=replace(m.model, signal=None))) for m in (back, opened)))


def test_the_cells_of_format_1_keep_their_levels_and_chances():
    landmark_map, old = read_map(SAMPLES / "map_v1"), old_arrays("cell", "likelihood")
    cells = landmark_map.radio_map.cells
    level = model_levels(landmark_map, cells.sensors(slice(None))).T + cells.departure
    np.testing.assert_allclose(level, old["likelihood_floor"] + old["cell_level"] / 2, atol=0.02)
    np.testing.assert_array_equal(cells.heard, old["cell_heard"])
    assert landmark_map.radio_map.calibration.temperature == old["likelihood_temperature"]


def test_a_field_of_format_1_becomes_cells_that_correct_the_model():
    old = old_arrays("field")
    radio_map = from_format_1(old, read_map(SAMPLES / "map_v1"))
    nodes = old["field_origin"] + old["field_step"] * np.indices(old["field_variance"].shape).reshape(2, -1).T
    expected = old["field_departure"].reshape(len(nodes), -1)
    assert radio_map.calibration is None
    assert np.std(radio_map.cells.at(np.arange(5)[None], nodes) - expected) < 0.2 * expected.astype(float).std()
    assert from_format_1({}, read_map(SAMPLES / "map_v1")).cells is None


@pytest.mark.parametrize(
    ("before", "after", "least", "most"),
    [
        ("", "", 0.005, 0.05),
        ("scale_known: true", "scale_known: false", 1.0, 1.0),
        ("    scans: 300", "    range_to_odometry_scale: 1.07", 0.07, 0.1),
    ],
)
def test_a_map_of_format_1_owns_up_to_the_error_of_its_scale(tmp_path, before, after, least, most):
    file = shutil.copytree(SAMPLES / "map_v1", tmp_path / "map") / "landmark_map.yaml"
    file.write_text(file.read_text().replace(before, after))
    assert least <= read_map(file.parent).scale_sigma <= most

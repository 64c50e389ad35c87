"""Bags in every format and state, and where their message definitions come from."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from driver_messages import STORE, header, make, odometry, record, record_like_humble, write_package
from rosbags.rosbag2 import CompressionFormat, CompressionMode
from rosbags.typesys import Stores, get_typestore

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.storage.bag_survey import open_bag, read_bag
from landmark2vec_ros.storage.bag_writer import write_bag
from landmark2vec_ros.storage.bags import is_bag
from landmark2vec_ros.storage.inspection import inspect_bag

UWB = {"signal": "range", "sources": ["uwb"], "uwb.topic": "uwb", "uwb.id": "measurements[].id"}
UWB |= {"uwb.value": "measurements[].dist"}
PACKAGE = "dwm1001_ros_interfaces"


def ranges(times=range(1, 21), topic="/uwb"):
    return [(t, topic, make(f"{PACKAGE}/UWBMeas", measurements=[{"id": "a", "dist": t}])) for t in times]


def change(bag, statement, *values):
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as db, db:
        db.execute(statement, values)


@pytest.fixture(autouse=True)
def _no_workspace(monkeypatch):
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)


@pytest.mark.parametrize("metadata", [True, False])
@pytest.mark.parametrize(
    ("storage", "mode"),
    [
        ("MCAP", "NONE"),
        ("MCAP", "STORAGE"),
        ("MCAP", "FILE"),
        ("SQLITE3", "NONE"),
        ("SQLITE3", "FILE"),
        ("SQLITE3", "MESSAGE"),
    ],
)
def test_a_bag_is_read_whole_however_it_is_compressed_with_or_without_metadata(storage, mode, metadata, tmp_path):
    bag = record(tmp_path / "bag", ranges(), storage, (CompressionMode[mode], CompressionFormat.ZSTD))
    if not metadata:
        (bag / "metadata.yaml").unlink()
    assert all(map(is_bag, [bag, *bag.iterdir()]))
    assert not is_bag(tmp_path)
    survey = read_bag(bag, UWB)
    assert (survey.value.tolist(), survey.dropped) == (list(range(1, 21)), {})


@pytest.mark.parametrize(("storage", "remedy"), [("MCAP", "mcap recover"), ("SQLITE3", "ros2 bag reindex")])
def test_a_split_bag_is_read_in_order_and_a_part_cut_short_is_named(storage, remedy, tmp_path):
    (bag := tmp_path / "bag").mkdir()
    for part, times in ((2, [1, 2]), (10, [3, 4]), (11, range(5, 900))):
        file = next(record(tmp_path / f"part_{part}", ranges(times), storage).glob("part*"))
        last = file.rename(bag / file.name)
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    survey = read_bag(bag, UWB)
    assert (survey.value.tolist(), survey.drive.max()) == ([1, 2, 3, 4], 0)
    [loss] = survey.dropped
    assert last.name in loss
    assert remedy in loss
    with pytest.raises(InputError, match=remedy):
        read_bag(last, UWB)


def test_a_ros1_bag_cut_short_names_its_repair(recordings, tmp_path):
    (cut := tmp_path / "cut.bag").write_bytes((recordings / "bags" / "aruco_transforms.bag").read_bytes()[:6000])
    with pytest.raises(InputError, match="rosbag reindex"):
        inspect_bag(cut)


def test_messages_that_are_missing_or_garbled_are_counted(tmp_path):
    bag = record(tmp_path / "bag", ranges(), "SQLITE3")
    change(bag, "DELETE FROM messages WHERE id > 17")
    change(bag, "UPDATE messages SET data = ? WHERE id = 1", b"\0\1\0\0\xff\xff")
    survey = read_bag(bag, UWB)
    assert (len(survey), sorted(survey.dropped.values())) == (16, [1, 3])


def test_what_a_killed_recorder_left_in_its_log_is_read(tmp_path):
    bag = record(tmp_path / "bag", ranges([1]), "SQLITE3")
    with closing(sqlite3.connect(next(bag.glob("*.db3")), isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("INSERT INTO messages SELECT id + 1, topic_id, timestamp * 2, data FROM messages")
        killed = shutil.copytree(bag, tmp_path / "killed", ignore=shutil.ignore_patterns("metadata.yaml"))
    assert read_bag(killed, UWB).scan_t.tolist() == [1, 2]


def test_definitions_come_from_the_bag_then_the_given_folder_then_the_workspace(tmp_path, monkeypatch):
    bag = record_like_humble(tmp_path / "bag", ranges())
    with pytest.raises(InputError, match=f"package {PACKAGE}.*--msg-path"):
        read_bag(bag, UWB)
    assert f"package {PACKAGE}" in str(inspect_bag(bag))
    right = write_package(tmp_path / "install" / "share", PACKAGE)
    for folder in (right, right / PACKAGE, right / PACKAGE / "msg"):
        assert len(read_bag(bag, UWB, msg_paths=[folder])) == 20
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{tmp_path}/other:{right.parent}")
    assert len(read_bag(bag, UWB)) == 20
    wrong = write_package(tmp_path / "src", PACKAGE)
    (wrong / PACKAGE / "msg" / "Anchor.msg").write_text("string id\ngeometry_msgs/Point location\nfloat32 metres")
    with pytest.raises(InputError, match="metres"):
        read_bag(bag, UWB, msg_paths=[wrong])
    assert len(read_bag(record(tmp_path / "defined", ranges()), UWB, msg_paths=[wrong])) == 20


@pytest.mark.parametrize("distribution", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_both_layouts_of_range_are_read_without_definitions(distribution, tmp_path):
    message, store = make("sensor_msgs/Range", header=header(1, "a"), range=2.0), get_typestore(distribution)
    bag = record_like_humble(tmp_path / "bag", [(1, "/uwb", message)])
    message.variance = 0.5
    change(bag, "UPDATE messages SET data = ?", bytes(store.serialize_cdr(message, message.__msgtype__)))
    assert read_bag(bag, UWB | {"uwb.id": "header.frame_id", "uwb.value": "range"}).value.tolist() == [2]
    assert "variance" not in dict(STORE.fielddefs[message.__msgtype__][1])


def test_topics_that_are_not_needed_need_no_definitions(tmp_path):
    bag = record_like_humble(tmp_path / "bag", [*ranges(), (30, "/other", make("gtec_msgs/Ranging"))])
    assert len(read_bag(bag, UWB, msg_paths=[write_package(tmp_path / "src", PACKAGE)])) == 20


def test_relative_topics_are_found_in_the_one_namespace_that_has_them(tmp_path):
    moves = [(t, "/red/odom", odometry(t, t, 0, 0)) for t in (21, 22)]
    survey = read_bag(record(tmp_path / "one", ranges(topic="/red/uwb") + moves), UWB | {"odom_topic": "odom"})
    assert (len(survey), survey.odometry[0].t.tolist()) == (20, [21, 22])
    fleet = record(tmp_path / "two", ranges([1], "/red/uwb") + ranges([2], "/blue/uwb") + moves)
    with pytest.raises(InputError, match="/blue, /red"):
        read_bag(fleet, UWB)
    assert read_bag(fleet, UWB | {"odom_topic": "/red/odom"}).value.tolist() == [1]


def test_odometry_that_the_config_leaves_unused_is_pointed_out(tmp_path):
    survey = read_bag(record(tmp_path / "bag", [*ranges(), (21, "/odom", odometry(21, 0, 0, 0))]), UWB)
    assert survey.dropped == {"messages on /odom, which odom_topic could name for odometry": 1}


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({}, "needs a --config"),
        (UWB | {"uwb.topic": "wifi"}, "no messages on wifi.*/uwb"),
        (UWB | {"odom_topic": "odom"}, "no messages on odom"),
        (UWB | {"uwb.type": "std_msgs/String"}, f"carries {PACKAGE}/msg/UWBMeas"),
        (UWB | {"uwb.value": "measurements[].range"}, "uwb.value.*id, location, dist"),
        (UWB | {"uwb.where": "measurements[].dist > 99"}, "no readings .20 readings that fail"),
        (UWB | {"signal": "rss"}, "set unit: percent"),
    ],
)
def test_a_config_that_does_not_fit_the_bag_is_refused(parameters, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_bag(record(tmp_path / "bag", ranges()), parameters)


def test_millimetres_are_refused_even_if_the_first_could_be_metres(tmp_path):
    with pytest.raises(InputError, match="set unit: mm"):
        read_bag(record(tmp_path / "bag", ranges(range(700, 1700, 100))), UWB)


@pytest.mark.parametrize("settings", [{"signal": "rss"}, {"signal": "range", "bearings": True}])
def test_a_written_bag_reads_back_without_a_config(settings, tmp_path):
    simulation = simulate(SimulationSettings(scans=30, **settings))
    write_bag(tmp_path / "bag", written := simulation.survey, simulation.path)
    survey = read_bag(tmp_path / "bag")
    assert (survey.signal, survey.ids, survey.value.tolist()) == (written.signal, written.ids, written.value.tolist())
    np.testing.assert_allclose(survey.t, written.t, atol=1e-9)
    np.testing.assert_allclose(survey.bearing, written.bearing, atol=1e-12)
    np.testing.assert_allclose(survey.odometry[0].pose, written.odometry[0].pose, atol=1e-12)
    with pytest.raises(InputError, match="name a new folder"):
        write_bag(tmp_path / "bag", written)


@pytest.mark.parametrize(
    ("name", "count", "decoded", "cause"),
    [
        ("aruco_transforms.bag", 1, 1, "Readings:  7 of range"),
        ("foxy_cdr_test_db3", 7, 0, "package test_msgs"),
        ("foxy_empty_bag_db3", 0, 0, "holds no messages"),
        ("galactic_talker_db3", 20, 20, "no topic has familiar fields"),
        ("humble_wbag_db3", 6074, 6074, "no topic has familiar fields"),
        ("iron_cdr_test_mcap", 7, 7, "no topic has familiar fields"),
        ("iron_talker_mcap", 20, 20, "no topic has familiar fields"),
        ("jazzy_bag_with_topics_and_service_events_mcap", 10, 2, "no topic has familiar fields"),
    ],
)
def test_sample_bags_of_each_distribution_give_their_full_count(name, count, decoded, cause, recordings):
    inspection = inspect_bag(recordings / "bags" / name)
    assert (sum(inspection.messages.values()), inspection.enough) == (count, False)
    assert cause in str(inspection)
    with open_bag(recordings / "bags" / name) as bag:
        topics = [name for name, topic in bag.topics.items() if decoded and "/srv/" not in topic.type]
        assert (sum(1 for _ in bag.messages(topics)), bag.losses) == (decoded, {})

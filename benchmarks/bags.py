"""Bag to survey, beside rosbags only deserializing the same topics."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.sources.clock import split_seconds
from landmark2vec_ros.storage.bag_survey import read_bag
from landmark2vec_ros.storage.bag_writer import write_bag
from landmark2vec_ros.survey import Survey

from .harness import Row, best_time, recording

TARGET = 1.5
TYPES = {
    "driver/msg/Reading": "string id\nfloat32 value",
    "driver/msg/Readings": "std_msgs/Header header\nReading[] readings",
    "driver/msg/Single": "std_msgs/Header header\nstring id\nfloat32 value",
}
DRIVER = {"signal": "rss", "odom_topic": "odom", "sources": ["driver"], "driver.topic": "driver"}
LISTS = DRIVER | {"driver.id": "readings[].id", "driver.value": "readings[].value"}
SINGLES = DRIVER | {"driver.id": "id", "driver.value": "value"}
TAGSLAM = {
    "signal": "range",
    "odom_topic": "/fla/vio/odom",
    "sources": ["tags"],
    "tags.topic": "/fla/ovc_node/left/tags",
    "tags.id": "tag{apriltags[].id}",
    "tags.corners": "apriltags[].corners",
    "tags.tag_size": 0.15,
    "tags.intrinsics": [603.924, 603.166, 665.041, 554.34],
    "tags.distortion_model": "equidistant",
    "tags.distortion": [-0.0122741, -0.0100319, 0.00752173, -0.00247881],
    "tags.mount": [0.0] * 6,
}


def run() -> Iterator[Row]:
    for scans in (500, 20_000):
        survey = simulate(SimulationSettings(scans=scans)).survey
        with TemporaryDirectory() as folder:
            as_json, lists, sparse, singles = (Path(folder, name) for name in ("json", "lists", "sparse", "singles"))
            write_bag(as_json, survey)
            retype(as_json, lists, survey)
            retype(as_json, sparse, survey, every=10)
            retype(as_json, singles, survey, single=True)
            yield compare(f"{scans:,} lists of 30 readings, with odometry", lists, LISTS, {"/driver", "/odom"})
            yield compare(
                f"{scans // 10:,} such lists, with ten times the odometry", sparse, LISTS, {"/driver", "/odom"}
            )
            yield compare(f"{scans:,} single readings, with odometry", singles, SINGLES, {"/driver", "/odom"})
            yield compare(f"{scans:,} JSON texts of 30 readings, with odometry", as_json, {}, {"/readings", "/odom"})
    bag = recording("tagslam_b227_vio") / "raw" / "tags_and_odometry.bag"
    yield compare("tagslam_b227_vio: AprilTag corners", bag, TAGSLAM, {TAGSLAM["tags.topic"], TAGSLAM["odom_topic"]})


def compare(work: str, bag: Path, parameters: dict[str, Any], topics: set[Any]) -> Row:
    def deserialize() -> None:
        with AnyReader([bag]) as reader:
            for connection, _, raw in reader.messages([each for each in reader.connections if each.topic in topics]):
                reader.deserialize(raw, connection.msgtype)

    ours, peer = best_time(lambda: read_bag(bag, parameters)), best_time(deserialize)
    return Row(work, f"{ours:.3f} s", f"{peer:.3f} s", f"{ours / peer:.2f}× the time", ours <= TARGET * peer)


def retype(source: Path, target: Path, survey: Survey, *, single: bool = False, every: int = 1) -> None:
    """Copy a simulated bag, with a driver's own message type in place of each JSON text, or of one in `every`."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, text in TYPES.items():
        store.register(get_types_from_msg(text, name))
    new, kind = store.types, "driver/msg/Single" if single else "driver/msg/Readings"
    with AnyReader([source]) as reader, Writer(target, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        odometry = writer.add_connection("/odom", "nav_msgs/msg/Odometry", typestore=store)
        driver = writer.add_connection("/driver", kind, typestore=store)
        moves = reader.messages(reader.topics["/odom"].connections)
        for number, (scan, (_, nanoseconds, raw)) in enumerate(zip(survey, moves, strict=True)):
            header = new["std_msgs/msg/Header"](new["builtin_interfaces/msg/Time"](*split_seconds(scan.stamp)), "")
            pairs = list(zip(scan.ids, scan.value.tolist(), strict=True))
            content = pairs[number % len(pairs)] if single else [[new["driver/msg/Reading"](*pair) for pair in pairs]]
            writer.write(odometry, nanoseconds, raw)
            if not number % every:
                writer.write(driver, nanoseconds, store.serialize_cdr(new[kind](header, *content), kind))

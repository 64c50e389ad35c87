"""The layout of `landmark_measurements`."""

import json
import struct

import numpy as np
import pytest
from driver_messages import collection_of, make, record, stamp
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros import read_survey
from landmark2vec_ros.errors import InputError
from landmark2vec_ros.sources import cloud
from landmark2vec_ros.storage.bag_survey import read_bag
from landmark2vec_ros.survey import READING_COLUMNS, Scan, Sensor

RELEASED = cloud.Layout(cloud.FIELDS[:7], 120)
readings = st.tuples(
    st.text(min_size=1, max_size=16), st.floats(0.1, 99), st.floats(-3, 3) | st.none(), st.floats(0, 9000)
)


def cloud_of(t, layout, data):
    fields = [dict(zip(("name", "offset", "datatype", "count"), field, strict=True)) for field in layout.fields]
    content = {"fields": fields, "point_step": layout.point_step, "data": list(data)}
    return make("sensor_msgs/PointCloud2", header={"stamp": stamp(t)}, **content)


def message(scan, signal):
    return cloud_of(scan.stamp, *cloud.pack(scan, signal))


@given(st.lists(readings, min_size=1, max_size=4), st.floats(10, 20) | st.floats(1e9, 2e9))
def test_a_collected_scan_survives_the_topic_bit_for_bit(rows, received):
    source = {"json": "data", "id": "n{[][0]}", "value": "[][1]", "bearing": "[][2]", "age": "[][3]"}
    collection = collection_of("range", {**source, "mount": [0.1, 0.2, 0.3, 0, 0.5, 0.4]})
    rows = [("plain", 1.0, None, 0.0), *rows]
    [scan] = collection.take("sensor", make("std_msgs/String", data=json.dumps(rows)), received)
    again = cloud.unpack(message(scan, "rss"))
    assert (again.sensors, again.stamp, again.ids, again.complete) == (
        scan.sensors,
        scan.stamp,
        scan.ids,
        scan.complete,
    )
    for column in READING_COLUMNS:
        np.testing.assert_array_equal(again.column(column), scan.column(column))


def test_a_cloud_of_the_first_layout_or_of_fewer_fields_is_read_by_name():
    point = struct.pack("<64s6d2B6x", b"A", 2.5, 0.1, -0.5, 1, 2, 3, 1, 1)
    scan = cloud.unpack(cloud_of(9.0, RELEASED, point))
    assert (scan.ids, scan.sensors, scan.complete, scan.attitude) == (["A"], [Sensor("", "range")], True, None)
    assert [*scan.value, *scan.bearing, *scan.t, *scan.mount[0]] == [2.5, 0.1, 8.5, 1, 2, 3]
    assert cloud.pack(scan, "range")[1][:120] == point

    fewer = cloud.Layout((("value", 0, 7, 1), ("extra", 4, 7, 1), ("signal", 8, 2, 1), ("id", 9, 2, 3)), 12)
    scan = cloud.unpack(cloud_of(9.0, fewer, struct.pack("<2fB3s", -60, 7, 0, b"ap")))
    assert (scan.ids, scan.sensors, *scan.value, *scan.t) == (["ap"], [Sensor("", "rss")], -60, 9)


def test_an_id_may_fill_its_field_but_not_overflow_it():
    assert cloud.unpack(message(Scan.of({"é" * 32: -1.0}, 1.0), "rss")).ids == ["é" * 32]
    with pytest.raises(InputError, match="longer than 64 bytes"):
        cloud.pack(Scan.of({"é" * 33: -1.0}, 1.0), "rss")


def test_another_cloud_is_refused_with_its_fields():
    with pytest.raises(InputError, match=r"fields \[x\]"):
        cloud.unpack(cloud_of(1.0, cloud.Layout((("x", 0, 7, 1),), 4), bytes(4)))


def test_a_recording_of_the_topic_needs_no_config(tmp_path):
    scans = [Scan.of({}, 1.0), Scan.of({"a": 2.0, "b": 3.0}, 2.0), Scan.of({"b": 4.0}, 3.0, complete=False)]
    bag = record(
        tmp_path / "bag", [(scan.stamp, "/robot/landmark_measurements", message(scan, "range")) for scan in scans]
    )
    survey = read_bag(bag)
    assert (survey.signal, survey.value.tolist(), survey.complete.tolist()) == (
        "range",
        [2, 3, 4],
        [False, True, False],
    )
    with pytest.raises(InputError, match="holds range readings"):
        read_survey(bag, signal="rss")

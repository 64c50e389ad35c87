"""The layout of `landmark_measurements`."""

import json

import numpy as np
import pytest
from driver_messages import collection_of, make, record, stamp
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.sources import cloud
from landmark2vec_ros.storage.bag_survey import read_bag
from landmark2vec_ros.survey import Scan

FIELDS = [dict(zip(("name", "offset", "datatype", "count"), field, strict=True)) for field in cloud.FIELDS]
readings = st.tuples(
    st.text(min_size=1, max_size=16), st.floats(0.1, 99), st.floats(-3, 3) | st.none(), st.floats(0, 9000)
)


def message(scan, signal, fields=FIELDS):
    data = list(cloud.pack(scan, signal))
    return make(
        "sensor_msgs/PointCloud2",
        header={"stamp": stamp(scan.stamp)},
        fields=fields,
        point_step=cloud.POINT_STEP,
        data=data,
    )


@given(st.lists(readings, min_size=1, max_size=4), st.floats(10, 20) | st.floats(1e9, 2e9))
def test_a_collected_scan_survives_the_topic_bit_for_bit(rows, received):
    source = {"json": "data", "id": "n{[][0]}", "value": "[][1]", "bearing": "[][2]", "age": "[][3]"}
    collection = collection_of("range", {**source, "mount": [0.1, 0.2, 0.3, 0, 0, 0.4]})
    rows = [("plain", 1.0, None, 0.0), *rows]
    [scan] = collection.take("sensor", make("std_msgs/String", data=json.dumps(rows)), received)
    again, signal = cloud.unpack(message(scan, "range"))
    assert (signal, again.stamp, again.ids, again.complete) == ("range", scan.stamp, scan.ids, scan.complete)
    for column in ("value", "t", "bearing", "mount"):
        np.testing.assert_array_equal(getattr(again, column), getattr(scan, column))


def test_an_id_may_fill_its_field_but_not_overflow_it():
    assert cloud.unpack(message(Scan.of({"é" * 32: -1.0}, 1.0), "rss"))[0].ids == ["é" * 32]
    with pytest.raises(InputError, match="longer than 64 bytes"):
        cloud.pack(Scan.of({"é" * 33: -1.0}, 1.0), "rss")


def test_another_cloud_is_refused_with_its_fields():
    with pytest.raises(InputError, match=r"fields \[x\]"):
        cloud.unpack(message(Scan.of({"a": -1.0}, 1.0), "rss", [{"name": "x"}]))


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
        read_bag(bag, signal="rss")

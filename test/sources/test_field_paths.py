"""Every shape that drivers give their readings, through the one mechanism."""

import json
import math
from contextlib import suppress
from types import SimpleNamespace

import pytest
from driver_messages import collection_of, header, make, scans_of, stamp, values_of
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.limits import MAX_ID_BYTES, MAX_JSON_BYTES, MAX_JSON_DEPTH, MAX_SCAN_READINGS
from landmark2vec_ros.sources.ids import id_text
from landmark2vec_ros.sources.paths import FieldPath

T = 1_700_000_000.0
JSON = {"json": "data", "id": "items[].id", "value": "items[].v"}
NODES = {"id": "nodes[].id", "value": "nodes[].dis"}
FRAME = make(
    "nlink_parser/LinktrackNodeframe2", id=9, nodes=[{"id": 0, "role": 1, "dis": 2}, {"id": 0, "role": 2, "dis": 3}]
)
LINK = make("wireless_msgs/Connection", bssid="AA:01", signal_level=-48, link_quality=0.5, link_quality_raw="35/70")


def text(content):
    return make("std_msgs/String", data=content if isinstance(content, str) else json.dumps(content))


def items(*pairs):
    return text({"items": [{"id": name, "v": value} for name, value in pairs]})


def read(signal, source, *messages, topic=""):
    """The readings of some messages by id, and the source's status."""
    collection = collection_of(signal, source)
    events = [event for message in messages for event in collection.take(collection.wanted[0].topic, message, T, topic)]
    scans = scans_of(events + collection.finish())
    return {name: value for scan in scans for name, value in values_of(scan).items()}, collection.statuses[0]


SHAPES = {
    "parallel arrays": (
        ("rss", {"id": "macs[]", "value": "strengths[]"}),
        make("wifi_localization/WifiState", macs=["a", "b"], strengths=[-40, -50]),
        {"a": -40, "b": -50},
    ),
    "nested lists, reduced": (
        ("rss", {"id": "mac_address[]", "value": "data[].rss[mean]"}),
        make("rss/RssData", mac_address=["a", "b"], data=[{"rss": [-40, -50]}, {"rss": []}]),
        {"a": -45},
    ),
    "bytes for an id": (
        ("rss", {"id": "stations[].mac_address", "value": "stations[].dbm"}),
        make("oasis_msgs/WiFiScanData", stations=[{"mac_address": [0, 17, 255], "dbm": -40}]),
        {"00:11:ff": -40},
    ),
    "an id from two fields": (("range", {**NODES, "id": "{nodes[].role}-{nodes[].id}"}), FRAME, {"1-0": 2, "2-0": 3}),
    "an id from the index, with unused slots": (
        ("range", {"id": "$index", "value": "dis_arr[]"}),
        make("nlink_parser/LinktrackTagframe0", dis_arr=[1.5, 0, 2.5, 0, 0, 0, 0, 0]),
        {"0": 1.5, "2": 2.5},
    ),
    "a constant id, and millimetres": (
        ("range", {"landmark": "007", "value": "distance", "unit": "mm"}),
        make("pozyx_ros_examples/DeviceRange", distance=1500),
        {"007": 1.5},
    ),
    "an upper-case field": (
        ("rss", {"landmark": "a", "value": "RSS"}),
        make("pozyx_ros_examples/DeviceRange", RSS=-80),
        {"a": -80},
    ),
    "a fraction": (("rss", {"id": "bssid", "value": "link_quality", "unit": "fraction"}), LINK, {"AA:01": -75}),
    "a fraction as text": (
        ("rss", {"id": "bssid", "value": "link_quality_raw", "unit": "fraction"}),
        LINK,
        {"AA:01": -75},
    ),
    "lower case on request": (
        ("rss", {"id": "bssid", "value": "signal_level", "lowercase": True}),
        LINK,
        {"aa:01": -48},
    ),
    "numbers as text": (("rss", JSON), items(("a", "-61"), ("b", "-62 dBm"), ("c", "n/a")), {"a": -61, "b": -62}),
    "float ids": (("rss", JSON), items((0.0, -61), (16.0, -62), (math.nan, -63)), {"0": -61, "16": -62}),
    "codes for unheard": (("rss", JSON), items(("a", 100), ("b", 0), ("c", -200), ("d", None), (0, -70)), {"0": -70}),
    "codes for no range": (
        ("range", JSON),
        items(("a", 0), ("b", math.inf), ("c", -math.inf), ("d", math.nan), (-1, 2), ("", 2), (0, 3)),
        {"0": 3},
    ),
    "an item that lacks a key": (("rss", JSON), text({"items": [{"id": "a"}, {"id": "b", "v": -5}]}), {"b": -5}),
    "an empty list": (("rss", JSON), items(), {}),
    "a list at the top": (("rss", {**JSON, "id": "[][0]", "value": "[][1]"}), text([["a", -3]]), {"a": -3}),
    "ids as keys": (("rss", {**JSON, "id": "[key]", "value": "[]"}), text({"a": -3, "b": -4}), {"a": -3, "b": -4}),
    "a filter on the message": (("range", {**NODES, "where": "id == 8"}), FRAME, {}),
    "filters on items": (("range", {**NODES, "where": ["id == 0x9", "nodes[].role != 1"]}), FRAME, {"0": 3}),
    "a filter on text": (
        ("rss", {**JSON, "where": "items[].id == 'a and b'"}),
        items(("a and b", -3), ("a", -4)),
        {"a and b": -3},
    ),
    "one vehicle in a receiver's list": (
        ("rss", {"json": "data", "landmark": "gate", "value": "items[].v", "where": "items[].id == 'car'"}),
        items(("phone", -3), ("car", -4)),
        {"gate": -4},
    ),
    "a filter on a flag": (
        ("rss", {**JSON, "where": "items[].up == true"}),
        text({"items": [{"id": "a", "v": -3, "up": False}, {"id": "b", "v": -4, "up": True}]}),
        {"b": -4},
    ),
    "corners in flat fields": (
        ("size", {"id": "fiducials[].fiducial_id", "corners": "fiducials[]"}),
        make("fiducial_msgs/FiducialArray", fiducials=[{"fiducial_id": 3, "x1": 20, "x2": 20, "y2": 20, "y3": 20}, {}]),
        {"3": 20},
    ),
    "ids that look like something else": (
        ("rss", JSON),
        items(("007", -1), ("1e5", -2), ("=1+1", -3), ("<script>", -4), ("NA", -5)),
        {"007": -1, "1e5": -2, "=1+1": -3, "<script>": -4, "NA": -5},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_gives_its_readings(shape):
    settings, message, expected = SHAPES[shape]
    found, status = read(*settings, message)
    assert found == pytest.approx(expected)
    assert not status.error


def test_an_id_comes_from_the_topic():
    source = {"topic": "/tag/mine/to/anchor/*/distance", "value": "data"}
    found, _ = read("range", source, make("std_msgs/Float64", data=2.0), topic="/tag/mine/to/anchor/AN0/distance")
    assert found == {"AN0": 2.0}


@pytest.mark.parametrize(
    ("source", "message", "words"),
    [
        ({**NODES, "value": "nodes[].range"}, FRAME, ["sensor.value", "no field range", "role, id, dis"]),
        ({**NODES, "id": "anchors[].id"}, FRAME, ["sensor.id", "no field anchors", "id, nodes"]),
        ({**NODES, "value": "nodes[]"}, FRAME, ["sensor.value", "not a number", "role, id, dis"]),
        ({**NODES, "id": "nodes[]"}, FRAME, ["sensor.id", "not an id", "role, id, dis"]),
        ({"id": "id", "value": "nodes.dis"}, FRAME, ["sensor.value", "write nodes[].dis"]),
        ({"id": "id", "value": "id[]"}, FRAME, ["sensor.value", "not a list"]),
        ({"id": "id", "value": "nodes[max:score].dis"}, FRAME, ["sensor.value", "no field score", "role, id, dis"]),
        ({"id": "nodes[].id", "position": "nodes[]"}, FRAME, ["sensor.position", "role, id, dis"]),
        ({**NODES, "where": "tag == 1"}, FRAME, ["sensor.where", "no field tag"]),
        ({**NODES, "stamp": "nodes[]"}, FRAME, ["sensor.stamp", "not a time"]),
        ({**JSON, "json": "id"}, FRAME, ["sensor.json", "not text"]),
        (JSON, text({"beacons": []}), ["sensor.value", "no field items", "beacons"]),
        (JSON, text("hello"), ["not JSON"]),
        (
            {"id": "macs[]", "value": "strengths[]"},
            make("wifi_localization/WifiState", macs=["a"], strengths=[1, 2]),
            ["sensor.id", "1 entries for 2 readings"],
        ),
        (JSON, text("[" * (MAX_JSON_DEPTH + 1) + "]" * (MAX_JSON_DEPTH + 1)), [f"limit of {MAX_JSON_DEPTH}"]),
        (JSON, text('{"}":' * 100_000), [f"limit of {MAX_JSON_DEPTH}"]),
        (JSON, text(" " * (MAX_JSON_BYTES + 1)), [f"limit is {MAX_JSON_BYTES}"]),
        (JSON, items(*[("a", 1)] * (MAX_SCAN_READINGS + 1)), [f"limit is {MAX_SCAN_READINGS}"]),
    ],
)
def test_a_message_that_does_not_fit_is_refused_with_the_cause(source, message, words):
    found, status = read("range", source, message)
    assert not found
    assert all(word in status.problem for word in words), status.problem


@pytest.mark.parametrize(
    ("signal", "source", "words"),
    [
        ("range", {**NODES, "valu": "x"}, "no setting 'valu'"),
        ("range", {"value": "x"}, "id is missing"),
        ("range", {"id": "x"}, "exactly one of"),
        ("range", {"landmark": 7, "value": "x"}, "landmark is 7"),
        ("range", {**NODES, "unit": "feet"}, "use one of"),
        ("range", {**NODES, "unit": "dBm"}, "m, cm, mm"),
        ("range", {**NODES, "value": "a[].b[]"}, "reduce an inner list"),
        ("range", {**NODES, "value": "a..b"}, "not a field path"),
        ("range", {**NODES, "value": "dis"}, r"add \[\]"),
        ("range", {**NODES, "where": "id = 3"}, "write a comparison"),
        ("range", {**NODES, "mount": [1.0, 2.0]}, "give 6 numbers"),
        ("range", {"id": "a", "corners": "b"}, "need tag_size"),
        ("rss", {"id": "a", "position": "b"}, "set signal: range"),
    ],
)
def test_wrong_settings_are_refused_at_the_start(signal, source, words):
    with pytest.raises(InputError, match=words):
        collection_of(signal, source)


@pytest.mark.parametrize(
    ("signal", "values", "unit"),
    [("rss", [70, 45, 100], "percent"), ("rss", [0.7], "fraction"), ("range", [800, 2500, 4100], "mm")],
)
def test_values_in_another_unit_name_it(signal, values, unit):
    found, status = read(signal, JSON, items(*enumerate(values)))
    assert not found
    assert f"set unit: {unit}" in status.problem


def test_one_wild_value_is_only_dropped():
    found, status = read("range", JSON, items(("a", 2), ("b", 3), ("c", 65535)))
    assert found == {"a": 2, "b": 3}
    assert not status.error


def test_a_source_whose_readings_are_all_dropped_says_so():
    _, status = read("rss", {**JSON, "unit": "percent"}, items(("a", -60)))
    assert "1 values that are no reading" in status.problem


def test_too_long_an_id_is_refused_without_its_neighbours():
    found, status = read("rss", JSON, items(("é" * (MAX_ID_BYTES // 2), -1), ("é" * (MAX_ID_BYTES // 2 + 1), -2)))
    assert list(found.values()) == [-1]
    assert f"limit is {MAX_ID_BYTES}" in status.problem


def test_brackets_in_text_do_not_count_as_depth():
    assert read("rss", JSON, items(("[" * 50, -1)))[0] == {"[" * 50: -1}


def test_a_good_message_clears_the_error():
    found, status = read("rss", JSON, text("hello"), items(("a", -1)))
    assert (found, status.error, status.refused) == ({"a": -1}, "", 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"id": "header.frame_id", "value": "range"}, make("sensor_msgs/Range", header=header(T - 1, "a"), range=1)),
        ({"landmark": "a", "value": "id"}, make("lunabot_msgs/BeaconScan", stamp=stamp(T - 1), id=1)),
        (
            {"id": "mac_address[]", "value": "data[].rss[0]", "stamp": "time_start_ns"},
            make("rss/RssData", time_start_ns=round(T - 1) * 10**9, mac_address=["a"], data=[{"rss": [1]}]),
        ),
        (JSON, text({"stamp": T - 1, "items": [{"id": "a", "v": 1}]})),
        (JSON, text({"stamp": round(T - 1) * 1000, "items": [{"id": "a", "v": 1}]})),
    ],
)
def test_each_kind_of_stamp_dates_the_reading(source, message):
    collection = collection_of("range", source)
    [scan] = scans_of(collection.take("sensor", message, T) + collection.finish())
    assert (scan.stamp, scan.t[0]) == (T - 1, T - 1)


names = st.lists(st.from_regex(r"[a-z][a-z0-9_]{0,5}", fullmatch=True), max_size=3)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["id", "v", "x", "y"]), inner),
    max_leaves=8,
)


@given(names, names, st.lists(st.integers()), st.booleans())
def test_a_path_finds_what_was_put_at_it(outer, inner, values, as_json):
    def nest(path, content):
        for name in reversed(path):
            content = {name: content} if as_json else SimpleNamespace(**{name: content})
        return content

    path = FieldPath("value", ".".join(outer) + "[]" + "".join(f".{name}" for name in inner), json=as_json)
    assert path(nest(outer, [nest(inner, value) for value in values])) == values


@given(st.text(alphabet="ab.[]|:{}0max ", max_size=12), anything)
def test_any_path_on_any_content_gives_a_value_or_a_one_line_error(path, content):
    with suppress(InputError):
        compiled = FieldPath("value", path, json=True)
        assert isinstance(compiled(content), list) or not compiled.many


@pytest.mark.parametrize("measure", ["value", "position", "corners"])
@given(st.lists(st.fixed_dictionaries({"id": anything, "v": anything, "x": anything}), max_size=3), anything)
def test_no_json_gets_a_bad_reading_through_or_raises(measure, rows, when):
    source = {"json": "data", "id": "items[].id", measure: "items[].v", "age": "items[].x", "bearing": "items[].x"}
    found, _ = read("size" if measure == "corners" else "range", source, text({"stamp": when, "items": rows}))
    assert all(0 < len(name.encode()) <= MAX_ID_BYTES and 0 < value < math.inf for name, value in found.items())


@given(st.integers(0, 2**53))
def test_a_number_is_the_same_id_as_an_integer_a_float_and_text(number):
    assert id_text(number) == id_text(float(number)) == id_text(str(number))

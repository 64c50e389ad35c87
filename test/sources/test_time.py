"""Windows, clocks and cached scans."""

import json
import tracemalloc
from itertools import accumulate, pairwise

import numpy as np
import pytest
from driver_messages import collection_of, header, make, odometry, scans_of, values_of
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.limits import MAX_SCAN_READINGS
from landmark2vec_ros.sources.collection import Collection
from landmark2vec_ros.sources.events import NewDrive
from landmark2vec_ros.sources.ids import REMEMBERED
from landmark2vec_ros.sources.settings import CollectorSettings
from landmark2vec_ros.sources.window import window_starts
from landmark2vec_ros.storage.survey_builder import SurveyBuilder

T = 1_700_000_000.0
SINGLE = {"id": "header.frame_id", "value": "range"}
WIFI = {"id": "macs[]", "value": "strengths[]"}
steps = st.lists(st.integers(0, 64).map(lambda ticks: ticks / 64), min_size=1, max_size=40)


def ranging(t, name="a"):
    return make("sensor_msgs/Range", header=header(t, name), range=2.0)


def wifi(t, heard, ages=()):
    return make(
        "wifi_localization/WifiState", header=header(t), macs=list(heard), strengths=list(heard.values()), ms=ages
    )


def run(collection, records):
    events = [event for received, topic, message in records for event in collection.take(topic, message, received)]
    return events + collection.finish()


def survey_of(events):
    builder = SurveyBuilder("range")
    for event in events:
        builder.add(event)
    return builder.build({})


@given(steps, st.sampled_from([0.0, 0.25, 1.0]))
def test_windows_split_readings_in_order_and_as_for_a_table(gaps, window):
    times = list(accumulate(gaps, initial=T))
    scans = scans_of(run(collection_of("range", SINGLE, window=window), [(t, "sensor", ranging(t)) for t in times]))
    assert np.concatenate([scan.t for scan in scans]).tolist() == times
    assert all(scan.stamp == scan.t[-1] and not scan.complete for scan in scans)
    assert all(np.ptp(scan.t) < window or np.ptp(scan.t) == 0 for scan in scans)
    assert all(later.t[0] - earlier.t[0] >= window for earlier, later in pairwise(scans))
    assert [len(scan.ids) for scan in scans] == np.diff(window_starts(np.array(times), window)).tolist()


@given(steps, st.sampled_from([1, 5, 1000]), st.floats(0, 0.05))
def test_scans_depend_on_neither_the_speed_of_replay_nor_the_timer(gaps, speed, delay):
    times = list(accumulate(gaps, initial=T))
    live, events = collection_of("range", SINGLE), []
    for number, t in enumerate(times):
        received = 2e9 + (t - T) / speed + delay * (number % 2)
        events += live.tick(received - 0.01) + live.take("sensor", ranging(t), received)
    from_bag = scans_of(run(collection_of("range", SINGLE), [(t, "sensor", ranging(t)) for t in times]))
    assert [scan.t.tolist() for scan in scans_of(events + live.finish())] == [scan.t.tolist() for scan in from_bag]


def test_a_window_closes_when_its_source_falls_silent():
    collection = collection_of("range", SINGLE)
    assert collection.take("sensor", ranging(T), T) == collection.tick(T + 0.4) == []
    assert [scan.ids for scan in collection.tick(T + 0.7)] == [["a"]]


def test_a_window_never_outgrows_the_limit():
    scans = run(collection_of("range", SINGLE), [(T, "sensor", ranging(T))] * (MAX_SCAN_READINGS + 1))
    assert [len(scan.ids) for scan in scans] == [MAX_SCAN_READINGS, 1]


def test_a_whole_scan_passes_at_once_unless_it_is_declared_partial():
    [scan] = collection_of("rss", WIFI).take("sensor", wifi(T, {"a": -50}), T)
    assert scan.complete
    assert collection_of("rss", {**WIFI, "windowed": True}).take("sensor", wifi(T, {"a": -50}), T) == []


def test_with_two_sources_scans_stay_in_order_claim_no_completeness_and_a_silent_third_is_named():
    flat = {f"{name}.{key}": value for name in "abc" for key, value in {**WIFI, "topic": f"/{name}"}.items()}
    collection = Collection(CollectorSettings.from_parameters({"sources": ["a", "b", "c"], **flat}))
    scans = run(collection, [(T, "/a", wifi(T, {"x": -50})), (T, "/b", wifi(T - 3, {"y": -50}))])
    assert [(scan.stamp, scan.t[0], scan.complete) for scan in scans] == [(T, T, False), (T, T - 3, False)]
    assert [status.problem for status in collection.statuses[:3]] == ["", "", "no message yet on /c"]


@pytest.mark.parametrize("stamp", [0.0, 812.5, T + 3600, T - 30])
def test_a_stamp_of_zero_or_from_another_clock_gives_way_to_receive_time(stamp):
    collection = collection_of("range", SINGLE, odom_topic="odom")
    [scan] = scans_of(run(collection, [(T, "odom", odometry(T, 0, 0, 0)), (T + 0.5, "sensor", ranging(stamp))]))
    assert scan.stamp == T + 0.5
    assert "receive time is used" in collection.statuses[0].problem


def test_a_replay_without_a_simulated_clock_keeps_everything_on_the_clock_of_the_odometry():
    collection = collection_of("range", SINGLE, odom_topic="odom", window=0.0)
    records = [(T, "odom", odometry(50, 0, 0, 0)), (T, "sensor", ranging(49.5)), (T + 0.25, "sensor", ranging(0))]
    assert [scan.stamp for scan in scans_of(run(collection, records))] == [49.5, 50.25]


def test_readings_on_a_device_clock_before_any_odometry_do_not_mix_with_later_ones():
    records = [
        (T, "sensor", ranging(T + 9999)),
        (T, "odom", odometry(T, 0, 0, 0)),
        (T + 1, "sensor", ranging(T + 10_000)),
    ]
    survey = survey_of(run(collection_of("range", SINGLE, odom_topic="odom"), records))
    assert (survey.drive.tolist(), survey.scan_t.tolist()) == ([0, 1], [T + 9999, T + 1])


@pytest.mark.parametrize("simulated_clock", [True, False])
@pytest.mark.parametrize("with_odometry", [True, False])
def test_a_bag_that_loops_gives_a_new_drive(simulated_clock, with_odometry):
    records = []
    for lap in range(2):
        for step in range(20):
            t = 100 + step / 4
            received = t if simulated_clock else T + 5 * lap + step / 4
            records += [(received, "odom", odometry(t, step / 4, 0, 0))] * with_odometry
            records.append((received, "sensor", ranging(t)))
    events = run(collection_of("range", SINGLE, odom_topic="odom"), records)
    assert sum(isinstance(event, NewDrive) for event in events) == 1
    survey = survey_of(events)
    assert survey.drive.tolist() == [0] * 10 + [1] * 10
    assert survey.t[:20].tolist() == survey.t[20:].tolist()
    assert [len(track.t) for track in survey.odometry.values()] == [20, 20] * with_odometry


def test_a_cached_scan_is_evidence_once_in_whatever_order():
    first, second = {"a": -50, "b": -60}, {"a": -51, "b": -60}
    heard = [first, first, dict(reversed(first.items())), second, first]
    collection = collection_of("rss", WIFI)
    scans = run(collection, [(T + n, "sensor", wifi(T + n, each)) for n, each in enumerate(heard)])
    assert [(scan.stamp - T, values_of(scan)) for scan in scans] == [(0, first), (3, second), (4, first)]
    assert sum(collection.statuses[0].dropped.values()) == 4


def test_ages_date_readings_and_drop_the_old_and_the_already_reported():
    heard = {"fresh": -50, "cached": -60, "ancient": -70}
    records = [
        (T, "sensor", wifi(T, heard, [500, 0, 120_000])),
        (T + 3, "sensor", wifi(T + 3, heard, [500, 2980, 123_000])),
    ]
    first, second = run(collection_of("rss", {**WIFI, "age": "ms[]"}), records)
    assert (first.ids, first.t.tolist()) == (["fresh", "cached"], [T - 0.5, T])
    assert (second.ids, second.t.tolist()) == (["fresh"], [T + 2.5])


def test_a_scan_that_is_mostly_cached_does_not_claim_the_rest_went_unheard():
    heard = {"own": -40, "b": -60, "c": -70}
    records = [(T, "sensor", wifi(T, heard, [0, 0, 0])), (T + 1, "sensor", wifi(T + 1, heard, [50, 1000, 1000]))]
    scans = run(collection_of("rss", {**WIFI, "age": "ms[]"}), records)
    assert [(len(scan.ids), scan.complete) for scan in scans] == [(3, True), (1, False)]


@pytest.mark.parametrize("skew", [-3, -3600])
def test_receivers_whose_clocks_disagree_do_not_break_the_drive(skew):
    collection = collection_of("range", {"topic": "/*", "value": "range"})
    events = []
    for step in range(10):
        events += collection.take("/*", ranging(T + step), T + step, "/right")
        events += collection.take("/*", ranging(T + step + skew), T + step, "/wrong")
    assert [scan.ids for scan in events + collection.finish()] == [["right", "wrong"]] * 10


def test_items_with_stamps_of_their_own_are_aged_by_them():
    entries = [{"header": header(t), "bssid": name, "rssi": 50} for name, t in (("new", T - 1), ("old", T - 300))]
    source = {"id": "measurements[].bssid", "value": "measurements[].rssi", "unit": "percent"}
    collection = collection_of("rss", {**source, "stamp": "measurements[].header.stamp"})
    [scan] = collection.take("sensor", make("wifi_interface/WifiList", header=header(T), measurements=entries), T)
    assert (scan.stamp, scan.ids, scan.t.tolist()) == (T, ["new"], [T - 1])


def test_memory_stays_flat_under_ever_new_ids():
    collection = collection_of("rss", {"json": "data", "id": "ids[]", "value": "values[]"})

    def peak_over(first):
        tracemalloc.reset_peak()
        for batch in range(first, first + 3 * REMEMBERED // 512):
            content = {"ids": [f"phone {batch:04} {n}" for n in range(512)], "values": [-60] * 512}
            assert collection.take("sensor", make("std_msgs/String", data=json.dumps(content)), T + batch)
        return tracemalloc.get_traced_memory()[1]

    tracemalloc.start()
    try:
        assert peak_over(0) * 1.2 > peak_over(100)
    finally:
        tracemalloc.stop()

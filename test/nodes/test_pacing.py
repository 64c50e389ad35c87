"""When a scan stops waiting for odometry."""

from types import SimpleNamespace

import pytest

from landmark2vec_ros.nodes import pacing
from landmark2vec_ros.survey import Scan


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pacing, "time", clock)
    return clock


def released(pacer, *stamps):
    for stamp in stamps:
        pacer.add_scan(Scan.of({}, stamp))
    return [scan.stamp for scan in pacer.due()]


def test_scans_wait_until_odometry_reaches_them(clock):
    pacer = pacing.Pacer()
    assert released(pacer, 1.0, 2.0) == []
    pacer.add_odometry(1.0)
    assert released(pacer) == [1.0]


def test_without_odometry_only_the_first_second_is_held(clock):
    pacer = pacing.Pacer()
    assert released(pacer, 1.0) == []
    clock.now += pacing.STALLED
    assert released(pacer, 2.0) == [1.0, 2.0]


def test_a_scan_after_a_pause_in_both_still_waits_for_its_odometry(clock):
    pacer = pacing.Pacer()
    pacer.add_odometry(1.0)
    clock.now += 60
    assert released(pacer, 2.0) == []


def test_odometry_that_flows_but_lags_delays_a_scan_only_so_long(clock):
    pacer = pacing.Pacer()
    assert released(pacer, 50.0) == []
    clock.now += pacing.LONGEST_WAIT
    pacer.add_odometry(1.0)
    assert released(pacer, 51.0) == [50.0]


def test_when_the_clock_restarts_old_scans_go_and_new_ones_wait_for_the_new_odometry(clock):
    pacer = pacing.Pacer()
    pacer.add_odometry(60.0)
    assert released(pacer, 61.0, 1.0) == [61.0]
    pacer.add_odometry(1.0)
    assert released(pacer) == [1.0]

"""Parsing what `iw` prints."""

from landmark2vec_ros.sources import iw

SCAN = """\
BSS 00:11:22:aa:bb:cc(on wlan0) -- associated
\tlast seen: 8123.456s [boottime]
\tTSF: 81234567 usec (0d, 00:01:21)
\tfreq: 2412.0
\tsignal: -48.00 dBm
\tlast seen: 120 ms ago
\tSSID: Private Name
\tBSS Load:
\t\t * station count: 2
BSS 00:11:22:AA:BB:DD (on wlan0)
\tsignal: -67.-50 dBm
\tlast seen: 25000 ms ago
\tSSID: signal: -1.00 dBm
BSS 00:11:22:aa:bb:ee(on wlan0)
\tsignal: 60/100
BSS 00:11:22:aa:bb:ff(on wlan0)
\tSSID: BSS 00:00:00:00:00:01
BSS 00:11:22:aa:bb:cc(on wlan0)
\tsignal: -80.00 dBm
\tlast seen: 9000 ms ago
"""


def test_each_access_point_with_a_signal_is_listed_once():
    assert iw.parse_scan(SCAN) == [
        ("00:11:22:aa:bb:cc", -48.0, 120),
        ("00:11:22:aa:bb:dd", -67.5, 25000),
        ("00:11:22:aa:bb:ee", -70.0, 0),
    ]
    assert iw.parse_scan("") == []


def test_network_names_are_not_published():
    assert "Private" not in iw.to_json(iw.parse_scan(SCAN), 1.0)

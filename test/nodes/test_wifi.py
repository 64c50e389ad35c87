"""The WiFi node, with a script in the place of a radio."""

import json

import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from benchmarks.harness import ROOT
from landmark2vec_ros.nodes.base import ERROR
from landmark2vec_ros.sources import cloud

SCAN = """BSS 02:00:00:00:00:01(on wlan7)
\tsignal: -5$((1 + $$ % 9)).00 dBm
\tlast seen: 120 ms ago
\tSSID: Private Name
BSS 02:00:00:00:00:02(on wlan7)
\tsignal: -80.00 dBm
\tlast seen: 90000 ms ago
"""


def start(rig, tmp_path, script, **parameters):
    (tmp_path / "iw").write_text(script)
    return rig.start("wifi", {"command": f"sh {tmp_path / 'iw'}", "interface": "wlan7", "period": 0.2, **parameters})


def test_scans_reach_the_collector_through_the_shipped_config_without_names_or_old_entries(rig, tmp_path):
    start(rig, tmp_path, f'test "$*" = "dev wlan7 scan dump" && cat <<END\n{SCAN}END\n', cached=True)
    rig.start("collector", {"survey": ""}, "--params-file", str(ROOT / "config/sensors/wifi.yaml"))
    texts, clouds = rig.listen(String, "wifi/scan", 10), rig.listen(PointCloud2, cloud.TOPIC)
    rig.wait(lambda: texts and clouds, "a scan")
    assert [network["age_ms"] for network in json.loads(texts[0].data)["networks"]] == [120, 90000]
    assert "Private" not in texts[0].data
    assert list(cloud.unpack(clouds[0]).ids) == ["02:00:00:00:00:01"]


def test_a_lack_of_privilege_is_explained(rig, tmp_path):
    start(rig, tmp_path, "echo 'command failed: Operation not permitted (-1)' >&2; exit 255")
    assert rig.status("wifi: scan", "CAP_NET_ADMIN").level == ERROR


def test_ctrl_c_ends_it_during_a_scan_that_hangs(rig, tmp_path):
    wifi = start(rig, tmp_path, "exec sleep 600")
    rig.wait(lambda: "ready" in wifi.log, "the node")
    assert rig.stop(wifi) == 0

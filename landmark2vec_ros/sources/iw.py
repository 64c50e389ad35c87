"""The output of `iw dev INTERFACE scan`, as `print_bss_handler` in iw's scan.c writes it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..models.signals.rss import Rss

TOPIC = "wifi/scan"
_ENTRY = re.compile(r"^BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", re.MULTILINE | re.IGNORECASE)
_SIGNAL = re.compile(r"^\tsignal: (?:(-?\d+)\.-?(\d+) dBm|(\d+)/100)$", re.MULTILINE)
_AGE = re.compile(r"^\tlast seen: (\d+) ms ago$", re.MULTILINE)


class Network(NamedTuple):
    """One access point in a scan. Its name is never read."""

    bssid: str
    rssi: float  # dBm
    age_ms: int


def parse_scan(text: str) -> list[Network]:
    """The entries that have a signal strength; of an access point listed on two channels, the newer."""
    parts = _ENTRY.split(text)
    networks: dict[str, Network] = {}
    for address, body in zip(parts[1::2], parts[2::2], strict=True):
        signal, age = _SIGNAL.search(body), _AGE.search(body)
        if signal is None or signal[3] == "0":
            continue
        # iw prints quotient and remainder of mBm, so that -67.5 dBm reads "-67.-50". Some cards give only a quality.
        percent = Rss.other_units["percent"]
        rssi = int(signal[3]) * percent.scale + percent.offset if signal[3] else float(f"{signal[1]}.{signal[2]}")
        network = Network(address.lower(), rssi, int(age[1]) if age else 0)
        if network.age_ms <= networks.get(network.bssid, network).age_ms:
            networks[network.bssid] = network
    return list(networks.values())


def to_json(networks: Iterable[Network], stamp: float) -> str:
    """The text of one message on `wifi/scan`; ages count back from the stamp, s."""
    return json.dumps({"stamp": stamp, "networks": [network._asdict() for network in networks]}, separators=(",", ":"))

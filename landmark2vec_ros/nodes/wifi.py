"""The WiFi node: the scans of Linux's `iw`, as JSON on `wifi/scan`."""

from __future__ import annotations

import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from std_msgs.msg import String

from ..errors import InputError
from ..sources import iw
from .base import ERROR, OK, WARN, BaseNode, Health
from .settings import WifiSettings

SCAN_TIMEOUT = 30.0  # s
POLL = 0.1  # s between checks, during a scan, that the node is still wanted
NO_PRIVILEGE = "scanning needs CAP_NET_ADMIN; set command to `sudo -n iw`, or set cached to true"


class Wifi(BaseNode):
    def __init__(self) -> None:
        super().__init__("wifi")
        self._settings = settings = WifiSettings.from_mapping(self.given)
        self.describe(settings)
        program = shlex.split(settings.command)
        if not (program and shutil.which(program[0])):
            raise InputError(f"the command {settings.command!r} is not found; install iw, or give its path as command")
        self._interface = settings.interface or _first_interface()
        self._command = [*program, "dev", self._interface, "scan", *(["dump"] if settings.cached else [])]
        self._publisher = self.create_publisher(String, iw.TOPIC, 10)
        self._health, self._scans = (OK, "waiting for the first scan"), 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_scanning, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def health(self) -> Iterator[Health]:
        yield Health("scan", *self._health, {"interface": self._interface, "scans": self._scans})

    def _keep_scanning(self) -> None:
        while not self._closing.is_set():
            start = time.monotonic()
            try:
                self._health = self._scan(start + SCAN_TIMEOUT)
            except OSError as error:
                self._health = ERROR, str(error)
            self._closing.wait(start + self._settings.period - time.monotonic())

    def _scan(self, deadline: float) -> tuple[bytes, str]:
        """Run iw once, publish what it heard, and return a level and a message for diagnostics."""
        pipe = subprocess.PIPE
        with subprocess.Popen(self._command, stdout=pipe, stderr=pipe, text=True, errors="replace") as process:
            while True:
                try:
                    output, complaint = process.communicate(timeout=POLL)
                    break
                except subprocess.TimeoutExpired:
                    if self._closing.is_set() or time.monotonic() > deadline:
                        process.terminate()
                        return ERROR, f"iw gave no answer in {SCAN_TIMEOUT:.0f} s"
        if process.returncode:
            complaint = " ".join(complaint.split())
            if "not permitted" in complaint:
                return ERROR, NO_PRIVILEGE
            return WARN if "busy" in complaint else ERROR, f"iw failed: {complaint}"
        networks = iw.parse_scan(output)
        self._publisher.publish(String(data=iw.to_json(networks, self.now())))
        self._scans += 1
        return OK if networks else WARN, f"{len(networks)} access points"


def _first_interface() -> str:
    names = sorted(path.parent.name for path in Path("/sys/class/net").glob("*/phy80211"))
    if not names:
        raise InputError("this computer shows no wireless interface; name one with the setting interface")
    return names[0]

"""The command's start, and reading tables beside plain `pandas.read_csv`, which neither checks nor groups them."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas

from landmark2vec_ros import read_survey

from .harness import ROOT, Row, best_time, command

HELP_TARGET = 0.3  # s
MEMORY_TARGET = 2.0  # GB
HEARD = 30  # readings in a scan
READ_AND_MEASURE = """
import re, sys, time, pandas, landmark2vec_ros
read = landmark2vec_ros.read_survey if sys.argv[2] == "ours" else pandas.read_csv
start = time.perf_counter()
read(sys.argv[1])
print(time.perf_counter() - start, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024e-9)
"""


def run() -> Iterator[Row]:
    ours, bare = best_time(lambda: command("--help"), 5), best_time(lambda: python("pass"), 5)
    yield Row("landmark2vec --help", f"{ours:.2f} s", f"bare Python {bare:.2f} s", met=ours <= HELP_TARGET)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings.csv"
        for layout, write in (("long", write_long), ("wide", write_wide)):
            for scans in (100, 100_000):
                write(path, scans)
                ours, peer = best_time(lambda: read_survey(path)), best_time(lambda: pandas.read_csv(path))
                work = f"API: read a {layout} table, {scans * HEARD:,} readings"
                yield Row(work, f"{ours * 1e3:,.1f} ms", f"pandas {peer * 1e3:,.1f} ms", f"{ours / peer:.1f}× its time")
        write_long(path, 100)
        ours = best_time(lambda: command("inspect", path))
        peer = best_time(lambda: python(READ_AND_MEASURE, path, "peer"))
        work = f"command: inspect a long table, {100 * HEARD:,} readings"
        yield Row(work, f"{ours:.2f} s", f"a pandas script {peer:.2f} s", f"{ours / peer:.1f}× its time")
        write_long(path, 1_000_000)
        (ours, memory), (peer, peer_memory) = (
            map(float, python(READ_AND_MEASURE, path, reader).split()) for reader in ("ours", "peer")
        )
        yield Row(
            f"API: read a long table, {1_000_000 * HEARD:,} readings",
            f"{ours:.1f} s, {memory:.2f} GB",
            f"pandas {peer:.1f} s, {peer_memory:.2f} GB",
            f"{ours / peer:.1f}× its time, {memory / peer_memory:.1f}× its memory",
            memory <= MEMORY_TARGET,
        )


def python(code: str, *arguments: object) -> str:
    """Run code in a fresh interpreter and return what it printed."""
    line = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(line, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def write_long(path: Path, scans: int) -> None:
    """Scans of 2,000 access points, drawn in turn from a pool so that writing is quick."""
    rng = np.random.default_rng(0)
    pool = [
        [f",ap{landmark:04},{-30 - landmark % 60}\n" for landmark in rng.choice(2000, HEARD, replace=False)]
        for _ in range(1000)
    ]
    with path.open("w") as file:
        file.write("t,scan,landmark,value\n")
        for scan in range(scans):
            start = f"{1.7e9 + scan / 5:.1f},{scan}"
            file.write(start + start.join(pool[scan % len(pool)]))


def write_wide(path: Path, scans: int) -> None:
    """Scans of 100 access points, with 100 for unheard."""
    rng = np.random.default_rng(0)
    heard = rng.permuted(np.tile(np.arange(100) < HEARD, (scans, 1)), axis=1)
    matrix = np.where(heard, rng.integers(-90, -30, heard.shape), 100)
    np.savetxt(path, matrix, "%d", ",", header=",".join(f"ap{landmark}" for landmark in range(100)), comments="")

"""What every benchmark shares: the rows it reports, a stopwatch, the command and the recordings."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "landmark2vec_ros"]


class Unavailable(Exception):
    """A benchmark cannot run here; the message says what is missing."""


@dataclass(frozen=True)
class Row:
    """One line of a table of results, with units in the text."""

    work: str
    ours: str
    peer: str = ""
    outcome: str = ""  # such as "3.1× faster"
    met: bool | None = None  # None where there is no target


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of a few runs, s."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments: object) -> str:
    """Run `landmark2vec` and return what it printed."""
    return subprocess.run([*COMMAND, *map(str, arguments)], cwd=ROOT, check=True, capture_output=True, text=True).stdout


def recording(name: str) -> Path:
    """The folder of a real recording."""
    folder = SHARED / "data" / name
    if not folder.is_dir():
        raise Unavailable(f"the recording {name} is not in ../shared/data")
    return folder

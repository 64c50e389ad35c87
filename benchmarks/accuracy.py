"""Errors on the real recordings through the command, beside the best peer.

The cases, the scoring and the peers' figures are those of ../shared/score.
"""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator

from .harness import COMMAND, ROOT, SHARED, Row, Unavailable

SCORER = SHARED / "score" / "score.py"
FIGURE = re.compile(r"(\S+) +(map|path|fix) +(\S+) +(\S+) +(\S+) +\S+  (.*?)  ([A-Z -]*)")
FAILURE = re.compile(r"(\S+) +FAILED: (.*)")


def run(*patterns: str) -> Iterator[Row]:
    """A row for each figure of the cases whose names hold one of the patterns, or else of all."""
    if not SCORER.is_file() or sys.version_info < (3, 11):
        raise Unavailable("needs ../shared/score and Python 3.11")
    command = [sys.executable, str(SCORER), "--command", shlex.join(COMMAND), *patterns]
    line = ""
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as scorer:
        for line in scorer.stdout or ():
            if found := FIGURE.match(line):
                case, figure, error, target, peer, note, flags = found.groups()
                beside = f"peer {float(peer):g} m, " * (peer != "inf") + f"target {float(target):g} m"
                outcome = "; ".join(filter(None, [note, flags]))
                yield Row(
                    f"{case}, {figure}", f"{error} m", beside, outcome, float(error) <= float(target) and not flags
                )
            elif found := FAILURE.match(line):
                yield Row(found[1], "no result", outcome=found[2].replace("|", "/"), met=False)
    if not line.startswith("error / target: "):
        raise Unavailable(f"the scorer stopped early, with status {scorer.returncode}")
    yield Row("All cases, error / target", line.partition(": ")[2].strip(), met=scorer.returncode == 0)

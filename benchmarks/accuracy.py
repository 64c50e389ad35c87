"""Errors on the real recordings through the command, beside the published method and the best peer.

The cases, the scoring and the peers' figures are those of ../shared/score.
"""

from __future__ import annotations

import importlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .harness import COMMAND, SHARED, Row, Unavailable


def run() -> Iterator[Row]:
    if not (SHARED / "score" / "score.py").is_file() or sys.version_info < (3, 11):
        raise Unavailable("needs ../shared/score and Python 3.11")
    sys.path.insert(0, str(SHARED / "score"))
    score = importlib.import_module("score")
    for name, fields in score.tomllib.loads((SHARED / "score" / "cases.toml").read_text()).items():
        with tempfile.TemporaryDirectory() as work:
            case = score.Case(name, **fields)
            yield from measure(score, case, score.Trial(case, SHARED / "data", Path(work), COMMAND))


def measure(score: Any, case: Any, trial: Any) -> Iterator[Row]:
    seconds = trial.train()
    error = trial.map_error() if case.map or case.align != "none" else np.nan
    rows = []
    if case.fix:
        mean, inside = trial.fix_error()
        beside = f"peer {case.peer_fix:.3g} m, target {case.fix:.3g} m"
        rows.append(Row(f"{case.name}, fix", f"{mean:.3g} m", beside, f"{inside:.0%} in the ellipse", mean <= case.fix))
    if case.map:
        sigma = score.numbers(score.read(trial.work / "map" / "landmarks.csv"), "sigma")
        stretch = np.linalg.norm(trial.to_truth(np.eye(case.dim)) - trial.to_truth(np.zeros((1, case.dim)))) / 2**0.5
        outcome = f"claimed {stretch * np.sqrt(np.mean(sigma**2)):.2g} m; {seconds:.0f} s"
        beside = f"peer {case.peer_map:.3g} m, target {case.map:.3g} m"
        if not case.odom:
            beside = f"Landmark2Vec {published(trial):.3g} m, {beside}"
        rows.insert(0, Row(f"{case.name}, map", f"{error:.3g} m", beside, outcome, error <= case.map))
    yield from rows


def published(trial: Any) -> float:
    """The map error of the paper's method on the same input."""
    default = trial.run
    trial.run = lambda *arguments: default(*arguments, "--method", "landmark2vec")
    trial.train()
    return trial.map_error()

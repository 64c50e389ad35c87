"""Default training of 2,000 landmarks from scans of about 30 readings, each size in a process of its own."""

from __future__ import annotations

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from landmark2vec_ros import evaluate, train
from landmark2vec_ros.settings import SimulationSettings
from landmark2vec_ros.simulation import Site
from landmark2vec_ros.survey import Survey

from .harness import Row

SITE = SimulationSettings(landmarks=2000, extent=600.0, reach=37.0)
COLUMNS = ("starts", "landmark", "value")


def record(scans: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    survey = Site.make(SITE).observe(np.pad(rng.uniform(0, SITE.extent, (scans, 2)), ((0, 0), (0, 2))), rng)
    for name in COLUMNS:
        np.save(folder / name, getattr(survey, name))


def measure(folder: Path) -> tuple[float, float, float, float]:
    """Seconds, peak GB, RMS error in m, and readings in a scan."""
    site, start = Site.make(SITE), time.perf_counter()
    survey = Survey.build("rss", site.landmarks.ids, *(np.load(folder / f"{name}.npy") for name in COLUMNS))
    found = train(survey, folder / "map")
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return seconds, peak, evaluate(found, site.landmarks).errors["similarity"].rms, float(survey.sizes.mean())


def run() -> Iterator[Row]:
    times = []
    for scans in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as work, multiprocessing.get_context("spawn").Pool(1, None, (), 1) as pool:
            pool.apply(record, (scans, Path(work)))
            seconds, peak, error, readings = pool.apply(measure, (Path(work),))
        times.append(seconds)
        yield Row(
            f"{scans:,} scans of {readings:.0f} readings",
            f"{seconds:.0f} s, {peak:.2f} GB",
            f"{seconds / times[0]:.1f}× the time of a tenth" if len(times) > 1 else "",
            f"{error:.1f} m RMS on a {SITE.extent:.0f} m site",
            seconds < min(300, 10 * times[0]) and peak < 2,
        )

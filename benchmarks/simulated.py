"""The default method on 20 random sites: 30 transmitters in 100 × 100 m, 20,000 scans of RSS and nothing else."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from landmark2vec_ros.geometry import align
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.survey import Survey

from .harness import Row

SEEDS = range(100, 120)


def run() -> Iterator[Row]:
    errors, claims = [], []
    for seed in SEEDS:
        made = simulate(SimulationSettings(extent=100.0, scans=20_000, rate=1.0, seed=seed))
        found = build_map(Survey.from_matrix("rss", made.survey.matrix()), TrainSettings()).map
        truth = made.site.landmarks.positions[[int(name) for name in found.ids], :2]
        move = align(found.positions[:, :2], truth, "similarity")
        errors.append(np.sqrt(np.mean(np.sum((move(found.positions[:, :2]) - truth) ** 2, axis=1))))
        claims.append(move.scale * np.sqrt(np.mean(found.sigma**2)))
    median, good = float(np.median(errors)), int(np.sum(np.array(errors) < 2))
    yield Row("Median RMS error", f"{median:.2f} m", "target 1 m", f"claimed {np.median(claims):.2f} m", median < 1)
    yield Row("Sites under 2 m", f"{good} of {len(errors)}", "target 19", f"worst {max(errors):.2f} m", good >= 19)

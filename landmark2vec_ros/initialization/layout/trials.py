"""Every start, refined briefly on a few scans: what the tries agree on, and how well the site obeys the model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from ...arrays import Floats, Ints
from ...geometry import align
from ...papers.centroids import weighted_centroids
from ...progress import Progress
from ...settings import TrainSettings
from ...survey import Survey
from .bending import bend, known_path
from .blocks import width
from .layout import Layout, refine
from .likelihood import Trust
from .starts import completed, layouts
from .uncertainty import shadowed_share

SCANS, STEPS = 500, 100
TERMS = 500_000  # scans times landmarks, in all tries together
EVIDENCE = 300  # independent scans that a small, shadowed site is worth
SHADOWED = (0.05, 0.15)  # shadowed shares between which a site goes from ideal to real
WALLED = (0.22, 0.27)  # and from open to walled
UNIT = 10.0  # of a start, so that its lengths are of the order of metres


@dataclass(frozen=True)
class Trials:
    """The consensus of the tries."""

    positions: Floats  # (L, dim) their mean, the likelier counting more
    starts: Floats  # (L, dim) the same mean of their starts
    scatter: Floats  # (L,) their RMS distance from it, in units of a `Layout`
    share: float  # see `shadowed_share`
    scans: int  # that they used
    losses: Floats  # of the likeliest

    @property
    def shadowed(self) -> float:
        return float(np.interp(self.share, SHADOWED, (0, 1)))

    @property
    def walled(self) -> float:
        return float(np.interp(self.share, WALLED, (0, 1)))


def sample(survey: Survey, count: int, rng: np.random.Generator) -> Ints:
    """At most `count` scans of unknown position and as many of known, and one more for any landmark that they miss."""
    order = rng.permutation(np.flatnonzero(survey.sizes > 0))
    known, hearing = survey.has_position[order], np.zeros(len(survey.ids), dtype=int)
    chosen = np.concatenate([order[known][:count], order[~known][:count]])
    hearing[survey.landmark] = survey.scan
    return np.union1d(chosen, hearing[np.setdiff1d(survey.landmark, survey.take(chosen).landmark)])


def surveyed(survey: Survey) -> bool:
    """Whether known positions alone settle the layout."""
    return bool(survey.has_position.mean() > 0.5)


def trust(survey: Survey, shadowed: float) -> Trust:
    """All scans count on an ideal site; on a shadowed one, more of them soon say nothing new."""
    evidence = max(EVIDENCE, 5 * len(survey.ids)) / max(shadowed**2, 1e-6)
    return Trust(min(1.0, evidence / len(survey)), shadowed, shadowed)


def try_starts(
    survey: Survey, anchors: Floats, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> Trials:
    """Compare as many starts as the size of the survey allows, with the anchors (L, 3) held."""
    few, dim = survey.take(sample(survey, max(SCANS, 2 * len(survey.ids)), rng)), settings.dim
    if surveyed(survey):
        starts = [completed(survey, weighted_centroids(survey, known_path(survey, dim), 2.0))]
    else:
        found = islice(layouts(survey, settings, rng), int(np.clip(TERMS // (len(few) * width(few)), 2, 8)))
        scaled = (start * UNIT / Layout.around(few, start).unit for start in found)
        starts = [bend(few, anchors, Layout.around(few, start))[0].positions for start in scaled]
    known, cautious = np.where(surveyed(survey), known_path(few, dim), np.nan), trust(few, 1.0)

    def tried(chosen: list[Floats], nearness: float) -> list[Layout]:
        done: list[Layout] = []
        for start in chosen:
            progress("comparing layouts", len(done) / len(chosen))
            layout, belief = Layout.around(few, start), replace(cautious, nearness=nearness)
            done.append(refine(few, layout, anchors, known, settings, belief, STEPS))
        return done

    tries = tried(starts[:2], 0.0)  # with no pull together, which would itself leave residuals that persist
    share = min(shadowed_share(few, layout.estimate(few, settings)) for layout in tries)
    nearness = float(np.interp(share, SHADOWED, (0, 1)))
    tries = tried(starts, nearness) if nearness and len(starts) > 2 else tries + tried(starts[2:], 0.0)

    loss = np.array([layout.losses[-10:].mean() for layout in tries])
    temperature = np.interp(share, WALLED, (0.04, 1.0)) * cautious.weight * len(few) * np.sqrt(few.sizes.mean())
    weight = np.exp((loss.min() - loss) / temperature)
    weight /= weight.sum()
    best = tries[int(loss.argmin())]
    mean = best.positions
    for _ in range(3):
        aligned = np.array([align(layout.positions, mean, "similarity")(layout.positions) for layout in tries])
        mean = np.tensordot(weight, aligned, 1)
    plain = np.tensordot(weight, [align(start, mean, "similarity")(start) for start in starts], 1)
    scatter = np.sqrt(weight @ ((aligned - mean) ** 2).sum(axis=2)) / Layout.around(few, mean).unit
    return Trials(mean, plain, scatter, share, len(few), best.losses)

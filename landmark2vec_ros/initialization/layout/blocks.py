"""Scans in dense blocks of neighbours, so that cost grows with the size of a site and not with its square."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...survey import Survey

SPARSEST = 6  # a block is split while it has this many landmarks for each that a scan hears
FEWEST_SCANS = 200  # worth splitting


@dataclass(frozen=True)
class Block:
    """S neighbouring scans and the L landmarks that they hear."""

    scans: Ints  # (S,)
    landmarks: Ints  # (L,)
    levels: Floats  # (S, L) NaN for unheard


def width(survey: Survey) -> float:
    """About how many landmarks the blocks of a survey have."""
    return min(len(survey.ids), SPARSEST * len(survey.value) / len(survey))


def blocks(survey: Survey, path: Floats) -> list[Block]:
    """Blocks of the scans at about `path` (S, dim), by halving across the longest axis."""
    done, waiting = [], [np.arange(len(survey))]
    while waiting:
        scans = waiting.pop()
        part = survey.take(scans)
        landmarks = np.unique(part.landmark)
        if len(scans) > FEWEST_SCANS and len(landmarks) > SPARSEST * part.sizes.mean():
            along = path[scans, path[scans].var(axis=0).argmax()]
            waiting += np.array_split(scans[np.argsort(along, kind="stable")], 2)
        else:
            done.append(Block(scans, landmarks, part.on_landmarks([survey.ids[row] for row in landmarks]).matrix()))
    return done

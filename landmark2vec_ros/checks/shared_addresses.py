"""One id of two transmitters: its readings fit badly, and two sources far apart explain them."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats
from ..mapping.estimate import Estimate
from ..mapping.residuals import Residuals
from ..survey import Survey

FEWEST, MOST = 30, 500  # readings of a landmark that are judged
NEIGHBOURS, STRONGEST = 8, 3  # a place's level is that of the strongest readings there, as the two may take turns
MISFIT = 2.5  # times the typical landmark's mean square residual, with the best single source
CURED = 1.4  # times that with two
APART = 0.9  # of the typical reading's distance, by which the two stand apart at least
HEIGHT = 0.15  # of that distance, at which a source is taken to be from the path
WEAKER = 7.0  # dB under the typical scan's best reading, over which each must be heard; fainter ones are echoes
SWAY = 0.03  # share of the readings that such an id must have to bend a map, and so to be worth a second fit
TWO_RADIOS = "strong at two distant places, as if two radios had this address"


def shared_addresses(survey: Survey, estimate: Estimate) -> Bools:
    """(L,) the ids of a fading signal that seem to be sent from two places."""
    data, shared = Residuals.of(survey, estimate), np.zeros(len(survey.ids), dtype=bool)
    if not estimate.model.signal.fades or not (data.counts >= FEWEST).any():
        return shared
    reach, order = float(np.median(data.distance)), np.argsort(data.landmark, kind="stable")
    best = np.maximum.reduceat(data.level, np.flatnonzero(np.diff(data.scan, prepend=-1)))
    profiles = {}
    for row, own in enumerate(np.split(order, np.cumsum(data.counts)[:-1])):
        if len(rows := own[:: 1 + len(own) // MOST]) >= FEWEST:
            places = np.nan_to_num(estimate.path[data.scan[rows], :3]) / (reach + 1e-9)
            nearby = data.level[rows][cKDTree(places).query(places, NEIGHBOURS)[1]]
            level = np.sort(nearby, axis=1)[:, -STRONGEST:].mean(axis=1)
            profiles[row] = places, level, float(_misfit((data.level - data.residual)[rows], level))
    limit = MISFIT * float(np.median([misfit for *_, misfit in profiles.values()]))
    for row, (places, level, misfit) in profiles.items():
        if misfit > limit:
            one, two, pair = _sources(places, level)
            apart = np.linalg.norm(places[pair[0]] - places[pair[1]]) > APART
            strong = level[pair].min() > np.median(best) - WEAKER
            shared[row] = min(one, misfit) > max(limit, CURED * two) and apart and strong
    return shared


def _sources(places: Floats, level: Floats) -> tuple[float, float, list[int]]:
    """The misfits to levels (N,) of the best source among their places (N, 3) and of the best two, and which two."""
    tried = np.flatnonzero(level >= np.median(level))
    falloff = -np.log(cdist(places[tried], places, "sqeuclidean") + HEIGHT**2)
    pair = [0, 0]
    for _ in range(3):
        pair = [pair[1], int((misfit := _misfit(np.maximum(falloff, falloff[pair[1]]), level)).argmin())]
    return float(_misfit(falloff, level).min()), float(misfit.min()), tried[pair].tolist()


def _misfit(falloff: Floats, level: Floats) -> Floats:
    """(...) the mean square residual of levels (N,) about the best rising line over each falloff (..., N)."""
    falloff, level = falloff - falloff.mean(axis=-1, keepdims=True), level - level.mean()
    return level.var() - np.maximum(falloff @ level, 0) ** 2 / ((falloff**2).sum(axis=-1) + 1e-9) / len(level)

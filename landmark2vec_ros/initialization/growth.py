"""A layout grown along odometry, for readings that are precise enough to correct it as they come."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models import MotionModel
from ..models.motion import NOISE_TERMS
from ..smoother.graph import Graph
from ..smoother.optimizer import descend
from ..smoother.problem import Problem
from ..smoother.variables import State, plain
from .drives import reckoned
from .placement import place_landmarks, reseat

STAGE_DRIFT = 0.25  # rad of heading error, by the default motion model, that one stage of growth may add
MOST_STAGES = 10
LAXITY = 30.0  # times the typical noise at which a stage begins, so that a loop that closes is no blunder


def grown(drive: Problem, blank: State) -> State:
    """One drive, fitted a stretch at a time, so that each stretch is reckoned from a corrected pose."""
    # A mount's yaw stays free, or else its error would pass for a drift of the odometry.
    drive, state, known = drive.holding(*NOISE_TERMS, "mount_x", "mount_y", "delay", "gain_spread"), blank, 0
    learned = {"noise": "noise" in drive.typical, "bearing_noise": drive.graph.has_bearings}
    lax = {name: LAXITY * scale for name, scale in blank.noise.items() if learned.get(plain(name))}
    for end in stages(drive.graph):
        part = drive.on(drive.graph.between(0, end))
        state, known = replace(state, poses=reckoned(part.graph, state, known)), end
        state = place_landmarks(part, state, np.isnan(state.landmarks[:, 0]))
        unheard = np.isnan(state.landmarks)
        state = descend(part, replace(state, landmarks=np.nan_to_num(state.landmarks)).with_noise(**lax), 6)
        state = reseat(part, state)
        state = replace(state, landmarks=np.where(unheard, np.nan, state.landmarks))
    return state


def stages(drive: Graph) -> list[int]:
    """The keyframes at which the stretches of one drive end."""
    variance = np.append(0.0, np.cumsum(MotionModel().variance(*drive.steps[1:])[:, 2]))
    count = int(min(variance[-1] / STAGE_DRIFT**2, MOST_STAGES)) + 1
    return sorted({*np.searchsorted(variance, variance[-1] * np.arange(1, count) / count).clip(2).tolist(), len(drive)})

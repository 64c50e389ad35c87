"""What kind of site the residuals show: landmarks overhead, walls in the way, or corridors that may be folded."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..initialization.folding import CLEAR
from ..initialization.placement import distances
from ..initialization.starts import learn, likeliest, starts
from ..settings import TrainSettings
from ..smoother.optimizer import descend, losses
from ..smoother.problem import Problem
from ..smoother.variables import GAIN, State
from .metres import typical_ranges

WALLS = 0.4  # m of persistent error in a typical range, which only obstacles explain
THIN = 0.25  # width over length of the landmarks that a scan reads in a corridor


def shaped(problem: Problem, state: State, blank: State, settings: TrainSettings) -> tuple[Problem, State]:
    """The fit with the landmarks' heights or, if its ranges still err as through walls, begun again from `blank`."""
    lifted = with_heights(problem, state, settings)
    return _through_walls(problem, blank) if _is_obstructed(*lifted) else lifted


def may_be_folded(problem: Problem, state: State) -> bool:
    """Whether only ranges show the corners of a flat site, and those come through walls or run along corridors."""
    graph, seen = problem.graph, problem.graph.readings
    if problem.dim == 3 or not state.signal.metric or graph.oriented or 2 * len(graph.known) > len(graph):
        return False
    place = state.landmarks[:, :2] @ [1, 1j]
    long = 2 * np.quantile(distances(state, seen), 0.95) < abs(np.ptp(place.real) + 1j * np.ptp(place.imag))
    # How the landmarks of each scan spread along their line and across it: the sum, and the difference.
    scan = np.unique(seen.nearest, return_inverse=True)[1]
    member = sparse.csr_matrix((1 / np.bincount(scan)[scan], (scan, np.arange(len(scan)))))
    offset = place[seen.landmark] - (member @ place[seen.landmark])[scan]
    both, gap = member @ np.abs(offset) ** 2, np.abs(member @ offset**2)
    return bool(np.isfinite(problem.clear) or (long and np.median((both - gap) - THIN**2 * (both + gap)) <= 0))


def with_heights(problem: Problem, flat: State, settings: TrainSettings) -> tuple[Problem, State]:
    """The fit with a height for each landmark, if that explains the readings clearly better."""
    if problem.dim == 3 or np.isfinite([settings.landmark_height, problem.clear]).any() or problem.frees("height"):
        return problem, flat
    free, level = problem.free_landmarks.copy(), flat.site["height"]
    free[:, 2] = True
    guess = 0.5 * float(np.quantile(distances(flat, problem.graph.readings), 0.05))
    lifted = replace(problem, free_landmarks=free, terms={**problem.terms, "height": (level, 3.0)})
    state = flat.with_positions(flat.landmarks[:, :3] + np.array([0, 0, guess])).with_site(height=level + guess)
    state = descend(lifted, state, 6)
    rise, scores = np.abs(state.landmarks[:, 2] - level), losses(problem, [flat, state])
    if scores[0] - scores[1] < len(rise):
        return problem, flat
    return lifted, state.with_positions(np.column_stack([state.landmarks[:, :2], level + rise]))


def _is_obstructed(problem: Problem, state: State) -> bool:
    """Whether all ranges err as they do through walls. The long ones follow corridors, and would straighten the map."""
    shares = np.array([model.correlated_share for model in state.models])
    return bool(state.signal.metric and np.nanmin(typical_ranges(problem, state)[1] * shares**0.5) > WALLS)


def _through_walls(problem: Problem, blank: State) -> tuple[Problem, State]:
    """The fit begun again with long ranges distrusted. It has no offsets, which would soak up the walls' delays."""
    graph, free = problem.graph, problem.free_landmarks.copy()
    free[:, GAIN] = False
    clear = float(np.quantile(graph.readings.value, CLEAR))
    problem = replace(problem.on(graph).holding("gain"), free_landmarks=free, clear=clear)
    return learn(problem, likeliest(problem, starts(problem, blank)))

"""What is believed of the landmarks' positions before a fit: from anchors, or from an earlier map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..landmark_map import LandmarkMap

ANCHOR_SIGMA = 0.01  # m


@dataclass(frozen=True)
class LandmarkPriors:
    """Positions of L landmarks, each of which the readings may outvote."""

    mean: Floats  # (L, 3) NaN wherever a coordinate is not known
    sigma: Floats  # (L,) RMS error, which is the same along every axis
    measured: bool = True  # by other means than such readings, and so free of their models' faults
    scale_sigma: float = 0.0  # relative error that all their lengths share
    weight: float = 1.0  # the least number of measurements that each counts as

    @classmethod
    def of_anchors(cls, anchors: Floats) -> LandmarkPriors:
        """From stated positions (L, 3)."""
        return cls(anchors, np.full(len(anchors), ANCHOR_SIGMA))

    @classmethod
    def of_map(cls, earlier: LandmarkMap, ids: Sequence[str]) -> LandmarkPriors:
        """An earlier map's landmarks among some ids. It may rest on the same recordings, so its sigmas are doubled."""
        rows = np.array([earlier.index.get(name, -1) for name in ids])
        mean = np.where((rows[:, None] >= 0) & (np.arange(3) < earlier.dim), earlier.positions[rows], np.nan)
        return cls(mean, 2 * earlier.sigma[rows], False, earlier.scale_sigma)

    @property
    def given(self) -> Bools:
        """(L,) which landmarks have a prior."""
        return np.isfinite(self.mean[:, 0])

    def without(self, unwanted: Bools) -> LandmarkPriors:
        return replace(self, mean=np.where(unwanted[:, None], np.nan, self.mean))

"""What a fit finds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..arrays import Floats
from ..models import MotionModel, SignalModel


@dataclass(frozen=True)
class Estimate:
    """The L landmarks and S scans of a survey, placed in the frame of the known points if there are any."""

    positions: Floats  # (L, 3); NaN for a landmark that the readings cannot place
    sigma: Floats  # (L,) expected RMS error
    model: SignalModel  # of the first sensor, or of all if the method does not tell them apart
    path: Floats  # (S, 4) x, y, z and yaw of the base at each scan; NaN where unknown
    path_sigma: Floats  # (S,) expected RMS error of those positions
    motion: MotionModel = field(default_factory=MotionModel)
    scale_sigma: float = 1.0  # relative error of the lengths, if they are metres
    curves: dict[str, Floats] = field(default_factory=dict)  # losses by step, named for the report
    figures: dict[str, float] = field(default_factory=dict)  # named numbers for the map's quality figures
    others: tuple[SignalModel, ...] = ()  # of the other sensors
    mounts: Floats | None = None  # (C, 3) x, y and yaw to add to each sensor's stated mount
    unfit: dict[int, str] = field(default_factory=dict)  # landmarks that are to be left off the map, and why

    @property
    def models(self) -> tuple[SignalModel, ...]:
        return self.model, *self.others

    def with_models(self, change: Callable[[SignalModel], SignalModel]) -> Estimate:
        """The estimate with one change made to every sensor's model."""
        return replace(self, model=change(self.model), others=tuple(map(change, self.others)))

"""A map of landmarks, with what it may claim and how good it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .arrays import Floats, Ints
from .models import MotionModel, SignalModel
from .radio_map.model import RadioMap
from .trajectory import Trajectory

OWN_FRAME = "landmark_map"  # of a map that no known point ties down


@dataclass(frozen=True)
class Points:
    """Landmarks at stated positions: anchors, or the truth."""

    ids: tuple[str, ...]
    positions: Floats  # (N, 3) m; z is NaN where it was not given


@dataclass(frozen=True)
class Quality:
    """What training found out about a map without the truth, in plain values that YAML can hold."""

    figures: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # reason by id
    suspect: dict[str, str] = field(default_factory=dict)  # on the map but in doubt: reason by id
    warnings: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # what to record next


@dataclass(frozen=True)
class LandmarkMap:
    """L landmarks and everything that a localizer needs to know of them."""

    ids: tuple[str, ...]
    positions: Floats  # (L, 3); with `dim` 2, z is the height above the plane that the base moves in
    sigma: Floats  # (L,) expected RMS distance from the true position, in the map's units
    device: Ints  # (L,) the first landmark of the same transmitter; ids that share one are one piece of evidence
    model: SignalModel
    dim: int = 2
    frame_id: str = OWN_FRAME
    scale_known: bool = False
    handedness_known: bool = False
    scale_sigma: float = 1.0  # relative error of the map's metres, which `sigma` leaves out; 1 if it has none
    motion: MotionModel = field(default_factory=MotionModel)
    trajectory: Trajectory | None = None  # None for anchors alone, and for a map of format 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    quality: Quality = field(default_factory=Quality)
    radio_map: RadioMap = field(default_factory=RadioMap)
    networks: Mapping[str, bytes] = field(default_factory=dict)  # ONNX models: "landmark2vec", and maybe "localizer"

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each id."""
        return {name: row for row, name in enumerate(self.ids)}

"""A map of landmarks, with what it may claim and how good it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Floats, Ints
from .models import MotionModel, SignalModel
from .radio_map.model import RadioMap
from .survey import Sensor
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

    def add(self, other: Quality, signal: str) -> None:
        """Take in the findings about a further signal."""
        self.figures.update({f"{signal}_{name}": figure for name, figure in other.figures.items()})
        self.left_out.update(other.left_out)
        self.suspect.update({**other.suspect, **self.suspect})
        self.warnings.extend(f"{signal}: {warning}" for warning in other.warnings)
        self.advice.extend(f"{signal}: {advice}" for advice in other.advice)


@dataclass(frozen=True)
class Layer:
    """What a map knows of one sensor: where it sits, and what it reads of N of the landmarks."""

    sensor: Sensor
    rows: Ints  # (N,) of the map, increasing; the model and the radio map count the landmarks in this order
    model: SignalModel
    radio_map: RadioMap = field(default_factory=RadioMap)
    mount: Floats = field(default_factory=lambda: np.zeros(6))  # x, y, z, roll, pitch, yaw, as the survey shows them
    stated: Floats = field(default_factory=lambda: np.zeros(6))  # as it said; `mount` replaces that, and none at all

    @classmethod
    def of(cls, model: SignalModel, radio_map: RadioMap | None = None) -> Layer:
        """That of an unnamed sensor which reads every landmark."""
        return cls(Sensor("", model.signal.name), np.arange(len(model.gain)), model, radio_map or RadioMap())


@dataclass(frozen=True)
class LandmarkMap:
    """L landmarks and everything that a localizer needs to know of them."""

    ids: tuple[str, ...]
    positions: Floats  # (L, 3); with `dim` 2, z is the height above the plane that the base moves in
    sigma: Floats  # (L,) expected RMS distance from the true position, in the map's units
    device: Ints  # (L,) the first landmark of the same transmitter; ids that share one are one piece of evidence
    layers: tuple[Layer, ...]  # at least one; of those with one signal, the one that read most comes first
    dim: int = 2
    frame_id: str = OWN_FRAME
    scale_known: bool = False
    handedness_known: bool = False
    scale_sigma: float = 1.0  # relative error of the map's metres, which `sigma` leaves out; 1 if it has none
    motion: MotionModel = field(default_factory=MotionModel)
    trajectory: Trajectory | None = None  # None for anchors alone, and for a map of format 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    quality: Quality = field(default_factory=Quality)
    networks: Mapping[str, bytes] = field(default_factory=dict)  # ONNX models: "landmark2vec", and maybe "localizer"

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each id."""
        return {name: row for row, name in enumerate(self.ids)}

    @property
    def signals(self) -> list[str]:
        """What its sensors measure, each once."""
        return list(dict.fromkeys(layer.sensor.signal for layer in self.layers))

    @property
    def model(self) -> SignalModel:
        """That of a map with one layer, such as `only` gives."""
        [layer] = self.layers
        return layer.model

    @property
    def radio_map(self) -> RadioMap:
        """Likewise."""
        [layer] = self.layers
        return layer.radio_map

    def only(self, layer: Layer) -> LandmarkMap:
        """The map as one sensor sees it: a layer, and no landmarks but its own."""
        rows = layer.rows
        _, first, device = np.unique(self.device[rows], return_index=True, return_inverse=True)
        own = {"positions": self.positions[rows], "sigma": self.sigma[rows], "device": first[device]}
        ids = tuple(self.ids[row] for row in rows.tolist())
        return replace(self, ids=ids, layers=(replace(layer, rows=np.arange(len(rows))),), **own)  # type: ignore[arg-type]

    def with_layer(self, **changes: Any) -> LandmarkMap:
        """A map with one layer, with some fields of that replaced."""
        [layer] = self.layers
        return replace(self, layers=(replace(layer, **changes),))

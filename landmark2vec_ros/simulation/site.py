"""A made-up site: landmarks, and what a sensor reads of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..geometry import wrap
from ..landmark_map import Points
from ..models import SIGNALS, SignalModel
from ..models.geometry import bearing_of, length
from ..settings import SimulationSettings
from ..survey import Survey

BEARING_NOISE = 0.02  # rad
BLOCK = 2_000_000  # distances computed at a time


@dataclass(frozen=True)
class Site:
    """Landmarks in the square from (0, 0) to (extent, extent)."""

    landmarks: Points
    model: SignalModel
    reach: float  # m; NaN if every landmark is heard everywhere
    bearings: bool

    @classmethod
    def make(cls, settings: SimulationSettings) -> Site:
        rng, count = np.random.default_rng(settings.seed), settings.landmarks
        if settings.layout == "circle":
            angle = 2 * np.pi * np.arange(count) / count
            plan = settings.extent / 2 * (1 + np.column_stack([np.cos(angle), np.sin(angle)]))
        else:
            plan = rng.uniform(0, settings.extent, (count, 2))
        signal = SIGNALS[settings.signal]
        noise = signal.simulated_noise if np.isnan(settings.noise) else settings.noise
        model = replace(SignalModel.typical(signal, count), noise=noise, bearing_noise=BEARING_NOISE)
        if signal.fades:
            model = replace(model, gain=model.gain + settings.gain_spread * rng.uniform(-1, 1, count))
        ids = tuple(f"L{number:0{len(str(count - 1))}}" for number in range(count))
        positions = np.column_stack([plan, np.full(count, settings.height)])
        return cls(Points(ids, positions), model, settings.reach, settings.bearings)

    def observe(self, path: Floats, rng: np.random.Generator) -> Survey:
        """A scan from each pose of a path (S, 4: x, y, z, yaw)."""
        model, positions = self.model, self.landmarks.positions
        signal, step = model.signal, max(1, BLOCK // len(positions))
        columns: list[tuple[Any, ...]] = []
        for poses in (path[first : first + step] for first in range(0, len(path), step)):
            offset = positions - poses[:, None, :3]
            distance = length(offset)
            level = model.predict(slice(None), distance) + model.noise * rng.standard_normal(distance.shape)
            value = signal.value(level)
            heard = signal.is_reading(value)
            if not np.isnan(self.reach):
                edge = model.gain.mean() + model.slope.mean() * signal.falloff(np.array(self.reach))
                heard &= signal.strength(value) > signal.strength(signal.value(edge))
            scan, landmark = np.nonzero(heard)
            block = [heard.sum(axis=1), landmark.astype(np.int32), value[heard]]
            if self.bearings:
                noise = model.bearing_noise * rng.standard_normal(len(scan))
                block.append(wrap(bearing_of(offset[heard], poses[scan, 3]) + noise))
            columns.append(tuple(block))
        sizes, landmarks, values, *bearing = (np.concatenate(column) for column in zip(*columns, strict=True))
        given = {"bearing": bearing[0]} if bearing else {}
        return Survey.build(signal.name, self.landmarks.ids, np.append(0, np.cumsum(sizes)), landmarks, values, **given)

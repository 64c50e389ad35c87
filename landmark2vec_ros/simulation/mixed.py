"""A made-up site for a robot with several sensors: UWB in a hall, tags at the docks, and WiFi everywhere."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..landmark_map import Points
from ..models.geometry import sensor_position
from ..settings import UNSET, SimulationSettings
from ..survey import Sensor, Survey
from .site import Site

MOUNTS = {"wifi": (0.0, 0.0, 0.0), "uwb": (-0.2, 0.0, 0.6), "tags": (0.3, 0.0, 0.3)}
TURNS = (0, 1, 2, 1, 2)  # whose scans follow each other, as places in MOUNTS
ANCHORS = [(x, y, 2.5) for x in (0.0, 0.45) for y in (0.0, 0.5, 1.0)]  # shares of the extent, and a height in m
TAGS = [(x, y, 0.3) for x in (0.7, 0.9) for y in (0.15, 0.4, 0.6, 0.85)]


@dataclass(frozen=True)
class MixedSite:
    """A site for each sensor, by its name."""

    parts: dict[str, Site]

    @classmethod
    def make(cls, settings: SimulationSettings) -> MixedSite:
        """The settings of the signal and the layout are those of the WiFi."""

        def ranged(prefix: str, places: list[tuple[float, float, float]], reach: float, *, bearings: bool) -> Site:
            own = {"landmarks": len(places), "noise": UNSET, "reach": reach * settings.extent, "bearings": bearings}
            ids = tuple(f"{prefix}{number}" for number in range(len(places)))
            points = Points(ids, np.array(places) * (settings.extent, settings.extent, 1.0))
            return replace(Site.make(replace(settings, signal="range", **own)), landmarks=points)  # type: ignore[arg-type]

        wifi = Site.make(replace(settings, signal="rss", bearings=False))
        uwb, tags = ranged("A", ANCHORS, 0.45, bearings=False), ranged("T", TAGS, 0.2, bearings=True)
        return cls({"wifi": wifi, "uwb": uwb, "tags": tags})

    @property
    def landmarks(self) -> Points:
        points = [part.landmarks for part in self.parts.values()]
        return Points(sum((each.ids for each in points), ()), np.vstack([each.positions for each in points]))

    def observe(self, path: Floats, rng: np.random.Generator) -> Survey:
        """A scan of one sensor from each pose of a path (S, 4). WiFi takes the turn of one that hears nothing."""
        surveys = []
        for name, part in self.parts.items():
            mount = np.array(MOUNTS[name])
            survey = part.observe(np.column_stack([sensor_position(path, mount), path[:, 3]]), rng)
            sensors, mounts = (Sensor(name, survey.signal),), np.broadcast_to(mount, survey.mount.shape)
            surveys.append(replace(survey, sensors=sensors, mount=mounts))
        joined, scans = Survey.join(surveys), np.arange(len(path))
        turn = len(path) * np.resize(TURNS, len(path)) + scans
        chosen = joined.take(np.where(joined.sizes[turn] > 0, turn, scans))
        return replace(chosen, scan_names=scans, input=surveys[0].input, drive=surveys[0].drive)

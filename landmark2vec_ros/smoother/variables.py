"""The variables of the fit, and the noise that they are fitted under."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import Transform
from ..models import MotionModel, Signal, SignalModel
from ..models.model import rescaled_terms
from .graph import Readings

POSE = ("x", "y", "z", "yaw")
LANDMARK = ("x", "y", "z", "gain")  # the gain is a departure from the site's
MOUNT = ("mount_x", "mount_y", "mount_yaw")  # to add to the stated one
YAW, GAIN = POSE.index("yaw"), LANDMARK.index("gain")


def own(name: str, sensor: int) -> str:
    """The name of one sensor's term or noise scale. The first sensor's are plain."""
    return f"{name}/{sensor}" if sensor else name


def plain(name: str) -> str:
    """The inverse of `own`."""
    return name.partition("/")[0]


@dataclass(frozen=True)
class State:
    """Values of the variables. As one vector they are the poses, the landmarks, the drifts and the site's terms."""

    signal: Signal
    poses: Floats  # (K, 4) of the keyframes
    landmarks: Floats  # (L, 4)
    drift: Floats  # (D,) of each drive with odometry, as in `MotionModel`
    site: Mapping[str, float]  # the terms of the motion model, of each sensor's model and mount, and the height
    noise: Mapping[str, float]  # the noise fields of both models, and the scales of the other factors

    @cached_property
    def sensors(self) -> range:
        return range(sum(plain(name) == "gain" for name in self.site))

    @cached_property
    def models(self) -> list[SignalModel]:
        """One for each sensor."""
        departure, ones = self.landmarks[:, GAIN], np.ones(len(self.landmarks))
        models = (SignalModel(self.signal, **self._fields_of(SignalModel, sensor)) for sensor in self.sensors)
        return [replace(model, gain=model.gain + departure, slope=model.slope * ones) for model in models]

    def model_of(self, seen: Readings) -> SignalModel:
        """The model with a term for each of some readings."""
        return SignalModel.per_reading(self.models, seen.sensor, seen.landmark)

    @cached_property
    def mounts(self) -> Floats:
        """(C, 3) the terms of MOUNT."""
        return np.array([[self.site[own(name, sensor)] for name in MOUNT] for sensor in self.sensors])

    def mounted(self, seen: Readings) -> Readings:
        """Readings from where the learned mounts and delay put their sensors."""
        if not (self.mounts.any() or self.site["delay"]):
            return seen
        shift = self.mounts[seen.sensor] - self.site["delay"] * seen.velocity
        return replace(seen, arm=seen.arm + shift * [1, 1, 0], bearing=seen.bearing + shift[:, 2])

    @cached_property
    def motion(self) -> MotionModel:
        """The motion model, with the drift of a typical drive."""
        return MotionModel(**self._fields_of(MotionModel), drift=float(np.median(self.drift)) if len(self.drift) else 0)

    def _fields_of(self, kind: Any, sensor: int = 0) -> dict[str, Any]:
        terms, names = {**self.site, **self.noise}, (own(spec.name, sensor) for spec in fields(kind))
        return {plain(name): float(terms[name]) for name in names if name in terms}

    def pose_column(self, keyframe: Ints, axis: int) -> Ints:
        return keyframe * len(POSE) + axis

    def landmark_column(self, landmark: Ints, axis: int) -> Ints:
        return self.poses.size + landmark * len(LANDMARK) + axis

    def drift_column(self, drive: Ints) -> Ints:
        return self.poses.size + self.landmarks.size + drive

    def site_column(self, name: str) -> int:
        return self.poses.size + self.landmarks.size + len(self.drift) + list(self.site).index(name)

    def sensor_column(self, name: str, sensor: Ints) -> Ints | int:
        """The columns of a term of the sensors (N,)."""
        columns = [self.site_column(own(name, each)) for each in self.sensors]
        return np.array(columns)[sensor] if columns[1:] else columns[0]

    def split(self, vector: Any) -> tuple[Any, Any, Any, Any]:
        """Views of a vector of variables (U, ...) as poses (K, 4, ...), landmarks (L, 4, ...), drifts and terms."""
        ends = np.cumsum([self.poses.size, self.landmarks.size, len(self.drift)])
        (poses, landmarks, drift, site), rest = np.split(vector, ends), vector.shape[1:]
        return poses.reshape(self.poses.shape + rest), landmarks.reshape(self.landmarks.shape + rest), drift, site

    def stepped(self, free: Bools, step: Floats) -> State:
        """This state with a step added to its free variables."""
        vector = np.zeros(len(free))
        vector[free] = step
        poses, landmarks, drift, site = self.split(vector)
        terms = {name: self.site[name] + change for name, change in zip(self.site, site.tolist(), strict=True)}
        return State(self.signal, self.poses + poses, self.landmarks + landmarks, self.drift + drift, terms, self.noise)

    def with_site(self, **terms: float) -> State:
        return replace(self, site={**self.site, **terms})

    def with_noise(self, **scales: float) -> State:
        return replace(self, noise={**self.noise, **scales})

    def with_positions(self, positions: Floats) -> State:
        """This state with the leading columns of the landmarks replaced."""
        return replace(self, landmarks=np.column_stack([positions, self.landmarks[:, positions.shape[1] :]]))

    def transformed(self, transform: Transform) -> State:
        """The same map in another frame or scale, with the models changed so that they predict the same."""
        scale, moved = transform.scale, replace(self, poses=transform.poses(self.poses))
        moved = replace(moved, landmarks=transform(self.landmarks)).with_site(scale=self.site["scale"] * scale)
        for names in ((own("gain", sensor), own("slope", sensor)) for sensor in self.sensors):
            terms = rescaled_terms(self.signal, self.site[names[0]], self.site[names[1]], scale)
            moved = moved.with_site(**dict(zip(names, terms, strict=True)))
        return moved

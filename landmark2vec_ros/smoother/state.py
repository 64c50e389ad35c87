"""The unknowns of the fit, and the noise that they are fitted under."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import Transform
from ..models import MotionModel, Signal, SignalModel

POSE = ("x", "y", "z", "yaw")
MARK = ("x", "y", "z", "gain", "slope")  # gain and slope are departures from the site's
SITE = ("gain", "slope", "height", "depth", "axis", "scale", "turn_scale", "drift", "drift_rate", "slip")
YAW, GAIN, SLOPE = POSE.index("yaw"), MARK.index("gain"), MARK.index("slope")


@dataclass(frozen=True)
class State:
    """Values of the unknowns. As one vector they are the poses, then the marks, then the site's terms."""

    signal: Signal
    poses: Floats  # (K, 4) of the keyframes
    marks: Floats  # (L, 5) of the landmarks
    site: Mapping[str, float]  # by the names of SITE
    noise: Mapping[str, float]  # the noise fields of both models, and the scales of the priors

    @cached_property
    def model(self) -> SignalModel:
        gain, slope = self.site["gain"] + self.marks[:, GAIN], self.site["slope"] + self.marks[:, SLOPE]
        return replace(SignalModel(self.signal, **self._fields_of(SignalModel)), gain=gain, slope=slope)

    @cached_property
    def motion(self) -> MotionModel:
        return MotionModel(**self._fields_of(MotionModel))

    def _fields_of(self, kind: Any) -> dict[str, Any]:
        terms = {**self.site, **self.noise}
        return {spec.name: float(terms[spec.name]) for spec in fields(kind) if spec.name in terms}

    def pose_column(self, keyframe: Ints, axis: int) -> Ints:
        return keyframe * len(POSE) + axis

    def mark_column(self, landmark: Ints, axis: int) -> Ints:
        return self.poses.size + landmark * len(MARK) + axis

    def site_column(self, name: str) -> int:
        return self.poses.size + self.marks.size + SITE.index(name)

    def split(self, vector: Any) -> tuple[Any, Any, Any]:
        """Views of a vector of unknowns (U, ...) as poses (K, 4, ...), marks (L, 5, ...) and site terms."""
        poses, marks, site = np.split(vector, [self.poses.size, self.poses.size + self.marks.size])
        rest = vector.shape[1:]
        return poses.reshape(self.poses.shape + rest), marks.reshape(self.marks.shape + rest), site

    def stepped(self, free: Bools, step: Floats) -> State:
        """This state with a step added to its free unknowns."""
        vector = np.zeros(len(free))
        vector[free] = step
        poses, marks, site = self.split(vector)
        terms = {name: self.site[name] + change for name, change in zip(SITE, site.tolist(), strict=True)}
        return replace(self, poses=self.poses + poses, marks=self.marks + marks, site=terms)

    def with_site(self, **terms: float) -> State:
        return replace(self, site={**self.site, **terms})

    def with_noise(self, **scales: float) -> State:
        return replace(self, noise={**self.noise, **scales})

    def with_positions(self, positions: Floats) -> State:
        """This state with the leading columns of the marks replaced."""
        return replace(self, marks=np.column_stack([positions, self.marks[:, positions.shape[1] :]]))

    def transformed(self, transform: Transform) -> State:
        """The same map in another frame or scale, with the models changed so that they predict the same."""
        poses, scale, matrix = transform(self.poses), transform.scale, transform.matrix
        cos, sin = np.cos(self.poses[:, YAW]), np.sin(self.poses[:, YAW])
        poses[:, YAW] = np.arctan2(cos * matrix[0, 1] + sin * matrix[1, 1], cos * matrix[0, 0] + sin * matrix[1, 0])
        moved = replace(self, poses=poses, marks=transform(self.marks)).with_site(scale=self.site["scale"] * scale)
        if self.signal.metric:
            return moved.with_site(slope=self.site["slope"] / scale)
        fall = float(np.diff(self.signal.falloff(np.array([1.0, scale]) * 1e3))[0])
        return moved.with_site(gain=self.site["gain"] - self.site["slope"] * fall)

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

POSE = ("x", "y", "z", "yaw")
LANDMARK = ("x", "y", "z", "gain")  # the gain is a departure from the site's
SITE = ("gain", "slope", "height", "depth", "axis", "scale", "turn_scale", "slip", "delay")
YAW, GAIN = POSE.index("yaw"), LANDMARK.index("gain")


@dataclass(frozen=True)
class State:
    """Values of the variables. As one vector they are the poses, the landmarks, the drifts and the site's terms."""

    signal: Signal
    poses: Floats  # (K, 4) of the keyframes
    landmarks: Floats  # (L, 4)
    drift: Floats  # (D,) of each drive with odometry, as in `MotionModel`
    site: Mapping[str, float]  # by the names of SITE
    noise: Mapping[str, float]  # the noise fields of both models, and the scales of the other factors

    @cached_property
    def model(self) -> SignalModel:
        gain, slope = self.site["gain"] + self.landmarks[:, GAIN], np.full(len(self.landmarks), self.site["slope"])
        return replace(SignalModel(self.signal, **self._fields_of(SignalModel)), gain=gain, slope=slope)

    @cached_property
    def motion(self) -> MotionModel:
        """The motion model, with the drift of a typical drive."""
        return MotionModel(**self._fields_of(MotionModel), drift=float(np.median(self.drift)) if len(self.drift) else 0)

    def _fields_of(self, kind: Any) -> dict[str, Any]:
        terms = {**self.site, **self.noise}
        return {spec.name: float(terms[spec.name]) for spec in fields(kind) if spec.name in terms}

    def pose_column(self, keyframe: Ints, axis: int) -> Ints:
        return keyframe * len(POSE) + axis

    def landmark_column(self, landmark: Ints, axis: int) -> Ints:
        return self.poses.size + landmark * len(LANDMARK) + axis

    def drift_column(self, drive: Ints) -> Ints:
        return self.poses.size + self.landmarks.size + drive

    def site_column(self, name: str) -> int:
        return self.poses.size + self.landmarks.size + len(self.drift) + SITE.index(name)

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
        terms = {name: self.site[name] + change for name, change in zip(SITE, site.tolist(), strict=True)}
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
        gain, slope = rescaled_terms(self.signal, self.site["gain"], self.site["slope"], scale)
        return moved.with_site(gain=gain, slope=slope)

"""A reading's value and direction, from a number, a position, a tag's corners or a bounding box."""

from __future__ import annotations

import math
from typing import Any

from ..errors import InputError
from ..models import SIGNALS
from .camera import NOWHERE, Camera, Pixel, sight_square
from .paths import MISFIT, FieldPath, misfit, numbers
from .rigid import Vector
from .settings import MEASURES, SourceSettings
from .units import units_of

SHAPES = {"position": "a point with x and y", "corners": "four corners with x and y", "box": "a bounding box"}


class Measure:
    """Whichever of `value`, `position`, `corners` and `box` a source has, compiled."""

    def __init__(self, source: SourceSettings, signal: str) -> None:
        self._source, self._signal = source, SIGNALS[signal]
        self._kind = next(name for name in MEASURES if getattr(source, name))
        self.path = FieldPath(f"{source.name}.{self._kind}", getattr(source, self._kind), json=bool(source.json))
        self.camera: Camera | None = None
        if source.intrinsics:
            distortion = source.numbers("distortion", 0, 4, 5, 8)
            self.camera = Camera.of(source.numbers("intrinsics", 4), source.distortion_model, distortion)
        self._check()
        self._unit = units_of(self._signal)[source.unit or self._signal.unit]

    @property
    def has_directions(self) -> bool:
        source = self._source
        return self._kind == "position" or (self._kind != "value" and bool(source.intrinsics or source.camera_info))

    def __call__(self, items: list[Any]) -> tuple[list[float], list[Vector]]:
        """Values in the signal's unit, NaN where there is none; and vectors to the landmarks, if known."""
        if self._kind == "value":
            return self._converted(numbers(items, self.path)), []
        try:
            if self._kind == "position":
                points = [NOWHERE if item is None else _point(item) for item in items]
                return self._converted([math.hypot(*point) for point in points]), points
            outline = _corners if self._kind == "corners" else _box_corners
            sights = [(NOWHERE, math.nan) if item is None else self._sight(outline(item)) for item in items]
        except (*MISFIT, ValueError, OverflowError):
            raise misfit(self.path, items, SHAPES[self._kind]) from None
        return [value for _, value in sights], [direction for direction, _ in sights] if self.camera else []

    def _converted(self, raw: list[float]) -> list[float]:
        scale, offset, full_scale = self._unit
        if scale == 1 and not offset:
            return raw
        return [scale * value + offset if 0 < value <= full_scale else math.nan for value in raw]

    def _sight(self, corners: list[Pixel]) -> tuple[Vector, float]:
        try:
            if self.camera is None:  # with a focal length this long, angles are proportional to pixels
                return NOWHERE, 1e6 * sight_square([(x / 1e6, y / 1e6, 1.0) for x, y in corners])[1]
            direction, angle = sight_square(list(map(self.camera.ray, corners)))
            return direction, self._source.tag_size / angle if self._signal.metric else self.camera.fx * angle
        except ZeroDivisionError:
            return NOWHERE, math.nan

    def _check(self) -> None:
        source, signal, name = self._source, self._signal, self._source.name
        if source.unit and source.unit not in units_of(signal):
            units = ", ".join(units_of(signal))
            raise InputError(f"setting {name}.unit is {source.unit}, but signal is {signal.name}; use one of {units}")
        able = [other for other in SIGNALS.values() if self._kind in other.measures]
        if signal not in able:
            names = " or ".join(other.name for other in able)
            raise InputError(f"setting {name}.{self._kind} gives no {signal.name} readings; set signal: {names}")
        if (
            self._kind in ("corners", "box")
            and signal.metric
            and (math.isnan(source.tag_size) or not self.has_directions)
        ):
            names = " or ".join(other.name for other in able if not other.metric)
            raise InputError(
                f"ranges from {name}.{self._kind} need tag_size, and camera_info or intrinsics; "
                f"give them, or set signal: {names} for a map with no scale of its own"
            )


def _point(item: Any) -> Vector:
    if hasattr(item, "x"):
        return float(item.x), float(item.y), float(getattr(item, "z", 0.0))
    if isinstance(item, dict):
        return float(item["x"]), float(item["y"]), float(item.get("z", 0.0))
    x, y, z = (*item, 0.0) if len(item) == 2 else item
    return float(x), float(y), float(z)


def _corners(item: Any) -> list[Pixel]:
    """Four points, eight numbers, or the fields x0, y0 to x3, y3."""
    if hasattr(item, "x0"):
        return [(item.x0, item.y0), (item.x1, item.y1), (item.x2, item.y2), (item.x3, item.y3)]
    if len(item) == 8:
        return [(float(item[index]), float(item[index + 1])) for index in range(0, 8, 2)]
    a, b, c, d = item
    if hasattr(a, "x"):
        return [(a.x, a.y), (b.x, b.y), (c.x, c.y), (d.x, d.y)]
    return [_point(corner)[:2] for corner in item]


def _box_corners(box: Any) -> list[Pixel]:
    """A square as high as the box, since an upright object's height is the same from every side."""
    centre, half = getattr(box.center, "position", box.center), box.size_y / 2
    return [(centre.x + across * half, centre.y + down * half) for across, down in ((-1, -1), (1, -1), (1, 1), (-1, 1))]

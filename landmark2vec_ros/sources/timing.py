"""When a message's readings were taken."""

from __future__ import annotations

from typing import Any

from .clock import SOURCE, Clock, as_stamp, seconds
from .paths import FieldPath, misfit, numbers
from .settings import SourceSettings
from .status import Status

LAST_STAMP = 2.0**31  # s; a header cannot carry more


class Timing:
    """The `stamp` and `age` settings of a source, compiled."""

    def __init__(self, source: SourceSettings, clock: Clock, status: Status) -> None:
        self._clock, self._status = clock, status
        self._stamp, self._age = (
            FieldPath(f"{source.name}.{name}", text, json=bool(source.json)) if text else None
            for name, text in (("stamp", source.stamp), ("age", source.age))
        )
        self._age_scale = 1e-3 if source.age_unit == "ms" else 1.0
        self.paths = [path for path in (self._stamp, self._age) if path]

    def __call__(self, header: Any, content: Any, count: int, received: float, topic: str) -> tuple[float, list[float]]:
        """The message's time on the common time line, and the readings' own times if they have any."""
        path, ages = self._stamp, None
        if path and not path.many:
            own = self._seconds(path(content), received)
        elif header is not None and hasattr(header, "stamp"):
            own = seconds(header.stamp)
        else:
            bare = content.get("stamp") if isinstance(content, dict) else getattr(content, "stamp", None)
            own = 0.0 if bare is None else self._seconds(bare, received)
        if path and path.many:
            times = [self._seconds(raw, received) for raw in path.column(content, count)]
            own = max(own, *times)
            ages = [own - t if t else 0.0 for t in times]
        if self._age:
            ages = [age * self._age_scale for age in numbers(self._age.column(content, count), self._age)]
        stamp = self._on_time_line(own, received, topic)
        return stamp, [stamp - age if age > 0 else stamp for age in ages] if ages else []

    def _on_time_line(self, own: float, received: float, topic: str) -> float:
        clock, notes = self._clock, self._status.notes
        clock.follow((self, topic), SOURCE, own or received, received)
        if own and clock.agrees(own, received):
            if notes:
                notes.pop("time", None)
            return own
        if own:
            notes["time"] = "its stamps are far from the robot's clock, so receive time is used"
        else:
            notes["time"] = "it has no usable stamps, so receive time is used"
        return as_stamp(max(clock.now(received), 0.0))

    def _seconds(self, raw: Any, received: float) -> float:
        """A stamp in seconds, or 0 if it is unusable."""
        if hasattr(raw, "nanosec"):
            return seconds(raw)
        if isinstance(raw, int) and abs(raw) < 2**64:
            # An integer may count anything from seconds to nanoseconds, or ticks of a device.
            counted = (raw / per_second for per_second in (1, 10**3, 10**6, 10**9))
            return next((as_stamp(t) for t in counted if self._clock.agrees(t, received)), 0.0)
        if isinstance(raw, float):
            return as_stamp(raw) if 0 < raw < LAST_STAMP else 0.0
        if self._stamp and raw is not None:
            raise misfit(self._stamp, [raw], "a time")
        return 0.0

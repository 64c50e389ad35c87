"""A landmark's id as text, from whatever a driver uses for one."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from ..errors import InputError
from ..limits import MAX_ID_BYTES
from .paths import FieldPath, is_list, misfit
from .settings import SourceSettings
from .status import Status
from .topics import varying_part

REMEMBERED = 8192  # raw ids whose text is kept


def id_text(raw: Any) -> str:
    """Text unchanged, a whole number in decimal, bytes as `aa:bb:cc`; "" for none, NaN and the code -1."""
    if isinstance(raw, str):
        return "" if raw == "-1" else raw.rstrip("\0")
    if isinstance(raw, bytes):
        return raw.hex(":")
    if is_list(raw):
        return ":".join(part.hex() if isinstance(part, bytes) else f"{part:02x}" for part in raw)
    if raw is None or raw == -1 or (isinstance(raw, float) and not math.isfinite(raw)):
        return ""
    return str(int(raw)) if int(raw) == raw else str(raw)


class _Remembered(dict[Any, str]):
    """A function's results in a dict of bounded size, which `map` looks up faster than it calls a function."""

    def __init__(self, function: Callable[[Any], str]) -> None:
        self._function = function

    def __missing__(self, raw: Any) -> str:
        if len(self) >= REMEMBERED:
            self.clear()
        text = self[raw] = self._function(raw)
        return text


class IdReader:
    """The `id` or `landmark` setting of a source, compiled."""

    def __init__(self, source: SourceSettings, status: Status) -> None:
        self._source, self._status = source, status
        template = source.id or "$topic"
        pieces = re.split(r"\{(.*?)\}", template) if "{" in template else ["", template, ""]
        self._literals, names = ([source.landmark], []) if source.landmark else (pieces[::2], pieces[1::2])
        self._parts = [
            name if name in ("$index", "$topic") else FieldPath(f"{source.name}.id", name, json=bool(source.json))
            for name in names
        ]
        self.paths = [part for part in self._parts if isinstance(part, FieldPath)]
        self.many = "$index" in self._parts or any(path.many for path in self.paths)
        self._plain = self._literals == ["", ""]
        self._texts = _Remembered(self._spell)
        self._topics = _Remembered(lambda topic: varying_part(source.topic, topic))

    def __call__(self, content: Any, topic: str, count: int) -> list[str]:
        """The ids of `count` readings, with "" for one that has none or too long a one."""
        if self._plain:
            rows = self._column(self._parts[0], content, topic, count)
        else:
            rows = list(zip(*[self._column(part, content, topic, count) for part in self._parts], strict=True))
        try:
            return list(map(self._texts.__getitem__, rows or [()] * count))
        except TypeError:  # arrays of bytes cannot be keys
            pass
        try:
            return list(map(self._spell, rows))
        except (TypeError, ValueError):
            raise misfit(self.paths[0], self.paths[0].column(content, count), "an id") from None

    def _column(self, part: FieldPath | str, content: Any, topic: str, count: int) -> list[Any]:
        if isinstance(part, FieldPath):
            return part.column(content, count)
        return list(range(count)) if part == "$index" else [self._topics[topic]] * count

    def _spell(self, row: Any) -> str:
        parts = (row,) if self._plain else row
        texts = [id_text(part) for part in parts]
        if parts and (not any(texts) or any(not text and part != "" for text, part in zip(texts, parts, strict=True))):
            return ""
        name = "".join(literal + text for literal, text in zip(self._literals, [*texts, ""], strict=True))
        encoded = (name.lower() if self._source.lowercase else name).encode(errors="replace")
        if len(encoded) <= MAX_ID_BYTES:
            return encoded.decode()
        problem = f"an id has {len(encoded)} bytes and the limit is {MAX_ID_BYTES}; choose a shorter field for it"
        if not self.paths:
            raise InputError(f"source {self._source.name}: {problem}")
        self._status.notes["id"] = problem
        return ""

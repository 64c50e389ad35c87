"""The `where` setting: comparisons that a reading must pass."""

from __future__ import annotations

import operator
import re
from typing import Any

from ..errors import InputError
from .ids import id_text
from .paths import FieldPath, misfit, numbers
from .settings import SourceSettings

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_CONDITION = re.compile(r"\s*([^<>=!]+?)\s*(==|!=|<=|>=|<|>)\s*(.+?)\s*")


class Condition:
    """A path compared with a number, true, false, 'quoted text' or another path to a number."""

    def __init__(self, source: SourceSettings, text: str) -> None:
        setting, json = f"{source.name}.where", bool(source.json)
        match = _CONDITION.fullmatch(text)
        if not match:
            raise InputError(f"setting {setting} holds {text!r}; write a comparison like `items[].score >= 0.5`")
        self._left, self._compare = FieldPath(setting, match[1], json=json), COMPARISONS[match[2]]
        constant = _constant(match[3])
        self._right = FieldPath(setting, match[3], json=json) if constant is None else constant
        self.paths = [side for side in (self._left, self._right) if isinstance(side, FieldPath)]

    def __call__(self, content: Any, count: int) -> list[bool]:
        """Whether each of `count` readings passes."""
        raw, right = self._left.column(content, count), self._right
        if isinstance(right, FieldPath):
            others = numbers(right.column(content, count), right)
            return list(map(self._compare, numbers(raw, self._left), others))
        if not isinstance(right, str):
            return [self._compare(left, right) for left in numbers(raw, self._left)]
        try:
            return [self._compare(id_text(left), right) for left in raw]
        except (TypeError, ValueError):
            raise misfit(self._left, raw, "text") from None


def conditions(source: SourceSettings) -> list[Condition]:
    """All of a source's conditions."""
    texts = re.split(r"""\s+and\s+(?=(?:[^'"]*['"][^'"]*['"])*[^'"]*$)""", source.where) if source.where else []
    return [Condition(source, text) for text in texts]


def _constant(text: str) -> float | str | None:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    try:
        return float(int(text, 16) if text.lower().startswith("0x") else text)
    except ValueError:
        return None

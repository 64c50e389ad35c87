"""Field paths, which pick values out of a message or out of parsed JSON.

`a.b` is a field of a field. After a list, `[]` goes through its items, `[2]` takes one, `[max:score]` or
`[min:score]` the best by a field, and `[mean]`, `[median]`, `[max]` or `[min]` reduce what the rest of the path gives.
`[key]` goes through the keys of a JSON object. Of several paths joined by `|`, the first that fits is used.
"""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Callable
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, TypeAlias

from ..errors import InputError

Getter: TypeAlias = Callable[[Any], Any]

MISFIT = (AttributeError, LookupError, TypeError)  # what a getter raises on a message of another shape
REDUCTIONS: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "max": max,
    "min": min,
}
_SELECTOR = r"\[(?:|key|-?\d+|mean|median|max|min|(?:max|min):[\w.]+)\]"
_NAME = r"[^\s.\[\]|{}]+"
_PATH = re.compile(rf"(?:{_NAME}|{_SELECTOR})(?:\.{_NAME}|{_SELECTOR})*")
_LEADING_NUMBER = re.compile(r"\s*([-+]?\d+(?:\.\d*)?)\s*(?:/\s*([1-9]\d*)|[a-zA-Z%]+)\s*")


class FieldPath:
    """A compiled path, and the setting that it came from."""

    def __init__(self, setting: str, text: str, *, json: bool = False) -> None:
        self.setting, self.text, self._json = setting, text, json
        choices = [choice.strip() for choice in text.split("|")]
        if not all(map(_PATH.fullmatch, choices)):
            raise InputError(f"setting {setting} is {text!r}, which is not a field path; write one like `items[].id`")
        self._choices = [re.findall(rf"\[.*?\]|{_NAME}", choice) for choice in choices]
        loops = {sum(step in ("[]", "[key]") for step in steps) for steps in self._choices}
        if loops not in ({0}, {1}):
            raise InputError(
                f"setting {setting} is {text!r}, but a path goes through one list with []; "
                "reduce an inner list with [mean], [max], [max:FIELD] or [0]"
            )
        self.many = loops == {1}  # whether it gives a list, with an entry for each reading
        self._getters = [self._compile(steps) for steps in self._choices]

    def __call__(self, content: Any) -> Any:
        """The value, or the list of values, in which an item that lacks the field gives None."""
        for getter in self._getters:
            try:
                return getter(content)
            except MISFIT:
                continue
        raise InputError(f"setting {self.setting} is {self.text!r}, but {self._explain(content)}")

    def column(self, content: Any, count: int) -> list[Any]:
        """A value for each of `count` readings."""
        found = self(content)
        if not self.many:
            return [found] * count
        if len(found) != count:
            raise InputError(
                f"setting {self.setting} ({self.text}) gives {len(found)} entries for {count} readings; "
                "parallel lists must be equally long"
            )
        return found

    def _compile(self, steps: list[str]) -> Getter:
        first = next((number for number, step in enumerate(steps) if step.startswith("[")), len(steps))
        outer = self._fields(steps[:first])
        if first == len(steps):
            return outer
        selector, rest = steps[first][1:-1], steps[first + 1 :]
        inner = self._compile(rest) if rest else None
        if selector == "key":
            return lambda content: list(outer(content).keys())
        if not selector:
            return lambda content: _each(inner, outer(content))
        if selector in REDUCTIONS:
            return lambda content: _reduce(REDUCTIONS[selector], _each(inner, outer(content)))
        best, _, field = selector.partition(":")
        choose = partial(_best, best == "max", self._fields(field.split("."))) if field else partial(_at, int(selector))

        def chosen(content: Any) -> Any:
            item = choose(_items(outer(content)))
            return item if inner is None or item is None else inner(item)

        return chosen

    def _fields(self, names: list[str]) -> Getter:
        if names and not self._json:
            return attrgetter(".".join(names))
        if len(names) == 1:
            return itemgetter(names[0])

        def nested(content: Any) -> Any:
            for name in names:
                content = content[name]
            return content

        return nested

    def _explain(self, content: Any) -> str:
        """Where the first choice of path leaves this content, and what is there instead."""
        where = ""
        for step in self._choices[0]:
            place = where or ("the JSON" if self._json else "the message")
            if step.startswith("["):
                if not is_list(content) and not isinstance(content, dict):
                    return f"{place} is not a list; leave out {step}"
                content = next(iter(_items(content)), None)
                for name in step[1:-1].partition(":")[2].split(".")[:1] if ":" in step else ():
                    if name not in field_names(content):
                        return (
                            f"the items of {place} have no field {name}; they have: {', '.join(field_names(content))}"
                        )
            elif step in field_names(content):
                content = content[step] if self._json else getattr(content, step)
            elif is_list(content):
                return f"{place} is a list; write {where}[].{step}"
            else:
                return f"{place} has no field {step}; it has: {', '.join(field_names(content)) or 'none'}"
            where += step if step.startswith("[") or not where else f".{step}"
        return "the message has another shape; compare it with `ros2 topic echo`"


def field_names(content: Any) -> list[str]:
    """The fields of a message from rclpy or rosbags, or the keys of a JSON object."""
    if isinstance(content, dict):
        return list(content)
    if hasattr(content, "get_fields_and_field_types"):
        return list(content.get_fields_and_field_types())
    return [name for name in getattr(content, "__dict__", ()) if not name.startswith("_")]


def is_list(content: Any) -> bool:
    return hasattr(content, "__len__") and not isinstance(content, str | dict)


def number(raw: Any) -> float:
    """A number, or text such as "-61 dBm" or "52/70", as a float: NaN if it is missing or other text."""
    if raw is None:
        return math.nan
    try:
        return float(raw)
    except OverflowError:
        return math.nan
    except ValueError:
        match = _LEADING_NUMBER.fullmatch(str(raw))
        return float(match[1]) / float(match[2] or 1) if match else math.nan


def numbers(raw: list[Any], path: FieldPath) -> list[float]:
    """Each entry that a path gave, as `number` has it."""
    try:
        return list(map(float, raw))
    except (TypeError, ValueError, OverflowError):
        pass
    try:
        return list(map(number, raw))
    except TypeError:
        raise misfit(path, raw, "a number") from None


def misfit(path: FieldPath, found: list[Any], expected: str) -> InputError:
    """The error for a path that exists, but leads to the wrong kind of thing."""
    example = next((item for item in found if item is not None), None)
    if names := field_names(example):
        kind = f"it has the fields: {', '.join(names)}"
    else:
        kind = "it is a list, so add [] or [mean]" if is_list(example) else f"it is of type {type(example).__name__}"
    return InputError(f"setting {path.setting} is {path.text!r}, which is not {expected}; {kind}")


def _items(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        return list(content.values())
    if not is_list(content):
        raise TypeError
    return content.tolist() if hasattr(content, "tolist") else list(content)


def _each(getter: Getter | None, content: Any) -> list[Any]:
    items = content if type(content) is list else _items(content)
    if getter is None:
        return items
    try:
        return list(map(getter, items))
    except MISFIT:
        found = [_or_none(getter, item) for item in items]
        if all(value is None for value in found):
            raise
        return found


def _or_none(getter: Getter, item: Any) -> Any:
    try:
        return getter(item)
    except MISFIT:
        return None


def _at(index: int, items: list[Any]) -> Any:
    return items[index] if -len(items) <= index < len(items) else None


def _best(highest: bool, score: Getter, items: list[Any]) -> Any:
    return (max if highest else min)(items, key=score, default=None)


def _reduce(reduction: Callable[[list[float]], float], raw: list[Any]) -> float | None:
    finite = list(filter(math.isfinite, map(number, raw)))
    return reduction(finite) if finite else None

"""Guessing a source's settings from its messages, by the names that drivers give their fields."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..models import SIGNALS
from . import json_text
from .paths import FieldPath, field_names, is_list, number

# Names in lower case and without underscores, the likeliest first.
IDS = (
    *("bssid", "macaddress", "mac", "macs", "addressbeacon", "address", "anchorid", "beaconid", "markerid"),
    *("markerids", "fiducialid", "destinationid", "classid", "id", "ids", "uuid", "anchor", "landmark"),
)
ID_PREFIXES = ("family", "role")  # numbers start anew within each of these
POSITIONS = ("position", "translation")
AGES = {"agems": "ms", "ms": "ms", "age": "s"}
OWN_TAGS = ("tagid", "addresshedge")
# By the quality of the map that they give.
PREFERRED = sorted(SIGNALS, key=lambda name: (SIGNALS[name].fades, not SIGNALS[name].metric))


class Guess(NamedTuple):
    signal: str
    settings: dict[str, Any]


def guess_source(messages: Sequence[Any], topic: str) -> Guess | None:
    """The signal and source settings that fit these messages of one topic, if their shape is a familiar one."""
    settings: dict[str, Any] = {"topic": topic}
    contents = list(messages)
    if contents and isinstance(getattr(contents[0], "data", None), str):
        settings["json"], contents = "data", []
        for message in messages:
            with suppress(InputError):
                contents.append(json_text.parse(message.data))
    fields = {path: value for content in contents for path, value in _fields(content, "", 0)}
    measure = _measure(fields, topic)
    if measure is None:
        return None
    signal, kind, path = measure
    identity = _identity(fields, path, topic)
    if identity is None:
        return None
    settings |= identity | {kind: path}
    if kind == "value":
        settings |= _unit(signal, FieldPath("value", path, json="json" in settings), contents)
        if bearing := _named(fields, ("bearing", "yaw"), path):
            settings["bearing"] = bearing
        if age := _named(fields, tuple(AGES), path):
            settings |= {"age": age} | ({"age_unit": "s"} if AGES[_name(age)] == "s" else {})
    if kind == "position" and _looks_optical(FieldPath("position", path, json="json" in settings), contents):
        settings["optical"] = True
    where = [f"{own} == {fields[own]}" for own in fields if _name(own) in OWN_TAGS and isinstance(fields[own], int)]
    if {"min_range", "max_range"} <= fields.keys() and fields["max_range"] > 0:
        where += ["range >= min_range", "range <= max_range"]
    return Guess(signal, settings | ({"where": where} if where else {}))


def _fields(content: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Every field path that the content offers, with a value found there."""
    if path:
        yield path, content
    if depth > 7:
        return
    if not is_list(content):
        for name in filter(re.compile(r"\w+").fullmatch, field_names(content)):
            child = content[name] if isinstance(content, dict) else getattr(content, name)
            yield from _fields(child, f"{path}.{name}".lstrip("."), depth + 1)
    elif len(content):
        item = content[0]
        score = next((name for name in ("score", "hypothesis.score") if name in dict(_fields(item, "", 6))), None)
        step = "[]" if "[]" not in path else f"[max:{score}]" if score else "[mean]"
        yield from _fields(item, path + step, depth + 1)


def _name(path: str) -> str:
    return re.sub(r"\[.*?\]|_", "", path).rpartition(".")[2].lower()


def _named(fields: dict[str, Any], names: Sequence[str], like: str | None = None) -> str | None:
    """The path to a single value with the likeliest of these names, through a list if `like` goes through one."""
    found = [
        path
        for path, value in fields.items()
        if _name(path) in names and (like is None or ("[]" in path) == ("[]" in like))
        if not is_list(value) or (names is IDS and "[]" in path)
        if names is not IDS or not ("[mean]" in path or (isinstance(value, str) and not value))
    ]
    return min(found, key=lambda path: (names.index(_name(path)), len(path)), default=None)


def _measure(fields: dict[str, Any], topic: str) -> tuple[str, str, str] | None:
    """The signal, the setting that gives its value, and that setting's path."""
    for path, value in fields.items():
        if _name(path) == "corners" and is_list(value) and len(value) == 4:
            return _given_by("corners", path)
        if hasattr(value, "y3"):
            return _given_by("corners", path)
        if hasattr(value, "size_y"):
            return _given_by("box", path)
    for signal in PREFERRED:
        names = SIGNALS[signal].field_names
        if (found := _named(fields, names)) and not field_names(fields[found]):
            return signal, "value", found
        if list(fields) == ["data"] and _name(topic.replace("/", ".")) in names:
            return signal, "value", "data"
    listed = {path: value for path, value in fields.items() if "[]" in path and "[max" not in path}
    position = _named(listed, POSITIONS)
    return _given_by("position", position) if position else None


def _given_by(kind: str, path: str) -> tuple[str, str, str]:
    """As `_measure`, of a signal that this setting gives; if possible one that needs no tag size or intrinsics."""
    able = [signal for signal in SIGNALS.values() if kind in signal.measures]
    return min(able, key=lambda signal: signal.metric).name, kind, path


def _identity(fields: dict[str, Any], measure: str, topic: str) -> dict[str, str] | None:
    if path := _named(fields, IDS, measure):
        prefix = _named(fields, ID_PREFIXES, path)
        return {"id": f"{{{prefix}}}:{{{path}}}" if prefix and fields[prefix] != "" else path}
    if measure.endswith("[]") and not field_names(fields[measure]):
        return {"id": "$index"}
    if "[]" in measure:
        return {"id": path} if (path := _named(fields, IDS, "")) else None
    return {"id": "header.frame_id"} if fields.get("header.frame_id") else {"landmark": topic.strip("/")}


def _values(path: FieldPath, contents: Sequence[Any]) -> list[Any]:
    found: list[Any] = []
    for content in contents:
        with suppress(InputError):
            found += path(content) if path.many else [path(content)]
    return [value for value in found if value is not None]


def _unit(signal: str, path: FieldPath, contents: Sequence[Any]) -> dict[str, str]:
    values = np.array([number(value) for value in _values(path, contents) if isinstance(value, int | float | str)])
    suspect = SIGNALS[signal].in_another_unit(values)
    if 2 * suspect.sum() > np.count_nonzero(np.nan_to_num(values)):
        return {"unit": SIGNALS[signal].likely_unit(float(values[suspect].max()))[0]}
    return {}


def _looks_optical(path: FieldPath, contents: Sequence[Any]) -> bool:
    """What a camera sees lies ahead along z; what a robot sees around it lies nearer to the x-y plane."""
    points = [point for point in _values(path, contents) if hasattr(point, "z")]
    return 2 * sum(point.z > math.hypot(point.x, point.y) for point in points) > len(points)

"""JSON in a message's text field."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from typing import Any

from ..errors import InputError
from ..limits import MAX_JSON_BYTES, MAX_JSON_DEPTH

_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_BRACKET = re.compile(r"[\[\]{}]")


def parse(text: str) -> Any:
    """The parsed text, unless it is not JSON or is past the limits."""
    if len(text) > MAX_JSON_BYTES:
        raise InputError(
            f"its JSON has {len(text)} characters and the limit is {MAX_JSON_BYTES}; send smaller messages"
        )
    if _may_be_too_deep(text) and _depth(text) > MAX_JSON_DEPTH:
        raise InputError(f"its JSON is nested deeper than the limit of {MAX_JSON_DEPTH}; flatten it")
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"its text is not JSON ({error}); check the setting json") from None


def _may_be_too_deep(text: str) -> bool:
    return text.count("{") + text.count("[") > MAX_JSON_DEPTH


def _depth(text: str) -> int:
    brackets = _BRACKET.findall(_STRING.sub("", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)

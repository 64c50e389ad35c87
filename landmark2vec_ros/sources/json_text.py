"""JSON in a message's text field."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from typing import Any

from ..errors import InputError
from ..limits import MAX_JSON_BYTES, MAX_JSON_DEPTH

_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_BRACKET = re.compile(r"[\[\]{}]")


def parse(text: str) -> Any:
    """The parsed text, unless it is not JSON or is past the limits."""
    if len(text) > MAX_JSON_BYTES:
        raise InputError(
            f"its JSON has {len(text)} characters and the limit is {MAX_JSON_BYTES}; send smaller messages"
        )
    try:
        if not (_may_be_too_deep(text) and _depth(text) > MAX_JSON_DEPTH):
            return json.loads(text)
    except ValueError as error:
        raise InputError(f"its text is not JSON ({error}); check the setting json") from None
    except RecursionError:
        pass
    raise InputError(f"its JSON is nested deeper than the limit of {MAX_JSON_DEPTH}; flatten it")


def _may_be_too_deep(text: str) -> bool:
    """A quick test that a flat list of objects, however long, does not meet."""
    brackets = text.encode(errors="replace").translate(None, _NOT_BRACKETS)
    return len(brackets.replace(b"{}", b"").replace(b"[]", b"")) > MAX_JSON_DEPTH - 2


def _depth(text: str) -> int:
    brackets = _BRACKET.findall(_STRING.sub("", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)

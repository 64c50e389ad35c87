"""Wording that the findings about a map share."""

from collections.abc import Sequence

NAMED = 5


def some(ids: Sequence[str]) -> str:
    """The first few ids, and how many more there are."""
    rest = len(ids) - NAMED
    return ", ".join(ids[:NAMED]) + (f" and {rest} more" if rest > 0 else "")

"""Wording that the messages share."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """The count and its noun, such as "1 scan" or "1,200 scans"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"

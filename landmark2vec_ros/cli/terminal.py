"""What the command draws on a terminal: a progress bar for long work, and lines that stay plain text."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..errors import require
from ..progress import Progress, silent

DELAY = 0.5  # s before the bar appears
REDRAW = 0.1  # s between two drawings


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A `Progress` that draws on standard error if that is a terminal, and leaves no trace."""
    if not sys.stderr.isatty():
        yield silent
        return
    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed}"
    with require("tqdm").tqdm(
        total=1.0, bar_format=layout, delay=DELAY, leave=False, miniters=0, mininterval=REDRAW
    ) as bar:

        def draw(stage: str, share: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.n = min(max(share, 0.0), 1.0)
            bar.update(0)

        yield draw


def show(lines: Iterable[str]) -> None:
    """Print lines on standard output at once, spelling out what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(map(one_line, lines)).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def one_line(text: str) -> str:
    """The text with line breaks and terminal controls, which an id or a path may hold, spelt out."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)

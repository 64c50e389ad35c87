"""The look that all plots share, and their way into a page or a file."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Draw = Callable[[Axes], None]

INK, MUTED, GRID = "#1f2933", "#7b8794", "#e4e7eb"
BLUE, ORANGE, RED, TEAL = "#2563c9", "#e8830c", "#cc2f3c", "#4fb3a5"
LABEL_LENGTH = 18
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.usetex": False,
    "axes.edgecolor": GRID,
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "landmark2vec",
}


def render(draw: Draw, size: tuple[float, float], kind: str = "svg") -> bytes:
    """A plot of `size` inches as SVG or PNG. The margins are fixed, since measuring them would double the time."""
    (width, height), file = size, io.BytesIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size)
        draw(figure.add_axes((0.8 / width, 0.6 / height, 1 - 0.95 / width, 1 - 0.95 / height)))
        figure.savefig(file, format=kind, dpi=130, metadata={"Date": None})
    return file.getvalue()


def legend(axes: Axes) -> None:
    """In one row above the plot, where it hides nothing."""
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncol=7, borderaxespad=0.1, handletextpad=0.4, columnspacing=1.2
    )


def label(name: str, length: int = LABEL_LENGTH) -> str:
    """An id as plain text for a plot: never mathematics, and cut to its end, where addresses differ."""
    short = name if len(name) <= length else "…" + name[1 - length :]
    return "".join(char if char.isprintable() else "?" for char in short).replace("$", r"\$")

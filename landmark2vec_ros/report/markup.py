"""The parts of a report's page. Every function escapes the text that it is given, and takes markup only as `Html`."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib import resources
from typing import NewType

from .canvas import Draw, render

Html = NewType("Html", str)

WIDE, HALF = (10.6, 6.2), (5.2, 3.5)  # inches
ROWS = 300  # of a table; the map's files hold the rest


def page(title: str, subtitle: str, *parts: Html) -> str:
    style = resources.files(__package__).joinpath("report.css").read_text()
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{style}</style></head>\n"
        f"<body><header><h1>{escape(title)}</h1><p>{escape(subtitle)}</p></header>\n<main>{''.join(parts)}</main></body></html>\n"
    )


def tiles(values: Mapping[str, str]) -> Html:
    """Headline figures, by name."""
    items = "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in values.items())
    return Html(f'<dl class="tiles wide">{items}</dl>\n')


def notes(title: str, lines: Sequence[str], kind: str) -> Html:
    """A list in the style of class `kind`, or nothing if it is empty."""
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return _section(title, f"<ul>{items}</ul>", f"wide {kind}") if lines else Html("")


def plot(title: str, caption: str, draw: Draw, *, wide: bool = False) -> Html:
    image = base64.b64encode(render(draw, WIDE if wide else HALF)).decode()
    body = f'<p>{escape(caption)}</p><img alt="{escape(title)}" src="data:image/svg+xml;base64,{image}">'
    return _section(title, body, "wide" if wide else "")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, wide: bool = False) -> Html:
    """A table of the first rows, or nothing if there are none."""
    listed = list(rows)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in listed[:ROWS])
    rest = f"<p>And {len(listed) - ROWS} more.</p>" if len(listed) > ROWS else ""
    content = f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>{rest}'
    return _section(title, content, "wide" if wide else "") if listed else Html("")


def number(value: float) -> str:
    """Three significant digits, or all of a whole number's."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cell(value: object) -> str:
    return f"<td>{escape(number(value) if isinstance(value, float) else str(value))}</td>"


def _section(title: str, body: str, kind: str) -> Html:
    return Html(f'<section class="{kind}"><h2>{escape(title)}</h2>{body}</section>\n')

"""Numbers and times in cells that pandas did not take for plain numbers."""

from __future__ import annotations

import re
import warnings
from typing import Any

import numpy as np

from ...arrays import Bools, Floats
from ...errors import require

MISSING = frozenset(("", "-", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "-nan", "null", "NULL", "None"))
CLOCK = r"\d{1,2}:\d\d:\d\d([.,]\d+)?"
DAYS = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4}"
DATE = re.compile(rf"({DAYS})([ T,].*)?|{CLOCK}")
DAY = 86400.0  # s


class BadCell(Exception):
    """A cell that cannot be read: its place among those given, and what is wrong with it."""

    def __init__(self, wrong: Bools, problem: str) -> None:
        super().__init__(problem)
        self.row = int(np.argmax(wrong))


def tidy(cells: Any) -> Any:
    """A pandas column as stripped text with plain minus signs, and an empty string where a value is missing."""
    text = cells.astype(object).where(cells.notna(), "").astype(str).str.strip().str.replace("−", "-")
    return text.where(~text.isin(MISSING), "")


def numbers(text: Any, separator: str, decimal: str) -> Floats:
    """The numbers in a tidy column, with NaN for empty cells."""
    commas, points = (text.str.contains(mark, regex=False).to_numpy(bool) for mark in ",.")
    grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").to_numpy(bool)  # such as 1,234
    values = require("pandas").to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(float)
    _refuse(
        np.isnan(values) & (text != "").to_numpy(bool),
        "is not a plain number; write it like -1234.5, or leave it empty",
    )
    unsure = grouped & (points if decimal == "," else commas)
    if separator == "," and not points.any() and (commas & ~grouped).any():  # quoted decimal commas
        return values
    _refuse(unsure, "could have a decimal mark or a thousands mark; write numbers with a point and no other mark")
    return values


def seconds(text: Any) -> Floats:
    """The dates (in UTC unless they name a zone) or times of day in a tidy column, as seconds."""
    pandas, filled = require("pandas"), (text != "").to_numpy(bool)
    text = text.str.replace(r"(:\d\d),", r"\1.", regex=True)
    first = text[filled].iloc[0]
    if re.fullmatch(CLOCK, first):
        values = pandas.to_timedelta(text, errors="coerce").dt.total_seconds().to_numpy(float)
    elif re.match(r"\d{4}", first):
        values = _dates(text, format="ISO8601")
    else:
        values = _dates(text, dayfirst=True)
        if not re.match(r"\d+\.", first):  # with points, the day always comes first
            other = _dates(text, dayfirst=False)
            values, other = sorted((values, other), key=lambda found: int(np.isnan(found).sum()))
            if np.isnan(values).sum() == np.isnan(other).sum():
                _refuse(np.abs(values - other) > 0, "could have the day or the month first; write it as 2024-01-31")
    _refuse(np.isnan(values) & filled, "is not a time like those above it; write seconds, or 2024-01-31 12:00:00")
    return values


def _dates(text: Any, **how: Any) -> Floats:
    pandas = require("pandas")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # on the order of day and month, which the caller settles
        dates = pandas.to_datetime(text, utc=True, errors="coerce", **how)
    dates = dates.where(dates.dt.year.between(1900, 2200))
    return ((dates - pandas.Timestamp(0, tz="UTC")) / pandas.Timedelta(seconds=1)).to_numpy(float)


def _refuse(wrong: Bools, problem: str) -> None:
    if wrong.any():
        raise BadCell(wrong, problem)

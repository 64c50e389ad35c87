"""From the numbers in a file to readings: their signal, their unit, and the codes that stand for "unheard"."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import InputError
from ..models import SIGNALS, Signal
from ..sources.units import UNITS, signals_in, unit_advice, units_of
from ..survey import Survey

SPELLINGS = {"db": "dBm", "%": "percent", "metres": "m", "meters": "m"} | {unit.lower(): unit for unit in UNITS}
CODES = (0, -1, 100, 127, 255, -200)  # that data sets and drivers write for "unheard"
UNHEARD = 'codes for "unheard", or values that are not finite'


class UnknownSignal(InputError):
    """Neither the user nor the file says what the values measure."""


@dataclass
class Values:
    """The values of one file, which pass through here a block at a time."""

    path: Path
    signal: str | None
    unit: str | None
    likely: Sequence[str] = ()  # the signals to expect, if nothing else tells
    dropped: Counter[str] = field(default_factory=Counter)

    def adopt(self, unit: str, *, strict: bool = True) -> bool:
        """Take the unit that a header names, unless the user named one. False if it is none, or no reading's."""
        known = SPELLINGS.get(unit, unit)
        if unit and (strict or known in UNITS):
            self.unit = self.unit or known
        return known in UNITS

    def settle(self, sample: Floats) -> str:
        """The signal, which if nobody stated it has to follow from the unit or from values that can only be dBm."""
        if self.unit and self.unit not in UNITS:
            raise InputError(f"{self.path}: readings cannot be in {self.unit}; use one of {', '.join(UNITS)}")
        if self.unit and self.signal not in (None, *signals_in(self.unit)):
            raise InputError(f"{self.path}: {self.unit} is not a unit of {self.signal}; correct --signal or the unit")
        if self.signal is None and self.unit:
            self.signal = signals_in(self.unit)[0]
        if self.signal is None:
            measured = _measured(sample)
            typical = np.median(measured) if len(measured) else np.nan
            self.signal = next((name for name, signal in SIGNALS.items() if _tells(signal, typical)), None)
        if self.signal is None and len(rest := [name for name in self.likely if not SIGNALS[name].telltale]) == 1:
            self.signal = rest[0]
        if self.signal is None:
            *names, last = SIGNALS
            raise UnknownSignal(
                f"{self.path} does not say what its values are; add --signal {', '.join(names)} or {last}"
            )
        return self.signal

    def readings(self, raw: Floats) -> Floats:
        """Raw numbers of any shape in the signal's unit, with NaN for each that is no reading."""
        signal = SIGNALS[self.settle(raw)]
        values = raw
        if self.unit:
            unit = units_of(signal)[self.unit]
            values = np.where(raw == 0, 0.0, unit.scale * raw + unit.offset)
        suspect = signal.in_another_unit(values)
        heard = signal.is_reading(values) & ~suspect
        count = int(np.count_nonzero(heard))
        if np.count_nonzero(suspect) > count and (example := _usual(raw[suspect], count)):
            advice = unit_advice(signal, example).replace("set unit:", "add --unit")
            raise InputError(f"{self.path}: {advice}" + ", or correct --signal" * (not signal.metric))
        if signal.ordinary[0] >= 0 and (example := _usual(_measured(raw[raw < 0]), count)):
            other = min(SIGNALS.values(), key=lambda other: other.ordinary[0])
            raise InputError(
                f"{self.path}: values such as {example:g} are no {signal.name}, and look like {other.unit}; "
                f"use {other.name}"
            )
        self.dropped[UNHEARD] += int(np.count_nonzero(~heard & ~np.isnan(raw)))
        return np.where(heard, values, np.nan)


def _usual(odd: Floats, readings: int) -> float:
    """A typical one of the odd values if they outnumber the readings, and are not just one code; else 0."""
    levels, counts = np.unique(odd, return_counts=True)
    if len(levels) > 1 and readings and 2 * counts.max() > len(odd):
        odd = odd[odd != levels[counts.argmax()]]
    return float(np.sort(odd)[len(odd) // 2]) if len(odd) > readings and (len(levels) > 1 or not readings) else 0.0


def _tells(signal: Signal, values: Any) -> Any:
    """Whether values, a number or an array, are such as only this signal has."""
    low, high = signal.telltale or (np.inf, np.inf)
    return (values > low) & (values < high)


def _measured(raw: Floats) -> Floats:
    return raw[np.isfinite(raw) & ~np.isin(raw, CODES)]


def foreign_columns(values: Values, sample: Floats) -> Bools:
    """(L,) the columns of a matrix (N, L) that hold something else than dBm, where the others do hold dBm."""
    signal = SIGNALS[values.settle(sample)]
    if not signal.telltale or values.unit not in (None, signal.unit):
        return np.zeros(sample.shape[1], dtype=bool)
    measured = np.isfinite(sample) & ~np.isin(sample, CODES)
    plausible = measured & _tells(signal, sample)
    foreign = (measured & ~plausible).sum(axis=0) > np.maximum(plausible.sum(axis=0) / 4, len(sample) / 10)
    return foreign & (plausible[:, ~foreign].sum() > measured[:, foreign].sum() / 10)


def filler(signal: str, readings: Floats) -> float:
    """The round value at the weak end that stands in for "unheard" all over a matrix, such as -110; else NaN."""
    levels, counts = np.unique(readings[np.isfinite(readings)], return_counts=True)
    if len(levels) < 10:
        return np.nan
    end = -1 if SIGNALS[signal].metric else 0
    stands_out = counts[end] >= max(20, 3 * np.delete(counts, end).max())
    return float(levels[end]) if stands_out and levels[end] % 1 == 0 else np.nan


class Growing:
    """A column that is filled a block at a time, and grows in place so that it never takes twice its memory."""

    def __init__(self, dtype: type) -> None:
        self._dtype: Any = dtype
        self._bytes = bytearray()

    def __len__(self) -> int:
        return len(self._bytes) // np.dtype(self._dtype).itemsize

    def add(self, block: Floats | Ints) -> None:
        self._bytes += np.ascontiguousarray(block, self._dtype).tobytes()

    def array(self) -> Any:
        return np.frombuffer(self._bytes, self._dtype)


def matrix_survey(values: Values, ids: list[str], blocks: Iterable[Floats]) -> Survey:
    """A survey of the blocks (N, L) of a matrix with a column per id. The first block shows what the codes are."""
    sizes, landmark, value = Growing(np.int64), Growing(np.int32), Growing(np.float64)
    kept, code = None, np.nan
    for raw in blocks:
        if first := kept is None:
            kept = ~foreign_columns(values, raw)
        readings = values.readings(raw[:, kept])
        if first:
            code = filler(values.settle(raw), readings)
        heard = np.isfinite(readings) & (readings != code)
        values.dropped[f'cells of {code:g}, taken for "unheard"'] += int(np.count_nonzero(readings == code))
        sizes.add(heard.sum(axis=1))
        landmark.add(np.nonzero(heard)[1])
        value.add(readings[heard])
    if kept is None:
        raise InputError(f"{values.path} has no rows; export it again")
    note_columns(values, [ids[column] for column in np.flatnonzero(~kept)], "that do not hold dBm")
    names, starts = [ids[column] for column in np.flatnonzero(kept)], np.append(0, np.cumsum(sizes.array()))
    return Survey.build(values.settle(value.array()), names, starts, landmark.array(), value.array())


def note_columns(values: Values, names: list[str], why: str) -> None:
    """Count columns that were not taken for landmarks, by name."""
    values.dropped[f"columns {why} ({', '.join(names[:12])}{', ...' * (len(names) > 12)})"] += len(names)

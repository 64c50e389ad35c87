"""Units of readings, and what to say when a wrong one was declared."""

from __future__ import annotations

from ..models import SIGNALS, Signal
from ..models.signal import Unit


def units_of(signal: Signal) -> dict[str, Unit]:
    """The units that a signal's readings may come in, its own first."""
    return {signal.unit: Unit(), **signal.other_units}


def signals_in(unit: str) -> list[str]:
    """The names of the signals whose readings may come in a unit."""
    return [name for name, signal in SIGNALS.items() if unit in units_of(signal)]


def unit_advice(signal: Signal, example: float) -> str:
    """What to tell a user whose values are mostly in another unit, like this one."""
    unit, fault = signal.likely_unit(example)
    return f"values such as {example:g} are {fault}; set unit: {unit}"


UNITS = tuple(dict.fromkeys(unit for signal in SIGNALS.values() for unit in units_of(signal)))

"""The columns of a long table that say which sensor took a row, and what it measured."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...errors import InputError
from ...limits import MAX_ID_BYTES, MAX_SENSORS
from ...models import SIGNALS
from ...sources.units import signals_in
from ...survey import Sensor
from ..values import CODES, Growing, Values, note_columns
from .blocks import Block, Labels
from .columns import SIGNAL_OF_NAME
from .layout import Table

NAMES = list(SIGNALS)
SPELLINGS = {text: NAMES.index(name) for text, name in (SIGNAL_OF_NAME | {name: name for name in NAMES}).items()}


class SensorColumns:
    """Reads the values of each row by its own signal. Either column may be absent, or mean something else."""

    def __init__(self, table: Table, values: Values) -> None:
        self._values, self._sensor, self._signal = values, table.find("sensor"), table.find("signal")
        if self._signal and table.holds_numbers(self._signal):  # a strength
            self._signal = None
        self.columns = [column for column in (self._sensor, self._signal) if column]
        self._names, self._texts = Labels(counts=True), Labels()
        self._kept = Growing(np.int32)  # of each reading, its name's number from 1 and its signal's, as two digits
        self._rows: Ints = np.empty(0, np.int32)
        self._says_signal = False

    def readings(self, block: Block, raw: Floats) -> Floats:
        """A block's values (N,), each in the unit of its signal, with NaN for what is no reading."""
        values = self._values
        if not self.columns:
            return values.readings(raw)
        signal, read = self._signals(block), np.full(len(raw), np.nan)
        if (unsaid := (signal < 0) & ~np.isnan(raw)).any():
            read[unsaid], signal[unsaid] = values.readings(raw[unsaid]), NAMES.index(values.settle(raw[unsaid]))
        for number in np.unique(signal[(signal >= 0) & ~unsaid]).tolist():
            name, rows = NAMES[number], (signal == number) & ~unsaid
            unit = values.unit if values.unit and name in (signals_in(values.unit) or [name]) else None
            read[rows] = replace(values, signal=name, unit=unit).readings(raw[rows])
        name_number: Any = block.labels(self._sensor, self._names) + 1 if self._sensor else 0
        if self._sensor and not self._says_signal:
            self._refuse_another_signal(block, name_number, raw, read)
        self._rows = name_number * len(NAMES) + signal
        return read

    def keep(self, rows: Bools) -> None:
        """Note the sensors of those rows of the last block that become readings."""
        if self.columns:
            self._kept.add(self._rows[rows])

    def sensors(self, landmark: Ints, value: Floats) -> tuple[list[Sensor], Ints]:
        """The sensors, and the one (R,) of each reading that was kept."""
        values, code = self._values, self._kept.array()
        if self._signal and self._texts.index and not self._says_signal:
            note_columns(values, [self._signal.name], "that name no signal")
        if not len(code):
            signal = values.signal or (NAMES[0] if self._says_signal else values.settle(value))
            return [Sensor("", signal)], np.broadcast_to(np.int16(0), len(value))
        if self._sensor and not self._are_on_the_robot(code // len(NAMES), landmark):
            note_columns(values, [self._sensor.name], "that do not name sensors on the robot")
            code = code % len(NAMES)
        used, names = np.flatnonzero(np.bincount(code)), ["", *self._names.index]
        sensors = [Sensor(names[each // len(NAMES)], NAMES[each % len(NAMES)]) for each in used.tolist()]
        if values.unit and not {sensor.signal for sensor in sensors}.intersection(signals_in(values.unit)):
            replace(values, signal=sensors[0].signal).settle(value)
        if any(len(sensor.name.encode()) > MAX_ID_BYTES for sensor in sensors):
            raise InputError(f"{values.path}: a sensor's name is longer than {MAX_ID_BYTES} bytes; shorten it")
        return sensors, np.searchsorted(used, code).astype(np.int16)

    def _signals(self, block: Block) -> Ints:
        """(N,) each row's signal as a place in NAMES; -1 where it names none."""
        if not self._signal:
            return np.full(len(block), -1)
        text = block.labels(self._signal, self._texts)
        known = np.array([*(SPELLINGS.get(name.lower(), -2) for name in self._texts.index), -1])
        self._says_signal = bool((known >= 0).any())
        if self._says_signal and (known == -2).any():
            odd = list(self._texts.index)[int(np.argmax(known == -2))]
            problem = f"{odd[:40]!r} is no signal; use {', '.join(NAMES)}, or add --ignore-columns {self._signal.name}"
            block.refuse(known[text] == -2, problem)
            raise InputError(f"{block.table.path}: {problem}")
        return np.maximum(known[text], -1)

    def _refuse_another_signal(self, block: Block, name: Ints, raw: Floats, read: Floats) -> None:
        """A sensor of whose many different values none is a reading measures something else."""
        for number in np.setdiff1d(name, name[np.isfinite(read)]).tolist():
            if number and len(np.unique(own := raw[(name == number) & np.isfinite(raw)])) > len(CODES):
                raise InputError(
                    f"{block.table.path}: the values of sensor {list(self._names.index)[number - 1]}, such as "
                    f"{own[0]:g}, are no {self._values.signal}; add a column signal that says what each row measures"
                )

    def _are_on_the_robot(self, name: Ints, landmark: Ints) -> bool:
        """Not if they are too many, or if several each go with one landmark, as the names of fixed receivers do."""
        own = np.zeros(name.max() + 1, landmark.dtype)
        own[name] = landmark
        receivers = not self._says_signal and (own[name] == landmark).all() and len(np.unique(landmark)) > 2
        return len(self._names.index) <= MAX_SENSORS and not receivers

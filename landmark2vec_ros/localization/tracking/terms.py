"""The part of the state that follows the sensors: each one's gain and slope, and the errors that readings share."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats, Ints
from .bank import CORE, Bank


class Terms:
    """Hands out terms of prior variance one, each of which fades over some distance travelled."""

    def __init__(self) -> None:
        self.memory = [np.inf] * CORE  # m, for each term of the state
        self.errors: dict[int, int] = {}  # the term of each channel's correlated error, longest unused first
        self.calibration: dict[tuple[int, str], int] = {}

    def __len__(self) -> int:
        return len(self.memory)

    def kept(self, travel: float) -> Floats:
        """(D,) the share of each term that remains after travelling some metres."""
        return np.exp(-travel / np.array(self.memory))

    def of_calibration(self, bank: Bank, sensor: int, name: str, memory: float) -> int:
        """The term of a sensor's gain or slope."""
        if (sensor, name) not in self.calibration:
            self.calibration[sensor, name] = len(self)
            bank.renew([len(self)])
            self.memory.append(memory)
        return self.calibration[sensor, name]

    def of_errors(self, bank: Bank, channel: Ints, memory: Floats, room: int) -> Ints:
        """(M,) the terms of the channels' correlated errors. Past `room` of them, a new one displaces the oldest."""
        channels, terms, new = channel.tolist(), self.errors, []
        for each in channels:
            if each in terms:
                terms[each] = terms.pop(each)
        for index, each in enumerate(channels):
            if each not in terms:
                term = terms[each] = terms.pop(next(iter(terms))) if len(terms) >= room else len(self)
                self.memory[term : term + 1] = [memory[index]]
                new.append(term)
        if new:
            bank.renew(new)
        return np.array([terms[each] for each in channels])

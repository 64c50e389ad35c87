"""How one input of the collector is doing."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Status:
    """Counts and problems of a source, of the odometry or of the known poses."""

    name: str
    topic: str
    messages: int = 0
    readings: int = 0  # readings or poses that were taken
    received: float = math.nan  # s, when the last message came
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    refused: int = 0  # messages that did not fit the settings or were past a limit
    refusal: str = ""  # why the last of those was refused
    error: str = ""  # the same, until a good message comes
    notes: dict[str, str] = field(default_factory=dict)  # what is being worked around, by subject

    def arrive(self, received: float) -> None:
        """Count a message, good or not."""
        self.messages += 1
        self.received = received

    def refuse(self, error: Exception) -> None:
        self.refused += 1
        self.error = self.refusal = str(error)

    @property
    def unusable(self) -> bool:
        """Whether refusal is the rule, so that the little that passed is not to be trusted."""
        lost = self.refused + self.dropped.total()
        return 2 * self.refused > self.messages or (bool(self.error) and lost > self.readings)

    @property
    def losses(self) -> str:
        return ", ".join(f"{count} {reason}" for reason, count in self.dropped.items())

    @property
    def problem(self) -> str:
        """One line for diagnostics, empty if all is well."""
        if self.error:
            return self.error
        if not self.messages:
            return f"no message yet on {self.topic}"
        if self.dropped and not self.readings:
            return f"nothing usable so far: {self.losses}"
        return "; ".join(self.notes.values())

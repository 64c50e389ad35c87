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
    error: str = ""  # why the last message was refused; cleared by a good one
    notes: dict[str, str] = field(default_factory=dict)  # what is being worked around, by subject

    @property
    def problem(self) -> str:
        """One line for diagnostics, empty if all is well."""
        if not self.messages:
            return f"no message yet on {self.topic}"
        return self.error or "; ".join(self.notes.values())

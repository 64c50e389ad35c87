"""What a column's name says: its role, and the unit of its numbers."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ...models import SIGNALS
from ...sources import units

DEGREE = math.pi / 180
SIGNAL_OF_NAME = {column: name for name, signal in SIGNALS.items() for column in signal.column_names}
ROLES = {  # the names of each role, best first, in lower case and with only their letters and digits
    "t": ("t", "time", "timestamp", "stamp", "datetime", "date"),
    "scan": ("scan", "scanid", "scanno", "scannumber"),
    "landmark": ("landmark", "landmarkid", "bssid", "mac", "beacon", "anchor", "anchorid", "tag", "tagid", "ap", "id"),
    "value": ("value", *SIGNAL_OF_NAME),
    "bearing": ("bearing",),
    "x": ("x",),
    "y": ("y",),
    "z": ("z",),
    "yaw": ("yaw", "theta"),
    "sigma": ("sigma",),
}
KNOWN_NAMES = {name for names in ROLES.values() for name in names}
FACTORS = {  # to seconds, metres and radians
    "time": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "days": 86400.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9},
    "length": {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048},
    "angle": {"rad": 1.0, "radians": 1.0, "deg": DEGREE, "degrees": DEGREE, "°": DEGREE},
}
UNITS = {"db", "%"}.union(map(str.lower, units.UNITS), *FACTORS.values())
BRACKETED = re.compile(r"(.*\S)\s*[(\[](.+)[)\]]")
SUFFIXED = re.compile(r"(.*\S)[\s_/]+(\S+)")
METADATA = re.compile(  # names that say where, when or by whom a row was taken
    r"(gt|true|truth|ref|robot|odom|gps)?"
    r"((pos|position|pose|loc|location|coord|coordinate)[xyz]?|[xyzen](pos|position|coord|coordinate)?"
    r"|lat|latitude|lon|long|lng|longitude|alt|altitude|height|east|north|easting|northing|heading|yaw|theta|roll|pitch"
    r"|orientation|direction|relativeposition|floor|level|storey|building|room|space|scene|zone|area|site|point|rp"
    r"|user|phone|device|model|session|campaign|drive|run|label|class|index|row|seq|sample|sampletimes|note|notes"
    r"|comment|comments|speed|battery|temperature|ts|epoch|millis|secs|nsecs|frame|count|counter|step"
    r"|unnamed\d+)(id|no|number|name|index)?"
)


@dataclass(frozen=True)
class Column:
    """One column of a table."""

    index: int
    name: str  # as written
    key: str  # the name without case, punctuation or unit
    bare_name: str  # as written, without a unit
    unit: str = ""  # in lower case

    @classmethod
    def named(cls, index: int, name: str, unit: str = "") -> Column:
        """The column under a name such as `X`, `x (mm)` or `range_mm`, or under a name and a unit."""
        bare = name
        parts = BRACKETED.fullmatch(name) or SUFFIXED.fullmatch(name)
        if parts and (parts.re is BRACKETED or parts[2].lower() in UNITS):
            bare, unit = parts[1], parts[2].strip().lower()
        return cls(index, name, re.sub(r"[\W_]", "", bare.lower()), bare, unit)

    @property
    def is_metadata(self) -> bool:
        """Whether the name rules out a landmark."""
        if self.key in ROLES["landmark"] and self.unit:  # such as: beacon (kitchen)
            return False
        return not self.name or self.key in KNOWN_NAMES or METADATA.fullmatch(self.key) is not None


def unit_in(cell: str) -> str:
    """The unit in a cell of a row of units; empty if it names none."""
    unit = cell.strip("()[] ").lower()
    return unit if unit in UNITS else ""

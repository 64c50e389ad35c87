"""Settings, each defined once: the YAML, the command's options and the ROS descriptors derive from these."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from pkgutil import iter_modules
from typing import Any, TypeVar

from .errors import InputError
from .limits import MAX_MAP_LANDMARKS

# From the names of their files, as importing those takes numpy.
SIGNAL_NAMES = tuple(module.name for module in iter_modules([str(Path(__file__).with_name("models") / "signals")]))
DEFAULT_SIGNAL = "rss"
UNSET = math.nan  # of a number: derive it from the data

S = TypeVar("S", bound="Settings")


def setting(
    default: Any, description: str, *, choices: Sequence[Any] = (), low: float | None = None, high: float | None = None
) -> Any:
    """A field of a `Settings` class. Its type is that of its default: bool, int, float or str."""
    return field(default=default, metadata={"description": description, "choices": choices, "low": low, "high": high})


@dataclass(frozen=True)
class Settings:
    """A group of settings that checks its own types, choices and ranges."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            if "description" not in spec.metadata:
                continue
            value, kind = getattr(self, spec.name), type(spec.default)
            if kind is float and type(value) is int:
                object.__setattr__(self, spec.name, value := float(value))
            if not isinstance(value, kind):
                raise InputError(f"setting {spec.name} is {value!r}; give a value of type {kind.__name__}")
            choices, low, high = (spec.metadata[key] for key in ("choices", "low", "high"))
            if choices and value not in choices:
                raise InputError(f"setting {spec.name} is {value!r}; use one of {', '.join(map(str, choices))}")
            if low is not None and value < low:
                raise InputError(f"setting {spec.name} is {value!r}; it must be at least {low}")
            if high is not None and value > high:
                raise InputError(f"setting {spec.name} is {value!r}; it must be at most {high}")

    @classmethod
    def from_mapping(cls: type[S], values: Mapping[str, Any]) -> S:
        """Build from names and values, refusing a name that is not a setting."""
        names = [spec.name for spec in fields(cls)]
        for name in values:
            if name not in names:
                raise InputError(f"there is no setting {name!r}; the settings are {', '.join(names)}")
        return cls(**values)


@dataclass(frozen=True)
class TrainSettings(Settings):
    """How a map is made."""

    method: str = setting(
        "auto", "how to place the landmarks", choices=("auto", "landmark2vec", "wcl", "multilateration")
    )
    dim: int = setting(2, "dimensions that the robot moves in", choices=(2, 3))
    seed: int = setting(0, "seed of every random choice", low=0)
    frame_id: str = setting("", "frame of the anchors or known poses (default: the recorded one, or map)")
    landmark_height: float = setting(UNSET, "height of the landmarks above the robot's plane, m (default: fitted)")
    metric: str = setting(
        "auto", "which is right when ranges and odometry disagree in scale", choices=("auto", "ranges", "odometry")
    )
    gain: float = setting(UNSET, "RSS at 1 m in dBm, range offset in m, or size at 1 m (default: fitted)")
    exponent: float = setting(UNSET, "path-loss exponent (default: fitted)", low=0.5, high=8.0)
    noise: float = setting(UNSET, "noise of a reading, in dB, or m for ranges (default: fitted)", low=1e-6)
    n: int = setting(4, "Landmark2Vec: how many of a scan's strongest landmarks make a training pair", low=2)
    tau: float = setting(0.025, "Landmark2Vec: threshold of the stopping rule", low=0.0, high=1.0)
    validation_share: float = setting(0.2, "Landmark2Vec: share of the scans kept for validation", low=0.01, high=0.9)
    neural: bool = setting(False, "also train the neural localizer, which needs torch")
    hidden: int = setting(0, "neurons in its hidden layer; implies neural (default: from the bound)", low=0)


@dataclass(frozen=True)
class LocalizeSettings(Settings):
    """How readings become fixes."""

    method: str = setting("auto", "how to localize", choices=("auto", "wcl", "trilateration", "neural"))


@dataclass(frozen=True)
class SimulationSettings(Settings):
    """A made-up site, and one drive through it."""

    signal: str = setting(DEFAULT_SIGNAL, "what the robot measures", choices=SIGNAL_NAMES)
    mixed: bool = setting(False, "in place of one signal: UWB in one half, tags in the other and WiFi everywhere")
    layout: str = setting("random", "where the landmarks stand", choices=("random", "circle"))
    landmarks: int = setting(30, "number of landmarks", low=1, high=MAX_MAP_LANDMARKS)
    extent: float = setting(40.0, "side of the square site, m", low=1.0)
    height: float = setting(0.0, "height of the landmarks above the robot, m")
    gain_spread: float = setting(5.0, "RSS: gains differ by up to this much either way, dB", low=0.0)
    noise: float = setting(UNSET, "noise of a reading (default: 4 dB, 0.1 m, or 5 % of a size)", low=0.0)
    reach: float = setting(UNSET, "typical distance out to which a landmark is heard, m (default: any)", low=0.1)
    bearings: bool = setting(False, "whether readings have bearings")
    scans: int = setting(2000, "number of scans", low=1, high=10_000_000)
    rate: float = setting(5.0, "scans a second", low=0.01, high=10_000.0)
    speed: float = setting(1.5, "the robot's speed, m/s", low=0.0)
    seed: int = setting(0, "seed of the site", low=0)
    drive: int = setting(0, "seed of the drive: another number gives another drive through the same site", low=0)

"""Each measurement model once, for mapping, localizing, simulating and the Cramér-Rao bound."""

from importlib import import_module

from ..settings import SIGNAL_NAMES
from .model import SignalModel, robust_loss, robust_weight
from .motion import MotionModel
from .signal import Signal


def _load(name: str) -> Signal:
    contents = vars(import_module(f"{__name__}.signals.{name}")).values()
    [kind] = (kind for kind in contents if isinstance(kind, type) and vars(kind).get("name") == name)
    return kind()


SIGNALS = {signal.name: signal for signal in sorted(map(_load, SIGNAL_NAMES), key=lambda signal: signal.code)}

__all__ = ["SIGNALS", "MotionModel", "Signal", "SignalModel", "robust_loss", "robust_weight"]

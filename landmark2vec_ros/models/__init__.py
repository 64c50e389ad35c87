"""Each measurement model once, for mapping, localizing, simulating and the Cramér-Rao bound."""

from .model import SignalModel, robust_loss, robust_weight
from .motion import MotionModel
from .range import Range
from .rss import Rss
from .signal import Signal
from .size import Size

SIGNALS: dict[str, Signal] = {signal.name: signal for signal in (Rss(), Range(), Size())}

__all__ = ["SIGNALS", "MotionModel", "Signal", "SignalModel", "robust_loss", "robust_weight"]

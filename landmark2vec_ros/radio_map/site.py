"""Where a robot is presumed to be while the gain is unknown, and far away cannot be told from near and quiet."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..models import SignalModel

MARGIN = 0.1  # of the site's radius: the scale of how far it strays past the outermost landmarks


def needs_site(model: SignalModel) -> bool:
    """Whether the gain is so uncertain that a model's readings give no distances."""
    return not model.signal.metric and model.gain_sigma > model.noise


def bounds(landmarks: Floats) -> tuple[Floats, Floats, float]:
    """The corners (2,) of the landmarks' bounding box, and the scale of how far a robot strays past it, m."""
    low, high = landmarks[:, :2].min(axis=0), landmarks[:, :2].max(axis=0)
    return low, high, MARGIN * float(np.hypot(*(high - low))) / 2 + 1.0


def outside(landmarks: Floats, positions: Floats) -> tuple[Floats, float]:
    """How far (N, 2) positions (N, 2 or 3) lie past the `bounds`, and the scale of that, m."""
    low, high, scale = bounds(landmarks)
    return positions[:, :2] - positions[:, :2].clip(low, high), scale

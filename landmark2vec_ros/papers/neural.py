"""The neural localizer at run time: `localizer.onnx`, run by onnxruntime."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..landmark_map import LandmarkMap
from ..localization.batch import Batch
from ..networks import open_session

NETWORK = "localizer"
INPUT, OUTPUT = "measurement", "position"


class NeuralLocalizer:
    """Maps `measurement` (N, L) float32, the first layer's with NaN for unheard, to `position` (N, dim)."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        if NETWORK not in landmark_map.networks:
            raise InputError(f"the map has no {NETWORK}.onnx; train it with --neural, or use another method")
        self._session = open_session(landmark_map.networks[NETWORK])
        self._count = len(landmark_map.layers[0].rows)

    def __call__(self, batch: Batch) -> Floats:
        """(B, D) positions."""
        measurement = np.full((len(batch.value), self._count), np.nan, dtype=np.float32)
        np.put_along_axis(measurement, batch.landmark, batch.value, axis=1)
        return self._session.run([OUTPUT], {INPUT: measurement})[0]

"""Which sensors have been heard lately, and what follows for the others."""

from __future__ import annotations

import numpy as np

from ...arrays import Floats
from ..batch import Batch
from ..by_model import ANTENNAS_APART
from ..layers import Layers
from .bank import POSE, YAW, Bank
from .monitor import Innovations

LATELY = 2.0  # s
COARSE = 4.0  # times the resolution of the finest sensor heard lately


class Sensors:
    """Keeps a coarse sensor from judging a pose that a fine one gives, and knows where the fine ones sit."""

    def __init__(self, layers: Layers) -> None:
        self._resolution, self._landmarks = layers.resolution.tolist(), len(layers.map.ids)
        self._last: dict[tuple[int, int, complex], float] = {}  # when each sensor, layer and mount was heard
        self._voting: list[int] = []
        self.fine = [True] * len(self._resolution)  # by layer
        self.show_heading = False  # by bearings, or by antennas apart
        self.pivot = 0j  # the mean mount
        self.reach = 0.0  # its squared length

    def worth_using(self, batch: Batch, t: float, bank: Bank | None) -> Batch | None:
        """The readings, without those of coarse sensors that could add little to a bank that a fine one holds."""
        columns = batch.link // self._landmarks, batch.layer, batch.mount[:, 0] + 1j * batch.mount[:, 1]
        self._last.update(dict.fromkeys(zip(*(column.tolist() for column in columns), strict=True), t))
        self._last = {source: then for source, then in self._last.items() if abs(t - then) < LATELY}
        limit = COARSE * min(self._resolution[layer] for _, layer, _ in self._last)
        self.fine = [each <= limit for each in self._resolution]
        self._voting = [sensor for sensor, layer, _ in self._last if self.fine[layer]]
        mounts = [mount for _, layer, mount in self._last if self.fine[layer]]
        self.pivot = sum(mounts) / len(mounts)
        self.reach, apart = abs(self.pivot) ** 2, max(abs(mount - mounts[0]) for mount in mounts) > ANTENNAS_APART
        self.show_heading = apart or bool(np.isfinite(batch.bearing).any())
        if bank is None or len(self._voting) == len(self._last):
            return batch
        limit = max(limit, COARSE * bank.moments(POSE)[1][:YAW, :YAW].trace() ** 0.5)
        used = np.array(self._resolution)[batch.layer] <= limit
        return batch[used] if used.any() else None

    def votes(self, found: list[Innovations]) -> Innovations | None:
        """The innovations of the fine sensors, as one."""
        if len(found) == 1 and len(self._voting) == len(self._last):
            return found[0]
        fine = [(each, np.isin(each.channel // (2 * self._landmarks), self._voting)) for each in found]
        fine = [(each, own) for each, own in fine if own.any()]
        if not fine:
            return None
        channel = np.concatenate([each.channel[own] for each, own in fine])
        whitened: Floats = np.concatenate([each.whitened[own] for each, own in fine])
        miss = np.concatenate([(0 * each.whitened if each.miss is None else each.miss)[own] for each, own in fine])
        return Innovations(channel, whitened, float(np.mean([each.log_odds for each, _ in fine])), miss=miss)

"""Weighted centroid localization: equation 3 of the Landmark2Vec paper."""

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..localization.batch import Batch


def weighted_centroid(landmark_map: LandmarkMap, batch: Batch) -> Floats:
    """(B, D) the mean of the heard landmarks' positions, each weighted by its strength."""
    weight = landmark_map.model.signal.strength(batch.value) * batch.shares(landmark_map.device)
    positions = landmark_map.positions[batch.landmark, : landmark_map.dim]
    return (weight[:, None] @ positions)[:, 0] / weight.sum(axis=1, keepdims=True)

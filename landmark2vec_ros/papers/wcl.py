"""Weighted centroid localization: equation 3 of the Landmark2Vec paper."""

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..localization.batch import Batch


def weighted_centroid(landmark_map: LandmarkMap, batch: Batch) -> Floats:
    """(B, D) the mean of the positions of the landmarks that one layer heard, each weighted by its strength."""
    weight = landmark_map.layers[batch.layer[0, 0]].model.signal.strength(batch.value) * batch.shares()
    positions = landmark_map.positions[batch.row, : landmark_map.dim]
    return (weight[:, None] @ positions)[:, 0] / weight.sum(axis=1, keepdims=True)

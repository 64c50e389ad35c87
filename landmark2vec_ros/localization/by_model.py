"""Single fixes from the signal model: from a map and its uncertainty to spheres, and back to the base."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from ..landmark_map import LandmarkMap
from .batch import Batch, Located
from .lever_arm import at_base, without_heading
from .trilateration import Spheres, trilaterate

ANTENNAS_APART = 0.05  # m, along either axis; nearer ones are one


def shows_heading(batch: Batch) -> Bools:
    """(B,) whether scans have bearings or antennas apart, and more to them than it takes to find the heading."""
    bearings = np.isfinite(batch.bearing).sum(axis=1)
    if batch.value.shape[1] < 3:
        return bearings > 1
    return (bearings > 0) | (batch.mount.any() and np.ptp(batch.mount[..., :2], axis=1).max(axis=1) > ANTENNAS_APART)


def by_model(landmark_map: LandmarkMap, batch: Batch, heading: bool, departure: Floats | float = 0.0) -> Located:
    """Poses (B, D + 1) from levelled readings of one signal; with a `heading` from bearings and lever arms if asked.

    `departure` (B, N) is how far above the model each level lies. A reading's noise includes its landmark's own error.
    """
    dim, signal = landmark_map.dim, landmark_map.layers[batch.layer[0, 0]].model.signal
    level, misplaced = signal.level(batch.value) - departure, landmark_map.sigma[batch.row] ** 2 / dim
    falloff, scale, skew, by_gain, bearing_noise, widening, radius = np.empty((7, *level.shape))
    for number, own in batch.by_layer():
        layer, landmark = landmark_map.layers[number], batch.landmark[own]
        model, slope = layer.model, layer.model.slope[landmark]
        falloff[own] = (level[own] - model.gain[landmark]) / slope
        radius[own] = np.maximum(signal.distance(falloff[own]), 0.0)
        if model.depth:
            radius[own] /= model.foreshortening(batch.bearing[own])
            falloff[own] = signal.falloff(radius[own])
        scale[own], by_gain[own] = model.spread(radius[own]) / slope, model.gain_sigma / slope
        skew[own], bearing_noise[own], widening[own] = model.skew, model.bearing_noise, layer.radio_map.model_widening
    scale = np.sqrt(scale**2 + misplaced * signal.falloff_gradient(radius) ** 2)
    centre, share = landmark_map.positions.T[:, batch.row], batch.shares()
    centre[2] -= batch.mount[..., 2]
    height = centre[2] if dim == 2 else np.zeros(level.shape)
    spheres = Spheres(signal, centre[:dim].transpose(1, 0, 2), height, falloff, scale, share, skew)
    weight = share / scale**2
    weight /= weight.sum(axis=1, keepdims=True)
    pivot = (weight[:, None] @ batch.mount[..., :2])[:, 0]  # the point on the base that the readings fix best
    if (by_gain > scale).any():
        spheres = replace(spheres, by_gain=by_gain)
    if heading:
        spheres = replace(spheres, mount=batch.mount[..., :2] - pivot[:, None])
        if np.isfinite(batch.bearing).any():
            scale = np.sqrt(bearing_noise**2 + misplaced / (radius**2 + 1e-6))
            spheres = replace(spheres, bearing=batch.bearing, bearing_scale=scale, lean=batch.lean)
    found = trilaterate(spheres)
    found = Located(found.position, (weight * widening).sum(axis=1)[:, None, None] * found.covariance)
    return at_base(found if heading else without_heading(found), pivot)


def with_departures(landmark_map: LandmarkMap, batch: Batch, heading: bool) -> Located:
    """Solve, look up the radio maps' departures from the model at that position, and solve again without them."""
    found, departure = by_model(landmark_map, batch, heading), np.zeros(batch.value.shape)
    for number, own in batch.by_layer():
        if cells := landmark_map.layers[number].radio_map.cells:
            landmark = np.where(batch.layer == number, batch.landmark, 0)
            departure[own] = cells.at(landmark, np.nan_to_num(found.position[:, :-1]))[own]
    return by_model(landmark_map, batch, heading, departure) if departure.any() else found

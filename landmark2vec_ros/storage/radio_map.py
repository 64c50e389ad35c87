"""A radio map as the named arrays of `arrays.npz`, and the migration of those that maps of format 1 hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..landmark_map import LandmarkMap
from ..radio_map.kriging import RARELY, model_levels
from ..radio_map.model import ALWAYS, Calibration, Cells, RadioMap

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

PARTS: dict[str, Any] = {"cells": Cells, "calibration": Calibration}  # optional; an array's name starts with its part's


def to_arrays(radio_map: RadioMap) -> Arrays:
    arrays = _columns(radio_map, "")
    for name in PARTS:
        if (part := getattr(radio_map, name)) is not None:
            arrays |= _columns(part, f"{name}_")
    return arrays


def from_arrays(arrays: Arrays) -> RadioMap:
    stored = [name for name in PARTS if any(key.startswith(name) for key in arrays)]
    parts = {name: PARTS[name](**_values(PARTS[name], arrays, f"{name}_")) for name in stored}
    return RadioMap(**_values(RadioMap, arrays, ""), **parts)


def from_format_1(arrays: Arrays, landmark_map: LandmarkMap) -> RadioMap:
    """The radio map that says what a map's cells, field and scalars of format 1 did. Every group was optional."""
    radio_map = RadioMap(path_sigma=float(arrays.get("path_sigma", np.inf)))
    radio_map = replace(radio_map, model_widening=float(arrays.get("widening_trilateration", 1.0)))
    if "hearing_level" in arrays:
        radio_map = replace(radio_map, hearing_level=arrays["hearing_level"], hearing_chance=arrays["hearing_chance"])
    field = _field_as_cells(arrays, landmark_map, radio_map) if "field_departure" in arrays else None
    if "cell_position" not in arrays:
        return replace(radio_map, cells=field)
    calibration = Calibration(**_values(Calibration, arrays, "likelihood_"))
    widening = calibration.widening * float(arrays.get("widening_auto", 1.0))
    usual_misfit = calibration.usual_misfit / 2  # the other half was for hearing rare landmarks, and for added noise
    calibration = replace(calibration, widening=widening, usual_misfit=usual_misfit)
    return replace(radio_map, cells=_cells(arrays, landmark_map, radio_map, field), calibration=calibration)


def _field_as_cells(arrays: Arrays, landmark_map: LandmarkMap, radio_map: RadioMap) -> Cells:
    """A cell for each node of the field's grid."""
    unexplained, spacing = arrays["field_variance"], float(arrays["field_step"])
    position = arrays["field_origin"] + spacing * np.indices(unexplained.shape).reshape(unexplained.ndim, -1).T
    departure = np.ascontiguousarray(arrays["field_departure"].reshape(len(position), -1).T)
    heard = np.rint(ALWAYS * radio_map.chance_at(_levels(landmark_map, position))).astype(np.uint8)
    zeros = np.zeros(len(position))
    return Cells(position, 0.0, spacing, zeros > 0, zeros, zeros, 1 - float(unexplained.min()), departure, heard)


def _cells(arrays: Arrays, landmark_map: LandmarkMap, radio_map: RadioMap, field: Cells | None) -> Cells:
    """The cells held half decibels over the floor, and no level for a rarely heard landmark: the field gives that."""
    position, surveyed, heard = arrays["cell_position"], arrays["cell_surveyed"], arrays["cell_heard"]
    departure = (
        arrays["cell_level"] / np.float32(2) + float(arrays["likelihood_floor"]) - _levels(landmark_map, position)
    )
    fallback = field.departure[:, field.tree.query(position)[1]] if field else 0.0
    departure = np.where(heard < ALWAYS * RARELY * radio_map.hearing_chance.max(), fallback, departure)
    spacing = float(np.linalg.norm(np.subtract(*position[~surveyed][:2])))
    log_prior = arrays["cell_log_prior"] + float(arrays["likelihood_favour"]) * surveyed
    columns = (
        surveyed,
        log_prior,
        arrays["cell_doubt"],
        field.explained if field else 0.0,
        departure.astype(np.float16, order="C"),
        heard,
    )
    return Cells(position, 0.0, spacing, *columns)


def _levels(landmark_map: LandmarkMap, position: Floats) -> Floats:
    """(L, C) the signal model's levels at positions (C, D)."""
    return np.ascontiguousarray(model_levels(landmark_map, np.pad(position, ((0, 0), (0, 3 - position.shape[1])))).T)


def _columns(part: Any, prefix: str) -> dict[str, NDArray[Any]]:
    return {prefix + spec.name: np.asarray(getattr(part, spec.name)) for spec in fields(part) if spec.name not in PARTS}


def _values(kind: Any, arrays: Arrays, prefix: str) -> dict[str, Any]:
    stored = {spec.name: arrays[prefix + spec.name] for spec in fields(kind) if spec.name not in PARTS}
    return {name: array if array.ndim else float(array) for name, array in stored.items()}

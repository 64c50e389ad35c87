"""The map folder: a `LandmarkMap` as YAML, CSV, ONNX and plain arrays."""

from __future__ import annotations

import csv
import hashlib
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..arrays import Floats
from ..errors import InputError
from ..landmark_map import LandmarkMap, Layer, Quality
from ..models import SIGNALS, MotionModel, SignalModel
from ..networks import open_session
from ..radio_map.model import RadioMap
from ..survey import Sensor
from . import atomic
from .csv_text import unescape, write_columns
from .outputs import MAP_FILES, check_writable, refuse_overwrite
from .radio_map import from_arrays, from_format_1, to_arrays
from .trajectory import parse_trajectory, trajectory_table

FORMAT_VERSION = 2
DESCRIPTION, LANDMARKS, POSITIONS, _, ARRAYS, TRAJECTORY, REPORT = MAP_FILES
CLAIMS = {"dim": int, "frame_id": str, "scale_known": bool, "handedness_known": bool}
MOUNTS = ("mount", "stated")
UNCHECKED_SCALE = 0.02  # relative error of the metres of a map of format 1, beyond any that it measured
ONE_HOT_ROWS = 256  # run through the network at a time


def check_map_output(path: str | Path, inputs: Sequence[str | Path | None] = ()) -> None:
    """Refuse a place where writing a map would fail, or would replace an input or anything but a map."""
    folder = Path(path)
    check_writable(folder)
    if folder.exists() and not is_map(folder) and {entry.name for entry in folder.iterdir()} - {atomic.STAGING}:
        raise InputError(f"{folder} holds files but no map; give -o a new folder or an earlier map")
    refuse_overwrite((folder / name for name in MAP_FILES), inputs)


def is_map(path: str | Path) -> bool:
    """Whether a folder holds a map, sound or not."""
    return atomic.current(Path(path), DESCRIPTION).is_file()


def write_map(path: str | Path, landmark_map: LandmarkMap, report: str | None = None) -> None:
    """Save a map, whole or not at all, in a new folder or over an earlier map. Other files in that folder stay."""
    folder = Path(path)
    check_map_output(folder)
    files = {f"{name}.onnx": network for name, network in landmark_map.networks.items()}
    files |= {LANDMARKS: _landmark_table(landmark_map), ARRAYS: _archive(_radio_arrays(landmark_map))}
    if landmark_map.trajectory is not None:
        files[TRAJECTORY] = trajectory_table(landmark_map.trajectory)
    if report is not None:
        files[REPORT] = report.encode()
    description = {
        "format_version": FORMAT_VERSION,
        "signal": landmark_map.signals[0],
        **{name: getattr(landmark_map, name) for name in CLAIMS},
        "scale_sigma": landmark_map.scale_sigma,
        "sensors": [
            {
                **layer.sensor._asdict(),
                **{name: getattr(layer, name) for name in MOUNTS},
                "model": _scalars(layer.model),
            }
            for layer in landmark_map.layers
        ],
        "motion": _scalars(landmark_map.motion),
        "settings": dict(landmark_map.settings),
        "quality": asdict(landmark_map.quality),
        "files": {name: _digest(name, content) for name, content in sorted(files.items())},
        "landmark_count": len(landmark_map.ids),  # last, so that a file cut short lacks it
    }
    files[DESCRIPTION] = yaml.safe_dump(_plain(description), sort_keys=False, allow_unicode=True, width=120).encode()
    folder.mkdir(parents=True, exist_ok=True)
    with atomic.locked(folder, writing=True):
        obsolete = _written_earlier(folder) - set(files)
        atomic.replace_files(folder, files)
        for name in obsolete:
            (folder / name).unlink()


def read_map(path: str | Path) -> LandmarkMap:
    """Load a map folder, refusing one that is damaged, edited or newer than this program."""
    folder = Path(path)
    if not is_map(folder):
        raise InputError(f"{folder} is not a map folder, as it has no {DESCRIPTION}; make one with landmark2vec train")
    try:
        with atomic.locked(folder, writing=False):
            description = _read_description(folder)
            listed = description["files"].items()
            files = {name: _read_checked(folder, name, digest) for name, digest in listed if name != REPORT}
        return _assemble(description, files)
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{folder / DESCRIPTION} is damaged ({cause}); restore it or train again") from error


def _read_description(folder: Path) -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    description = yaml.load(atomic.current(folder, DESCRIPTION).read_bytes(), loader)
    if not isinstance(description, dict):
        raise ValueError("it holds no settings")
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} is a map of format {description['format_version']}, newer than this program's "
            f"{FORMAT_VERSION}; upgrade landmark2vec_ros or train again"
        )
    return description


def _read_checked(folder: Path, name: str, digest: str) -> bytes:
    file = atomic.current(folder, Path(name).name)
    if not file.is_file():
        raise InputError(f"{file} is missing from the map; restore it or train again")
    content = file.read_bytes()
    if _digest(name, content) == digest:
        return content
    if name == LANDMARKS:
        raise InputError(f"{file} was edited, and no longer fits {POSITIONS}; to set positions, train with --anchors")
    raise InputError(f"{file} is damaged or belongs to another map; restore it or train again")


def _written_earlier(folder: Path) -> set[str]:
    """The files that the folder's present map lists, and that are still as it wrote them."""
    try:
        listed = _read_description(folder)["files"]
        return {
            file.name
            for file in folder.iterdir()
            if file.name in listed and _digest(file.name, file.read_bytes()) == listed[file.name]
        }
    except (OSError, InputError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return set()


def _assemble(description: Mapping[str, Any], files: Mapping[str, bytes]) -> LandmarkMap:
    for name, kind in CLAIMS.items():
        if not isinstance(description[name], kind):
            raise ValueError(f"{name} is not of type {kind.__name__}")
    old = description["format_version"] == 1
    header, *rows = csv.reader(io.StringIO(files[LANDMARKS].decode(), newline=""))
    table = dict(zip(header, zip(*rows, strict=True), strict=True))
    ids = tuple(map(unescape, table["landmark"]))
    index = {cell: row for row, cell in enumerate(table["landmark"])}
    z, sigma = _numbers(table["z"]), _numbers(table["sigma"])
    unnamed = {"name": "", "signal": description["signal"], "model": description.get("model")}
    sensors = [unnamed] if old else description["sensors"]
    positions = _network_positions(files[POSITIONS], len(ids))
    if positions.shape != (description["landmark_count"], description["dim"]):
        raise ValueError(f"landmark_count or dim is not that of {POSITIONS}")
    with np.load(io.BytesIO(files[ARRAYS]), allow_pickle=False) as archive:
        arrays = dict(archive)
    landmark_map = LandmarkMap(
        ids=ids,
        positions=np.column_stack([positions, z])[:, :3],
        sigma=sigma,
        device=np.array([index[cell] for cell in table["device"]]),
        layers=tuple(_layer(sensor, table, len(sensors)) for sensor in sensors),
        motion=MotionModel(**_checked_scalars(description["motion"])),
        trajectory=parse_trajectory(files[TRAJECTORY]) if TRAJECTORY in files else None,
        settings=description["settings"],
        quality=Quality(**description["quality"]),
        networks={name.removesuffix(".onnx"): content for name, content in files.items() if name.endswith(".onnx")},
        **{name: description[name] for name in CLAIMS},
    )
    if old:
        return replace(
            landmark_map.with_layer(radio_map=from_format_1(arrays, landmark_map)),
            scale_sigma=_scale_sigma(landmark_map),
        )
    layers = []
    for number, layer in enumerate(landmark_map.layers):
        own = {key.removeprefix(f"{number}_"): array for key, array in arrays.items() if key.startswith(f"{number}_")}
        layers.append(replace(layer, radio_map=from_arrays(own)))
    return replace(landmark_map, layers=tuple(layers), scale_sigma=float(description["scale_sigma"]))


def _layer(entry: Mapping[str, Any], table: Mapping[str, Sequence[str]], count: int) -> Layer:
    """That of one of `count` entries under `sensors`, as yet with no radio map."""
    sensor = Sensor(str(entry["name"]), entry["signal"])
    gain, slope = (_numbers(table[name]) for name in _term_columns(sensor, count))
    rows = np.flatnonzero(np.isfinite(gain))
    mounts = (np.array(entry.get(name, [0] * 6), dtype=float).reshape(6) for name in MOUNTS)
    model = SignalModel(SIGNALS[sensor.signal], gain[rows], slope[rows], **_checked_scalars(entry["model"]))
    return Layer(sensor, rows, model, RadioMap(), *mounts)


def _term_columns(sensor: Sensor, count: int) -> list[str]:
    """The columns of a sensor's gains and slopes, on a map with `count` sensors."""
    suffix = f".{sensor.signal}.{sensor.name}".removesuffix("." * (not sensor.name)) * (count > 1)
    return [name + suffix for name in SIGNALS[sensor.signal].term_names]


def _numbers(cells: Sequence[str]) -> Floats:
    return np.array([float(cell or "nan") for cell in cells])


def _radio_arrays(landmark_map: LandmarkMap) -> dict[str, Any]:
    """Those of every layer, each name after the layer's number."""
    arrays = (to_arrays(layer.radio_map) for layer in landmark_map.layers)
    return {f"{number}_{name}": array for number, own in enumerate(arrays) for name, array in own.items()}


def _scale_sigma(old: LandmarkMap) -> float:
    """That of a map of format 1. Where ranges and odometry disagreed in scale, either may have been right."""
    disagreement = old.quality.figures.get("range_to_odometry_scale", 1.0) - 1
    return math.hypot(UNCHECKED_SCALE, disagreement) if old.scale_known else 1.0


def _network_positions(network: bytes, count: int) -> Floats:
    """(L, dim) positions: what the network gives for each one-hot landmark."""
    session = open_session(network)
    starts = range(0, count, ONE_HOT_ROWS)
    blocks = (np.eye(min(ONE_HOT_ROWS, count - first), count, first, np.float32) for first in starts)
    return np.concatenate([session.run(["position"], {"landmark": block})[0] for block in blocks])


def _landmark_table(landmark_map: LandmarkMap) -> bytes:
    ids, terms = np.array(landmark_map.ids, dtype=object), dict[str, Floats]()
    for layer in landmark_map.layers:
        own = np.full((2, len(ids)), np.nan)
        own[:, layer.rows] = layer.model.gain, layer.model.slope
        terms.update(zip(_term_columns(layer.sensor, len(landmark_map.layers)), own, strict=True))
    columns = {
        "landmark": ids,
        **dict(zip("xyz", landmark_map.positions.T, strict=True)),
        "sigma": landmark_map.sigma,
        **terms,
        "device": ids[landmark_map.device],
    }
    text = io.StringIO(newline="")
    write_columns(text, columns)
    return text.getvalue().encode()


def _archive(arrays: Mapping[str, Any]) -> bytes:
    if any(np.asarray(array).dtype.hasobject for array in arrays.values()):
        raise TypeError("a map's arrays hold numbers or text, never objects")
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def _scalars(model: SignalModel | MotionModel) -> dict[str, Any]:
    values = {spec.name: getattr(model, spec.name) for spec in fields(model)}
    return {name: value for name, value in values.items() if name not in ("signal", "gain", "slope")}


def _checked_scalars(values: Mapping[str, Any]) -> Mapping[str, Any]:
    for name, value in values.items():
        if not isinstance(value, int | float):
            raise ValueError(f"{name} is not a number")
    return values


def _plain(value: Any) -> Any:
    """The value with numpy's types, at any depth, turned into Python's."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _digest(name: str, content: bytes) -> str:
    """SHA-256, which for a table ignores the line ends that version control may change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if name == LANDMARKS else content).hexdigest()

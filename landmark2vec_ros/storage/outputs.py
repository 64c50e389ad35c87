"""Checks, before any long work, that an output can be written and will destroy no input."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import InputError

MAP_FILES = (
    "landmark_map.yaml",
    "landmarks.csv",
    "landmark2vec.onnx",
    "localizer.onnx",
    "arrays.npz",
    "trajectory.csv",
    "report.html",
)
RECORDINGS = (".db", ".db3", ".mcap", ".bag", ".npy")
FIXES_START = rb"t,scan,x,y,z,yaw,cov_xx,cov_xy,cov_yy,[\w,]+,status[\w,]*\r?\n|# landmark2vec fixes"
TRAJECTORY_START = rb"input,t,scan,x,y,z,yaw,floor,sigma\n|# landmark2vec trajectory"
EVALUATION_START = rb"<!doctype html>\n.*<title>Landmark map against the truth</title>"


def check_writable(path: Path) -> None:
    """Refuse a folder that cannot be made or written into."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file where a folder is needed; give -o another place")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not writable; give -o another place")


def refuse_overwrite(outputs: Iterable[Path], inputs: Sequence[str | Path | None]) -> None:
    """Refuse outputs that are one of the inputs, by whatever name or link."""
    for output in filter(Path.exists, outputs):
        for path in filter(None, inputs):
            if Path(path).exists() and output.samefile(path):
                raise InputError(f"writing {output} would destroy the input {path}; give -o another place")


def check_file_output(path: str | Path, inputs: Sequence[str | Path | None], own_start: bytes) -> None:
    """Refuse a place for a text file that is a folder, an input, a recording, or a part of an input map or bag.

    A file with anything in it is refused too, unless it begins like an earlier output: with the pattern `own_start`.
    """
    output = Path(path)
    if output.is_dir():
        raise InputError(f"{output} is a folder; give -o the name of a file")
    if output.is_file() or not output.exists():
        check_writable(output.parent)
    folders = [Path(folder) for folder in inputs if folder and Path(folder).is_dir()]
    parts = [folder / name for folder in folders for name in (*MAP_FILES, "metadata.yaml")]
    refuse_overwrite([output], [*inputs, *parts])
    if output.name in MAP_FILES and output.with_name(MAP_FILES[0]).exists():
        raise InputError(f"{output} is a part of a map; give -o another name")
    if output.suffix.lower() in RECORDINGS:
        raise InputError(f"{output} is named like a recording, and this output is text; give -o another ending")
    if output.is_file():
        with output.open("rb") as file:
            start = file.read(1024)
        if start and not re.match(own_start, start):
            raise InputError(f"{output} exists and is not an earlier output of this kind; give -o another name")

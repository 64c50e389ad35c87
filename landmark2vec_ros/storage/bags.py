"""What counts as a bag, and which storage files make it up."""

from __future__ import annotations

import re
from pathlib import Path

ROS1_SUFFIXES = (".bag", ".bag.active")
SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", *ROS1_SUFFIXES)
METADATA = "metadata.yaml"


def is_bag(path: Path | str) -> bool:
    """Whether a path is a bag's folder, its metadata or one of its storage files."""
    path = Path(path)
    if path.is_dir():
        return (path / METADATA).is_file() or bool(storage_files(path))
    return path.name == METADATA or path.name.endswith(SUFFIXES)


def storage_files(path: Path) -> list[Path]:
    """The files of a bag in the order of their numbers, whether or not its metadata lists them."""
    if not path.is_dir():
        return [path]
    files = {file for file in path.iterdir() if file.name.endswith(SUFFIXES)}
    # A file lies beside its compressed copy if a player has unpacked it, or the recorder was stopped packing it.
    files -= {file for file in files if file.suffix == ".zstd" and file.with_suffix("") in files}
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))

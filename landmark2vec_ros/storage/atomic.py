"""Files, and sets of files, that appear whole or not at all."""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

STAGING = ".landmark2vec-staging"  # a set being written, which counts for nothing
INCOMING = ".landmark2vec-incoming"  # a whole set on its way into the folder, which counts already


@contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """A text file that takes the place of `path` once it has been written without an error."""
    if path.exists() and not path.is_file():  # a pipe or a terminal cannot be replaced
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, *, writing: bool) -> Iterator[None]:
    """Keep writers out of a folder, and when writing, readers too. The lock ends with its process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def current(folder: Path, name: str) -> Path:
    """Where a file of the folder's set is, even if `replace_files` was cut short."""
    waiting = folder / INCOMING / name
    return waiting if waiting.exists() else folder / name


def replace_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put files into a folder as one step, as seen through `current`. Other files there are not touched."""
    _move_in(folder)
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        for name, content in files.items():
            (staging / name).write_bytes(content)
            _flush(staging / name)
        _flush(staging)
        staging.rename(folder / INCOMING)  # the one step
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _flush(folder)
    _move_in(folder)


def _move_in(folder: Path) -> None:
    incoming = folder / INCOMING
    if incoming.is_dir():
        for file in sorted(incoming.iterdir()):
            file.replace(folder / file.name)
        _flush(folder)
        incoming.rmdir()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

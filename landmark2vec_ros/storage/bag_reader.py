"""Streaming the messages of an MCAP, SQLite or ROS 1 bag, with no ROS installed.

The storage files are opened one by one and the metadata only says what to expect, so that a bag whose metadata is
missing, old or wrong still gives all that it holds.
"""

from __future__ import annotations

import importlib
import math
import shutil
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection

from ..errors import InputError
from .bags import METADATA, ROS1_SUFFIXES, storage_files
from .definitions import Definitions

zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
REMEDIES = {".mcap": "mcap recover", ".db3": "sqlite3's .recover, then ros2 bag reindex", ".bag": "rosbag reindex"}


@dataclass
class Topic:
    type: str
    count: int = 0


class Bag:
    """An open bag, for use in a `with` statement."""

    def __init__(self, path: Path | str, msg_paths: Sequence[Path | str] = ()) -> None:
        path = Path(path)
        self.path = path.parent if path.name == METADATA else path
        self.topics: dict[str, Topic] = {}
        self.start, self.end = math.inf, -math.inf  # s
        self.losses: Counter[str] = Counter()  # what could not be read, counted by cause
        self._definitions = Definitions(msg_paths)
        self._decoders: dict[tuple[str, str], _Decoder] = {}
        self._readers: list[tuple[Path, Any]] = []
        self._stack = ExitStack()

    def __enter__(self) -> Bag:
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist; check the path")
        failures = []
        for file in storage_files(self.path):
            try:
                self._open(file)
            except Exception as error:  # noqa: BLE001  A damaged file fails anywhere in rosbags and its libraries.
                failures.append(_damage(file, error))
        if failures and not self.count:
            self._stack.close()
            raise InputError(failures[0])
        if not self._readers:
            raise InputError(f"{self.path} holds no .mcap, .db3 or .bag file; copy the whole bag")
        self.losses.update(f"file: {failure}" for failure in failures)
        if (missing := self._promised() - self.count) > 0:
            self.losses[f"messages that {METADATA} lists but the files lack (see ros2 bag reindex)"] = missing
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def count(self) -> int:
        return sum(topic.count for topic in self.topics.values())

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any, float]]:
        """Topic, message and receive time in seconds, in the recorded order. Other topics are not deserialized."""
        for file, reader in self._readers:
            connections = [each for each in reader.connections if each.topic in topics and each.msgcount]
            decoders = {each.id: self._decoder(each, isinstance(reader, rosbag1.Reader)) for each in connections}
            left = sum(each.msgcount for each in connections)
            try:
                for connection, nanoseconds, raw in reader.messages(connections) if connections else ():
                    left -= 1
                    decoder = decoders[connection.id]
                    try:
                        message = decoder.decode(raw)
                    except Exception:  # noqa: BLE001
                        message = decoder.retry(raw)
                    if message is not None:
                        yield connection.topic, message, nanoseconds / 1e9
                    else:
                        self.losses[f"messages that do not fit the definition of {connection.msgtype}"] += 1
            except Exception as error:  # noqa: BLE001
                self.losses[f"messages: {_damage(file, error)}"] = max(left, 1)

    def _open(self, file: Path) -> None:
        reader = rosbag1.Reader(file) if file.name.endswith(ROS1_SUFFIXES) else rosbag2.Reader(self._unpacked(file))
        self._stack.enter_context(reader)
        self._readers.append((file, reader))
        for connection in reader.connections:
            self.topics.setdefault(connection.topic, Topic(connection.msgtype)).count += connection.msgcount
        if reader.message_count:
            self.start, self.end = min(self.start, reader.start_time / 1e9), max(self.end, reader.end_time / 1e9)

    def _unpacked(self, file: Path) -> Path:
        """The file, or a temporary copy if it is compressed or a killed recorder has left part of it in a log."""
        log = file.with_name(f"{file.name}-wal")
        if file.suffix != ".zstd" and not (log.is_file() and log.stat().st_size):
            return file
        copy = Path(self._stack.enter_context(TemporaryDirectory()), file.name.removesuffix(".zstd"))
        with zstd.open(file) if file.suffix == ".zstd" else file.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        if log.is_file():
            shutil.copyfile(log, copy.with_name(log.name))
            with closing(sqlite3.connect(copy)) as db:
                db.execute("PRAGMA journal_mode = DELETE")
        return copy

    def _promised(self) -> int:
        """The message count in the metadata, or 0 where that cannot be had."""
        try:
            return int(
                yaml.safe_load((self.path / METADATA).read_bytes())["rosbag2_bagfile_information"]["message_count"]
            )
        except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
            return 0

    def _decoder(self, connection: Connection, ros1: bool) -> _Decoder:
        key = connection.msgtype, connection.msgdef.data
        if key not in self._decoders:
            self._decoders[key] = _Decoder(self._definitions.decoders(connection, ros1=ros1))
        return self._decoders[key]


class _Decoder:
    """Deserializes one type, and keeps to whichever way last worked."""

    def __init__(self, ways: Iterator[Callable[[bytes], Any]]) -> None:
        self.decode = next(ways)
        self._ways, self._untried = [self.decode], ways

    def retry(self, raw: bytes) -> Any:
        """The message by another definition or after decompressing it; None if nothing fits."""
        self._ways += self._untried
        for way in self._ways:
            decode = (lambda packed, way=way: way(zstd.decompress(packed))) if raw[:4] == ZSTD_MAGIC else way
            try:
                message = decode(raw)
            except Exception:  # noqa: BLE001
                continue
            self.decode = decode
            return message
        return None


def _damage(file: Path, error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"cannot read {file}: {error.strerror}"
    remedy = next((REMEDIES[suffix] for suffix in file.suffixes if suffix in REMEDIES), "ros2 bag reindex")
    cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"{file} is cut short or damaged ({cause}); repair it with {remedy}"

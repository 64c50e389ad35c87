"""Message definitions for a bag: its own, then `--msg-path`, then AMENT_PREFIX_PATH, then those that rosbags knows."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, MessageDefinitionFormat, Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from ..errors import InputError

# Only Humble and older record no definitions. A few standard types, such as Range, have grown since.
OLDER, NEWER = Stores.ROS2_HUMBLE, Stores.LATEST
# The twist in odometry is never used, and as one array of the same layout it is deserialized much faster.
UNUSED = get_types_from_msg("float64[42] unused", "geometry_msgs/msg/TwistWithCovariance")

_Lookup = Callable[[str], dict[str, Any]]  # a type's name to definitions that include it; empty if there are none


class Definitions:
    """Finds definitions only for the types that are read, so that an odd one elsewhere in a bag does no harm."""

    def __init__(self, msg_paths: Sequence[Path | str]) -> None:
        self._folders = [Path(folder) for folder in msg_paths]
        for folder in self._folders:
            if not folder.is_dir():
                raise InputError(f"--msg-path {folder} is not a folder; name one that holds .msg files")

    def decoders(self, connection: Connection, *, ros1: bool) -> Iterator[Callable[[bytes], Any]]:
        """Ways to deserialize a connection's messages, the likeliest first. There is at least one."""
        name = connection.msgtype
        older, newer = partial(_built_in, OLDER), partial(_built_in, NEWER)
        lookups: list[list[_Lookup]] = [
            [self._given, _installed, older, newer],
            [self._given, older, _installed, newer],
            [self._given, newer, _installed, older],
        ]
        if connection.msgdef.format != MessageDefinitionFormat.NONE and connection.msgdef.data.strip():
            lookups = [[lambda wanted: _recorded(connection) if wanted == name else {}, *lookups[0]]]
        for order in lookups:
            store = get_typestore(Stores.EMPTY)
            try:
                store.register(_with_dependencies(name, order))
            except TypesysError as error:
                cause = str(error).splitlines()[0]
                raise InputError(f"the definition of {name} cannot be used ({cause}); check its .msg file") from None
            yield partial(store.deserialize_ros1 if ros1 else store.deserialize_cdr, typename=name)

    def _given(self, name: str) -> dict[str, Any]:
        package, _, kind = name.replace("/msg/", "/").partition("/")
        path = self._files.get((package, kind))
        if path is None and not _built_in(NEWER, name):
            path = self._files.get(("", kind))
        return _parse(path, name) if path else {}

    @cached_property
    def _files(self) -> dict[tuple[str, str], Path]:
        """The .msg files by package and type, and under the package "" by type alone."""
        files: dict[tuple[str, str], Path] = {}
        for path in (path for folder in self._folders for path in sorted(folder.resolve().rglob("*.msg"))):
            for package in (path.parent.parent.name, ""):
                files.setdefault((package, path.stem), path)
        return files


def _with_dependencies(name: str, lookups: list[_Lookup]) -> dict[str, Any]:
    known: dict[str, Any] = dict(UNUSED)
    needed: dict[str, Any] = {}
    waiting = [name]
    while waiting:
        wanted = waiting.pop()
        if wanted in needed or wanted.startswith("builtin_interfaces/"):
            continue
        if wanted not in known:
            known = next(filter(None, (lookup(wanted) for lookup in lookups)), {}) | known
        if wanted not in known:
            package = wanted.partition("/")[0]
            raise InputError(
                f"the bag does not define {wanted}; source a workspace that has the package {package}, "
                "or name its folder with --msg-path"
            )
        needed[wanted] = known[wanted]
        for _, (kind, detail) in known[wanted][1]:
            item_kind, item = detail[0] if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE) else (kind, detail)
            if item_kind == Nodetype.NAME:
                waiting.append(item)
    return needed


def _recorded(connection: Connection) -> dict[str, Any]:
    text = connection.msgdef.data
    if connection.msgdef.format == MessageDefinitionFormat.MSG:
        return dict(get_types_from_msg(text, connection.msgtype))
    parts = filter(str.strip, re.split(r"^=+\nIDL: .*\n", text, flags=re.MULTILINE))
    return {name: fields for part in parts for name, fields in get_types_from_idl(part).items()}


def _installed(name: str) -> dict[str, Any]:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    path = next(filter(Path.is_file, (Path(prefix, "share", f"{name}.msg") for prefix in prefixes)), None)
    return _parse(path, name) if path else {}


def _parse(path: Path, name: str) -> dict[str, Any]:
    return dict(get_types_from_msg(path.read_text(encoding="utf-8-sig", errors="replace"), name))


@cache
def _standard_types(store: Stores) -> dict[str, Any]:
    return dict(get_typestore(store).fielddefs)


def _built_in(store: Stores, name: str) -> dict[str, Any]:
    types = _standard_types(store)
    return {name: types[name]} if name in types else {}

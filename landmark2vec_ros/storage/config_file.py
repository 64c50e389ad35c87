"""A ROS parameter file, read as the nodes would see it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError

SECTION = "ros__parameters"
NODES = ("collector", "mapper", "trainer", "simulator", "wifi")
ALIKE = 0.85  # similarity of names that are one slip apart; tracker and trainer are further


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, as ROS does, and `10:20:30` and dates as text."""

    def launch_list(self, node: Any) -> list[Any]:
        """A list as a launch file writes it for a node: tagged as a tuple."""
        return self.construct_sequence(node)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.launch_list)
_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "bool": r"[Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON|[Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF",
    "int": r"[-+]?(0x[0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read_sections(path: Path | str) -> list[tuple[str, dict[str, Any]]]:
    """The name and the dotted parameters of each section. A misspelling of one of our nodes is refused."""
    try:
        document = yaml.load(Path(path).read_bytes(), _Loader)
        sections = _sections(document, "") if isinstance(document, dict) else []
        flat = [(name, _flatten(values, "")) for name, values in sections]
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}; check the path") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML ({' '.join(str(error).split())}); correct it") from None
    for name, _ in flat:
        if meant := _misspelt(name.rpartition("/")[2], NODES):
            raise InputError(f"{path} has a section {name}, which would be ignored; did you mean {meant}?")
    return flat


def read_parameters(path: Path | str, node: str) -> dict[str, Any]:
    """The parameters of a node under their dotted names, whatever its namespace. Later sections win."""
    flat = read_sections(path)
    if not flat:
        raise InputError(f"{path} has no {SECTION}; start it with the lines `/**/{node}:` and `  {SECTION}:`")
    named = {name for name, _ in flat if name.rpartition("/")[2] == node and "*" not in name}
    if len(named) > 1:
        raise InputError(f"{path} has settings for {' and '.join(sorted(named))}; keep one of them")
    wanted = (values for name, values in flat if name.rpartition("/")[2] in (node, "*", "**"))
    return {key: value for values in wanted for key, value in values.items()}


def _misspelt(name: str, names: Sequence[str]) -> str | None:
    """Which of the names this is a slip for. One with a word or a number added, such as mapper2, is another node's."""
    if set(re.split(r"[\d_*]+", name)).intersection(names):
        return None
    shuffled = [known for known in names if sorted(known) == sorted(name)]
    return next(iter(shuffled or get_close_matches(name.lower(), names, 1, ALIKE)), None)


def _sections(tree: dict[Any, Any], name: str) -> list[tuple[str, dict[Any, Any]]]:
    found = []
    for key, value in tree.items():
        if isinstance(value, dict):
            found += [(name, value)] if key == SECTION else _sections(value, f"{name}/{str(key).strip('/')}")
    return found


def _flatten(tree: dict[Any, Any], prefix: str) -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        flat.update(_flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value})
    return flat

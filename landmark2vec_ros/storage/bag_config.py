"""A config to start from, made by looking at a bag's messages."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..sources.guess import PREFERRED, Guess, guess_source
from ..sources.paths import field_names
from ..sources.settings import CollectorSettings
from ..sources.topics import matching
from .bag_survey import first_frames, odometry_parameters, own_topics

if TYPE_CHECKING:
    from .bag_reader import Bag

SAMPLE, PATIENCE = 30, 20_000  # messages that a guess rests on, and how many empty ones may come before them
NO_LANDMARKS = re.compile(
    r"(sensor_msgs/msg/(?!Range$)|(tf2?|nav2?|geometry|rcl|rosgraph|diagnostic|visualization|action|lifecycle|map|"
    r"rosbag2|control|trajectory|statistics)(_msgs|_interfaces)?/|.*/(srv|action)/)"
)
COLLECTOR = "/**/collector:\n  ros__parameters:"


@dataclass(frozen=True)
class Suggestion:
    parameters: dict[str, Any] | None = None  # None if no topic is understood; empty if the bag needs no config
    text: str = ""  # the same as a parameter file, with hints
    remarks: list[str] = field(default_factory=list)


def suggest_config(bag: Bag) -> Suggestion:
    """The config for the topics whose shape is familiar."""
    if topics := own_topics(bag):
        return Suggestion({}, "", [f"This bag needs no sources in a config: it is read from {', '.join(topics)}."])
    guesses, remarks = _guesses(bag)
    if not guesses:
        return Suggestion(None, "", remarks)
    # A sensor_msgs/Range is more often an obstacle sensor than a beacon.
    chosen = {topic: guess for topic, guess in guesses.items() if not bag.topics[topic].type.endswith("msg/Range")}
    chosen = chosen or guesses
    remarks += [
        f"Not used, as it may be an obstacle sensor: {guess.signal} in {json.dumps(guess.settings)}"
        for topic, guess in guesses.items()
        if topic not in chosen
    ]
    signal = min((guess.signal for guess in chosen.values()), key=PREFERRED.index)
    parameters: dict[str, Any] = {"signal": signal, **odometry_parameters(bag)}
    sources = _sources(bag, chosen, signal)
    parameters["sources"] = list(sources)
    lines = [COLLECTOR, *(f"    {key}: {_yaml(parameters[key])}" for key in parameters)]
    imus = [name for name, topic in bag.topics.items() if topic.type == "sensor_msgs/msg/Imu" and topic.count]
    if imus and not parameters.keys() & {"odom_topic", "odom_frame_id"}:
        lines.append(f"    # imu_topic: {_yaml(imus[0])}  # if its orientation can be trusted")
    frames, base = first_frames(bag), parameters.get("base_frame_id", CollectorSettings.base_frame_id)
    for name, settings in sources.items():
        frame = _first_frame(bag, settings["topic"])
        parameters |= {f"{name}.{key}": value for key, value in settings.items()}
        lines += [f"    {name}:", *(f"      {key}: {_yaml(value)}" for key, value in settings.items())]
        lines += [f"      # {hint}" for hint in _hints(settings, not frame or frames.lookup(base, frame) is not None)]
    return Suggestion(parameters, "\n".join(lines) + "\n", remarks)


def _sources(bag: Bag, guesses: dict[str, Guess], signal: str) -> dict[str, dict[str, Any]]:
    """The settings of each source by name, completed with what only the other topics can tell."""
    sources = [
        guess.settings | ({} if guess.signal == signal else {"signal": guess.signal}) for guess in guesses.values()
    ]
    frames = [_first_frame(bag, topic) for topic in guesses]
    for settings, frame in zip(sources, frames, strict=True):
        if ("corners" in settings or "box" in settings) and (info := _camera_info(bag, frame)):
            settings["camera_info"] = info
        if settings.get("id") == "header.frame_id" and frames.count(frame) > 1:  # the sensor's frame, then
            settings["landmark"] = settings["topic"].strip("/")
            del settings["id"]
        if (
            "value" not in settings
            and any("value" in other for other in sources)
            and "{" not in settings.get("id", "{")
        ):
            settings["id"] = f"tag{{{settings['id']}}}"  # or tag 3 and anchor 3 would be one landmark
    unnamed = [settings for settings in sources if "landmark" in settings and "signal" not in settings]
    if pattern := _pattern([settings["topic"] for settings in unnamed], bag):
        shared = {key: value for settings in unnamed for key, value in settings.items() if key != "landmark"}
        sources = [shared | {"topic": pattern}, *(settings for settings in sources if settings not in unnamed)]
    return dict(zip(_source_names([settings["topic"] for settings in sources]), sources, strict=True))


def _pattern(topics: list[str], bag: Bag) -> str | None:
    """The name with one * that stands for exactly these topics, if there are several and it exists."""
    parts = [set(column) for column in zip(*(topic.split("/") for topic in topics), strict=False)]
    pattern = "/".join(column.pop() if len(column) == 1 else "*" for column in parts)
    return pattern if pattern.count("*") == 1 and sorted(matching(pattern, bag.topics)) == sorted(topics) else None


def _guesses(bag: Bag) -> tuple[dict[str, Guess], list[str]]:
    """The guesses by topic, and remarks on the topics that could not be judged."""
    guesses, remarks = {}, []
    for name, topic in sorted(bag.topics.items()):
        if NO_LANDMARKS.match(topic.type):
            continue
        try:
            messages = (message for _, message, _ in islice(bag.messages([name]), PATIENCE))
            sample = list(islice(filter(_has_items, messages), SAMPLE))
        except InputError as error:
            remarks.append(f"{name} cannot be read: {error}.")
            continue
        if guess := guess_source(sample, name):
            guesses[name] = guess
    return guesses, remarks


def _has_items(message: Any) -> bool:
    """False for a detector's message that reports nothing."""
    lists = [value for name in field_names(message) if isinstance(value := getattr(message, name), list)]
    return not lists or any(lists)


def _camera_info(bag: Bag, frame: str) -> str | None:
    """The topic of the calibration with this frame, or of the only one."""
    infos = [name for name, topic in bag.topics.items() if topic.type.endswith("/CameraInfo") and topic.count]
    return next((name for name in infos if len(infos) == 1 or _first_frame(bag, name) == frame), None)


def _first_frame(bag: Bag, topic: str) -> str:
    headers = (getattr(message, "header", None) for _, message, _ in bag.messages(matching(topic, bag.topics)))
    return getattr(next(headers, None), "frame_id", "")


def _hints(settings: dict[str, Any], placed: bool) -> list[str]:
    """Settings that only the user can fill in."""
    pixels, hints = "corners" in settings or "box" in settings, []
    if pixels:
        hints.append("tag_size: 0.16  # m; with it and `signal: range`, pixels become ranges")
    if pixels and "camera_info" not in settings:
        hints.append("intrinsics: [600.0, 600.0, 320.0, 240.0]  # fx, fy, cx, cy, which ranges and bearings need")
    if not placed and (pixels or "position" in settings or "bearing" in settings):
        hints.append(
            "mount: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # x, y, z, roll, pitch, yaw; bearings need it, as TF lacks it"
        )
    return hints


def _source_names(topics: list[str]) -> list[str]:
    names = [re.sub(r"\W+", "_", topic, flags=re.ASCII).strip("_") for topic in topics]
    taken = {spec.name for spec in fields(CollectorSettings)}
    return [
        f"source_{number}" if name in taken or names.count(name) > 1 or _yaml(name) != name else name
        for number, name in enumerate(names, 1)
    ]


def _yaml(value: Any) -> str:
    """A value as YAML that ROS reads with the same type."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z/][\w/.]*", value, re.ASCII)
    words = r"y|n|yes|no|on|off|true|false|null|nan|inf|infinity"
    return value if plain and not re.fullmatch(words, value, re.IGNORECASE) else json.dumps(value)

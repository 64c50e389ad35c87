"""A bag as a survey, through the same `Collection` that the collector runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, require
from ..progress import Progress, silent
from ..sources import cloud, simulated
from ..sources.collection import Collection
from ..sources.frames import FrameTree
from ..sources.settings import CollectorSettings
from ..sources.topics import Wanted, in_any_namespace, matching
from ..survey import Sensor, Survey
from .survey_builder import SurveyBuilder

if TYPE_CHECKING:
    from .bag_reader import Bag

ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
TF_SAMPLE = 2000  # messages in which every frame has shown itself
BATCH = 16  # messages that pass each stage together: enough to keep it in cache, too few to wake the garbage collector


def open_bag(path: Path | str, msg_paths: Sequence[Path | str] = ()) -> Bag:
    """A bag for a `with` statement, or the advice to install rosbags."""
    require("rosbags")
    from .bag_reader import Bag

    return Bag(path, msg_paths)


def read_bag(
    path: Path | str,
    parameters: Mapping[str, Any] | None = None,
    signal: str | None = None,
    msg_paths: Sequence[Path | str] = (),
    progress: Progress = silent,
) -> Survey:
    """The survey that a collector with these parameters would have recorded.

    With no sources among them, the bag must hold the collector's own output or the simulator's readings.
    `signal` is that of the sources if the parameters name none.
    """
    parameters = ({"signal": signal} if signal else {}) | dict(parameters or {})
    with open_bag(path, msg_paths) as bag:
        return collect(bag, collection_for(bag, parameters), progress)


def collection_for(bag: Bag, parameters: Mapping[str, Any]) -> Collection:
    """The collection of these parameters; without sources, one for this package's own topics."""
    if not bag.count:
        raise InputError(f"{bag.path} holds no messages; record again, or if it was cut short run ros2 bag reindex")
    if parameters.get("sources"):
        return Collection(CollectorSettings.from_parameters(parameters))
    if recorded := _find(bag, cloud.TOPIC, parameters.get("odom_topic", "")):
        collection = Collection(CollectorSettings.from_parameters({**odometry_parameters(bag), **parameters}))
        collection.replay_measurements(recorded[0])
        return collection
    if mounts := dict(filter(None, (_simulated_sensor(bag, name) for name in own_topics(bag)))):
        defaults = simulated.parameters(mounts) | {"odom_topic": "", **odometry_parameters(bag)}
        return Collection(CollectorSettings.from_parameters({**defaults, **parameters, "sources": defaults["sources"]}))
    raise InputError(
        f"{bag.path} needs a --config that names its sources; `landmark2vec inspect {bag.path}` prints one"
    )


def own_topics(bag: Bag) -> list[str]:
    """The topics of this package's collector or simulator, which are read without any sources configured."""
    names = [name for name, topic in bag.topics.items() if topic.count]
    recorded = [name for name in names if name.rpartition("/")[2] == cloud.TOPIC]
    return recorded or [name for name in names if _simulated_sensor(bag, name)]


def first_frames(bag: Bag) -> FrameTree:
    """How the frames hang together at the start of a bag."""
    frames = FrameTree()
    for topic in bag.topics:
        if topic.rpartition("/")[2] in ("tf", "tf_static"):
            for _, message, _ in islice(bag.messages([topic]), TF_SAMPLE):
                frames.add(message)
    return frames


def odometry_parameters(bag: Bag) -> dict[str, str]:
    """Where a bag's motion is: in TF if that has a frame called odom, else on its busiest odometry topic."""
    parents = first_frames(bag).parents
    bases = [frame for frame in (*parents, *parents.values()) if frame.endswith("base_link")]
    for child, parent in sorted(parents.items()):
        if parent.rpartition("/")[2].startswith("odom"):
            return {"odom_frame_id": parent, "base_frame_id": min(bases, key=len, default=child)}
    topics = [name for name, topic in bag.topics.items() if topic.type == ODOMETRY_TYPE and topic.count]
    if not topics:
        return {}
    topic = max(topics, key=lambda name: ("odom" in name, bag.topics[name].count))
    child = next((message.child_frame_id for _, message, _ in bag.messages([topic])), "")
    base = min(bases, key=len, default=child if child in parents.values() else "")
    return {"odom_topic": topic} | ({"base_frame_id": base} if base else {})


def collect(bag: Bag, collection: Collection, progress: Progress = silent) -> Survey:
    """Run the topics that a collection wants through it."""
    routes: dict[str, list[str]] = {}
    latched = []
    beside = next((wanted.topic for wanted in collection.wanted if wanted.topic.startswith("/")), "")
    for wanted in collection.wanted:
        for topic in _resolve(bag, wanted, beside):
            if wanted.role in ("tf_static", "camera_info"):
                latched.append((wanted, topic))
            routes.setdefault(topic, []).append(wanted.topic)
    # The recorder may have stored these after the first readings, although they held from the start.
    for wanted, topic in latched:
        for _, message, _ in islice(bag.messages([topic]), 1 if wanted.role == "camera_info" else 100):
            collection.take(wanted.topic, message, bag.start, topic)
    builder, total = SurveyBuilder(collection.settings.signal), sum(bag.topics[topic].count for topic in routes)
    messages, done = bag.messages(routes), 0
    while batch := list(islice(messages, BATCH)):
        taken = [collection.take(name, message, t, topic) for topic, message, t in batch for name in routes[topic]]
        for event in chain.from_iterable(taken):
            builder.add(event)
        done += len(batch)
        progress("reading the bag", done / total)
    for event in collection.finish():
        builder.add(event)
    dropped = sum((status.dropped for status in collection.statuses), Counter(bag.losses))
    for status in collection.statuses:
        if status.unusable:
            raise InputError(status.refusal)
        if status.refused:
            dropped[f"refused messages, the last because {status.refusal}"] += status.refused
    survey = builder.build(dropped)
    if not survey.odometry:
        unused = (name for name, topic in bag.topics.items() if topic.type == ODOMETRY_TYPE and name not in routes)
        hints = {
            f"messages on {name}, which odom_topic could name for odometry": bag.topics[name].count for name in unused
        }
        survey = replace(survey, dropped=dict(dropped + Counter(hints)))
    if not len(survey.value):
        causes = "; ".join(f"{count} {reason}" for reason, count in dropped.items()) or "its lists are empty"
        raise InputError(f"{bag.path} gave no readings ({causes}); check the config against `landmark2vec inspect`")
    return survey


def _resolve(bag: Bag, wanted: Wanted, beside: str) -> list[str]:
    """The bag's topics for a wanted one. Only TF may be absent."""
    topics = _find(bag, wanted.topic, beside)
    if not topics and wanted.role not in ("tf", "tf_static"):
        names = ", ".join(sorted(name for name, topic in bag.topics.items() if topic.count))
        raise InputError(f"{bag.path} has no messages on {wanted.topic}; correct the config to one of: {names}")
    for topic in topics:
        if wanted.role == "source" and wanted.type not in ("", found := bag.topics[topic].type):
            raise InputError(f"setting type is {wanted.type}, but {topic} carries {found}; correct it or leave it out")
    return topics


def _find(bag: Bag, name: str, beside: str = "") -> list[str]:
    """The topics of this name at the root, or else in the one namespace that has any, or in that of `beside`."""
    topics = [topic for topic in bag.topics if bag.topics[topic].count]
    if at_root := matching(name, topics):
        return at_root
    found = in_any_namespace(name, topics)
    spaces = [space for space in found if beside.startswith(f"{space}/")] or sorted(found)
    if len(spaces) > 1:
        raise InputError(
            f"{name} is in the namespaces {', '.join(spaces)}; "
            "choose one by giving a source's topic or odom_topic its full name in the config"
        )
    return found[spaces[0]] if spaces else []


def _simulated_sensor(bag: Bag, topic: str) -> tuple[Sensor, list[float]] | None:
    if simulated.READINGS_TOPIC not in topic.split("/")[-2:] or bag.topics[topic].type != "std_msgs/msg/String":
        return None
    return simulated.sensor_in(topic, next((message.data for _, message, _ in bag.messages([topic])), ""))

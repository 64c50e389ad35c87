"""What a recording holds, and whether a map can be made from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats
from ..checks.checked_fit import too_few_scans
from ..checks.screening.screen import screen
from ..errors import DegenerateError, InputError
from ..landmark_map import Quality
from ..mapping.framing import has_bearings, moved
from ..mapping.notes import some
from ..models import SIGNALS
from ..settings import TrainSettings
from ..sources import cloud
from ..survey import Survey
from ..wording import counted
from .bag_config import COLLECTOR, Suggestion, suggest_config
from .bag_survey import collect, collection_for, open_bag
from .sensor_summary import describe_sensors, describe_values
from .tables.odometry import OUTSIDE

if TYPE_CHECKING:
    from .bag_reader import Bag

FEWEST_LANDMARKS = 3
FEWEST_READINGS = 5  # of a landmark that counts toward those
GAP, GAP_PERIODS = 2.0, 10  # a gap is longer than this many seconds, and than this many usual periods


@dataclass(frozen=True)
class Inspection:
    """Findings in words, printed by `str`. With a config they become its comments, so the whole is a config."""

    lines: list[str]
    enough: bool  # to map from, as far as screening can tell
    config: str = ""  # a parameter file for the collector and for --config
    messages: dict[str, int] = field(default_factory=dict)  # of a bag, by topic

    def __str__(self) -> str:
        # Topics and ids are other people's text, which must not end a comment or steer a terminal.
        lines = ["".join(char if char.isprintable() else ascii(char)[1:-1] for char in line) for line in self.lines]
        if not self.config:
            return "\n".join(lines)
        return "\n".join([*(f"# {line}".rstrip() for line in lines), "", self.config.rstrip()])


def describe_survey(survey: Survey) -> Inspection:
    """The readings, landmarks, motion and gaps of a survey, with a verdict."""
    heard = np.bincount(survey.landmark, minlength=len(survey.ids))
    drives = np.unique(survey.drive).tolist()
    lines = [
        f"Readings:  {len(survey.value):,} of {' and '.join(survey.signals)} in {counted(len(survey), 'scan')}"
        + ("" if OUTSIDE in survey.dropped else f" and {counted(len(drives), 'drive')}")
    ]
    if len(survey.value):
        busiest = [
            f"{survey.ids[row]} ({heard[row]})" for row in np.argsort(-heard, kind="stable")[: (heard > 0).sum()]
        ]
        sensors = [f"Sensor:    {line}" for line in describe_sensors(survey)]
        lines += [
            *(sensors or [f"Values:    {describe_values(survey, np.arange(len(survey.value)))}"]),
            f"Landmarks: {len(busiest):,}, typically {np.median(survey.sizes):.0f} in a scan: {some(busiest)}",
            f"Scans:     {_pace([survey.scan_t[survey.drive == drive] for drive in drives])}",
        ]
    tracks = list(survey.odometry.values())
    length = sum(np.hypot(*np.diff(track.pose[:, :2], axis=0).T).sum() for track in tracks)
    lines.append(f"Odometry:  {length:.1f} m, {_pace([track.t for track in tracks])}" if tracks else "Odometry:  none")
    if climbs := [np.ptp(track.spatial[:, 0]) for track in tracks if track.spatial is not None]:
        lines[-1] += f"; in 3-D, over {max(climbs):.1f} m of height"
    if survey.has_attitude:
        lines.append(f"IMU:       an orientation at {np.isfinite(survey.attitude[:, 0]).mean():.0%} of the readings")
    if known := int(survey.has_position.sum()):
        lines.append(f"Known:     the poses of {counted(known, 'scan')}, in {survey.known_frame or 'map'}")
    lines += [f"Left out:  {count:,} {reason}" for reason, count in survey.dropped.items()]
    enough, verdict = _verdict(survey, int((heard >= FEWEST_READINGS).sum()))
    return Inspection([*lines, *verdict], enough)


def inspect_bag(path: Path | str, msg_paths: Sequence[Path | str] = ()) -> Inspection:
    """A bag's topics, a config for its landmark topics, and what that config gives."""
    with open_bag(path, msg_paths) as bag:
        suggestion = suggest_config(bag)
        lines = [*_topic_table(bag), "", *suggestion.remarks]
        found = _try(bag, suggestion)
        messages = {name: topic.count for name, topic in bag.topics.items()}
        return Inspection([*lines, *found.lines], found.enough, suggestion.text or found.config, messages)


def _try(bag: Bag, suggestion: Suggestion) -> Inspection:
    """Describe what the suggested config reads, or why it reads nothing, with a config that names no sources."""
    try:
        if suggestion.parameters is not None:
            survey = collect(bag, collection_for(bag, suggestion.parameters))
            return replace(describe_survey(survey), config=f"{COLLECTOR}\n    signal: {survey.signals[0]}")
        cause = f"no topic has familiar fields, and none is {cloud.TOPIC}; docs/sensors.md shows how to write a config"
    except InputError as error:
        cause = str(error)
    losses = [f"Left out:  {count:,} {reason}" for reason, count in bag.losses.items()]
    verdict = f"Not enough to map from: {cause if bag.count else 'it holds no messages'}."
    first, *others = SIGNALS
    return Inspection(
        [*losses, verdict], False, f"{COLLECTOR}\n    signal: {first}  # or {' or '.join(others)}; add the sources"
    )


def _topic_table(bag: Bag) -> list[str]:
    duration = bag.end - bag.start if bag.count else 0.0
    name_width = max(map(len, bag.topics), default=0)
    type_width = max((len(topic.type) for topic in bag.topics.values()), default=0)
    return [f"{bag.path}: {counted(bag.count, 'message')} in {duration:.1f} s"] + [
        f"  {name:{name_width}}  {topic.type:{type_width}}  {topic.count:9,}"
        + (f"  {(topic.count - 1) / duration:8.1f} Hz" if topic.count > 1 and duration > 1e-3 else "")
        for name, topic in sorted(bag.topics.items())
    ]


def _pace(drives: list[Floats]) -> str:
    """The duration, rate and gaps of each drive's times, taken together."""
    times = [np.sort(t[np.isfinite(t)]) for t in drives]
    steps = np.concatenate([np.diff(t) for t in times])
    if not steps.any():
        return "no span of time"
    text = f"{steps.sum():.1f} s at {len(steps) / steps.sum():.3g} Hz"
    gaps = steps > max(GAP, GAP_PERIODS * float(np.median(steps)))
    if not gaps.any():
        return f"{text}, no gaps"
    when = np.concatenate([t[:-1] - t[:1] for t in times])[steps.argmax()]
    count = counted(int(gaps.sum()), "gap")
    return f"{text}, {count}; the longest lasts {steps.max():.1f} s, from {when:.1f} s into its drive"


def _verdict(survey: Survey, lasting: int) -> tuple[bool, list[str]]:
    """Whether the survey passes training's own screening with no doubt left, and what the map could claim."""
    if lasting < FEWEST_LANDMARKS:
        cause = (
            f"{counted(lasting, 'landmark')} had {FEWEST_READINGS} readings or more, and a map needs {FEWEST_LANDMARKS}"
        )
        return False, [f"Not enough to map from: {cause}; record a longer drive through the whole site."]
    quality, screened, refusals = Quality(), [], []
    for signal in survey.signals:
        try:
            screened.append(screen(survey.of_signal(signal), None, TrainSettings(), quality))
        except (DegenerateError, InputError) as error:
            refusals.append(f"{signal}: {error}" if len(survey.signals) > 1 else str(error))
    if screened and all(few := [too_few_scans(each.survey) for each in screened]):
        return False, [f"Not enough to map from: {few[0]}; record a longer drive through the whole site."]
    if not screened:
        return False, [f"Not enough to map from: {refusal}." for refusal in refusals]
    lacking = [f"Not enough by itself, {refusal}." for refusal in refusals]
    if not (sound := [each.survey for each in screened if not each.doubtful or has_bearings(each.survey)]):
        verdict = (
            "Only train can tell whether this is enough to map from: the readings change with place no more than if "
            "their ids were mixed up, which is also so of a few landmarks set out evenly."
        )
        return False, [verdict, *lacking, *quality.warnings]
    metric = any(SIGNALS[each.signal].metric or moved(each) for each in sound)
    scale = "in metres" if metric else "up to scale; odometry or three known points would give metres"
    count = len({name for each in sound for name in each.ids})
    lacking += [
        f"The {each.survey.signal} readings change little with place, and may be of no use."
        for each in screened
        if all(each.survey is not other for other in sound)
    ]
    promise = f"Enough to map up to {count:,} landmarks from, {scale}. Only train can tell how well."
    return True, [promise, *lacking, *quality.warnings]

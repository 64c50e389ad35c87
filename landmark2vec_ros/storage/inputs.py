"""Any recording, or several, as one survey."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from ..errors import InputError
from ..limits import MAX_ID_BYTES
from ..progress import Progress, silent
from ..settings import SIGNAL_NAMES
from ..sources.settings import CollectorSettings
from ..sources.window import window_length, window_starts
from ..survey import Survey
from . import npy
from .bags import is_bag
from .config_file import read_parameters
from .tables.long import merge_scans
from .tables.mounts import with_mounts
from .tables.odometry import read_motion, with_motion
from .tables.poses import read_poses, with_poses
from .tables.readings import read_readings
from .values import Values

PathLike: TypeAlias = "str | Path"
PerInput: TypeAlias = "PathLike | Sequence[PathLike | None] | None"
Kind = Literal["bag", "database", "matrix", "table"]

SQLITE = b"SQLite format 3\0"
RECORDINGS = ("bag", "database")
WHOLE_SCAN = 3  # readings: enough for a fix
SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_survey(
    inputs: PathLike | Sequence[PathLike],
    *,
    signal: str | None = None,
    config: PathLike | None = None,
    odom: PerInput = None,
    poses: PerInput = None,
    sensors: PathLike | None = None,
    pose_columns: Sequence[str] = (),
    ignore_columns: Sequence[str] = (),
    unit: str | None = None,
    msg_paths: Sequence[PathLike] = (),
    map_signals: Sequence[str] = (),
    progress: Progress = silent,
) -> Survey:
    """Read survey databases, bags, tables or matrices as drives through one site.

    `odom` and `poses` name a table for each input, or None for an input that has none. `config` is a ROS parameter
    file, whose collector section says how to read a bag. `pose_columns`, `ignore_columns` and `unit` concern tables.
    `sensors` names a table of mounts. `signal` keeps only that signal, and is that of values that name none; without
    it, those are of the collector's signal, or of the one of `map_signals` that fits them.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    if not paths:
        raise InputError("there is no input; name a survey database, a bag, a CSV or a .npy file")
    if signal not in (None, *SIGNAL_NAMES):
        raise InputError(f"there is no signal {signal!r}; use one of {', '.join(SIGNAL_NAMES)}")
    kinds = [kind_of(path) for path in paths]
    if (pose_columns or ignore_columns) and "table" not in kinds:
        raise InputError("--pose-columns and --ignore-columns name columns of a CSV, and no input is one; drop them")
    if unit and not {"table", "matrix"}.intersection(kinds):
        raise InputError("--unit is for a CSV or .npy input; for a bag, set unit in the source's part of --config")
    parameters = parameters_in(config, "collector")
    default = signal or (map_signals[0] if len(map_signals) == 1 else parameters.get("signal"))
    surveys: list[Survey] = []
    for path, kind, odom_path, poses_path in zip(
        paths, kinds, _paired(odom, paths, "--odom"), _paired(poses, paths, "--poses"), strict=True
    ):
        motion = read_motion(odom_path) if odom_path else None
        if kind in RECORDINGS:
            survey = with_signal(_read_recording(path, kind, parameters, default, msg_paths, progress), signal, path)
        else:
            values = Values(path, default, unit, map_signals)
            found = (
                npy.read_npy(values)
                if kind == "matrix"
                else read_readings(values, pose_columns, ignore_columns, progress)
            )
            survey = with_signal(_checked(path, replace(found, dropped=values.dropped)), signal, path)
            if (motion is None or motion.is_imu) and not survey.complete.all():
                survey = _in_windows(survey, CollectorSettings.from_parameters(parameters).window)
        if motion:
            survey = with_motion(survey, motion)
        if poses_path:
            survey = with_poses(survey, read_poses(poses_path, len(surveys), len(paths)))
        surveys.append(survey)
    survey = _named_alike(Survey.join(surveys))
    if sensors:
        survey = with_mounts(survey, Path(sensors), np.array([kind not in RECORDINGS for kind in kinds]))
    return replace(survey, dropped={why: count for why, count in survey.dropped.items() if count})


def with_signal(survey: Survey, signal: str | None, origin: object = "the survey") -> Survey:
    """The readings of one signal, if one is named. The others are counted, and scans that only held those go."""
    if signal is None or survey.signals == [signal]:
        return survey
    require_signal(survey, [signal], origin)
    kept = survey.of_signal(signal)
    others = " and ".join(name for name in survey.signals if name != signal)
    dropped = {**survey.dropped, f"{others} readings, as {signal} was chosen": len(survey.value) - len(kept.value)}
    kept = kept.take(np.flatnonzero((kept.sizes > 0) | (survey.sizes == 0)))
    return replace(_only_heard(kept), dropped=dropped)


def require_signal(survey: Survey, needed: Sequence[str], origin: object = "the survey") -> None:
    """Refuse a survey that has none of these signals."""
    if not set(needed).intersection(survey.signals):
        raise InputError(
            f"{origin} holds {' and '.join(survey.signals)} readings where {' or '.join(needed)} is needed; "
            "check the signal and the input"
        )


def kind_of(path: Path) -> Kind:
    """What a path holds, going by its content."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")
    if is_bag(path):
        return "bag"
    if not path.is_file():
        raise InputError(
            f"{path} is neither a bag nor a plain file; name a survey database, a bag, a CSV or a .npy file"
        )
    with path.open("rb") as file:
        start = file.read(len(SQLITE))
    if start.startswith(SPREADSHEETS):
        raise InputError(f"{path} is a spreadsheet or an archive; save the table in it as CSV")
    return "database" if start == SQLITE else "matrix" if start.startswith(npy.MAGIC) else "table"


def parameters_in(config: PathLike | None, node: str) -> dict[str, Any]:
    """A node's section of a parameter file, if there is a file."""
    return {} if config is None else read_parameters(config, node)


def _read_recording(
    path: Path,
    kind: Kind,
    parameters: Mapping[str, Any],
    signal: str | None,
    msg_paths: Sequence[PathLike],
    progress: Progress,
) -> Survey:
    if kind == "bag":
        from .bag_survey import read_bag

        return read_bag(path, parameters, signal, [Path(folder) for folder in msg_paths], progress)
    from .survey_db import read_survey_db

    return read_survey_db(path)


def _checked(path: Path, survey: Survey) -> Survey:
    """The survey with only the ids that were heard, none of them too long."""
    if not len(survey.value):
        raise InputError(f'{path} holds no {survey.signal} readings, only gaps or "unheard"; check it and the signal')
    survey = _only_heard(survey)
    for name in survey.ids:
        if len(name.encode()) > MAX_ID_BYTES:
            raise InputError(
                f"{path}: the id {name[:30]}... is longer than the limit of {MAX_ID_BYTES} bytes; shorten it"
            )
    return survey


def _only_heard(survey: Survey) -> Survey:
    heard = np.zeros(len(survey.ids), dtype=bool)
    heard[survey.landmark] = True
    return survey.on_landmarks([name for name, was in zip(survey.ids, heard.tolist(), strict=True) if was])


def _in_windows(survey: Survey, window: float) -> Survey:
    """Scans of readings that came one at a time. Those that mostly share their time with others are scans already."""
    per_signal = max(np.median(survey.of_signal(signal).sizes) for signal in survey.signals)
    if np.isnan(window) and per_signal >= WHOLE_SCAN:
        return survey
    starts = window_starts(survey.scan_t, window_length(survey.signals, window))
    return merge_scans(survey, np.repeat(np.arange(len(starts) - 1), np.diff(starts)))


def _named_alike(survey: Survey) -> Survey:
    """Take an unnamed sensor for the one named sensor of its signal, if there is just one and they share no drive."""
    for unnamed in [sensor for sensor in survey.sensors if not sensor.name]:
        own = [number for number, sensor in enumerate(survey.sensors) if sensor.signal == unnamed.signal]
        if len(own) == 2 and not len(np.intersect1d(*(survey.drive[survey.scan[survey.sensor == n]] for n in own))):
            [named] = [number for number in own if survey.sensors[number].name]
            survey = replace(survey, sensor=np.where(np.isin(survey.sensor, own), np.int16(named), survey.sensor))
            survey = survey.of_sensors([sensor for sensor in survey.sensors if sensor != unnamed])
    return survey


def _paired(given: PerInput, inputs: Sequence[Path], option: str) -> list[Path | None]:
    names = [given] if isinstance(given, str | Path) else list(given or [None] * len(inputs))
    if len(names) != len(inputs):
        raise InputError(
            f"{option} is given {len(names)} times for {len(inputs)} inputs; "
            f'give it once for each input, in their order, with "" for one that has none'
        )
    return [Path(name) if name else None for name in names]

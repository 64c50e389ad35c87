"""A survey's sensors in words."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..arrays import Ints
from ..models import SIGNALS
from ..survey import Survey
from ..wording import counted


def describe_sensors(survey: Survey) -> Iterator[str]:
    """A line for each sensor that read anything, unless there is only one and it is at the base's origin."""
    if len(survey.sensors) == 1 and not survey.mount[:1].any():
        return
    for number, sensor in enumerate(survey.sensors):
        if len(rows := np.flatnonzero(survey.sensor == number)):
            landmarks, mount = len(np.unique(survey.landmark[rows])), survey.mount[rows[0]]
            place = ", at ({:.3g}, {:.3g}, {:.3g}) m on the base".format(*mount.round(3) + 0.0) if mount.any() else ""
            yield (
                f"{sensor}: {counted(len(rows), 'reading')} of {counted(landmarks, 'landmark')}, "
                f"{describe_values(survey, rows)}{place}"
            )


def describe_values(survey: Survey, rows: Ints) -> str:
    """The span of some readings of one signal, and their share with a bearing."""
    values, bearings = survey.value[rows], np.isfinite(survey.bearing[rows]).mean()
    unit = SIGNALS[survey.sensors[survey.sensor[rows[0]]].signal].unit
    return f"{values.min():.4g} to {values.max():.4g} {unit}" + (f", {bearings:.0%} with a bearing" if bearings else "")

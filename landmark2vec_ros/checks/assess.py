"""Figures, doubts and advice about a finished map."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools
from ..landmark_map import OWN_FRAME, Layer, Points, Quality
from ..mapping.estimate import Estimate
from ..mapping.framing import Frame, moved
from ..mapping.notes import some
from ..mapping.residuals import Residuals, radius
from ..settings import TrainSettings
from ..survey import Survey
from ..wording import counted

FEWEST = 10  # readings that a verdict on a landmark needs
MISFIT = 3.0  # times the typical landmark's residuals
VAGUE = 3.0  # times the typical landmark's sigma, if also over a tenth of the map's radius
ROUGH = 0.3  # of the map's radius: a median sigma past this leaves only the landmarks' rough order
SCALE_AGREEMENT = 0.02
NOTABLE = 0.05  # m or rad of a mount, and s of lag
STOREYS = 2.5  # m of height between known positions that suggest more than one floor


def assess(survey: Survey, estimate: Estimate, quality: Quality) -> None:
    """Add the fit's figures to `quality`, with the landmarks that fit badly or are poorly placed."""
    data, sigma = Residuals.of(survey, estimate), estimate.sigma
    extent, typical = radius(estimate.positions[:, :2]), float(np.median(sigma))
    quality.figures.update(readings=len(survey.value), median_sigma=typical, radius=extent, **estimate.figures)
    if len(data.residual):
        quality.figures.update(median_residual=float(np.median(np.abs(data.residual))), explained=data.explained)
        standardized = np.abs(data.residual) / data.model.spread(data.distance, data.residual)
        misfit = data.quantiles(standardized, [0.5])[0]
        misfit /= max(np.nanmedian(misfit), 0.1)
        for row in np.flatnonzero((misfit > MISFIT) & (data.counts >= FEWEST)):
            reason = f"fits badly: its residuals are {misfit[row]:.1f} times those of a typical landmark"
            quality.suspect.setdefault(survey.ids[row], reason)

    vague = [row for row in np.argsort(-sigma, kind="stable") if sigma[row] > max(VAGUE * typical, extent / 10)]
    if vague:
        x, y = estimate.positions[vague[0], :2]
        verb, subject = ("is", "It") if len(vague) == 1 else ("are", "The first")
        quality.advice.append(
            f"Drive close to, and on several sides of, {some([survey.ids[row] for row in vague])}, which {verb} "
            f"placed worst. {subject} is near ({x:.1f}, {y:.1f})."
        )
    if typical > ROUGH * extent > 0:
        quality.warnings.append(f"The map is rough: a typical sigma is {typical / extent:.0%} of its radius.")
        quality.advice.append(
            f"Record more of the site{'' if survey.odometry else ', with odometry if the robot has any'}. If that does "
            f"not help, check that the readings are {survey.signal} and not another signal (--signal)."
        )
    if estimate.figures.get("loop_closures") == 0 and not survey.has_position.any():
        quality.advice.append("No loop was closed. To undo odometry's drift, drive some of the route a second time.")
    if abs(lag := estimate.motion.lag) > NOTABLE:
        quality.advice.append(
            f"Odometry's stamps are {abs(lag):.2f} s {'later' if lag < 0 else 'earlier'} than the readings' for the "
            "same moment, which the localizer allows for. Put both on one clock if you can."
        )
    ratio = estimate.figures.get("range_to_odometry_scale", 1.0)
    if abs(ratio - 1) > SCALE_AGREEMENT and moved(survey):
        quality.warnings.append(
            f"Ranges read {ratio:.3f} m for each metre of odometry. Known points, or the setting metric, "
            "say which of the two is right."
        )


def name_blunders(survey: Survey, wild: Bools, quality: Quality) -> None:
    """Say which ids have readings (R,) that the map cannot explain, most first."""
    count, heard = (np.bincount(survey.landmark, each, len(survey.ids)) for each in (wild, None))
    names = [survey.ids[row] for row in np.argsort(-count, kind="stable")[: np.count_nonzero(count)]]
    quality.figures["blunders"] = int(wild.sum())
    quality.warnings.append(
        f"Set aside {counted(int(wild.sum()), 'reading')} of {some(names)} as wild, or as having a misread id."
    )
    for row in np.flatnonzero(count > heard / 4):
        quality.suspect.setdefault(
            survey.ids[row],
            f"fits badly: {count[row] / heard[row]:.0%} of its readings are wild, as if two landmarks had this id",
        )


def report_mounts(layers: Sequence[Layer], quality: Quality) -> None:
    """Name the sensors that turned out not to be where the survey said, or that it said nothing of."""
    for layer in (layer for layer in layers if np.abs(layer.mount - layer.stated).max() > NOTABLE):
        x, y, *_, yaw = layer.mount
        found = (
            f"the drive puts it at x {x:.2f} m, y {y:.2f} m, yaw {yaw:.3f} rad on the base, which the localizer uses"
        )
        if layer.stated.any():
            quality.warnings.append(f"The stated mount of the {layer.sensor} sensor does not fit: {found}.")
        else:
            quality.advice.append(f"State the mount of the {layer.sensor} sensor, with --sensors or TF: {found}.")


def advise_on_heights(survey: Survey, anchors: Points | None, settings: TrainSettings, quality: Quality) -> None:
    """Point to 3-D if the known poses, or the anchors, of a flat map seem to be on several floors."""
    heights = [survey.known[:, 2], *([] if anchors is None else [anchors.positions[:, 2]])]
    span = max((float(np.nanmax(z) - np.nanmin(z)) for z in heights if np.isfinite(z).any()), default=0.0)
    if settings.dim == 2 and span > STOREYS:
        quality.advice.append(f"The known positions span {span:.1f} m of height. For several floors, use --dim 3.")


def explain_frame(frame: Frame, known_points: bool, quality: Quality) -> None:
    """Say what the map cannot claim, and what would settle it."""
    if not frame.scale_known:
        quality.warnings.append("The scale is unknown: the map's units are not metres.")
        quality.advice.append("For metres, record odometry, or give the positions of three landmarks with --anchors.")
    if not frame.handedness_known:
        quality.warnings.append("The map may be a mirror image of the site.")
        quality.advice.append(
            "To tell left from right, record odometry on a drive with turns, or give three known points well off a "
            "line (in 3-D, four off a plane)."
        )
    if known_points and frame.frame_id == OWN_FRAME:
        quality.warnings.append("One known point does not fix the heading, so the map has a frame of its own.")

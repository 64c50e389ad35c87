"""Single fixes: trilateration beside scipy's least squares, and the default beside nearest neighbours."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from landmark2vec_ros import (
    LandmarkMap,
    Localizer,
    LocalizeSettings,
    SimulationSettings,
    Survey,
    localize,
    read_survey,
    simulate,
    train,
    write_map,
    write_readings,
)
from landmark2vec_ros.arrays import Floats

from .harness import Row, Unavailable, best_time, command, recording

ONE_TARGET, BATCH_TARGET, NEIGHBOURS_TARGET = 5, 100, 2  # times faster
BATCH_SCANS, SINGLE_SCANS = 20_000, 100
NEIGHBOURS, FLOOR, POWER = 10, -105.0, np.e  # the peer's best settings on ujiindoorloc: dBm above a floor, to a power
TRILATERATION = LocalizeSettings(method="trilateration")


def run() -> Iterator[Row]:
    for signal, landmarks in (("range", 6), ("range", 30), ("rss", 30)):
        with tempfile.TemporaryDirectory() as folder:
            yield from _trilateration(Path(folder), signal, landmarks)
    with tempfile.TemporaryDirectory() as folder:
        yield from _fingerprints(Path(folder))


def _trilateration(folder: Path, signal: str, landmarks: int) -> Iterator[Row]:
    """Both start from the same map; scipy gets a robust loss too, and starts at the landmarks' centroid."""
    drive = simulate(SimulationSettings(signal=signal, landmarks=landmarks, scans=BATCH_SCANS, rate=1.0))
    survey = Survey.from_matrix(signal, drive.survey.matrix(), drive.survey.ids)
    mapped = Survey.from_matrix(signal, survey.matrix()[:2000], survey.ids, known=drive.path[:2000])
    landmark_map = train(mapped, anchors=drive.site.landmarks)
    few, truth = survey.on_landmarks(landmark_map.ids).take(np.arange(SINGLE_SCANS)), drive.path[:SINGLE_SCANS]
    scans, localizer = list(few), Localizer(landmark_map, TRILATERATION)

    peer = best_time(partial(_least_squares, landmark_map, few)) / len(few)
    peer_text = f"{1e6 * peer:.0f} µs a fix, {_error(_least_squares(landmark_map, few), truth):.3f} m"
    error = _error(localize(landmark_map, few, settings=TRILATERATION).pose, truth)
    write_map(folder / "map", landmark_map, None)
    write_readings(folder / "scans.csv", survey)
    arguments = (
        "localize",
        folder / "map",
        folder / "scans.csv",
        "-o",
        folder / "out.csv",
        "--method",
        "trilateration",
    )
    for way, work, count, target in (
        ("one at a time, API", lambda: [localizer.update(scan) for scan in scans], len(few), ONE_TARGET),
        ("batch, API", partial(localize, landmark_map, survey, settings=TRILATERATION), len(survey), BATCH_TARGET),
        ("batch, command with its start and files", partial(command, *arguments), len(survey), None),
    ):
        seconds = best_time(work) / count
        yield Row(
            f"Trilateration, {signal}, {landmarks} landmarks, {way}",
            f"{1e6 * seconds:.1f} µs a fix, {error:.3f} m",
            f"least_squares: {peer_text}",
            f"{peer / seconds:.1f}× faster",
            None if target is None else peer / seconds >= target,
        )


def _least_squares(landmark_map: LandmarkMap, survey: Survey) -> Floats:
    model, found = landmark_map.model, []

    def residuals(point: Floats, landmark: Floats, positions: Floats, level: Floats) -> Floats:
        distance = np.linalg.norm(positions - np.append(point, 0.0), axis=1)
        return (model.predict(landmark, distance) - level) / model.noise

    for first, last in zip(survey.starts, survey.starts[1:], strict=False):
        landmark, level = survey.landmark[first:last], model.signal.level(survey.value[first:last])
        positions = landmark_map.positions[landmark]
        start = positions[:, :2].mean(axis=0)
        found.append(least_squares(residuals, start, loss="soft_l1", args=(landmark, positions, level)).x)
    return np.array(found)


def _fingerprints(folder: Path) -> Iterator[Row]:
    try:
        from sklearn.neighbors import KNeighborsRegressor
    except ImportError as error:
        raise Unavailable("scikit-learn is not installed") from error
    data = recording("ujiindoorloc")
    survey = read_survey(data / "scans.csv", signal="rss", poses=data / "poses_truth.csv")
    later = read_survey(data / "test_scans.csv", signal="rss", poses=data / "test_poses_truth.csv")
    landmark_map = train(survey, folder / "map")

    known, asked = (
        np.nan_to_num(np.maximum(s.on_landmarks(survey.ids).matrix() - FLOOR, 0)) ** POWER for s in (survey, later)
    )
    neighbours = KNeighborsRegressor(NEIGHBOURS, metric="braycurtis").fit(known, survey.known[:, :2])
    start = time.perf_counter()
    guess = neighbours.predict(asked)
    peer_all = time.perf_counter() - start
    peer_one = best_time(lambda: [neighbours.predict(row[None]) for row in asked[:SINGLE_SCANS]], 1)

    error = _error(localize(landmark_map, later).pose, later.known)
    scans, localizer = [later[index] for index in range(SINGLE_SCANS)], Localizer(landmark_map, LocalizeSettings())
    arguments = ("localize", folder / "map", data / "test_scans.csv", "-o", folder / "fixes.csv")
    for way, work, count, peer in (
        ("one at a time, API", lambda: [localizer.update(scan) for scan in scans], SINGLE_SCANS, peer_one),
        ("batch, API", partial(localize, landmark_map, later), len(later), peer_all),
        ("batch, command with its start and files", partial(command, *arguments), len(later), peer_all),
    ):
        seconds = best_time(work)
        yield Row(
            f"Default fixes on ujiindoorloc, {way}",
            f"{1e6 * seconds / count:.0f} µs a fix, {error:.2f} m",
            f"Bray-Curtis kNN: {1e6 * peer / count:.0f} µs a fix, {_error(guess, later.known):.2f} m",
            f"{peer / seconds:.1f}× faster",
            peer / seconds >= NEIGHBOURS_TARGET,
        )


def _error(found: Floats, truth: Floats) -> float:
    """The mean distance in plan, over the scans that got a fix."""
    return float(np.nanmean(np.linalg.norm(found[:, :2] - truth[:, :2], axis=1)))

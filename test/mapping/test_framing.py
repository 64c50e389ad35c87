"""What a map may claim, and keeping an earlier map's frame."""

from dataclasses import replace

import numpy as np
import pytest

from landmark2vec_ros.errors import InputError
from landmark2vec_ros.geometry import Transform, rotate
from landmark2vec_ros.landmark_map import OWN_FRAME, LandmarkMap, Layer, Quality
from landmark2vec_ros.mapping.estimate import Estimate
from landmark2vec_ros.mapping.framing import Frame, claims, keep_frame, transformed
from landmark2vec_ros.mapping.residuals import Residuals
from landmark2vec_ros.models import SIGNALS, SignalModel
from landmark2vec_ros.settings import SimulationSettings, TrainSettings
from landmark2vec_ros.simulation import simulate
from landmark2vec_ros.survey import Sensor

DRIVE = simulate(SimulationSettings(scans=300, speed=5.0, height=2.0))
BARE, IDS, TRUTH = replace(DRIVE.survey, odometry={}), DRIVE.survey.ids, DRIVE.site.landmarks.positions
ESTIMATE = Estimate(TRUTH, np.full(30, 0.1), DRIVE.site.model, DRIVE.path, np.ones(300))
NOTHING, METRIC = Frame(OWN_FRAME, False, False), Frame(OWN_FRAME, True, True)
TURN = rotate(np.eye(2), 2.0)


def anchors(*points):
    table = np.full((30, 3), np.nan)
    for row, point in enumerate(points):
        table[row, : len(point)] = point
    return table


def claimed(survey, anchors, settings=None, **changes):
    return replace(claims(survey, replace(ESTIMATE, **changes), anchors, settings or TrainSettings()), scale_sigma=1.0)


def earlier(transform, frame):
    positions = transform(TRUTH)
    return LandmarkMap(IDS, positions, np.full(30, 0.1), np.arange(30), (Layer.of(DRIVE.site.model),), **vars(frame))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, NOTHING),
        ({"bearing": np.zeros(len(BARE.value))}, Frame(OWN_FRAME, False, True)),
        ({"known": DRIVE.path}, Frame("map", True, True)),
        ({"known": DRIVE.path, "known_frame": "slam"}, Frame("slam", True, True)),
    ],
)
def test_claims_follow_from_what_was_recorded(changes, expected):
    assert claimed(replace(BARE, **changes), anchors()) == expected


@pytest.mark.parametrize(("scale_sigma", "known"), [(0.02, True), (0.5, False)])
def test_metres_are_claimed_as_far_as_the_fit_determines_them(scale_sigma, known):
    frame = claims(DRIVE.survey, replace(ESTIMATE, scale_sigma=scale_sigma), anchors(), TrainSettings())
    assert (frame.scale_known, frame.scale_sigma) == (known, scale_sigma if known else 1.0)


def test_known_points_that_stand_as_close_as_the_map_errs_give_no_metres():
    assert not claimed(BARE, anchors((0, 0), (3, 0)), sigma=np.full(30, 5.0)).scale_known


def test_odometry_tells_left_from_right_only_if_the_fitted_path_leaves_its_line():
    ranged = {"model": SignalModel.typical(SIGNALS["range"], 30)}
    assert claimed(DRIVE.survey, anchors(), **ranged).handedness_known
    assert not claimed(DRIVE.survey, anchors(), path=DRIVE.path * [1, 0.01, 1, 1], **ranged).handedness_known
    assert not claimed(DRIVE.survey, anchors(), path_sigma=np.full(300, 20.0), **ranged).handedness_known
    assert not claimed(DRIVE.survey, anchors(), path=DRIVE.path * [1, 0.01, 1, 0.01]).handedness_known


@pytest.mark.parametrize(
    ("points", "dim", "expected"),
    [
        ([(0, 0)], 2, NOTHING),
        ([(0, 0), (30, 0)], 2, Frame("map", True, False)),
        ([(0, 0), (10, 10), (30, 30)], 2, Frame("map", True, False)),
        ([(0, 0), (15, 1), (30, 0)], 2, Frame("map", True, False)),
        ([(0, 0), (30, 0), (0, 30)], 2, Frame("map", True, True)),
        ([(0, 0, 2), (30, 0, 2), (0, 30, 2), (30, 30, 2)], 3, Frame("map", True, False)),
        ([(0, 0, 2), (30, 0, 2), (0, 30, 2), (30, 30, 12)], 3, Frame("map", True, True)),
    ],
)
def test_known_points_fix_handedness_only_well_off_a_line_or_plane(points, dim, expected):
    assert claimed(BARE, anchors(*points), TrainSettings(dim=dim), sigma=np.full(30, 2.0)) == expected


def test_one_known_pose_ties_the_frame_only_with_a_heading_and_odometry():
    known = np.where(np.arange(300)[:, None] == 0, DRIVE.path, np.nan)
    settings = TrainSettings(frame_id="site")
    assert claimed(replace(DRIVE.survey, known=known), anchors(), settings).frame_id == "site"
    assert claimed(replace(DRIVE.survey, known=known * [1, 1, 1, np.nan]), anchors(), settings).frame_id == OWN_FRAME
    assert claimed(replace(BARE, known=known), anchors(), settings).frame_id == OWN_FRAME


def test_landmark2vec_claims_nothing_from_ranges():
    assert (
        claimed(replace(BARE, sensors=(Sensor("", "range"),)), anchors(), TrainSettings(method="landmark2vec"))
        == NOTHING
    )


@pytest.mark.parametrize("scale", [0.5, 7.0])
def test_a_scaled_and_mirrored_estimate_predicts_the_same_readings(scale):
    moved = transformed(ESTIMATE, Transform(scale * TURN * [1, -1], np.array([5.0, 9])))
    assert Residuals.of(BARE, moved).residual == pytest.approx(Residuals.of(BARE, ESTIMATE).residual)
    assert moved.sigma == pytest.approx(scale * ESTIMATE.sigma)


def test_a_map_takes_an_earlier_ones_frame_and_claims_although_landmarks_moved():
    transform, frame = Transform(3 * TURN * [1, -1], np.array([500.0, 9])), Frame("map", True, True)
    old = earlier(transform, frame)
    old.positions[:3] += 40
    estimate, kept = keep_frame(ESTIMATE, BARE, NOTHING, old, 2, Quality())
    assert replace(kept, scale_sigma=1.0) == frame
    assert estimate.positions[:, :2] == pytest.approx(transform(TRUTH)[:, :2], abs=0.01)
    assert estimate.path[:, :2] == pytest.approx(transform(DRIVE.path)[:, :2], abs=0.01)


def test_a_map_in_metres_is_only_turned_and_shifted():
    estimate, _ = keep_frame(ESTIMATE, BARE, METRIC, earlier(Transform(1.03 * TURN, np.zeros(2)), METRIC), 2, Quality())
    assert np.ptp(estimate.positions - rotate(TRUTH, 2.0), axis=0) == pytest.approx(0, abs=1e-9)
    assert np.cos(estimate.path[:, 3] - DRIVE.path[:, 3] - 2.0) == pytest.approx(1)


@pytest.mark.parametrize(
    ("matrix", "frame", "ids", "message"),
    [
        (TURN * [1, -1], METRIC, IDS, "mirror image"),
        (5 * TURN, METRIC, IDS, "made-up units"),
        (TURN, Frame("map", True, True), IDS, "known points are in frame map"),
        (TURN, NOTHING, (*IDS[:2], *map(str, range(28))), "shares 2 landmarks"),
        (TURN, NOTHING, tuple(map(str, range(30))), "shares 0 landmarks"),
    ],
)
def test_a_frame_that_cannot_be_kept_is_refused(matrix, frame, ids, message):
    with pytest.raises(InputError, match=message):
        keep_frame(
            ESTIMATE, replace(BARE, ids=ids), frame, earlier(Transform(matrix, np.zeros(2)), NOTHING), 2, Quality()
        )

"""Maps from signal strength say how wrong they may be, and `inspect` promises no more than screening knows."""

from dataclasses import replace

import made_up
import numpy as np
import pytest

from landmark2vec_ros import Points, Survey, TrainSettings
from landmark2vec_ros.errors import DegenerateError
from landmark2vec_ros.mapping.build import build_map
from landmark2vec_ros.storage.inspection import describe_survey

AUTO = TrainSettings()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def levels(rng, places, marks, shadow=4.0, width=6.0, floor=-85):
    """(S, L) dBm at places (S, 2), with smooth shadows of some width in m."""
    distance = np.hypot(np.linalg.norm(places[:, None] - marks.positions[:, :2], axis=2), 1.5)
    waves, phase = rng.normal(0, 1 / width, (len(marks.ids), 2, 8)), rng.uniform(0, 7, (len(marks.ids), 1, 8))
    field = np.cos(places @ waves + phase).sum(axis=2).T / 2
    level = -45 - 27 * np.log10(distance) + shadow * field + rng.normal(0, 3, distance.shape)
    return np.where(level > floor, level, np.nan)


def anchored(marks, rows):
    return Points(tuple(marks.ids[row] for row in rows), marks.positions[rows] * [1, 1, np.nan])


def corridor(rng):
    marks = made_up.marks("ap", np.column_stack([np.arange(0, 100, 7), 2 * (-1) ** np.arange(15)]))
    places = rng.uniform([0, -1], [98, 1], (500, 2))
    return Survey.from_matrix("rss", levels(rng, places, marks, floor=-82), marks.ids), marks


def test_right_anchors_unbend_a_corridor_and_are_not_doubted(rng):
    survey, marks = corridor(rng)
    landmark_map = build_map(survey, AUTO, anchors=anchored(marks, [0, 5, 9, 14])).map
    (error,), (sigma,) = made_up.map_error(landmark_map, marks, kind="none")
    assert error < min(6, 2 * sigma)
    assert (landmark_map.frame_id, landmark_map.scale_known) == ("map", True)
    assert not any("not used" in line or "disagree" in line for line in landmark_map.quality.warnings)


def test_swapped_anchors_in_a_corridor_are_doubted(rng):
    survey, marks = corridor(rng)
    anchors = anchored(marks, [0, 3, 6, 8, 11, 14])
    anchors.positions[[1, 4]] = anchors.positions[[4, 1]]
    suspect = build_map(survey, AUTO, anchors=anchors).map.quality.suspect
    assert {"ap3", "ap11"} <= set(suspect)


@pytest.mark.parametrize(("size", "count", "surveyed"), [((9, 7), 6, True), ((30, 3), 4, False)])
def test_shadows_as_large_as_the_site_are_in_the_sigma(size, count, surveyed, rng):
    marks = made_up.marks("b", np.column_stack([np.linspace(0, size[0], count), np.arange(count) % 2 * size[1]]))
    places = rng.uniform(0, size, (600, 2))
    known = np.pad(places, ((0, 0), (0, 2)), constant_values=np.nan)
    survey = Survey.from_matrix("rss", levels(rng, places, marks, 5.0, 2.0, -100), marks.ids)
    landmark_map = build_map(replace(survey, known=known) if surveyed else survey, AUTO).map
    (error,), (sigma,) = made_up.map_error(landmark_map, marks, kind="none" if surveyed else "similarity")
    sigma *= 1 if surveyed else marks.positions.std(axis=0)[0] / np.linalg.norm(landmark_map.positions.std(axis=0))
    assert sigma / 4 < error < 2 * sigma


@pytest.mark.parametrize("anchors", [None, range(8)])
def test_landmarks_outside_a_known_loop_are_not_put_inside_it(anchors, rng):
    angle, turn = np.arange(8) * np.pi / 4, np.linspace(0, 2 * np.pi, 500)
    marks = made_up.marks("ap", np.column_stack([18 * np.cos(angle), 14 * np.sin(angle)]))
    known = np.column_stack([8 * np.cos(turn), 6 * np.sin(turn), np.full((500, 2), np.nan)])
    survey = Survey.from_matrix("rss", levels(rng, known[:, :2], marks, 0.0, floor=-100), marks.ids, known=known)
    landmark_map = build_map(survey, AUTO, anchors=anchors and anchored(marks, anchors)).map
    assert made_up.map_error(landmark_map, marks, kind="none")[0][0] < (
        0.01 if anchors else 5
    )  # inside, they are over 10 m off


def test_two_close_anchors_give_no_metres(rng):
    marks = made_up.marks("ap", np.vstack([[(18, 15), (22, 15)], rng.uniform(0, (40, 30), (12, 2))]))
    survey = Survey.from_matrix("rss", levels(rng, rng.uniform(0, (40, 30), (500, 2)), marks), marks.ids)
    assert not build_map(survey, AUTO, anchors=anchored(marks, [0, 1])).map.scale_known


def test_an_address_of_two_radios_is_left_off_and_named(rng):
    path = made_up.laps(rng, 50, 30)
    marks = made_up.marks("ap", path.position[: len(path.t) // 2 : len(path.t) // 32, :2] + 2)
    matrix = levels(rng, path.position[::7, :2], marks, 2.0)
    matrix[:, 0], matrix[:, 8] = np.fmax(matrix[:, 0], matrix[:, 8]), np.nan
    survey = Survey.from_matrix("rss", matrix, marks.ids, scan_t=path.t[::7])
    landmark_map = build_map(replace(survey, odometry={0: made_up.wheels(rng, path)}), AUTO).map
    assert list(landmark_map.quality.left_out) == ["ap0"]
    assert "two radios" in landmark_map.quality.left_out["ap0"]
    assert made_up.map_error(landmark_map, marks)[0][0] < 3


def kit(rng):
    """Ranges (S, 3) to a triangle that is nearly equilateral."""
    marks, path = made_up.marks("a", [(0, 0), (8, 0), (4.6, 6.4)]), made_up.roaming(rng, (8, 6), legs=30)
    distance = np.linalg.norm(path.position[::4, None] - marks.positions, axis=2)
    return marks, np.abs(distance + rng.normal(0, 0.03, distance.shape)) + 0.01, path.t[::4]


def test_three_ranges_with_shuffled_ids_give_no_confident_map_and_no_promise(rng):
    marks, ranges, t = kit(rng)
    assert describe_survey(Survey.from_matrix("range", ranges, marks.ids, scan_t=t)).enough
    survey = Survey.from_matrix("range", rng.permuted(ranges, axis=1), marks.ids)
    assert not describe_survey(survey).enough
    try:
        (error,), (sigma,) = made_up.map_error(build_map(survey, AUTO).map, marks)
    except DegenerateError:
        return
    assert error < 2 * sigma


def test_inspect_promises_no_metres_from_ranges_that_are_of_no_use(rng):
    survey, _ = corridor(rng)
    standing = Survey.from_matrix("range", rng.normal([3, 5, 8, 9], 0.05, (200, 4)), list("abcd"))
    assert "15 landmarks from, up to scale" in str(describe_survey(Survey.join([survey, standing])))
    assert "too few" in str(describe_survey(survey.take(np.arange(30))))

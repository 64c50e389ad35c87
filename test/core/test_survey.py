"""The survey keeps every reading with its scan, whatever is done to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros import InputError, Odometry, Scan, Survey

VECTORS = st.lists(st.dictionaries(st.sampled_from("abcde"), st.floats(-99, -20)), max_size=6)


def survey_of(vectors, signal="rss", **given):
    return Survey.from_scans(signal, [Scan.of(vector, float(t)) for t, vector in enumerate(vectors)], **given)


def vectors_of(survey):
    return [dict(zip(scan.ids, scan.value, strict=True)) for scan in survey]


@given(VECTORS)
def test_scans_and_the_matrix_hold_the_same_readings(vectors):
    survey = survey_of(vectors)
    assert vectors_of(survey) == vectors_of(Survey.from_matrix("rss", survey.matrix(), survey.ids)) == vectors
    assert survey.t.tolist() == survey.scan.tolist()


@given(VECTORS.filter(len), st.data())
def test_take_gives_the_scans_asked_for(vectors, data):
    chosen = data.draw(st.lists(st.integers(0, len(vectors) - 1), max_size=8))
    taken = survey_of(vectors).take(np.array(chosen, dtype=int))
    assert vectors_of(taken) == [vectors[index] for index in chosen]
    assert taken.scan_names.tolist() == taken.scan_t.tolist() == chosen


@given(VECTORS, st.lists(st.sampled_from("abcxy"), unique=True))
def test_leaving_readings_out_keeps_every_scan(vectors, ids):
    survey = survey_of(vectors)
    assert vectors_of(survey.on_landmarks(ids)) == [{k: v for k, v in row.items() if k in ids} for row in vectors]
    strong = survey.keep_readings(survey.value > -60)
    assert vectors_of(strong) == [{k: v for k, v in row.items() if v > -60} for row in vectors]


@given(VECTORS, VECTORS)
def test_joined_surveys_stay_separate_drives(first, second):
    odometry = Odometry(np.arange(2.0), np.zeros((2, 3)))
    parts = survey_of(first, dropped={"bad": 1}), survey_of(second, odometry={0: odometry}, dropped={"bad": 2})
    joined = Survey.join(parts)
    assert vectors_of(joined) == first + second
    assert joined.drive.tolist() == [0] * len(first) + [1] * len(second)
    assert (list(joined.odometry), joined.dropped) == ([1], {"bad": 3})


def test_different_frames_do_not_join():
    with pytest.raises(InputError, match="different frames"):
        Survey.join([survey_of([], known_frame="map"), survey_of([], known_frame="world")])


def test_absent_columns_take_no_memory_even_after_take():
    survey = Survey.from_matrix("rss", np.full((4, 3), -50.0)).take(np.array([2, 0]))
    assert [column.strides[0] for column in (survey.t, survey.bearing, survey.mount, survey.known)] == [0] * 4


def test_odometry_turns_the_short_way_and_holds_at_its_ends():
    odometry = Odometry(np.array([0.0, 4.0]), np.array([[0, 0, 3.0], [4, 8, -3.0]]))
    expected = [[0, 0, 3], [1, 2, 3 + (2 * np.pi - 6) / 4], [4, 8, -3]]
    np.testing.assert_allclose(odometry.at(np.array([-1.0, 1.0, 9.0])), expected)


def test_a_matrix_may_be_a_list_and_its_codes_are_no_readings():
    assert vectors_of(Survey.from_matrix("rss", [[-50, 100], [0, -70]], ["a", "b"])) == [{"a": -50}, {"b": -70}]
    assert vectors_of(Survey.from_matrix("range", [[-1, 100, 65535]])) == [{"1": 100}]


@pytest.mark.parametrize("matrix", [[-50, -60], [[-50, -60], [-50]], [[-50, "x"]], [[-50, -60, -70]]])
def test_a_matrix_that_does_not_fit_its_ids_is_refused(matrix):
    with pytest.raises(InputError, match="a column for each id"):
        Survey.from_matrix("rss", matrix, ["a", "b"])

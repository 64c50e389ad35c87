"""Planar poses and the alignment of point sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.geometry import align, between, compose, rotate, spanned_dimensions, wrap
from landmark2vec_ros.models.geometry import bearing_of, levelled, rotated, toward

POSES = st.tuples(st.floats(-99, 99), st.floats(-99, 99), st.floats(-3, 3)).map(np.array)
SEEDS = st.integers(0, 999)


@given(st.floats(-1e3, 1e3))
def test_wrap_keeps_the_direction(angle):
    assert abs(wrap(angle)) <= np.pi
    assert np.exp(1j * wrap(angle)) == pytest.approx(np.exp(1j * angle))


@given(POSES, POSES)
def test_between_undoes_compose(first, second):
    np.testing.assert_allclose(between(first, compose(first, second)), second, atol=1e-9)


def test_a_positive_yaw_turns_x_to_y():
    np.testing.assert_allclose(compose(np.array([1, 1, np.pi / 2]), np.array([2.0, 0, 0])), [1, 3, np.pi / 2])


@given(SEEDS, POSES, st.floats(0.1, 10), st.sampled_from([2, 3]), st.booleans())
def test_a_similarity_is_recovered(seed, pose, scale, dim, mirrored):
    source = np.random.default_rng(seed).normal(size=(8, dim))
    target = scale * rotate(source * [-1 if mirrored else 1, 1, 1][:dim], pose[2]) + pose[:dim]
    transform = align(source, target, "similarity")
    np.testing.assert_allclose(transform(source), target, atol=1e-8)
    assert (transform.scale, transform.mirrors) == (pytest.approx(scale), mirrored)
    assert not align(source, target, "similarity", mirror=False).mirrors


@given(SEEDS)
def test_a_freer_alignment_never_fits_worse(seed):
    source, target = np.random.default_rng(seed).normal(size=(2, 6, 2))
    kinds = ("none", "rigid", "similarity", "affine")
    errors = [np.linalg.norm(align(source, target, kind)(source) - target) for kind in kinds]
    assert (np.diff(errors) < 1e-9).all()


def test_a_point_without_weight_does_not_count():
    source = np.array([[0.0, 0], [1, 0], [0, 1], [5, 5]])
    target = source + np.array([[2, 3]] * 3 + [[50, 0]])
    assert align(source, target, "rigid", weights=np.array([1.0, 1, 1, 0])).shift == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("points", "count"),
    [([[1, 1]], 0), ([[1, 1], [1, 1]], 0), ([[0, 0], [5, 5.01], [9, 9]], 1), ([[0, 0], [5, 0], [0, 1]], 2)],
)
def test_points_span_a_spot_a_line_or_a_plane(points, count):
    assert spanned_dimensions(np.array(points, dtype=float)) == count


def test_a_tilted_sensors_bearing_is_predicted_from_the_levelled_one():
    rng = np.random.default_rng(0)
    facing, tilt = rng.uniform(-1, 1, (500, 3)) * [0.3, 1.1, 3], rng.uniform(-0.3, 0.3, (500, 2))
    seen = rng.uniform([2, -1, -1], [4, 1, 1], (500, 3))
    offset = rotated(rotated(seen, facing), tilt)
    _, bearing, lean = levelled(np.zeros((500, 3)), np.arctan2(seen[:, 1], seen[:, 0]), facing, tilt)
    bearing, lean = toward(offset, 0.0, bearing, lean)
    miss = np.abs(np.angle(np.exp(1j * (bearing - bearing_of(offset, 0.0, lean)))))
    assert np.mean(miss < 1e-6) > 0.97  # the rest are all but straight above or below

"""Faults after the survey. The pose may be off, but only as far as its covariance says."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import marks, roaming, sense, together, wheels

import landmark2vec_ros as l2v

SIZE, CAMERA, UWB = np.array([36.0, 24.0]), ("camera", "range"), ("uwb", "range")
SEEING = {"view": 1.4, "reach": 7, "rate": 4}


@pytest.fixture(scope="module")
def site():
    rng = np.random.default_rng(2)
    tags, path = marks("T", rng.uniform(0.1, 0.9, (24, 2)) * SIZE), roaming(rng, SIZE, legs=30)
    survey = together(sense(rng, path, tags, CAMERA, noise=0.02, **SEEING), odometry=wheels(rng, path))
    return tags, l2v.train(survey, anchors=tags)


def sigmas_off(fixes, path, axes=2):
    error = fixes.pose[:, :axes] - path.at(fixes.t)[0][:, :axes]
    squares = np.einsum("ni,nij,nj->n", error, np.linalg.inv(fixes.covariance[:, :axes, :axes]), error)
    return np.sqrt(squares[fixes.t > 20])


@pytest.mark.parametrize("fault", ["moved tags", "spinning wheels"])
def test_the_pose_stays_inside_its_ellipse(site, fault):
    (tags, landmark_map), rng = site, np.random.default_rng(5)
    path = roaming(rng, SIZE, legs=20)
    odometry = wheels(rng, path)
    if fault == "moved tags":
        tags = replace(tags, positions=tags.positions + np.outer(np.arange(24) % 6 == 0, [0.7, -0.6, 0]))
    else:
        odometry = replace(odometry, pose=odometry.pose + np.outer(odometry.t // 40, [0.8, 0.3, 0]))
    survey = together(sense(rng, path, tags, CAMERA, noise=0.02, **SEEING), odometry=odometry)
    off = sigmas_off(l2v.localize(landmark_map, survey), path)
    assert np.mean(off > 5) < 0.02
    assert np.mean(off < 2.5) > 0.9


def test_anchors_in_one_plane_leave_both_of_its_sides_open():
    rng, size = np.random.default_rng(0), np.append(SIZE, 6.0)
    anchors, path = marks("A", [(0, 0, 3), (36, 0, 3), (36, 24, 3), (0, 24, 3), (18, 12, 3)]), roaming(rng, size)
    landmark_map = l2v.train(None, anchors=anchors, signal="range", settings=l2v.TrainSettings(dim=3))
    assert np.mean(sigmas_off(l2v.localize(landmark_map, together(sense(rng, path, anchors, UWB))), path, 3) < 3) > 0.95

"""The Python API, and the comparison of maps and fixes with the truth."""

from dataclasses import replace

import numpy as np
import pytest

import landmark2vec_ros as l2v
from landmark2vec_ros.geometry import Transform, rotate
from landmark2vec_ros.landmark_map import Layer
from landmark2vec_ros.models import SIGNALS, SignalModel

TRUTH = l2v.Points(tuple("abcdefgh"), np.random.default_rng(0).uniform(0, [30, 20, 8], (8, 3)))


def map_at(positions, **claims):
    model = SignalModel.typical(SIGNALS["rss"], len(positions))
    return l2v.LandmarkMap(
        TRUTH.ids, positions, np.ones(len(positions)), np.arange(len(positions)), (Layer.of(model),), **claims
    )


def test_every_export_exists():
    assert all(getattr(l2v, name).__name__ == name for name in l2v.__all__)
    assert sorted(name for names in l2v._MODULES.values() for name in names) == sorted(dir(l2v))
    assert not hasattr(l2v, "trian")


def test_a_saved_map_localizes_as_the_one_in_memory(tmp_path):
    site = l2v.SimulationSettings(signal="range", landmarks=6, extent=15.0, scans=200, seed=2)
    first, second = l2v.simulate(site), l2v.simulate(replace(site, drive=1))
    stages = []
    landmark_map = l2v.train(first.survey, tmp_path / "map", progress=lambda stage, share: stages.append(share))
    assert 0 <= min(stages) <= max(stages) <= 1
    fixes = l2v.localize(landmark_map, second.survey)
    np.testing.assert_array_equal(l2v.localize(tmp_path / "map", second.survey).pose, fixes.pose)
    evaluation = l2v.evaluate(landmark_map, first.site.landmarks)
    assert l2v.evaluate_fixes(fixes, second.path, evaluation.transforms["rigid"]).errors.median < 0.2
    with pytest.raises(l2v.InputError, match="holds rss readings where range is needed"):
        l2v.localize(landmark_map, l2v.simulate(replace(site, signal="rss")).survey)


@pytest.mark.parametrize(
    ("distort", "exact"),
    [
        (lambda p: p, ["affine", "similarity", "rigid", "none"]),
        (lambda p: rotate(p, 1.0) + 5, ["affine", "similarity", "rigid"]),
        (lambda p: p * [-3, 3, 3], ["affine", "similarity"]),
        (lambda p: p * [1, 2, 1], ["affine"]),
    ],
)
def test_each_alignment_forgives_only_its_own_distortion(distort, exact):
    errors = l2v.evaluate(map_at(distort(TRUTH.positions)), TRUTH).errors
    assert [kind for kind in errors if errors[kind].rms < 1e-9] == exact


def test_a_map_that_claims_its_handedness_is_not_mirrored_to_fit():
    evaluation = l2v.evaluate(map_at(TRUTH.positions * [-1, 1, 1], scale_known=True, handedness_known=True), TRUTH)
    assert evaluation.fair == "rigid"
    assert evaluation.errors["rigid"].rms > 1


def test_ssme_is_the_residual_of_the_papers_affine_fit():
    found = np.random.default_rng(1).normal(size=(8, 3))
    residual = np.linalg.lstsq(np.column_stack([found[:, :2], np.ones(8)]), TRUTH.positions[:, :2], rcond=None)[1]
    assert l2v.evaluate(map_at(found), TRUTH).ssme == pytest.approx(residual.sum())


def test_a_tilted_3d_map_is_compared_with_a_truth_that_has_no_heights():
    plan = l2v.Points(TRUTH.ids, TRUTH.positions * [1, 1, np.nan])
    tilted = rotate(TRUTH.positions[:, [2, 0, 1]], 0.7) * 0.1
    assert l2v.evaluate(map_at(tilted, dim=3), plan).errors["similarity"].rms < 1e-6


def test_only_shared_landmarks_are_compared():
    evaluation = l2v.evaluate(map_at(TRUTH.positions), l2v.Points(("c", "other", "a"), TRUTH.positions[[2, 1, 0]]))
    assert (evaluation.ids, evaluation.missing, evaluation.errors["none"].worst) == (("c", "a"), ("other",), 0)
    with pytest.raises(l2v.InputError, match="use the same ids"):
        l2v.evaluate(map_at(TRUTH.positions), l2v.Points(("other",), np.zeros((1, 3))))


def test_fixes_are_scored_in_the_truths_frame():
    pose = np.array([[1.0, 0, 0, 0], [2, 0, 0, 0], [np.nan] * 4, [9, 9, 0, 0]])
    covariance = np.array([np.diag([1.0, 1e-4, 1, 1])] * 4)
    truth = np.array([[0, 3, 0, np.pi / 2], [1, 4, 0, np.pi / 2], [0, 0, 0, 0], [np.nan] * 4])
    turned_and_doubled = Transform(np.array([[0.0, 2], [-2, 0]]), np.zeros(2))
    result = l2v.evaluate_fixes(
        l2v.Fixes(np.arange(4.0), pose, covariance, np.full(4, "fix")), truth, turned_and_doubled
    )
    assert (result.scans, result.errors.each.tolist(), result.coverage, result.yaw_error) == (3, [1, 1], 0.5, 0)

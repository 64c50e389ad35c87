"""Sites on which a fit is easily wrong and sure of itself. It must be right, or else say that it may not be."""

from dataclasses import replace

import numpy as np
import pytest
from made_up import laps, map_error, marks, roaming, sense, through, together, wheels

from landmark2vec_ros import Points, Survey, TrainSettings
from landmark2vec_ros.mapping.build import build_map

UWB, CAMERA = ("uwb", "range"), ("camera", "range")
SEEING = {"view": 1.4, "reach": 7, "rate": 4}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def hall(rng, count=8):
    size = np.array([30.0, 20.0])
    return roaming(rng, size, legs=20), marks("A", rng.uniform(0, 1, (count, 2)) * size)


def ring(rng):
    beside = laps(rng, 45, 30, 1).position[::50, :2]
    return laps(rng, 45, 30, 2.3), marks("T", beside + rng.choice([-1.2, 1.2], beside.shape))


def some(points, rows):
    return Points(tuple(points.ids[row] for row in rows), points.positions[rows])


def checked(survey, truth, within, anchors=None):
    """The map, which is this close to the truth and inside its own sigma."""
    found = build_map(survey, TrainSettings(), anchors=anchors).map
    [error], [sigma] = map_error(found, truth, kind="none" if anchors else "rigid")
    stretch = found.scale_sigma * np.sqrt(truth.positions.var(axis=0).sum()) * found.scale_known
    assert error < within
    assert error < 2.5 * np.hypot(sigma, stretch)
    return found


@pytest.mark.parametrize(("share", "sensing"), [(0.08, SEEING), (0.03, SEEING | {"rate": 0.5})], ids=["often", "slow"])
def test_misread_ids_do_not_fold_a_ring(rng, share, sensing):
    path, tags = ring(rng)
    seen = sense(rng, path, tags, CAMERA, **sensing)
    wrong = rng.random(len(seen.value)) < share
    seen = replace(seen, landmark=np.where(wrong, rng.integers(len(tags.ids), size=len(wrong)), seen.landmark))
    found = checked(together(seen, odometry=wheels(rng, path)), tags, 0.3)
    assert len(found.ids) == len(tags.ids)
    assert found.quality.figures["blunders"] == pytest.approx(wrong.sum(), rel=0.3)


def test_an_id_that_exists_only_as_a_misreading_is_left_off(rng):
    path, tags = hall(rng, 20)
    seen = sense(rng, path, tags, CAMERA, **SEEING)
    seen = replace(
        seen, ids=(*seen.ids, "ghost"), landmark=np.where(np.arange(len(seen.value)) == 99, 20, seen.landmark)
    )
    assert "misread" in checked(together(seen, odometry=wheels(rng, path)), tags, 0.2).quality.left_out["ghost"]


@pytest.mark.parametrize("sensing", [SEEING, {"reach": 14}], ids=["tag", "radio"])
def test_an_id_that_two_landmarks_share_is_left_off_and_named(rng, sensing):
    path, tags = ring(rng)
    seen = sense(rng, path, tags, CAMERA, **sensing)
    seen = replace(seen, landmark=np.where(seen.landmark == 17, 3, seen.landmark))
    found = checked(together(seen, odometry=wheels(rng, path)), tags, 0.3)
    assert list(found.quality.left_out) == ["T3"]
    assert "two landmarks" in found.quality.left_out["T3"]


def test_one_wild_range_changes_nothing_and_is_named(rng):
    path, anchors = hall(rng)
    seen, odometry = sense(rng, path, anchors, UWB), wheels(rng, path)
    clean = checked(together(seen, odometry=odometry), anchors, 0.03)
    seen = replace(seen, value=np.where(np.arange(len(seen.value)) == 83, 900.0, seen.value))
    found = checked(together(seen, odometry=odometry), anchors, 0.03)
    assert found.sigma.mean() == pytest.approx(clean.sigma.mean(), rel=0.3)
    assert found.quality.warnings == ["Set aside 1 reading of A3 as wild, or as having a misread id."]


@pytest.mark.parametrize(("site", "sensing", "late"), [(hall, {}, -0.15), (hall, {}, 0.4), (ring, SEEING, 2.0)])
def test_odometry_on_another_clock_is_put_right(rng, site, sensing, late):
    path, points = site(rng)
    survey = together(sense(rng, path, points, UWB, **sensing), odometry=wheels(rng, path, late=late))
    found = checked(survey, points, 0.2)
    assert found.motion.lag == pytest.approx(-late, abs=0.03)
    assert not found.layers[0].mount.any()


@pytest.mark.parametrize("stated", [0.0, -1.0, 1.0], ids=["not stated", "stated wrongly", "stated"])
def test_a_mount_is_learned_and_reported(rng, stated):
    (path, tags), mount = hall(rng, 25), np.array([0.35, -0.2, 0, 0, 0, 0.08])
    seen = sense(rng, path, tags, CAMERA, mount=mount, **SEEING)
    seen = replace(seen, mount=stated * seen.mount, facing=stated * seen.facing)
    found = checked(together(seen, odometry=wheels(rng, path)), tags, 0.15)
    assert found.layers[0].mount == pytest.approx(mount, abs=0.04)
    assert any("mount" in line for line in found.quality.warnings + found.quality.advice) == (stated != 1)


def test_a_camera_that_is_turned_on_its_mount_does_not_bend_a_ring(rng):
    path, tags = ring(rng)
    seen = sense(rng, path, tags, CAMERA, mount=np.array([0.3, 0, 0, 0, 0, -0.15]), **SEEING)
    unstated = replace(seen, mount=0 * seen.mount, facing=0 * seen.facing)
    checked(together(unstated, odometry=wheels(rng, path)), tags, 0.2)


def test_ranges_that_run_long_behind_shelves_do_not_push_the_anchors_out(rng):
    path = roaming(rng, np.array([30.0, 24.0]), legs=24)
    anchors = marks("A", [(x, y, 4.0) for x in (-1, 10, 20, 31) for y in (-1, 12, 25)])
    seen = sense(rng, path, anchors, UWB)
    shelves = np.abs(path.at(seen.t)[0][:, 1] // 4 - anchors.positions[seen.landmark, 1] // 4)
    seen = replace(seen, value=seen.value + 0.15 * shelves * rng.uniform(0.6, 1.4, len(shelves)))
    checked(together(seen, odometry=wheels(rng, path)), anchors, 0.5)


def test_radios_that_each_have_their_own_delay_keep_it(rng):
    path, anchors = hall(rng)
    seen, delay = sense(rng, path, anchors, UWB), rng.uniform(0, 0.6, 8)
    seen = replace(seen, value=seen.value + delay[seen.landmark])
    assert checked(together(seen, odometry=wheels(rng, path)), anchors, 0.06).model.gain == pytest.approx(
        delay, abs=0.07
    )


def test_drives_that_share_one_tag_own_up_to_the_hinge(rng):
    arms = [np.outer(np.arange(0, 31, 3.0), way) + rng.normal(0, 0.1, (11, 2)) for way in ([1, 0], [-0.5, 0.87])]
    tags = marks("T", [(0.5, -1.0), *(np.vstack([arm[3::2] for arm in arms]) + 1)])
    paths = [through(np.vstack([arm, arm[::-1] + 0.4, [-3 * arm[1]]])) for arm in arms]
    parts = [together(sense(rng, path, tags, CAMERA, view=3, reach=4), odometry=wheels(rng, path)) for path in paths]
    found = checked(Survey.join(parts), tags, np.inf)
    assert found.sigma.max() > 5
    assert found.scale_known


@pytest.mark.parametrize("anchored", [False, True])
def test_a_corridor_with_a_corner_and_no_odometry(rng, anchored):
    """The walls let no range round the corner but those from within a few metres of it."""
    along = np.arange(-40.0, 41.0, 4.0)
    line = np.column_stack([np.minimum(along, 0), np.maximum(along, 0)])
    path = through(np.vstack([line, line[-2::-1], line[1:]]) + rng.normal(0, 0.25, (61, 2)))
    points = marks("A", line[::2] + 1.2 * np.outer((-1) ** np.arange(11), [1, -1]))
    seen = sense(rng, path, points, UWB, reach=20)
    ends = path.at(seen.t)[0], points.positions[seen.landmark]
    in_sight = (np.maximum(*(end[:, 1] for end in ends)) < 3) | (np.minimum(*(end[:, 0] for end in ends)) > -3)
    anchors = some(points, [0, 3, 5, 10]) if anchored else None
    found = checked(together(seen.keep_readings(in_sight)), points, 1.5 if anchored else np.inf, anchors)
    assert not any("slip" in warning for warning in found.quality.warnings)


def test_twin_tags_at_lonely_docks_are_told_apart_by_odometry(rng):
    path, tags = (
        laps(rng, 45, 30, 2.3),
        marks("T", [(20, -1), (22, 1), (46, 14), (44, 16), (24, 31), (-1, 15), (1, 13)]),
    )
    seen = sense(rng, path, tags, CAMERA, **SEEING)
    seen = replace(seen, landmark=np.where(seen.landmark == 2, 0, seen.landmark))
    assert list(checked(together(seen, odometry=wheels(rng, path)), tags, 0.4).quality.left_out) == ["T0"]


def test_lone_tags_beside_uwb_with_no_odometry_neither_fold_the_map_nor_give_it_a_hand(rng):
    path, anchors = (
        roaming(rng, np.array([45.0, 16.0]), legs=24),
        marks("A", [(0, 0), (14, 0), (14, 16), (0, 16), (7, 7)]),
    )
    tags = marks("T", [(26, 2), (27, 14), (40, 8)])
    parts = sense(rng, path, anchors, UWB, reach=15), sense(rng, path, tags, CAMERA, **SEEING)
    found = checked(together(*parts), anchors, 0.1)
    assert not found.handedness_known
    assert "T2" in found.quality.left_out

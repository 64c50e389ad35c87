"""The Cramér-Rao bounds, and the rule for the hidden layer's width."""

import numpy as np
import pytest
from localization.exact_sites import exact_map, make_site

from landmark2vec_ros.localization.crb import coverage, distance_bound, hidden_width, position_bound
from landmark2vec_ros.radio_map.model import RadioMap

CROSS = [(10, 0), (-10, 0), (0, 10), (0, -10)]


def test_the_distance_bound_is_the_papers():
    assert distance_bound(100.0, 3.0, 5.0) == pytest.approx(np.log(10) * 5 * 100 / (10 * 3))


@pytest.mark.parametrize(("exponent", "noise", "distance"), [(3, 3, 100), (3, 5, 100), (3, 8, 100), (2, 1, 30)])
def test_the_width_is_the_fewest_steps_that_stay_within_the_bound(exponent, noise, distance):
    def within_bound(steps):
        true = np.geomspace(1, distance, 20_001)[:-1]
        staircase = distance ** ((np.floor(steps * np.log(true) / np.log(distance)) + 0.5) / steps)
        return (np.abs(staircase - true) <= [distance_bound(d, exponent, noise) for d in true]).all()

    width = hidden_width(exponent, noise, distance)
    assert within_bound(width)
    assert not within_bound(width - 1)


def test_the_position_bound_amid_a_cross_of_landmarks_is_one_distances_bound():
    site = make_site("rss", CROSS)
    expected = distance_bound(10.0, site.model.slope[0], site.model.noise)
    assert position_bound(exact_map(site), np.zeros((1, 3))) == pytest.approx([expected])


def test_ids_of_one_device_and_seldom_heard_landmarks_add_less():
    site, origin = make_site("range", CROSS), np.zeros((1, 3))
    doubled = exact_map(make_site("range", CROSS * 2), device=np.arange(8) % 4)
    seldom = exact_map(site).with_layer(radio_map=RadioMap(hearing_chance=np.array([0.25])))
    assert position_bound(doubled, origin) == pytest.approx([0.1])
    assert position_bound(seldom, origin) == pytest.approx([0.2])


def test_there_is_no_bound_in_line_with_all_the_landmarks():
    bound = position_bound(exact_map(make_site("range", CROSS[:2])), np.array([[3.0, 0, 0], [3.0, 5, 0]]))
    assert np.isinf(bound).tolist() == [True, False]


def test_coverage_is_best_among_the_landmarks():
    grid = coverage(exact_map(make_site("rss", [(0, 0), (4, 0), (0, 4), (4, 4), (60, 30)])))
    row, column = np.unravel_index(grid.bound.argmin(), grid.bound.shape)
    assert grid.bound.shape == (len(grid.y), len(grid.x))
    assert -1 < grid.x[column] < 5
    assert -1 < grid.y[row] < 5

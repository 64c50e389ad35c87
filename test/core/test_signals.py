"""The measurement models and the motion model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landmark2vec_ros.models import SIGNALS, MotionModel, SignalModel, robust_loss, robust_weight

MODELS = st.sampled_from([SignalModel.typical(signal, 1) for signal in SIGNALS.values()])
DISTANCES = st.floats(0.5, 200).map(lambda distance: np.array([distance]))
STEP = 1e-5


def value_at(model, distance):
    return model.signal.value(model.predict(0, distance))


@given(MODELS, DISTANCES)
def test_a_predicted_value_gives_its_distance_back(model, distance):
    assert model.signal.is_reading(value_at(model, distance)).all()
    assert model.distance(0, value_at(model, distance)) == pytest.approx(distance)


@given(MODELS, DISTANCES)
def test_the_gradient_is_that_of_the_prediction(model, distance):
    slope = (model.predict(0, distance + STEP) - model.predict(0, distance - STEP)) / (2 * STEP)
    assert model.gradient(0, distance) == pytest.approx(slope, rel=1e-4)


@given(MODELS, DISTANCES)
def test_strength_halves_at_twice_the_distance(model, distance):
    near, far = (model.signal.strength(value_at(model, at)) for at in (distance, 2 * distance))
    assert near / far == pytest.approx(2)


def test_path_loss_is_ten_times_the_exponent_for_each_decade():
    model = SignalModel(SIGNALS["rss"], np.array([-30.0]), np.array([3.0]), 4.0)
    assert model.predict(0, np.array([1.0, 10, 100])) == pytest.approx([-30, -60, -90])


@pytest.mark.parametrize(("name", "codes"), [("rss", [100, 0, -200]), ("range", [0, -1]), ("size", [0, -1])])
def test_unheard_codes_are_not_readings(name, codes):
    assert not SIGNALS[name].is_reading(np.array([*codes, np.nan, np.inf, -np.inf])).any()


@given(st.floats(-50, 50))
def test_the_robust_weight_descends_the_robust_loss(residual):
    slope = (robust_loss(residual + STEP) - robust_loss(residual - STEP)) / (2 * STEP)
    assert robust_weight(residual) * residual == pytest.approx(slope, abs=1e-6)


def test_skew_widens_only_readings_above_the_prediction():
    model = replace(SignalModel.typical(SIGNALS["range"], 1), noise=0.1, noise_growth=0.01, skew=3.0)
    assert model.spread(np.full(2, 10.0), np.array([-1.0, 1.0])) == pytest.approx([0.2, 0.6])


@given(st.tuples(*[st.floats(-2, 2)] * 3).map(np.array), st.floats(0, 5), st.floats(0, 1))
def test_motion_variance_does_not_depend_on_how_a_step_is_cut(step, seconds, share):
    motion = MotionModel()
    parts = sum(motion.variance(step * part, np.array(seconds * part)) for part in (share, 1 - share))
    assert parts == pytest.approx(motion.variance(step, np.array(seconds)))

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm

from tutelage.gp.learning import Learner
from tutelage.gp.propagation import Layout
from tutelage.gp.steps import Steps


def steps_found(chance_of, rng):
    inputs = rng.normal(size=(1500, 4))
    signs = np.where(rng.random(1500) < chance_of(inputs), 1.0, -1.0)
    learner = Learner.start(inputs, Layout(np.zeros(1500, int), 1), signs[None], 1, 40, rng)
    learner.climb(15)
    learner.sharpen(np.arange(4))
    return learner.steps


def test_a_step_adds_a_column_of_two_values_that_parts_the_rows_at_its_cut():
    inputs = np.array([[0.0, 1.0], [5.0, 2.0], [9.0, 3.0]], dtype=np.float32)
    extended = Steps(np.array([1, 0]), np.array([2.5, 1.0])).extend(inputs)
    assert extended.dtype == np.float32
    assert_array_equal(extended[:, :2], inputs)
    assert_array_equal(extended[:, 2:] / extended[-1, -1], [[-1, -1], [-1, 1], [1, 1]])


def test_a_sharp_threshold_is_found_where_it_is(rng):
    steps = steps_found(lambda x: np.where(x[:, 2] > 0.4, 0.9, 0.1), rng)
    assert steps.inputs.tolist() == [2]
    assert steps.cuts[0] == pytest.approx(0.4, abs=0.02)


def test_both_thresholds_of_a_conjunction_are_found(rng):
    steps = steps_found(lambda x: np.where((x[:, 0] > -0.3) & (x[:, 3] < 0.5), 0.95, 0.05), rng)
    found = dict(zip(steps.inputs.tolist(), steps.cuts, strict=True))
    assert found == pytest.approx({0: -0.3, 3: 0.5}, abs=0.03)


def test_a_smooth_trend_and_noise_get_no_step(rng):
    assert len(steps_found(lambda x: norm.cdf(x[:, 0] - 0.5 * x[:, 1]), rng)) == 0

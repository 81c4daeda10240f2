import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import norm

from tutelage.gp.bases.kernel import KernelBasis, Thresholds
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training.kernel_fit import find_thresholds
from tutelage.gp.training.optimiser import Optimiser


def thresholds_found(chance_of, rng, sweeps=15):
    inputs = rng.normal(size=(1500, 4))
    signs = np.where(rng.random(1500) < chance_of(inputs), 1.0, -1.0)
    rows, basis = TaskRows(np.zeros(1500, int), 1), KernelBasis(inputs[:40], np.full(4, 0.7), 0.5)
    fit = Optimiser.start(Probit(), inputs, rows, Observations.of(signs[None]), basis, 1, rng)
    fit.run(sweeps)
    return find_thresholds(fit, np.arange(4))


def test_a_threshold_adds_a_column_of_two_values_that_parts_the_rows_at_its_cut():
    inputs = np.array([[0.0, 1.0], [5.0, 2.0], [9.0, 3.0]], dtype=np.float32)
    extended = Thresholds(np.array([1, 0]), np.array([2.5, 1.0])).extend(inputs)
    assert extended.dtype == np.float32
    assert_array_equal(extended[:, :2], inputs)
    assert_array_equal(extended[:, 2:] / extended[-1, -1], [[-1, -1], [-1, 1], [1, 1]])


def test_a_sharp_threshold_is_found_where_it_is(rng):
    thresholds = thresholds_found(lambda x: np.where(x[:, 2] > 0.4, 0.9, 0.1), rng)
    assert thresholds.inputs.tolist() == [2]
    assert thresholds.cuts[0] == pytest.approx(0.4, abs=0.02)


def test_both_thresholds_of_a_conjunction_are_found(rng):
    thresholds = thresholds_found(
        lambda x: np.where((x[:, 0] > -0.3) & (x[:, 3] < 0.5), 0.95, 0.05), rng
    )
    found = dict(zip(thresholds.inputs.tolist(), thresholds.cuts, strict=True))
    assert found == pytest.approx({0: -0.3, 3: 0.5}, abs=0.03)


def test_a_smooth_trend_and_noise_get_no_threshold(rng):
    assert len(thresholds_found(lambda x: norm.cdf(x[:, 0] - 0.5 * x[:, 1]), rng)) == 0


def test_a_trend_that_the_fit_has_yet_to_learn_gets_no_threshold(rng):
    assert len(thresholds_found(lambda x: norm.cdf(2 * x[:, 0] - x[:, 1]), rng, sweeps=2)) == 0

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import RBF

from tutelage.gp.bases.kernel import choose_inducing_points, kernel_log_prior, squared_exponential


def test_the_kernel_is_the_squared_exponential(rng):
    a, b = rng.normal(size=(7, 3)), rng.normal(size=(5, 3))
    assert_allclose(squared_exponential(a, b), RBF()(a, b), atol=1e-12)


def test_features_give_the_nystrom_kernel_and_what_it_misses(problem):
    basis, inputs = replace(problem.basis, inducing_points=problem.inputs[:8]), problem.inputs
    k = RBF(np.exp(basis.log_scales))
    nystrom = k(inputs, basis.inducing_points) @ np.linalg.solve(
        k(basis.inducing_points), k(basis.inducing_points, inputs)
    )
    features = basis.features(inputs)
    assert_allclose(features.phi @ features.phi.T, nystrom + basis.intercept_scale**2, atol=1e-3)
    assert_allclose(features.unexplained, 1 - nystrom.diagonal(), atol=1e-3)


def test_a_far_row_is_wholly_unexplained(problem):
    assert problem.basis.features(np.full((1, 3), 50.0)).unexplained == pytest.approx(1)


def test_input_gradients_agree_with_central_differences(problem, rng, differences):
    basis, rows = problem.basis, rng.normal(size=(4, 3))
    weights = rng.normal(size=(4, basis.size))
    expected = differences(lambda at: np.vdot(basis.features(at).phi, weights), rows)
    assert_allclose(basis.input_gradients(rows, weights), expected, atol=1e-6)


def test_points_are_the_distinct_rows_when_there_is_room(rng):
    distinct = 3 * rng.normal(size=(9, 3))
    points = choose_inducing_points(np.repeat(distinct, 20, axis=0), np.zeros(3), 50, rng)
    assert sorted(points.tolist()) == sorted(distinct.tolist())


def test_points_find_a_small_far_cluster(rng):
    inputs = 0.01 * rng.normal(size=(500, 2))
    inputs[:5] += 10
    assert (choose_inducing_points(inputs, np.zeros(2), 3, rng) > 5).any()


def test_points_stop_at_the_tolerance(rng):
    inputs, k = rng.normal(size=(200, 2)), RBF()
    points = choose_inducing_points(inputs, np.zeros(2), 200, rng, tolerance=2.0)

    def unexplained(Z):
        return 200 - np.trace(k(inputs, Z) @ np.linalg.solve(k(Z), k(Z, inputs)))

    assert unexplained(points) <= 2 < unexplained(points[:-1])


def test_the_kernel_prior_agrees_with_central_differences(rng, differences):
    vector = rng.normal(size=5)
    expected = differences(lambda at: kernel_log_prior(at, 0.3)[0], vector)
    assert_allclose(kernel_log_prior(vector, 0.3)[1], expected, atol=1e-6)

"""The structured solve, against one dense Gaussian over every task's weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from tutelage.gp.inference.posterior import SiteSums, solve
from tutelage.gp.linalg import invert_in_place
from tutelage.gp.prior.task_covariance import TaskCovariance

TASKS, SIZE = 4, 5


@pytest.fixture
def moments(rng):
    """Of low rank, as a small task's are, and of none for the last task."""
    roots, pulls = rng.normal(size=(TASKS, 3, SIZE)), rng.normal(size=(TASKS, 3))
    roots[-1] = 0
    return SiteSums(roots.mT @ roots, np.einsum("jib,ji->jb", roots, pulls))


@pytest.fixture(params=[1, 3, 6], ids="rank {}".format)
def prior(request, rng):
    return TaskCovariance(rng.normal(size=(TASKS, request.param)), rng.uniform(0.1, 1, TASKS))


def dense(B, d, moments):
    K, A = np.kron(B @ B.T + np.diag(d), np.eye(SIZE)), block_diag(*moments.precisions)
    covariance, b = np.linalg.inv(np.linalg.inv(K) + A), moments.shifts.ravel()
    log_integral = 0.5 * (b @ covariance @ b - np.linalg.slogdet(np.eye(len(K)) + K @ A)[1])
    return covariance @ b, covariance, log_integral


def test_the_posterior_equals_the_dense_one(prior, moments):
    mean, covariance, log_integral = dense(prior.loadings, prior.private, moments)
    found = solve(prior, moments)
    blocks = np.einsum("jajb->jab", covariance.reshape(TASKS, SIZE, TASKS, SIZE))
    assert_allclose(found.posterior.means.ravel(), mean, atol=1e-10)
    assert_allclose(found.posterior.covariances, blocks, atol=1e-10)
    assert found.log_integral == pytest.approx(log_integral)


def test_its_gradients_agree_with_central_differences(prior, moments, differences):
    B, d, found = prior.loadings, prior.private, solve(prior, moments)
    in_B = differences(lambda at: dense(at, d, moments)[2], B)
    in_d = differences(lambda at: dense(B, at, moments)[2], d)
    assert_allclose(found.loadings_gradient, in_B, atol=1e-6)
    assert_allclose(found.private_gradient, in_d, atol=1e-6)


def test_a_task_left_out_is_a_task_without_rows(prior, moments):
    others = np.arange(TASKS - 1)
    without = solve(prior[others], moments[others]).posterior
    assert_allclose(without.means, solve(prior, moments).posterior.means[others], atol=1e-10)


def test_the_task_correlation_is_that_of_the_prior(prior):
    Kt = prior.loadings @ prior.loadings.T + np.diag(prior.private)
    assert_allclose(prior.correlation(), Kt / np.sqrt(np.outer(Kt.diagonal(), Kt.diagonal())))


def test_a_stack_is_inverted_in_place(moments):
    stack = moments.precisions + np.eye(SIZE)
    inverses, log_determinants = np.linalg.inv(stack), np.linalg.slogdet(stack)[1]
    assert_allclose(invert_in_place(stack), log_determinants)
    assert_allclose(stack, inverses, atol=1e-12)


def test_a_failed_factorisation_is_an_error():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        invert_in_place(np.array([[[1.0, 2.0], [2.0, 1.0]]]))

"""The structured solve, against one dense Gaussian over every task's weights."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from tutelage.gp.arrays import invert_in_place
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites
from tutelage.gp.inference.gaussians import FreshTask
from tutelage.gp.inference.multi_task import TaskSystem, joint_posterior
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.rows import TaskRows

# Solved by their rows, padded but solved in the basis, in runs of rows, and with no rows at all.
ROWS, SIZE = np.array([3, 70, 20, 8, 90, 1, 0]), 12
TASKS = len(ROWS)


@pytest.fixture
def data(rng):
    rows = TaskRows(np.repeat(np.arange(TASKS), ROWS), TASKS)
    sites = Sites(rng.uniform(0, 0.6, ROWS.sum()), rng.normal(size=ROWS.sum()))
    return SimpleNamespace(rows=rows, phi=rng.normal(0, 0.4, (ROWS.sum(), SIZE)), sites=sites)


@pytest.fixture(params=[1, 3, 9], ids="rank {}".format)
def prior(request, rng):
    return TaskCovariance.certain(
        rng.normal(size=(TASKS, request.param)), rng.uniform(0.1, 1, TASKS)
    )


def dense(B, d, data, seen=True):
    """The mean and covariance of all the weights, and the log integral of the sites."""
    design = block_diag(*(data.phi[own] for own in data.rows.positions()))
    K = np.kron(B @ B.T + np.diag(d), np.eye(SIZE))
    A, b = design.T * (seen * data.sites.precision) @ design, seen * data.sites.shift @ design
    covariance = np.linalg.inv(np.linalg.inv(K) + A)
    log_integral = 0.5 * (b @ covariance @ b - np.linalg.slogdet(np.eye(len(K)) + K @ A)[1])
    blocks = np.einsum("jajb->jab", covariance.reshape(TASKS, SIZE, TASKS, SIZE))
    return (covariance @ b).reshape(TASKS, SIZE), blocks, log_integral


def solved(prior, data):
    features, sites = Features(data.phi, np.zeros(len(data.phi))), data.sites.for_latents(None)
    return joint_posterior(features, data.rows, [prior], Dispersions.initial(TASKS), sites)[0][0]


def posterior_of(prior, data, included=None):
    system = TaskSystem.of(data.phi, data.rows, prior, data.sites)
    return system.posterior(data.phi, system.sums(data.phi, included).solve())


def test_the_posterior_equals_the_dense_one(prior, data):
    means, covariances, _ = dense(prior.loadings, prior.private, data)
    found, order = posterior_of(prior, data), np.array([4, 0, 6, 2, 5, 1, 3])
    assert_allclose(found.means, means, atol=1e-9)
    assert_allclose(found.covariances_of(order), covariances[order], atol=1e-9)
    assert_allclose(found.mean_covariance(), covariances.mean(axis=0), atol=1e-9)


def test_each_row_has_the_moments_of_the_dense_posterior(prior, data):
    means, covariances, log_integral = dense(prior.loadings, prior.private, data)
    found, tasks, phi = solved(prior, data), data.rows.tasks, data.phi
    assert_allclose(found.solution.mean, (phi * means[tasks]).sum(axis=1), atol=1e-9)
    variances = np.einsum("ia,iab,ib->i", phi, covariances[tasks], phi)
    assert_allclose(found.solution.variance, variances, atol=1e-9)
    assert found.log_integral == pytest.approx(log_integral)


def test_its_gradients_agree_with_central_differences(prior, data, differences):
    B, d, found = prior.loadings, prior.private, solved(prior, data).solution
    in_B = differences(lambda at: dense(at, d, data)[2], B)
    in_d = differences(lambda at: dense(B, at, data)[2], d)
    assert_allclose(found.loadings_gradient, in_B, atol=1e-5)
    assert_allclose(found.private_gradient, in_d, atol=1e-5)


def test_a_task_held_out_is_one_whose_rows_were_never_seen(prior, data):
    included = np.arange(TASKS) > 1
    expected = dense(prior.loadings, prior.private, data, included[data.rows.tasks])[0]
    assert_allclose(posterior_of(prior, data, included).means[2:], expected[2:], atol=1e-9)


def test_where_tasks_are_alike_a_fresh_one_is_a_source_without_rows(data):
    prior = TaskCovariance.certain(np.full((TASKS, 1), 1.3), np.full(TASKS, 0.4))
    shared = TaskSystem.of(data.phi, data.rows, prior, data.sites).sums(data.phi).solve()
    fresh = FreshTask.of([prior], [shared]).population(Dispersions.initial(TASKS), 1.0).gaussians
    means, covariances, _ = dense(prior.loadings, prior.private, data)
    assert_allclose(fresh.means[0, 0], means[-1], atol=1e-9)
    assert_allclose(fresh.covariances[0, 0], covariances[-1], atol=1e-9)


def test_a_fresh_task_has_the_moments_of_one_that_draws_a_sources_loadings(prior, data, rng):
    shared = TaskSystem.of(data.phi, data.rows, prior, data.sites).sums(data.phi).solve()
    rank, draws = prior.loadings.shape[1], 40_000
    joint = shared.blocks.reshape(rank, rank, SIZE, SIZE).swapaxes(1, 2).reshape(rank * SIZE, -1)
    u = rng.multivariate_normal(shared.means.ravel(), joint, draws).reshape(draws, rank, SIZE)
    like = prior[rng.integers(TASKS, size=draws)]
    weights = np.einsum("ik,ikb->ib", like.loadings, u)
    weights += np.sqrt(like.private)[:, None] * rng.normal(size=weights.shape)
    fresh, scale = FreshTask.of([prior], [shared]), weights.std()
    assert_allclose(fresh.means[0], weights.mean(axis=0), atol=0.03 * scale)
    assert_allclose((fresh.doubts + fresh.spreads)[0], np.cov(weights.T), atol=0.08 * scale**2)


def test_the_task_correlation_is_that_of_the_prior(prior):
    Kt = prior.loadings @ prior.loadings.T + np.diag(prior.private)
    assert_allclose(prior.correlation(), Kt / np.sqrt(np.outer(Kt.diagonal(), Kt.diagonal())))


@pytest.mark.parametrize("size", [1, 5, 40, 131])
def test_a_stack_is_inverted_in_place(size, rng):
    roots = rng.normal(size=(3, size, size))
    stack = roots @ roots.mT + np.eye(size)
    inverses, log_determinants = np.linalg.inv(stack), np.linalg.slogdet(stack)[1]
    assert_allclose(invert_in_place(stack), log_determinants)
    assert_allclose(stack, inverses, atol=1e-12)


def test_an_inverse_keeps_the_directions_that_precise_labels_say_nothing_of(rng):
    axes, spectrum = np.linalg.qr(rng.normal(size=(128, 128)))[0], np.ones(128)
    spectrum[:40] = np.logspace(0, 11, 40)
    stack = ((axes * spectrum) @ axes.T)[None]
    assert_allclose(invert_in_place(stack), np.log(spectrum).sum(), atol=1e-3)
    assert_allclose(stack[0], (axes / spectrum) @ axes.T, atol=1e-5)


@pytest.mark.parametrize("size", [2, 40])
def test_a_failed_factorisation_is_an_error(size):
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        invert_in_place(2 - np.eye(size)[None])

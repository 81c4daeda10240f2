"""Parallel EP in the basis, against textbook EP on the whole kernel matrix and integration."""

from dataclasses import replace
from functools import partial
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm
from sklearn.gaussian_process.kernels import RBF

from tutelage.gp import sampling
from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites, propagate
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import evidence, joint_posterior
from tutelage.gp.inference.task_covariance import TaskCovariance, TaskParameters
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows

UNUSED = Dispersions.initial(4)


def covariance(problem, inputs, tasks):
    B, basis = problem.prior.loadings, problem.basis
    Kt = B @ B.T + np.diag(problem.prior.private)
    return Kt[np.ix_(tasks, tasks)] * (
        RBF(np.exp(basis.log_scales))(inputs) + basis.intercept_scale**2
    )


def dense_ep(K, signs):
    """Textbook EP, one site at a time. The rows of K past the signs have no label."""
    n = len(signs)
    tau, nu, log_heights = np.zeros((3, len(K)))
    V = K.copy()
    for i in np.tile(np.arange(n), 12):
        v = 1 / (1 / V[i, i] - tau[i])
        m = v * (V[i] @ nu / V[i, i] - nu[i])
        z = signs[i] * m / np.sqrt(1 + v)
        ratio = norm.pdf(z) / norm.cdf(z)
        tilted_mean = m + signs[i] * v * ratio / np.sqrt(1 + v)
        tilted_variance = v - v**2 * ratio * (z + ratio) / (1 + v)
        tau[i], nu[i] = 1 / tilted_variance - 1 / v, tilted_mean / tilted_variance - m / v
        log_heights[i] = norm.logcdf(z) - norm.logpdf(m, nu[i] / tau[i], np.sqrt(v + 1 / tau[i]))
        V = np.linalg.solve(np.eye(len(K)) + K * tau, K)
    sites = multivariate_normal(cov=K[:n, :n] + np.diag(1 / tau[:n]))
    return V @ nu, V.diagonal(), log_heights.sum() + sites.logpdf(nu[:n] / tau[:n])


def fitted(problem, sweeps=40):
    phi = (features := problem.basis.features(problem.inputs)).phi
    sites = Sites.at_baseline(Probit(), problem.observations, 1.0)
    model = partial(joint_posterior, features, problem.rows, [problem.prior], UNUSED)
    *_, last = islice(propagate(Probit(), problem.observations, sites, model), sweeps)
    system = last.posterior[0].system
    return system.posterior(phi, system.sums(phi).solve())


def latent(problem, inputs, tasks, **options):
    """Each row's mean and whole variance, under its own task's expert."""
    experts = Experts(problem.basis, Probit(), (fitted(problem, **options),), UNUSED)
    moments = experts.exactly(np.arange(4)).at(problem.basis.features(inputs))
    return np.array(moments)[:, 0, tasks, np.arange(len(tasks))]


def converged(problem, *others, weights=1.0):
    """The last of many sweeps, for the problem's class and any others as (signs, prior)."""
    signs, priors = zip((problem.signs, problem.prior), *others, strict=True)
    observations = Observations.of(np.array(signs))
    observations = replace(observations, weights=weights * observations.weights)
    sites = Sites.at_baseline(Probit(), observations, 1.0)
    features, pull_back = problem.basis.differentiate(problem.inputs)
    for _ in range(30):
        result = evidence(Probit(), observations, features, problem.rows, priors, UNUSED, sites)
        sites = result.sweep.match.sites
    return SimpleNamespace(
        **vars(result),
        basis_gradient=pull_back(result.phi_gradient),
        private_gradient=result.sweep.posterior[0].solution.private_gradient,
    )


@pytest.fixture
def sparse(problem):
    """With few points, so that the variance which the basis misses plays its part."""
    return replace(problem, basis=replace(problem.basis, inducing_points=problem.inputs[::5]))


def test_with_every_row_in_the_basis_it_is_the_dense_gp(problem, rng):
    new, tasks = 1.5 * rng.normal(size=(12, 3)), np.repeat(np.arange(4), 3)
    K = covariance(problem, np.vstack([problem.inputs, new]), np.r_[problem.rows.tasks, tasks])
    means, variances, log_evidence = dense_ep(K, problem.signs)
    assert_allclose(latent(problem, new, tasks), [means[-12:], variances[-12:]], atol=5e-4)
    assert converged(problem).log_evidences.sum() == pytest.approx(log_evidence, abs=1e-3)


def test_with_few_points_it_is_the_dense_gp_whose_diagonal_is_kept_exact(sparse):
    inputs, tasks, basis = sparse.inputs, sparse.rows.tasks, sparse.basis
    k, exact = RBF(np.exp(basis.log_scales)), covariance(sparse, inputs, tasks)
    nystrom = k(inputs, basis.inducing_points) @ np.linalg.solve(
        k(basis.inducing_points), k(basis.inducing_points, inputs)
    )
    K = exact * (nystrom + basis.intercept_scale**2) / (k(inputs) + basis.intercept_scale**2)
    np.fill_diagonal(K, exact.diagonal())
    assert converged(sparse).log_evidences.sum() == pytest.approx(
        dense_ep(K, sparse.signs)[2], abs=1e-3
    )


def test_it_agrees_with_numerical_integration_on_three_rows(problem):
    inputs, tasks = np.array([[0.0], [0.6], [0.2]]), np.array([0, 0, 3])
    signs, basis = np.array([1.0, -1.0, 1.0]), KernelBasis(inputs, np.zeros(1), 0.5)
    tiny = replace(problem, inputs=inputs, rows=TaskRows(tasks, 4), signs=signs, basis=basis)
    axis = np.linspace(-6, 6, 41)
    z = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    f = z @ np.linalg.cholesky(covariance(tiny, inputs, tasks)).T
    mass = np.prod(norm.pdf(z) * norm.cdf(signs * f) * (axis[1] - axis[0]), axis=1)

    means, variances = latent(tiny, inputs, tasks)
    assert converged(tiny).log_evidences.sum() == pytest.approx(np.log(mass.sum()), abs=0.01)
    assert_allclose(means, np.average(f, axis=0, weights=mass), atol=0.01)
    assert_allclose(variances, np.cov(f.T, aweights=mass, bias=True).diagonal(), rtol=0.03)


def test_the_kernel_gradient_agrees_with_central_differences(sparse, differences):
    second = np.sign(sparse.inputs[:, 1]), sparse.prior[np.array([3, 2, 1, 0])]

    def at(vector):
        basis = KernelBasis(sparse.basis.inducing_points, vector[:-1], np.exp(vector[-1]))
        return converged(replace(sparse, basis=basis), second)

    start = np.append(sparse.basis.log_scales, np.log(sparse.basis.intercept_scale))
    expected = differences(lambda vector: at(vector).log_evidences.sum(), start)
    assert_allclose(at(start).basis_gradient, expected, atol=1e-5)


def test_the_amplitudes_gradient_agrees_with_central_differences(sparse, rng, differences):
    def parameters(logs):
        return TaskParameters(logs[:2], logs[2:], np.zeros((4, 0)), np.zeros((4, 0, 0)))

    def at(logs):
        return converged(replace(sparse, prior=parameters(logs).prior()))

    def log_posterior(logs):
        return (
            at(logs).log_evidences.sum()
            + norm.logpdf(logs[:2], np.log([1.5, 0.5])).sum()
            + norm.logpdf(logs[2:], 0, 0.4).sum()
        )

    start = 0.4 * rng.normal(size=6)
    result = at(start)
    found = result.sweep.posterior[0].solution
    gradients = found.loadings_gradient, found.private_gradient, result.variance_gradients[0]
    expected = differences(log_posterior, start)
    assert_allclose(parameters(start).gradient(*gradients), expected, atol=1e-5)


def test_a_row_of_whole_weight_is_so_many_copies_of_it(sparse, rng):
    weights = rng.integers(1, 4, 30)
    copies = np.repeat(np.arange(30), weights)
    rows = TaskRows(sparse.rows.tasks[copies], 4)
    copied = converged(
        replace(sparse, inputs=sparse.inputs[copies], rows=rows, signs=sparse.signs[copies])
    )
    weighted = converged(sparse, weights=weights)
    assert weighted.log_evidences.sum() == pytest.approx(copied.log_evidences.sum())
    assert_allclose(weighted.basis_gradient, copied.basis_gradient, atol=1e-6)
    assert_allclose(weighted.private_gradient, copied.private_gradient, atol=1e-6)


def test_flipping_every_label_flips_the_means_alone(problem):
    rows = problem.inputs, problem.rows.tasks
    means, variances = latent(problem, *rows)
    assert_allclose(latent(replace(problem, signs=-problem.signs), *rows), [-means, variances])


@pytest.fixture
def large(problem, rng):
    """As hard for single precision as fits get: many rows, a bold prior, near-duplicate points."""
    inputs, tasks = rng.normal(size=(6000, 3)), np.repeat(np.arange(4), 1500)
    signs = np.sign(np.sin(2 * inputs[:, 0]) + inputs[:, 1] + 0.1 * rng.normal(size=6000))
    prior = TaskCovariance.certain(np.full((4, 1), 6.0), np.full(4, 0.2))
    basis = KernelBasis(inputs[:60], np.log([1.0, 4.0, 30.0]), 0.5)
    layout = TaskRows(tasks, 4)
    return replace(problem, inputs=inputs, rows=layout, signs=signs, prior=prior, basis=basis)


def test_single_precision_gives_the_probabilities_of_double(large):
    chances = []
    for precision in (np.float32, np.float64):
        cast = replace(large, inputs=large.inputs.astype(precision))
        means, variances = latent(cast, large.inputs, cast.rows.tasks, sweeps=20)
        chances.append(norm.cdf(means / np.sqrt(1 + variances)))
    assert_allclose(*chances, atol=2e-3)


def test_single_precision_gives_the_gradients_of_double(large):
    single, double = (
        converged(replace(large, inputs=large.inputs.astype(precision)))
        for precision in (np.float32, np.float64)
    )
    assert single.log_evidences.sum() == pytest.approx(double.log_evidences.sum(), abs=0.1)
    assert_allclose(single.basis_gradient, double.basis_gradient, rtol=0.02, atol=0.1)
    assert_allclose(single.private_gradient, double.private_gradient, atol=0.05)


def test_chunks_change_nothing(large, monkeypatch):
    whole, every = fitted(large, sweeps=2), np.arange(4)
    monkeypatch.setattr(sampling, "CHUNK_CELLS", 1)
    pieces = fitted(replace(large, rows=replace(large.rows)), sweeps=2)
    assert_allclose(pieces.means, whole.means, atol=1e-7)
    assert_allclose(pieces.covariances_of(every), whole.covariances_of(every), atol=1e-7)


@pytest.mark.parametrize("size", [40, 90])
def test_nearly_noiseless_labels_give_the_least_squares_posterior_in_any_size_of_task(size, rng):
    """The oracle is an orthogonal factorisation, which never squares the condition number."""
    inputs = rng.uniform(-2, 2, (2 * size, 2))
    basis = KernelBasis(rng.uniform(-2, 2, (79, 2)), np.array([0.5, 2.0]), 0.5)
    features, rows = basis.features(inputs), TaskRows(np.arange(2).repeat(size), 2)
    y, tau = np.sin(inputs[:, 0]) + rows.tasks, np.full(2 * size, 1e7)
    prior = TaskCovariance.certain(np.ones((2, 1)), np.ones(2))
    sites = Sites(tau[None], (tau * y)[None])
    _, found = joint_posterior(features, rows, [prior], Dispersions.initial(2), sites)

    design = np.hstack([features.phi * (rows.tasks[:, None] != k) for k in (-1, 1, 0)])
    Q = np.linalg.qr(np.vstack([design * 1e7**0.5, np.eye(design.shape[1])]))[0][: 2 * size]
    assert_allclose(found.mean[0], Q @ (Q.T @ y), atol=1e-5)
    assert_allclose(found.variance[0], (Q**2).sum(axis=1) / 1e7, rtol=0.05)

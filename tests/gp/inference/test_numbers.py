"""The sources' model with the normal and count likelihoods, against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF

from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import evidence
from tutelage.gp.likelihoods.count import Count
from tutelage.gp.likelihoods.interval import Interval, interval_targets
from tutelage.gp.rows import Observations

NOISES = np.array([0.2, 0.5, 1.0, 0.3])


def converged(problem, likelihood, observations, noises=NOISES):
    features = problem.basis.differentiate(problem.inputs)[0]
    given = (
        likelihood,
        observations,
        features,
        problem.rows,
        [problem.prior],
        Dispersions(np.log(noises)),
    )
    sites = Sites.at_baseline(likelihood, observations, np.ones(1))
    for _ in range(20):
        result = evidence(*given, sites)
        sites = result.sweep.next_sites
    return result


def test_the_normal_family_is_the_dense_multi_task_gp(problem, rng):
    y = problem.signs + 0.3 * problem.inputs[:, 1]
    new, new_tasks = rng.normal(size=(12, 3)), np.repeat(np.arange(4), 3)
    tasks, basis, prior = np.r_[problem.rows.tasks, new_tasks], problem.basis, problem.prior
    Kt = prior.loadings @ prior.loadings.T + np.diag(prior.private)
    kernel = RBF(np.exp(basis.log_scales))(np.vstack([problem.inputs, new]))
    K = Kt[np.ix_(tasks, tasks)] * (kernel + basis.intercept_scale**2)
    noisy, cross = K[:30, :30] + np.diag(NOISES[tasks[:30]]), K[30:, :30]
    gains = np.linalg.solve(noisy, cross.T).T

    result = converged(problem, Interval(), Observations.of(interval_targets(y, y)))
    system, phi = result.sweep.posterior[0].system, basis.features(problem.inputs).phi
    posteriors = (system.posterior(phi, system.sums(phi).solve()),)
    experts = Experts(basis, Interval(), posteriors, Dispersions(np.log(NOISES)))
    moments = experts.exactly(np.arange(4)).at(basis.features(new))
    mean, variance = np.array(moments)[:, 0, new_tasks, np.arange(12)]
    assert_allclose(mean, gains @ y, atol=1e-3)
    assert_allclose(variance, np.diag(K[30:, 30:] - gains @ cross.T), atol=1e-3)
    assert result.log_evidences.sum() == pytest.approx(
        multivariate_normal(cov=noisy).logpdf(y), abs=2e-3
    )


@pytest.mark.parametrize("likelihood", [Interval(), Count()], ids=["normal", "count"])
def test_the_evidence_has_the_gradients_of_central_differences(
    problem, likelihood, rng, differences
):
    problem = replace(problem, basis=replace(problem.basis, inducing_points=problem.inputs[::5]))
    labels = rng.poisson(np.exp(0.5 * problem.signs)).astype(float)
    # A count is its label. A number is a point or, for the zeros, all that lies below a half.
    ends = np.where(labels, labels, -np.inf), np.maximum(labels, 0.5)
    fields = (labels,) if likelihood == Count() else ends
    targets = np.array([*fields, rng.uniform(0.5, 2, 30)])[:, None]
    observations = Observations(targets, np.ones(30), rng.normal(0, 0.3, 30))

    def log_evidence(noises=NOISES, **parts):
        return converged(
            replace(problem, **parts), likelihood, observations, noises
        ).log_evidences.sum()

    result = converged(problem, likelihood, observations)
    prior = problem.prior
    in_noises = problem.rows.totals(result.sweep.match.tilt.dispersion_gradient[0])
    expected = differences(lambda logs: log_evidence(np.exp(logs)), np.log(NOISES), 1e-3)
    assert_allclose(in_noises, expected, atol=2e-3)
    expected = differences(
        lambda at: log_evidence(prior=replace(prior, private=at)), prior.private, 1e-3
    )
    found, in_variances = result.sweep.posterior[0].solution, result.variance_gradients[0]
    assert_allclose(found.private_gradient + in_variances, expected, atol=2e-3)
    expected = differences(
        lambda at: log_evidence(prior=replace(prior, loadings=at)), prior.loadings, 1e-3
    )
    in_loadings = found.loadings_gradient + 2 * prior.loadings * in_variances[:, None]
    assert_allclose(in_loadings, expected, atol=2e-3)

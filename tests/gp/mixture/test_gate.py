import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from tutelage.gp.mixture.gate import fit_gate, negative_log_posterior
from tutelage.gp.rows import TaskRows


def test_the_gradient_agrees_with_central_differences(rng, differences):
    given = (
        rng.normal(size=(40, 4)),
        rng.dirichlet(np.ones(40)),
        rng.normal(size=(3, 4)),
        np.array([1, 7, 30]),
    )
    weights = rng.normal(size=(3, 4))
    expected = differences(lambda at: negative_log_posterior(at, *given)[0], weights)
    assert_allclose(negative_log_posterior(weights, *given)[1], expected, atol=1e-6)


def test_it_recovers_the_density_ratios_of_normal_sources_of_unequal_size(rng):
    centres, tasks = np.array([-1.0, 0.0, 1.5]), np.repeat(np.arange(3), [300, 6000, 400])
    inputs = rng.normal(centres[tasks])[:, None]
    gate = fit_gate(inputs, TaskRows(tasks, 3), np.ones(6700), rng, np.bincount(tasks))
    points = np.linspace(-1.5, 2, 15)[:, None]
    expected = softmax(norm.logpdf(points, centres), axis=1)
    assert_allclose(softmax(gate.log_ratios(points), axis=1), expected, atol=0.1)


def test_each_ratio_averages_one_over_the_pool(rng):
    tasks = np.repeat(np.arange(4), 50)
    inputs = rng.normal(tasks[:, None], size=(200, 3))
    gate = fit_gate(inputs, TaskRows(tasks, 4), np.ones(200), rng, np.bincount(tasks))
    log_ratios = gate.log_ratios(inputs)
    assert_allclose(logsumexp(log_ratios, axis=0), np.log(200), atol=1e-3)

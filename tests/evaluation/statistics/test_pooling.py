import numpy as np
import pytest
from scipy import optimize, stats

from tutelage.evaluation.statistics.pooling import LOG, between_variance, pool, pool_totals

# Estimates, variances, and what metafor 4.8.0 gives for them:
#   m <- rma(y, v, method = "REML", test = "knha", control = list(threshold = 1e-12))
#   c(m$b, m$tau2, m$ci.lb, m$ci.ub)
METAFOR = [
    (
        [-0.25, 0.02, 0.26, 0.11, -0.08, 0.05, 0.19, -0.14],
        [0.004, 0.0009, 0.012, 0.02, 0.0025, 0.0004, 0.05, 0.007],
        [-0.008729648, 0.01788963, -0.1433725, 0.1259132],
    ),
    (
        [1.31, 0.84, 1.77],
        [0.03, 0.05, 0.11],
        [1.264953, 0.121138, 0.1705082, 2.359397],
    ),
    (
        [0.98, 1.04, 0.95, 1.10, 1.01],
        [0.02, 0.03, 0.015, 0.08, 0.01],
        [0.9971429, 0, 0.9448231, 1.049463],
    ),
    (
        [2.4, -0.3, 0.9, 1.1, 1.0, 0.2, 3.1, 0.7, 1.4, 0.95, -1.2, 1.05],
        [2.1, 0.6, 0.001, 0.004, 0.3, 0.09, 1.5, 0.02, 0.05, 0.0007, 3.2, 0.2],
        [0.9280184, 0.03652611, 0.6883189, 1.167718],
    ),
]


@pytest.mark.parametrize(("estimates", "variances", "expected"), METAFOR)
@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_the_pool_is_metafors_in_any_units_with_a_floor(estimates, variances, expected, unit):
    mean, between, _, high = expected
    known = np.sum(1 / np.add(variances, between)) ** -0.5 * stats.t.ppf(0.975, len(variances) - 1)
    margin = max(high - mean, known)
    p = pool(unit * np.array(estimates), unit**2 * np.array(variances))
    found = np.array([p.estimate, p.tau**2 / unit, p.low, p.high]) / unit
    np.testing.assert_allclose(found, [mean, between, mean - margin, mean + margin], rtol=1e-5)


def test_a_ratio_is_pooled_as_its_log():
    estimates, variances, (mean, between, *_) = METAFOR[0]
    pooled = pool(np.exp(estimates), np.array(variances), LOG)
    assert (pooled.estimate, pooled.tau) == pytest.approx((np.exp(mean), between**0.5), rel=1e-5)


def test_the_range_of_exact_values_is_students():
    values = np.array([1.0, 2.5, 2.0, 4.0, 3.1])
    pooled = pool(values, np.zeros(5))
    expected = stats.t.interval(0.95, 4, values.mean(), values.std(ddof=1) * np.sqrt(1 + 1 / 5))
    assert (pooled.new_low, pooled.new_high) == pytest.approx(expected, abs=0.05)


def test_an_entry_that_merges_tasks_does_not_hide_how_they_differ():
    values = np.random.default_rng(0).normal(0, 1, (400, 16)).mean(axis=1)
    assert pool(values, np.full(400, 1e-4), shares=1 / 16).tau == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("events", [2, 200])
def test_pooled_totals_are_near_the_mixed_model_by_quadrature(events):
    rng = np.random.default_rng(0)
    expected = events * rng.uniform(0.5, 1.5, 150)
    observed = rng.poisson(expected * rng.lognormal(0.2, 0.5, 150))
    z = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)[:, None]

    def loss(mean_and_tau):
        means = expected * np.exp(mean_and_tau[0] + mean_and_tau[1] * z)
        return -np.log(stats.poisson.pmf(observed, means).mean(axis=0)).sum()

    best = optimize.minimize(loss, [0.2, 0.5], bounds=[(-0.5, 1), (0.3, 1)]).x
    pooled = pool_totals(observed, expected, np.ones(150))
    assert (np.log(pooled.estimate), pooled.tau) == pytest.approx(best, abs=0.02)


def test_a_true_model_is_not_called_wrong_at_two_events_a_task():
    observed = np.random.default_rng(0).poisson(2, 400)
    pooled = pool_totals(observed, np.full(400, 2.0), np.ones(400))
    assert 0.9 < pooled.low < 1 < pooled.high < 1.1


@pytest.mark.parametrize("seed", range(12))
def test_the_variance_between_tasks_has_the_greatest_restricted_likelihood(seed):
    rng = np.random.default_rng(seed)
    v = np.exp(rng.normal(-3, 2.5, 5))
    t = rng.standard_t(2, 5) * np.sqrt(v + 0.05)

    def likelihood(between):
        """The density of the contrasts with the first estimate, which the mean does not enter."""
        covariance = np.diag(v[1:] + between) + v[0] + between
        return stats.multivariate_normal.logpdf(t[1:] - t[0], cov=covariance)

    best = max(map(likelihood, [0, *np.geomspace(1e-5, 1e3, 150)]))
    assert likelihood(between_variance(t, v)) >= best - 1e-9


def test_both_intervals_cover_in_simulated_sites():
    rng, tau, hits = np.random.default_rng(0), 0.12, []
    for _ in range(800):
        v = 4 / rng.integers(50, 800, 8)
        p = pool(rng.normal(1, np.sqrt(tau**2 + v)), v)
        new = stats.norm.cdf([p.new_low, p.new_high], 1, tau)
        hits.append([p.low < 1 < p.high, new[1] - new[0]])
    assert np.mean(hits, axis=0) == pytest.approx([0.955, 0.955], abs=0.025)


@pytest.mark.parametrize(("tasks", "figures"), [(0, 0), (1, 1), (2, 4), (3, 6)])
def test_too_few_tasks_give_no_interval(tasks, figures):
    assert (
        np.isfinite(pool(np.array([1.0, 2.0, 4.0][:tasks]), np.full(tasks, 0.1))).sum() == figures
    )


def test_methods_that_predict_alike_differ_by_exactly_nothing():
    assert pool(np.zeros(4), np.zeros(4)) == (0, 0, 0, 0, 0, 0)

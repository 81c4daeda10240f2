"""The random baseline holds true draws from the target, given the learner's bounds."""

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t

DRAWS, UNLIKELY = 3000, 1e-3


def sample(learner, target):
    return learner.sample(learner.check_target(target), DRAWS, np.random.default_rng(0))


@pytest.mark.parametrize("bounds", [(-0.5, 2), (9, 10)], ids=["near", "in the far tail"])
@pytest.mark.parametrize("kind", ["mean", "models"])
def test_bounded_points_are_a_truncated_normal(kind, bounds):
    models = t.ModelChoice([stats.norm(0), stats.norm(1)], bounds=bounds)
    points = sample(t.NormalMean(5, 1, 1, bounds) if kind == "mean" else models, 0)
    assert stats.kstest(points, stats.truncnorm(*bounds).cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("low", [-0.5, 1.8], ids=["by rejection", "by Gibbs sampling"])
def test_correlated_points_agree_with_rejection(low):
    cov = [[1, 0.7], [0.7, 1]]
    points = sample(t.NormalMean([0, 0], 1, cov, ([low, -1], [3, 1.5])), [0, 0])
    draws = np.random.default_rng(1).multivariate_normal([0, 0], cov, 300_000)
    kept = draws[np.all((draws >= [low, -1]) & (draws <= [3, 1.5]), axis=1)]
    assert stats.ks_2samp(points, kept, method="asymp").pvalue.min() > UNLIKELY


def test_bounded_counts_keep_their_proportions():
    counts = sample(t.ModelChoice([stats.poisson(4), stats.poisson(1)], bounds=(1, 3)), 0)
    shares = stats.poisson.pmf([1, 2, 3], 4)
    assert stats.chisquare(np.bincount(counts)[1:], DRAWS * shares / shares.sum()).pvalue > UNLIKELY


def test_bounds_that_hold_no_mass_have_no_baseline():
    learner = t.ModelChoice([stats.uniform(0, 1), stats.uniform(0, 3)], bounds=(2, 3))
    with pytest.raises(ValueError, match="no random examples"):
        t.random_impedances(learner, 0, 2)


@pytest.mark.parametrize("limits", [{"max_norm": 10}, {"bounds": ([1, 0], [1, 30])}], ids=str)
def test_responses_are_true_ones_within_their_bound(limits):
    learner = t.BayesianRegression([0, 0], 100, 4, max_response=50, **limits)
    X, y = sample(learner, [10, 2])
    line = X @ [10, 2]
    places = stats.truncnorm.cdf(y, (-50 - line) / 2, (50 - line) / 2, line, 2)
    assert np.abs(y).max() < 50
    assert stats.kstest(places, "uniform").pvalue > UNLIKELY


def test_chance_is_not_far_behind_a_lesson_in_regression():
    # True draws leave a miss of about χ²(2) / 2, and rows of full length lose little precision.
    learner = t.BayesianRegression([0, 0], 100, 4, max_norm=10, max_response=50)
    best = t.teach(learner, [10, 2], size=4).impedance
    assert best < np.median(t.random_impedances(learner, [10, 2], 4, draws=200)) < best + 2


class Mean(t.ExponentialFamily):
    """Its sampler knows nothing of its domain."""

    def statistics(self, examples):
        return examples

    def natural(self, target):
        return target

    def log_partition(self, theta):
        return theta**2 / 2

    def prior_log_partition(self, lambda1, lambda2):
        return (lambda1**2 / lambda2 + np.log(2 * np.pi / lambda2)) / 2

    def sample(self, target, size, rng):
        return rng.normal(target, 1, size)


def test_a_users_draws_outside_its_domain_are_drawn_again():
    learner = Mean(0, 1, t.Domain(0, 1))
    losses = t.random_impedances(learner, 0, 1, draws=300)
    points = 2 * np.sqrt(losses + stats.norm.logpdf(0, scale=0.5**0.5))
    assert stats.kstest(points, stats.truncnorm(0, 1).cdf).pvalue > UNLIKELY

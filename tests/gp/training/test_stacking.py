import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm

from tutelage.gp.training.held_out import RESAMPLES, Resamples


def test_the_weights_are_those_that_a_general_optimiser_finds(rng):
    y = rng.normal(rng.choice([-1.0, 2.0], 500, p=[0.7, 0.3]))
    logs = norm.logpdf(y, np.array([[-1.0], [2.0], [0.5], [9.0]]))

    def log_prior(shares):
        return 0.5 * np.log(shares).sum() + 40 * np.log(shares[1:3].sum())

    def loss(free):
        shares = softmax(free)
        return -np.log(shares @ np.exp(logs)).sum() - log_prior(shares)

    expected = softmax(minimize(loss, np.zeros(4)).x)
    favoured = np.array([[False], [True], [True], [False]])
    found = Resamples(np.ones((RESAMPLES, 500)), 1).stack(logs, favoured, np.array([40.0]))
    assert_allclose(found, expected, atol=5e-3)


def test_a_large_task_counts_little_more_than_a_middling_one(rng):
    groups = np.repeat([0, 1], [100, 5000])
    weights = Resamples.draw(groups, np.ones(5100), rng).weights
    assert weights[:, :100].sum() / weights.sum() == pytest.approx(0.5, abs=0.15)


def test_a_choice_that_the_tasks_disagree_on_falls_between_the_options(rng):
    tasks = np.repeat(np.arange(20), 10)
    resamples, options = Resamples.draw(tasks, np.ones(200), rng), np.array([0.0, 1.0])
    split, agreed = np.array([tasks % 2, 1 - tasks % 2]), np.array([tasks * 0, tasks * 0 + 1])
    assert 0.25 < resamples.average_best(split, options) < 0.75
    assert resamples.average_best(agreed, options) == 1

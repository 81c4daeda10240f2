import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import logsumexp
from scipy.stats import norm

from tutelage.gp.coupled.multinomial import log_chances, log_joint_chances, log_likelihood


def integrated_chance(scores, winner):
    leads = scores[winner] - np.delete(scores, winner)
    return quad(lambda u: norm.pdf(u) * norm.cdf(u + leads).prod(), -9, 12, epsabs=0)[0]


@pytest.mark.parametrize("tasks", [2, 5, 40])
def test_chances_agree_with_monte_carlo(tasks):
    rng = np.random.default_rng(tasks)
    scores = rng.normal(size=tasks)
    winners = np.argmax(scores + rng.normal(size=(100_000, tasks)), axis=1)
    counted = np.bincount(winners, minlength=tasks) / len(winners)
    np.testing.assert_allclose(np.exp(log_chances(scores[None])[0]), counted, atol=0.005)


@pytest.mark.parametrize("tasks", [2, 10, 11, 100])
def test_the_likelihoods_of_all_winners_sum_to_one_with_no_normalising(tasks):
    scores = np.random.default_rng(0).normal(size=(1, tasks))
    logs = [log_likelihood(np.array([winner]), scores)[0] for winner in range(tasks)]
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(log_chances(scores)[0], logs, atol=1e-3)


def test_small_chances_are_right_in_their_logs():
    scores = np.array([4.0, 3.0, -1.0, -5.0])
    expected = np.log([integrated_chance(scores, winner) for winner in range(4)])
    np.testing.assert_allclose(log_chances(scores[None])[0], expected, atol=1e-4)


def test_scores_far_apart_stay_finite_and_in_order():
    logs = log_chances(np.array([[300.0, 0.0, -300.0]]))[0]
    assert np.isfinite(logs).all()
    assert 0 == logs[0] > logs[1] > logs[2]


def test_slopes_move_the_scores_to_their_mean_given_the_winner():
    rng = np.random.default_rng(0)
    scores = np.array([0.5, -0.3, 1.0, 0.0])
    noisy = scores + rng.normal(size=(400_000, 4))
    expected = [noisy[noisy.argmax(axis=1) == winner].mean(axis=0) for winner in range(4)]
    _, slopes = log_likelihood(np.arange(4), np.tile(scores, (4, 1)))
    np.testing.assert_allclose(scores + slopes, expected, atol=0.02)


def test_a_batch_of_one_row_gives_the_pointwise_chances():
    means = np.array([[0.9, -0.4, 0.2, 0.0]])
    found = log_joint_chances(means, np.array([[2.25]]), np.random.default_rng(0))
    np.testing.assert_allclose(np.exp(found), np.exp(log_chances(means / 1.5)[0]), atol=2e-4)


def test_a_small_batch_agrees_with_counting_plain_draws():
    rng = np.random.default_rng(0)
    means, loadings = 0.4 * rng.normal(size=(4, 3)), 1 + 0.5 * rng.normal(size=(4, 2))
    covariance = np.eye(4) + loadings @ loadings.T
    draws = means + np.linalg.cholesky(covariance) @ rng.normal(size=(200_000, 4, 3))
    counted = [(draws.argmax(axis=2) == task).all(axis=1).mean() for task in range(3)]
    np.testing.assert_allclose(np.exp(log_joint_chances(means, covariance, rng)), counted, rtol=0.1)


def test_chances_too_small_to_count_agree_with_an_integral():
    """With two tasks and a covariance of I + aaᵀ, the rows are independent given one number."""
    rng = np.random.default_rng(0)
    means, a = 0.3 * rng.normal(size=(150, 2)), 0.3 * rng.normal(size=150)
    lead = (means[:, 0] - means[:, 1]) / np.sqrt(2)
    shared, width = np.linspace(-8, 8, 2001, retstep=True)
    expected = [
        logsumexp(norm.logpdf(shared) + norm.logcdf(side * lead + shared[:, None] * a).sum(axis=1))
        + np.log(width)
        for side in (1, -1)
    ]
    assert max(expected) < -90
    found = log_joint_chances(means, np.eye(150) + np.outer(a, a), rng)
    np.testing.assert_allclose(found, expected, atol=0.5)

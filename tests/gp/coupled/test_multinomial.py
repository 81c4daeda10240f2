import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from tutelage.gp.coupled.multinomial import log_chances, log_likelihood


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

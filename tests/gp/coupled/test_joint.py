import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm

from tutelage.gp.coupled.joint import log_joint_chances
from tutelage.gp.coupled.multinomial import log_chances


def test_one_row_gives_the_pointwise_chances():
    means = np.array([[0.9, -0.4, 0.2, 0.0]])
    found = log_joint_chances(means, np.array([[2.25]]), np.random.default_rng(0))
    np.testing.assert_allclose(np.exp(found), np.exp(log_chances(means / 1.5)[0]), atol=2e-4)


def test_a_few_rows_agree_with_counting_plain_draws():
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

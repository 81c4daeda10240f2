import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm

from tutelage.gp.mixture.gate import RULES, read_batch, weigh_rows

LIKELIHOODS = np.array([[6.0, 3.0, 1.0], [1.0, 2.0, 1.0]])


def weights(rule, log_ratios):
    return weigh_rows(rule, read_batch(rule, log_ratios), log_ratios)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("pointwise", [[0.6, 0.3, 0.1], [0.25, 0.5, 0.25]]),
        ("map", [[1, 0, 0], [0, 1, 0]]),
        ("batch", 2 * [[6 / 13, 6 / 13, 1 / 13]]),
        ("average", np.full((2, 3), 1 / 3)),
    ],
)
def test_a_worked_case(rule, expected):
    assert_allclose(weights(rule, np.log(LIKELIHOODS)), expected)


@pytest.mark.parametrize("prior_rows", [1.0, 60.0])
def test_the_mixture_finds_the_most_probable_proportions(prior_rows, rng):
    centres = np.array([-2.0, 0.0, 2.0])
    likelihoods = norm.pdf(rng.normal(rng.choice(centres, (300, 1), p=[0.7, 0, 0.3])), centres)

    def misfit(logits):
        shares = softmax(logits)
        return -np.log(likelihoods @ shares).sum() - prior_rows * np.log(shares).mean()

    shares = softmax(minimize(misfit, np.zeros(3)).x)
    log_weights = read_batch("mixture", np.log(likelihoods), prior_rows)
    assert_allclose(np.exp(log_weights), shares, atol=0.01)
    expected = shares * likelihoods / (likelihoods @ shares)[:, None]
    assert_allclose(weigh_rows("mixture", log_weights, np.log(likelihoods)), expected, atol=0.03)


@pytest.mark.parametrize("rule", ["mixture", "batch"])
def test_one_row_is_weighed_pointwise(rule):
    assert_allclose(weights(rule, np.log(LIKELIHOODS[:1])), [[0.6, 0.3, 0.1]])


@pytest.mark.parametrize("rule", RULES)
def test_a_constant_for_each_row_changes_nothing_however_large(rule, rng):
    log_ratios = 5 * rng.normal(size=(20_000, 4))
    found = weights(rule, log_ratios + 1e3 * rng.normal(size=(20_000, 1)))
    assert_allclose(found, weights(rule, log_ratios), atol=1e-6)
    assert_allclose(found.sum(axis=1), 1)

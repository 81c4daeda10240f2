"""The transform of a measured outcome, on tables whose right transform is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import yeojohnson

from tutelage.gp.likelihoods.normal import Normal
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.preprocessing.outcomes.numbers import Numbers
from tutelage.preprocessing.outcomes.skew import learn_numbers

RNG = np.random.default_rng(0)
INPUTS, TASKS = RNG.normal(size=(900, 3)), np.arange(900) // 30
NOISE = RNG.normal(size=900)
SCORE = 0.5 * INPUTS[:, 0] + 0.4 * RNG.normal(size=30)[TASKS] + 0.6 * NOISE


def learned(values):
    return learn_numbers(values, INPUTS, TASKS, np.ones(900))


@pytest.mark.parametrize(
    "values",
    [SCORE, 3 * INPUTS[:, 0] ** 2 + 0.5 * NOISE, np.exp(RNG.normal(1, 1, 30))[TASKS] + NOISE],
    ids=["normal", "a skewed effect", "skewed tasks"],
)
def test_normal_noise_gets_no_transform(values):
    assert learned(values).power == 1


@pytest.mark.parametrize(
    "values",
    [np.exp(SCORE), 7 - np.exp(-SCORE), np.exp(2 * SCORE), (SCORE + 3.5) ** 2],
    ids=["log", "reflected", "steep", "root"],
)
def test_a_skew_is_undone(values):
    assert np.corrcoef(learned(values).encode(values), SCORE)[0, 1] > 0.995


@pytest.mark.parametrize("values", [SCORE, np.exp(SCORE)], ids=["normal", "skewed"])
def test_neither_units_nor_wild_labels_matter(values):
    expected = learned(values).encode(values)
    assert_allclose(learned(1e-9 * values - 1e-6).encode(1e-9 * values - 1e-6), expected, atol=1e-6)
    wild = np.r_[1e12, -1e12, values[2:]]
    assert_allclose(learned(wild).encode(values), expected, atol=0.25)


@pytest.mark.parametrize("zeros", [0.3, 0.8, 0.995])
def test_a_heap_of_zeros_is_not_stretched_away_from_the_rest(zeros):
    values = np.maximum(SCORE - np.quantile(SCORE, zeros), 0)
    encoded = np.unique(learned(values).encode(values))
    assert encoded[1] - encoded[0] < 0.2 * np.ptp(encoded)


@pytest.mark.parametrize("power", [0.0, 0.5, 1.0, 1.75, 2.0])
def test_encoding_is_yeo_and_johnsons_and_decoding_undoes_it(power):
    outcome, values = Numbers(3.0, 2.0, power, 0.5, 1.5), np.linspace(-20, 30, 11)
    assert_allclose(
        outcome.encode(values), (yeojohnson((values - 3) / 2, power) - 0.5) / 1.5, rtol=1e-6
    )
    assert_allclose(outcome.decode(outcome.encode(values)), values, atol=1e-9)


def test_the_mean_is_the_lognormals_and_stays_finite():
    means, variances = np.array([[[8.0, 8.0, 900.0]]]), np.array([[[0.2, 2.0, 1e4]]])
    mixture = PredictiveMixture(
        (Components(Normal(), np.ones((1, 3)), means, variances, np.full((1, 1), 0.1)),)
    )
    found = Numbers(1.0, 1.0, 0.0).expectation(mixture).ravel()
    assert_allclose(found[:2], np.exp(8 + np.array([0.3, 2.1]) / 2), rtol=1e-5)
    assert np.isfinite(found[2])

"""The transform of a number and the cuts of ordered classes, where the right ones are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from statsmodels.miscmodels.ordinal_model import OrderedModel

from tutelage.gp.training.transform_fit import learn_cuts, learn_transform

RNG = np.random.default_rng(0)
INPUTS, TASKS = RNG.normal(size=(900, 3)), np.arange(900) // 30
NOISE = RNG.normal(size=900)
SCORE = 0.5 * INPUTS[:, 0] + 0.4 * RNG.normal(size=30)[TASKS] + 0.6 * NOISE


def learned(values, offsets=0.0):
    return learn_transform(INPUTS, TASKS, values, np.ones(900), offsets + np.zeros(900))


@pytest.mark.parametrize(
    "values",
    [
        SCORE,
        np.round(2 * SCORE),
        3 * INPUTS[:, 0] ** 2 + 0.5 * NOISE,
        np.exp(RNG.normal(1, 1, 30))[TASKS] + NOISE,
        INPUTS[:, 0] + NOISE * np.where(INPUTS[:, 1] > 0, 1.0, 0.3),
        2.0 * np.round(INPUTS[:, 0]),
    ],
    ids=["normal", "rounded", "a skewed effect", "skewed tasks", "uneven noise", "no noise"],
)
def test_normal_noise_gets_a_line(values):
    inputs = np.column_stack([INPUTS, np.round(INPUTS[:, 0])])
    assert learn_transform(inputs, TASKS, values, np.ones(900), np.zeros(900)).transform.is_linear


@pytest.mark.parametrize(
    "values",
    [np.exp(SCORE), 7 - np.exp(-SCORE), np.exp(2 * SCORE), (SCORE + 3.5) ** 2, expit(2 * SCORE)],
    ids=["log", "reflected", "steep", "root", "share"],
)
def test_a_skew_is_undone(values):
    assert np.corrcoef(learned(values).transform.interval(values)[0], SCORE)[0, 1] > 0.99


@pytest.mark.parametrize("values", [SCORE, np.exp(SCORE)], ids=["normal", "skewed"])
def test_neither_units_nor_wild_labels_matter(values):
    expected = learned(values).transform.interval(values)[0]
    assert_allclose(
        learned(1e-9 * values).transform.interval(1e-9 * values)[0], expected, atol=1e-6
    )
    found = learned(np.r_[1e12, -1e12, values[2:]])
    assert found.wild.tolist() == [1, -1, *[0] * 898]
    assert_allclose(found.transform.interval(values)[0], expected, atol=0.25)


def test_far_labels_that_a_column_explains_are_not_wild():
    assert not learned(SCORE + 1e3 * (INPUTS[:, 1] > 2)).wild.any()
    assert learned(SCORE + 1e3 * (np.arange(900) % 45 == 0)).wild.sum() == 20


@pytest.mark.parametrize("zeros", [0.3, 0.8])
def test_zeros_are_all_the_scores_below_a_cut(zeros):
    cut = np.quantile(SCORE, zeros)
    lower, upper = learned(np.maximum(SCORE - cut, 0)).transform.interval(np.zeros(1))
    assert lower == -np.inf
    assert upper == pytest.approx((cut - SCORE.mean()) / SCORE.std(), abs=0.15)


def test_an_exposure_scales_an_amount_or_makes_one_likelier():
    offsets = np.random.default_rng(1).normal(0, 0.8, 900)
    scaled = learned(np.exp(offsets) * (10 + SCORE), offsets)
    likelier = learned(np.maximum(SCORE + 0.4 * offsets - 0.5, 0), offsets)
    assert (scaled.power, likelier.power) == (1, 0)
    assert (scaled.slope, likelier.slope) == pytest.approx((0, 0.4 / SCORE.std()), abs=0.1)


def test_the_cuts_are_spaced_as_statsmodels_ordered_probit_has_them():
    ranks = np.digitize(INPUTS @ [1.0, -0.5, 0] + NOISE, [-1.5, -1.0, 0.3, 2.0])
    peer = OrderedModel(ranks, INPUTS, distr="probit")
    expected = peer.transform_threshold_params(peer.fit(method="bfgs", disp=False).params)[1:-1]
    cuts = learn_cuts(INPUTS, np.zeros(900, int), ranks.astype(float), np.ones(900))
    assert_allclose(np.diff(cuts) / np.ptp(cuts), np.diff(expected) / np.ptp(expected), atol=0.005)

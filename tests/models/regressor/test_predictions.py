"""The predictive distribution, against the one that generated the rows."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, poisson
from sklearn.base import clone

from tutelage import MetaGPRegressor

WIDTH = 2 * norm.ppf(0.95)  # of a 90% interval, in standard deviations
LEVELS = (np.arange(200) + 0.5) / 200


def widths(model, X):
    return np.diff(model.predict_interval(X)).ravel()


def test_a_known_task_has_the_noise_and_a_new_one_the_spread_too(scores):
    assert widths(scores.model, scores.X).mean() == pytest.approx(WIDTH * 2, rel=0.1)
    for X in (scores.X_new, scores.X_new.assign(site=None)):
        assert widths(scores.model, X).mean() == pytest.approx(WIDTH * np.hypot(2, 4), rel=0.15)
    truth = 50 + 1.5 * scores.X_new["dose"] + 3 * (scores.X_new["ward"] == "east")
    assert np.abs(scores.model.predict(scores.X_new) - truth).mean() < 0.6


def test_a_known_tasks_counts_are_poisson_and_a_new_ones_are_wider(falls):
    X = falls.X
    means = X["years"] * np.exp(0.3 + 0.1 * X["dose"] + 0.4 * falls.levels[X["site"]])
    assert np.abs(np.log(falls.model.predict(X) / means)).mean() < 0.09  # a site has 200 falls
    exact = np.ptp(poisson.interval(0.9, means), axis=0)
    assert widths(falls.model, X).mean() == pytest.approx(exact.mean(), rel=0.15)
    lower, upper = falls.model.predict_interval(falls.X_new.assign(years=1e4)).T
    assert np.log(upper / lower).mean() == pytest.approx(WIDTH * 0.4, rel=0.2)


def test_a_skewed_outcome_has_the_lognormals_mean_and_quantiles(scores):
    model = clone(scores.model).fit(scores.X, np.exp(scores.y / 5))
    X = scores.X
    logs = (50 + 1.5 * X["dose"] + 3 * (X["ward"] == "east") + 4 * scores.levels[X["site"]]) / 5
    found = [model.predict(X), *model.predict_quantiles(X, [0.05, 0.5, 0.95]).T]
    expected = np.exp([0.4**2 / 2, *norm.ppf([0.05, 0.5, 0.95], scale=0.4)])
    assert_allclose(np.median(found / np.exp(logs.to_numpy()), axis=1), expected, rtol=0.06)


@pytest.mark.parametrize("gating", MetaGPRegressor.gating_rules)
def test_quantiles_never_cross_and_average_to_the_mean(study, gating):
    model, X = copy(study.model).set_params(gating=gating), study.X_new[:8]
    quantiles = model.predict_quantiles(X, LEVELS)
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles % 1 == 0).all() == (model.family == "count")
    assert_allclose(quantiles.mean(axis=1), model.predict(X), rtol=0.02)
    assert_allclose(model.predict_quantiles(X, LEVELS[[150, 3, 150]]), quantiles[:, [150, 3, 150]])


def test_a_task_does_not_depend_on_the_others_in_the_call(study):
    other = study.X[:40].assign(site="other", dose=9.0)
    together = pd.concat([other, study.X_new, study.X[:40]])
    for method in (study.model.predict, study.model.predict_interval):
        assert_array_equal(method(together)[40:100], method(study.X_new))


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0.0), (1e6, -3e9)])
def test_the_units_and_offset_of_y_do_not_matter(scores, skewed, unit, offset):
    X, y = scores.X[:150], np.exp(scores.y[:150] / 5 - 12) if skewed else scores.y[:150]
    plain, moved = (clone(scores.model).fit(X, values) for values in (y, unit * y + offset))
    for method in ("predict", "predict_interval"):
        expected, found = (getattr(model, method)(scores.X_new) for model in (plain, moved))
        assert_allclose((found - offset) / unit, expected, rtol=2e-3 if skewed else 1e-6)


def test_a_large_constant_in_single_precision_comes_back_as_it_is(scores):
    constant = np.float32(1.234567e9)
    model = clone(scores.model).fit(scores.X[:90], np.full(90, constant))
    assert_array_equal(model.predict(scores.X_new), float(constant))
    assert_array_equal(model.predict_interval(scores.X_new), float(constant))
    with pytest.raises(ValueError, match="has only seen"):
        model.adapt(scores.X_new, scores.y_new)


def test_counts_that_are_all_zero_predict_next_to_none(falls):
    model = clone(falls.model).fit(falls.X[:150], np.zeros(150))
    assert model.predict(falls.X_new).max() < 0.05
    assert_array_equal(model.predict_interval(falls.X_new), 0)


def test_ten_times_the_exposure_is_ten_times_the_mean(falls):
    adapted = falls.model.adapt(falls.X_new[:9], falls.y_new[:9])
    for model, X in [(falls.model, falls.X), (falls.model, falls.X_new), (adapted, falls.X_new)]:
        assert_allclose(model.predict(X.assign(years=10 * X["years"])), 10 * model.predict(X))


def test_the_unit_of_exposure_does_not_matter(falls):
    def in_unit(unit):
        X, new = (rows.assign(years=unit * rows["years"]) for rows in (falls.X[:150], falls.X_new))
        return clone(falls.model).fit(X, falls.y[:150]).predict(new)

    assert_allclose(in_unit(365.25), in_unit(1), rtol=1e-6)


@pytest.mark.parametrize("wild", [2_000, 10**8])
def test_one_wild_label_bends_neither_the_median_nor_the_intervals(study, wild):
    model = clone(study.model).fit(study.X, study.y.mask(study.y.index == 7, wild))
    for X in (study.X[:30], study.X[::9], study.X_new):
        clean, found = (m.predict_quantiles(X, [0.05, 0.5, 0.95]) for m in (study.model, model))
        width = np.ptp(clean, axis=1).mean()
        assert np.abs(found[:, 1] - clean[:, 1]).mean() < 0.05 * width
        assert np.ptp(found, axis=1).mean() == pytest.approx(width, rel=0.1)


def test_the_noise_may_differ_between_tasks(scores):
    noisy = scores.X["site"] < 10
    y = scores.y + noisy * np.random.default_rng(0).normal(0, np.sqrt(36 - 4), 900)
    found = widths(clone(scores.model).fit(scores.X, y), scores.X) / WIDTH
    assert [found[noisy].mean(), found[~noisy].mean()] == pytest.approx([6, 2], rel=0.15)

"""Means that add up to the right total, and intervals that suit each row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import poisson

from tutelage import MetaGPRegressor, load


def sites(seed, count=8, rows=150):
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(count), rows)
    return rng, pd.DataFrame({"site": site, "x": rng.normal(size=len(site))})


def fitted(X, y, weights=None, **options):
    return MetaGPRegressor("site", random_state=0, **options).fit(X, y, weights)


def covered(model, X, y):
    return pd.Series(np.asarray(y)).between(*model.predict_interval(X).T).to_numpy()


SHAPES = {
    "zeros": lambda rng, f: (rng.random(len(f)) < expit(f - 3)) * rng.gamma(2, 250, len(f)),
    "rare fees": lambda rng, f: 50.0 * (rng.random(len(f)) < expit(f - 3.5)),
    "heavy": lambda rng, f: np.exp(f + 1.5 * rng.normal(size=len(f))),
    "spikes": lambda rng, f: 100 + 10 * f + 5_000 * (rng.random(len(f)) < 0.02),
    "losses": lambda rng, f: -rng.pareto(2.5, len(f)) * np.exp(f),
    "ratings": lambda rng, f: np.clip(np.round(3.5 + f + rng.normal(size=len(f))), 1, 5),
    "counts": lambda rng, f: rng.poisson(20 * np.exp(f) * rng.gamma(1 / 50, 50, len(f))),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("seed", "weight"), [(0, 1), (1, 1), (2, 50)])
def test_means_are_finite_and_of_the_labels_size(shape, seed, weight):
    rng, X = sites(seed, 6, 80)
    y = SHAPES[shape](rng, 0.6 * X["x"].to_numpy() + rng.normal(0, 0.2, 6)[X["site"]])
    model = fitted(X, y, np.full(len(y), weight), family="count" if shape == "counts" else "normal")
    for rows in (X, X.assign(site="new")):
        means = model.predict(rows)
        assert np.abs(means).max() < 2 * np.abs(y).max()
        assert abs(np.log(means.mean() / y.mean())) < np.log(1.5 if weight == 1 else 3)


def test_a_share_stays_between_zero_and_one():
    rng, X = sites(0)
    mean = expit(1.8 * X["x"])
    y = rng.beta(12 * mean, 12 * (1 - mean))
    model, far = fitted(X, y), X.assign(site="new", x=3 * X["x"])
    quantiles = model.predict_quantiles(far, [0.001, 0.999])
    assert 0 <= quantiles.min() < quantiles.max() <= 1
    assert 0.86 < covered(model, X, y).mean() < 0.94
    assert np.abs(model.predict(X) - mean).mean() < 0.02


def test_a_clean_trend_goes_past_the_labels():
    rng, X = sites(0, rows=40)
    X["x"] = rng.uniform(0, 10, len(X))
    model = fitted(X, 5 + 3 * X["x"] + rng.normal(0, 0.5, len(X)))
    assert_allclose(model.predict(X[:2].assign(x=[-3.0, 13.0])), [-4, 44], atol=1.5)


def test_intervals_follow_noise_that_depends_on_a_column(tmp_path):
    rng, X = sites(0)
    X["method"] = rng.choice(["lab", "strip"], len(X), p=[0.7, 0.3])
    strip = (X["method"] == "strip").to_numpy()
    y = 2 * X["x"] + rng.normal(0, np.where(strip, 3, 0.7))
    fitted(X, y).save(tmp_path / "model")
    model = load(tmp_path / "model").adapt(X[:30].assign(site="new"), y[:30])
    widths = np.diff(model.predict_interval(X.assign(site="new"))).ravel() / 3.29
    assert [widths[strip].mean(), widths[~strip].mean()] == pytest.approx([3, 0.7], rel=0.15)


def test_an_amounts_mean_is_proportional_to_its_exposure(tmp_path):
    rng, X = sites(0, rows=300)
    X["years"] = rng.uniform(0.1, 3, len(X))
    claims = 0.3 * X["years"] * np.exp(0.4 * X["x"])
    y = rng.gamma(2 * rng.poisson(claims), 500)
    model, short = fitted(X, y, exposure="years"), X["years"] < 0.7
    for part in (short, ~short):
        assert model.predict(X[part]).sum() == pytest.approx(1_000 * claims[part].sum(), rel=0.15)
    assert_allclose(model.predict(X.assign(years=4 * X["years"])), 4 * model.predict(X))
    assert_allclose(model.explain(X[:3]).sum(axis=1), model.predict(X[:3]))
    # A short exposure seldom has a claim, and a long one often does.
    upper = model.predict_quantiles(X[:2].assign(x=0.0, years=[0.2, 3.0]), [0.7]).ravel()
    assert upper[0] == 0 < upper[1]
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_interval(X), model.predict_interval(X))


def test_a_poisson_counts_interval_is_right_at_four_times_the_exposure():
    rng, X = sites(0, 10, 100)
    X["years"], rate = rng.uniform(0.5, 2, len(X)), 5 * np.exp(0.3 * X["x"])
    model = fitted(X, rng.poisson(rate * X["years"]), family="count", exposure="years")
    longer = X.assign(years=4 * X["years"])
    exact = np.ptp(poisson.interval(0.9, rate * longer["years"]), axis=0)
    assert np.diff(model.predict_interval(longer)).mean() == pytest.approx(exact.mean(), rel=0.12)


def test_a_note_names_a_label_that_holds_much_of_the_total():
    rng, X = sites(0, 4, 30)
    y = pd.Series(10 + rng.normal(size=len(X)), name="cost").mask(X.index == 17, 1_200)
    with pytest.warns(UserWarning, match="One label, 1200 in row 17 of 'cost', holds 5.%"):
        model = fitted(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.05)
    assert np.abs(model.predict_quantiles(X, [0.5]) - 10).max() < 0.6


def test_heavy_weights_get_a_note():
    rng, X = sites(0, 4, 10)
    with pytest.warns(UserWarning, match="count as copies"):
        fitted(X, rng.normal(size=len(X)), np.full(len(X), 20))


@pytest.mark.parametrize("seed", range(3))
def test_a_very_dispersed_count_has_its_total_at_a_new_site(seed):
    rng, X = sites(seed, 16, 200)
    y = rng.poisson(20 * np.exp(0.3 * X["x"]) * rng.gamma(1 / 100, 100, len(X)))
    means = fitted(X, y, family="count").predict(X.assign(site="new"))
    assert means.sum() == pytest.approx(y.sum(), rel=0.17)


@pytest.mark.parametrize("step", [-0.6, 0.0, 0.6])
def test_intervals_have_the_true_width_on_both_sides_of_a_step_in_the_noise(step):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"task": np.arange(2_000) % 10, "x": rng.normal(size=2_000)})
    X["u"] = rng.uniform(-1, 1, len(X))
    deviations = np.where(X["u"] > step, 3.0, 0.3)
    model = MetaGPRegressor("task", random_state=0).fit(X, rng.normal(X["x"], deviations))
    ratios = np.diff(model.predict_interval(X))[:, 0] / (2 * 1.645 * deviations)
    assert np.quantile(ratios[abs(X["u"] - step) > 0.05], [0.02, 0.98]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("family", ["count", "normal"])
@pytest.mark.parametrize("labels", [10, 200])
def test_a_site_whose_labels_are_all_zero_is_expected_to_have_little(family, labels):
    rng, X = sites(0)
    y = rng.poisson(np.exp(X["x"] / 2 + rng.normal(0, 0.5, 8)[X["site"]]))
    model, new = fitted(X, y, family=family), X.assign(site="new")
    means = model.adapt(new[:labels], np.zeros(labels)).predict(new[-100:])
    assert means.mean() < 4 / labels  # the rule of three bounds the rate by 3 / labels

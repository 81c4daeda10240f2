"""Gaps that `fit` cannot have learned from, against the conditional normal distribution."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import root_mean_squared_error

from tutelage import MetaGPClassifier, MetaGPRegressor, UnfamiliarValueWarning, load

CORRELATION, NOISE = 0.6, 0.5


def patients(count, seed):
    rng = np.random.default_rng(seed)
    age, lactate = rng.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], count).T
    ward = rng.choice(["a", "b"], count, p=[0.75, 0.25])
    X = pd.DataFrame({"task": np.arange(count) % 8, "age": age, "lactate": lactate, "ward": ward})
    return X, rng.normal(age + 2 * lactate + 4 * (ward == "b"), NOISE)


@pytest.fixture(scope="module")
def model():
    return MetaGPRegressor("task", random_state=0).fit(*patients(1200, 0))


@pytest.mark.parametrize("gaps_at_fit", [0, 1, 4, 10, 30, 200])
def test_a_gap_is_averaged_over_what_the_other_cells_allow(gaps_at_fit):
    X, y = patients(1200, 0)
    X.loc[: gaps_at_fit - 1, "lactate"] = np.nan
    model = MetaGPRegressor("task", random_state=0).fit(X, y)
    X, y = patients(600, 1)
    X["lactate"] = np.nan
    means = (1 + 2 * CORRELATION) * X["age"] + 4 * (X["ward"] == "b")
    low, high = model.predict_interval(X).T
    assert root_mean_squared_error(means, model.predict(X)) < 0.85  # 1.3 at a typical value
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(("gaps", "moves"), [(8, 0), (15, 0), (40, 0), (40, -5)])
@pytest.mark.parametrize("columns", [["ward"], ["ward", "lactate"]], ids=str)
def test_a_few_gaps_in_a_strong_column_move_a_number_only_as_far_as_they_show(gaps, moves, columns):
    def wards(count, seed, gaps):
        X, y = patients(count, seed)
        y = y + 4 * (X["ward"] == "b") - 1.8 * X["lactate"] + moves * (X.index < gaps)
        X.loc[: gaps - 1, columns] = np.nan
        return X, y

    model = MetaGPRegressor("task", random_state=0).fit(*wards(600, gaps, gaps))
    X, y = wards(600, 1, 600)
    low, high = model.predict_interval(X).T
    assert np.mean(model.predict(X) - X["age"]) == pytest.approx(8 * 0.25 + moves, abs=0.8)
    assert y.between(low, high).mean() > 0.85
    slack = 1.5 if moves else 1.25  # rows that moved may bend the outcome's transform
    assert np.mean(high - low) < slack * np.ptp(np.quantile(y - X["age"], [0.05, 0.95]))


def test_a_missing_category_is_averaged_over_the_categories(model):
    X, _ = patients(200, 2)
    each = [model.predict(X.assign(ward=ward)) for ward in ("a", "b")]
    expected = np.average(each, axis=0, weights=[0.75, 0.25])
    assert root_mean_squared_error(expected, model.predict(X.assign(ward=None))) < 0.3


def test_a_row_with_gaps_has_one_answer_alone_in_a_file_and_in_an_explanation(model, tmp_path):
    X, _ = patients(12, 3)
    X.loc[::2, "lactate"], X.loc[::3, "ward"] = np.nan, None
    model.save(tmp_path / "model")
    loaded, together = load(tmp_path / "model"), model.predict(X)
    assert [loaded.predict(X[k : k + 1])[0] for k in X.index] == pytest.approx(together, abs=1e-6)
    assert model.explain(X).sum(axis=1).to_numpy() == pytest.approx(together, abs=1e-6)


def test_labels_of_rows_with_gaps_do_not_distort_a_site(model):
    X, y = patients(60, 4)
    X["task"] = "new"
    site = model.adapt(X.assign(lactate=np.nan), y)
    X, y = patients(400, 5)
    assert root_mean_squared_error(y, site.predict(X.assign(task="new"))) < 1.25 * NOISE


def test_a_new_category_is_averaged_over_the_known_ones(model):
    X, _ = patients(50, 2)
    with pytest.warns(UnfamiliarValueWarning):
        assert model.predict(X.assign(ward="c")) == pytest.approx(
            model.predict(X.assign(ward=None))
        )


def test_sources_that_never_measure_lend_nothing_to_a_gap_elsewhere():
    X, y = patients(1200, 0)
    never = X["task"] < 2
    X.loc[never, "lactate"] = np.nan
    model = MetaGPRegressor("task", random_state=0).fit(X, y + 3 * never)
    X, y = patients(800, 1)
    never, X["lactate"] = X["task"] < 2, np.nan
    errors = pd.Series(y + 3 * never - model.predict(X))
    low, high = model.predict_interval(X).T
    assert errors.groupby(never).mean().abs().max() < 0.4
    assert (y + 3 * never).between(low, high).groupby(never).mean().between(0.82, 0.96).all()


@pytest.fixture(scope="module")
def scans():
    """The well are not scanned, so a gap means a low risk. The last task is no source."""
    rng, task = np.random.default_rng(6), np.arange(9).repeat(300)
    severity, x = rng.normal(size=(2, len(task)))
    X = pd.DataFrame({"task": task, "x": x, "scan": np.where(severity < -0.5, np.nan, severity)})
    chance = expit(-1 + 1.5 * severity + 0.5 * x)
    y = rng.random(len(X)) < chance
    return MetaGPClassifier("task", random_state=0).fit(X[task < 8], y[task < 8]), X, chance


@pytest.mark.parametrize("task", [0, 8], ids=["source", "new"])
def test_a_gap_is_evidence_where_a_test_is_done_as_usual(scans, task):
    model, X, chance = scans
    site, rows = model.adapt(X[X["task"] == task]), (X["task"] == task) & X["scan"].isna()
    assert site.predict_proba(X[rows])[:, 1].mean() == pytest.approx(chance[rows].mean(), abs=0.04)


@pytest.mark.parametrize("done", [0, 10])
@pytest.mark.parametrize("task", [0, 8], ids=["source", "new"])
def test_a_gap_is_no_evidence_where_a_test_is_hardly_ever_done(scans, task, done):
    model, X, chance = scans
    rows = X[X["task"] == task].copy()
    rows.loc[rows.index[done:], "scan"] = np.nan
    risks = model.adapt(rows).predict_proba(rows)
    assert risks[:, 1].mean() == pytest.approx(chance[rows.index].mean(), abs=0.05)
    assert copy(model).set_params(reading="batch").predict_proba(rows) == pytest.approx(risks)

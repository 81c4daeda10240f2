"""Under the defaults, no answer for a row changes with the other rows of the call."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

from tutelage import MetaGPRegressor

OF_CLASSES = "predict", "predict_proba", "predict_proba_interval", "explain"
OF_NUMBERS = "predict", "predict_interval", "predict_quantiles", "explain"
OF_TIMES = "predict", "predict_risk", "predict_risk_interval", "explain"
ARGUMENTS = {
    "predict_quantiles": {"quantiles": [0.1, 0.5, 0.9]},
    "predict_risk": {"times": [0.2, 1]},
    "predict_risk_interval": {"times": [0.2, 1], "cause": 2},
}
SITES = ["s1", "s2", "unread", "other", "read", "labelled", None]


def at_every_site(study):
    """A model, and rows of sites that are known, new, read, labelled, and known and labelled."""
    model, X, y, _ = study
    model = model.adapt(X.assign(site="read")).adapt(X[:8].assign(site="labelled"), y[:8])
    return model.adapt(X[8:12].assign(site="s2"), y[8:12]), X[:21].assign(site=np.resize(SITES, 21))


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        *product(["two", "three", "ordered"], OF_CLASSES),
        *product(["number", "count"], OF_NUMBERS),
        *product(["time"], OF_TIMES),
    ],
)
def test_no_answer_changes_with_the_other_rows(study_of, kind, method):
    (model, rows), rng = at_every_site(study_of(kind)), np.random.default_rng(0)
    options = ARGUMENTS.get(method, {})
    if method == "explain" and hasattr(model, "classes_"):
        options = {"label": "b"}

    def answers(positions):
        return np.asarray(getattr(model, method)(rows.iloc[positions], **options))

    whole = answers(np.arange(21))
    for positions in [*np.arange(7)[:, None], *(rng.choice(21, size) for size in (2, 9))]:
        if whole.dtype.kind == "f":
            assert_allclose(answers(positions), whole[positions], atol=1e-7)
        else:
            assert_array_equal(answers(positions), whole[positions])


@pytest.mark.parametrize("kind", ["two", "three", "ordered", "number", "count", "time"])
def test_scikit_learns_invariances_of_subset_and_order_hold_with_a_task_column(study_of, kind):
    """Its own checks make their data, which has no tasks. These are their steps and tolerances."""
    model, rows = at_every_site(study_of(kind))
    order = np.random.default_rng(0).permutation(len(rows))
    for name in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        if method := getattr(model, name, None):
            whole = method(rows)
            alone = np.concatenate([method(rows.iloc[[row]]) for row in range(len(rows))])
            if whole.dtype.kind == "f":
                assert_allclose(alone, whole, atol=1e-7)
                assert_allclose(method(rows.iloc[order]), whole[order], atol=1e-9)
            else:
                assert_array_equal([alone[order], method(rows.iloc[order])], [whole[order]] * 2)


def test_one_adapted_model_serves_its_sites_from_many_threads(study_of):
    model, X, y, _ = study_of("two")
    X = X.assign(site=np.resize(list("abcd"), len(X)))
    rows = [X.iloc[[row]] for row in range(40)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.adapt(X, y).predict_proba, rows))
    assert_allclose(np.vstack(found), model.adapt(X, y).predict_proba(X[:40]), atol=1e-9)


@pytest.fixture(scope="module")
def stores():
    """Sales fall by 3 for each unit of price above the store's own usual price."""
    rng, store = np.random.default_rng(0), np.repeat(np.arange(13), 80)
    above = rng.normal(0, 10, len(store))
    X = pd.DataFrame({"store": store, "price": rng.normal(100, 20, 13)[store] + above})
    y = 200 - 3 * above + rng.normal(0, 5, len(X))
    model = MetaGPRegressor("store", random_state=0).fit(X[store < 12], y[store < 12])
    return model, X[store == 12], y[store == 12]


def test_partial_dependence_at_a_site_that_was_read_has_the_true_slope(stores):
    model, X, _ = stores
    found = partial_dependence(
        model.adapt(X), X, ["price"], percentiles=(0.2, 0.8), grid_resolution=2
    )
    assert np.diff(found["average"]) / np.diff(found["grid_values"]) == pytest.approx(-3, abs=0.3)


def test_suggested_rows_leave_a_reading_as_it_was(stores):
    model, X, y = stores
    ask = model.suggest(X, size=10)
    labelled = model.adapt(X).adapt(X.iloc[ask], y[ask])
    assert (
        np.abs(labelled.predict(X) - y).mean() < 1.05 * np.abs(model.adapt(X).predict(X) - y).mean()
    )


def test_one_note_offers_a_reading_only_where_it_gains(stores, study_of):
    model, X, _ = stores
    with pytest.warns(UserWarning, match=r"2 new tasks.*model\.adapt\(X\)") as notes:
        model.predict(pd.concat([X, X.assign(store=13)]))
    assert len(notes) == 1
    alike, rows, *_ = study_of("number")
    with warnings.catch_warnings(action="error"):
        model.adapt(X).predict(X), model.predict(X[:5]), model.predict(X.assign(store=0))
        alike.predict(rows)

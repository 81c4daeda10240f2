"""What a prediction depends on, and what it does not."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tutelage import MetaGPClassifier
from tutelage.gp import sampling


@pytest.fixture
def mixed(clinics):
    """Known sites, new sites and rows with no site."""
    return clinics(["s3", "new", None, "s10", "other"], 25, seed=4)[0]


def test_the_order_of_rows_and_columns_changes_nothing(ruled, mixed):
    order = np.random.default_rng(0).permutation(len(mixed))
    found = ruled.predict_proba(mixed.iloc[order, ::-1])
    assert_allclose(found, ruled.predict_proba(mixed)[order], atol=1e-6)
    assert_allclose(found.sum(axis=1), 1)


def test_other_tasks_change_nothing(ruled, mixed):
    own = mixed["site"] == "new"
    assert_allclose(ruled.predict_proba(mixed)[own], ruled.predict_proba(mixed[own]), atol=1e-6)


def test_a_batch_too_large_to_read_whole_depends_on_neither_order_nor_chunks(
    model, clinics, monkeypatch
):
    X, _ = clinics(["new"], 10_000, seed=5)
    expected = model.adapt(X).predict_proba(X)
    model.set_params(reading="batch")
    monkeypatch.setattr(sampling, "CHUNK_CELLS", 1)
    assert_allclose(model.predict_proba(X[::-1])[::-1], expected, atol=1e-6)


def test_the_index_and_the_workers_change_nothing(model, mixed):
    expected = model.predict_proba(mixed)
    found = model.set_params(n_jobs=2).predict_proba(mixed.set_axis(len(mixed) * ["same"]))
    assert_array_equal(found, expected)


def test_a_batch_reading_takes_a_new_task_together_and_a_known_one_not(model, mixed):
    model.set_params(reading="batch")

    def change(site):
        rows = mixed[mixed["site"] == site]
        return np.abs(model.predict_proba(rows)[:3] - model.predict_proba(rows[:3])).max()

    assert change("s3") < 1e-9 < 1e-6 < change("new")


@pytest.mark.parametrize("no_id", [None, np.nan, pd.NA, "", "  "], ids=repr)
def test_rows_with_no_id_are_read_alone(ruled, new, no_id):
    X = new[0][:4]
    one_by_one = np.vstack([ruled.predict_proba(X.iloc[[row]]) for row in range(4)])
    assert_allclose(ruled.predict_proba(X.assign(site=no_id)), one_by_one, atol=1e-6)


def test_predicting_never_changes_the_model(model, mixed, new, tmp_path):
    model.save(tmp_path / "before")
    first = pickle.loads(pickle.dumps(model)).predict_proba(new[0])
    model.predict(mixed), model.responsibilities(mixed), model.diagnose(mixed)
    model.save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
    assert_array_equal(model.predict_proba(new[0]), first)


def test_responsibilities_have_a_row_for_each_task_and_a_column_for_each_source(ruled, mixed):
    weights = ruled.responsibilities(mixed)
    assert weights.index.tolist() == ["new", "other", "s3", "s10", None]
    assert weights.columns.tolist() == ruled.tasks_.tolist()
    assert weights.loc["s3", "s3"] == weights.loc["s10", "s10"] == 1
    assert_allclose(weights.sum(axis=1), 1, atol=1e-6)


def test_the_rules_weigh_the_known_experts_as_defined(small):
    model = MetaGPClassifier("task", reading="batch", context=False, random_state=0).fit(*small)
    X = small[0][:12].assign(task="new")
    experts = np.column_stack([model.predict_proba(X.assign(task=t))[:, 1] for t in range(1, 7)])
    gate = model.responsibilities(X.assign(task=100 + np.arange(12))).to_numpy()
    expected = {
        "pointwise": gate,
        "batch": gate.prod(axis=0) / gate.prod(axis=0).sum(),
        "map": gate == gate.max(axis=1, keepdims=True),
        "average": np.full(6, 1 / 6),
    }
    for gating, weights in expected.items():
        model.set_params(gating=gating)
        assert_allclose(model.predict_proba(X)[:, 1], (weights * experts).sum(axis=1), atol=1e-5)
        mean = np.atleast_2d(weights).mean(axis=0)
        assert_allclose(model.responsibilities(X).loc["new"], mean, atol=1e-5)


@pytest.mark.parametrize("spelling", [3, 3.0, np.float32(3), "3", " 3 ", "3.0"], ids=repr)
def test_ids_compare_as_trimmed_text(toy, small, spelling):
    assert toy.responsibilities(small[0].assign(task=spelling)).loc["3", "3"] == 1


def test_leading_zeros_make_another_task(toy, small):
    known = toy.diagnose(small[0][:4].assign(task=["003", "3", 3, 3.0]))["known"]
    assert known.to_dict() == {"003": False, "3": True}


def test_long_ids_beside_a_gap_stay_apart_in_polars(toy):
    X = pl.DataFrame({"task": [2**60, 2**60 + 1, None], "x1": 0.0, "x2": 0.0})
    assert toy.responsibilities(X).index.tolist() == [str(2**60), str(2**60 + 1), None]


def test_polars_fits_and_predicts_as_pandas_does(model, sources, mixed):
    X, y = (pl.from_pandas(part) for part in sources)
    typed = X.with_columns(pl.col("ward").cast(pl.Categorical), pl.col("seen").cast(pl.Date))
    fitted = MetaGPClassifier("site", random_state=0).fit(typed, y)
    expected = model.predict_proba(mixed)
    assert_array_equal(fitted.predict_proba(pl.from_pandas(mixed)), expected)
    assert_array_equal(fitted.predict_proba(mixed), expected)


@pytest.mark.parametrize("kind", [float, object, str, list])
def test_an_array_fits_and_predicts_as_a_frame_does(kind, small):
    def converted(X):
        return X.to_numpy().tolist() if kind is list else X.to_numpy().astype(kind)

    (X, y), rows = small, small[0].replace({"task": {6: 7}})
    named = MetaGPClassifier("task", random_state=0).fit(X, y)
    unnamed = MetaGPClassifier(0, random_state=0).fit(converted(X), y.tolist())
    assert_allclose(unnamed.predict_proba(converted(rows)), named.predict_proba(rows), atol=1e-4)
    assert_allclose(named.predict_proba(converted(rows)), named.predict_proba(rows))
    assert not hasattr(unnamed, "feature_names_in_")


def test_an_integer_task_is_a_position_even_among_integer_names(small):
    X, y = small
    assert len(MetaGPClassifier(0).fit(X.set_axis([2, 1, 0], axis=1), y).tasks_) == 6


def test_a_column_may_come_back_in_another_type(model, mixed):
    retyped = mixed.assign(
        site=mixed["site"].astype("category"),
        weight=mixed["weight"].astype("Float64"),
        ward=(" " + mixed["ward"]).astype(pd.CategoricalDtype([" west", "x", " east", " north"])),
        smoker=mixed["smoker"].astype(float),
        seen=mixed["seen"].dt.strftime("%Y-%m-%d"),
    )
    assert_allclose(model.predict_proba(retyped), model.predict_proba(mixed))


def test_no_rows_give_no_results(model, mixed):
    assert model.predict_proba(mixed[:0]).shape == (0, 2)
    assert model.responsibilities(mixed[:0]).shape == (0, 12)
    assert model.diagnose(mixed[:0]).columns.equals(model.diagnose(mixed).columns)

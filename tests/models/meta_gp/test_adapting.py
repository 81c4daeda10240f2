import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tutelage import MetaGPClassifier, load
from tutelage.datasets import make_toy_one, make_toy_two
from tutelage.models.meta_gp.adapting import AdaptationData


def test_on_toy_two_twenty_labels_close_half_the_gap_to_knowing_the_task(loss):
    model = MetaGPClassifier("task", random_state=0)
    model.fit(*make_toy_two(rows_per_task=150, random_state=0))
    X, y = make_toy_two(rows_per_task=220, random_state=1)
    unseen, few = X.assign(task=X["task"] + 100), X.groupby("task").cumcount() < 20
    told, blind = loss(model, X[~few], y[~few]), loss(model, unseen[~few], y[~few])
    adapted = loss(model.adapt(unseen[few], y[few]), unseen[~few], y[~few])
    assert blind > told + 0.05
    assert adapted < (blind + told) / 2


def test_labels_move_the_experts_under_every_rule(ruled, new, loss):
    X, y = new[0], new[1].where(new[0]["dose"] > 1, "ill")
    assert loss(ruled.adapt(X[:40], y[:40]), X[40:], y[40:]) < 0.7 * loss(ruled, X[40:], y[40:])


def test_labels_overrule_the_gate(toy):
    X, _ = make_toy_one(rows_per_task=200, random_state=1)
    X = X[X["task"] == 1]
    y, X = toy.predict(X.assign(task=4)), X.assign(task="new")
    assert toy.responsibilities(X).loc["new", ["4", "5", "6"]].sum() < 0.3
    assert toy.adapt(X[:60], y[:60]).responsibilities(X).loc["new", ["4", "5", "6"]].sum() > 0.7


@pytest.mark.parametrize("site", ["new", "s3"])
def test_labels_of_one_class_raise_that_class_at_their_site_alone(model, new, site):
    X = new[0].assign(site=site)
    adapted = model.adapt(X[:10], 10 * ["well"])
    assert np.mean(adapted.predict_proba(X) - model.predict_proba(X), axis=0)[1] > 0.01
    others = X.assign(site=np.resize(["s4", "other", None], len(X)))
    assert_array_equal(adapted.predict_proba(others), model.predict_proba(others))


def test_three_classes_adapt(graded, loss):
    model, X, y = graded
    y = y.replace({"b": "a"})
    assert loss(model.adapt(X[:30], y[:30]), X[30:], y[30:]) < 0.7 * loss(model, X[30:], y[30:])


def test_the_original_is_untouched(model, new):
    X, y = new
    expected = model.predict_proba(X)
    model.adapt(X[:20], y[:20]).set_params(gating="map").adapt(X)
    assert_array_equal(model.predict_proba(X), expected)


def test_calls_accumulate_in_any_order(ruled, new):
    X, y = new
    at_once = ruled.adapt(X[:20], y[:20]).adapt(X[20:80])
    in_steps = ruled.adapt(X[50:80]).adapt(X[8:20], y[8:20]).adapt(X[20:50]).adapt(X[:8], y[:8])
    assert_allclose(in_steps.predict_proba(X[80:]), at_once.predict_proba(X[80:]), atol=1e-5)


def test_no_rows_change_nothing(model, new):
    X, y = new
    adapted = model.adapt(X[:0], y[:0]).adapt(X[:0], []).adapt(X[:0])
    assert_array_equal(adapted.predict_proba(X), model.predict_proba(X))


def test_an_unlabelled_row_that_comes_again_counts_once(model, new):
    X, y = new
    again = model.adapt(X[:20], y[:20]).adapt(X[:60]).adapt(X[30:90])
    once = model.adapt(X[:20], y[:20]).adapt(X[20:90])
    assert_allclose(again.predict_proba(X), once.predict_proba(X), atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_without_ids_labels_with_equal_features_all_count(model, new):
    X, stream = new[0].iloc[12 * [0]], model
    for _ in range(12):
        stream = stream.adapt(X[:1], ["ill"])
    assert stream.diagnose(X).loc["new", "labels"] == 12
    assert_allclose(
        stream.predict_proba(new[0]), model.adapt(X, 12 * ["ill"]).predict_proba(new[0])
    )


def test_once_primed_rows_that_come_one_by_one_score_as_in_their_batch(ruled, new):
    X = new[0]
    one_by_one = [ruled.adapt(X).predict_proba(X.iloc[[row]])[0] for row in range(3)]
    assert_allclose(one_by_one, ruled.set_params(reading="batch").predict_proba(X)[:3], atol=1e-5)


def test_the_unlabelled_sample_is_bounded_and_even_over_calls():
    rng, kept = np.random.default_rng(0), AdaptationData.empty("new", 2)
    for call in range(4):
        kept = kept.with_unlabelled(
            np.column_stack([np.full(2000, call), rng.normal(size=2000)]), 1024
        )
    assert len(kept.unlabelled) == 1024
    shares = np.bincount(kept.unlabelled[:, 0].astype(int)) / 1024
    assert_allclose(shares, 0.25, atol=0.05)


def test_an_adapted_task_is_not_known_and_its_labels_are_counted(model, new):
    X, y = new[0].assign(site=np.resize(["new", "primed", "s1"], 120)), new[1]
    primed = X["site"] == "primed"
    found = model.adapt(X[~primed][:7], y[~primed][:7]).adapt(X[primed]).diagnose(X)
    assert found[["known", "labels"]].T.to_dict("list") == {
        "new": [False, 4],
        "primed": [False, 0],
        "s1": [True, 3],
    }


def test_without_tasks_adapting_is_nearly_refitting():
    X, y = make_toy_two(rows_per_task=100, random_state=0)
    X, y = X.loc[X["task"] < 3, ["x1", "x2"]], y[X["task"] < 3] ^ (np.arange(200) % 7 == 0)
    model = MetaGPClassifier(random_state=0).fit(X[:60], y[:60])
    refitted = clone(model).fit(X, y).predict_proba(X)
    before = np.abs(model.predict_proba(X) - refitted).mean()
    assert np.abs(model.adapt(X[60:], y[60:]).predict_proba(X) - refitted).mean() < before / 2


def test_an_adapted_model_saves_and_goes_on_adapting(model, new, tmp_path):
    X, y = new
    adapted = model.adapt(X[:10], y[:10]).adapt(X[10:50])
    adapted.save(tmp_path / "model")
    found, expected = (m.adapt(X[5:20], y[5:20]) for m in (load(tmp_path / "model"), adapted))
    assert_array_equal(found.predict_proba(X[60:]), expected.predict_proba(X[60:]))


def test_fit_and_clone_forget(model, sources, new):
    X, y = new
    adapted = model.adapt(X[:20], y[:20])
    with pytest.raises(NotFittedError):
        clone(adapted).predict(X)
    assert_array_equal(adapted.fit(*sources).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("sites", "labels", "fault"),
    [
        ("new", ["ill", "cured"], "'cured', but the model's classes are 'ill', 'well'"),
        ("new", ["ill", None], r"missing .* rows: 1\."),
        ("new", ["ill"], "2 rows, but y has 1"),
        (["new", None], ["ill", "well"], r"'site' has no task id in rows 1\."),
    ],
)
def test_rows_that_cannot_be_taken_in(model, new, sites, labels, fault):
    with pytest.raises(ValueError, match=fault):
        model.adapt(new[0][:2].assign(site=sites), pd.Series(labels))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labelled", [30, 10])
def test_cases_with_equal_features_given_one_by_one_equal_those_given_at_once(model, new, labelled):
    X, y, stream = new[0].iloc[30 * [0]], new[1][:30], model
    for case in range(30):
        stream = stream.adapt(X[:1], [y[case]] if case < labelled else None, ids=[case])
    at_once = model.adapt(X[:labelled], y[:labelled], ids=range(labelled))
    at_once = at_once.adapt(X[labelled:], ids=range(labelled, 30))
    assert stream.diagnose(X).loc["new", "labels"] == labelled
    assert_allclose(stream.predict_proba(new[0][1:5]), at_once.predict_proba(new[0][1:5]))


def test_an_id_that_comes_again_replaces_its_case_however_it_is_typed(model, new, tmp_path):
    X, y = new
    model.adapt(X[50:70], 20 * ["ill"], ids=np.arange(20.0)).save(tmp_path / "model")
    corrected = load(tmp_path / "model").adapt(X[:20], y[:20], ids=[f" {k}" for k in range(20)])
    assert_allclose(corrected.predict_proba(X), model.adapt(X[:20], y[:20]).predict_proba(X))


def test_a_case_gains_a_label_and_never_loses_it(model, new):
    X, y = new
    waiting = model.adapt(X[60:], ids=range(60))
    known = waiting.adapt(X[60:80], y[:20], ids=range(20)).adapt(X[:60], ids=range(60))
    expected = model.adapt(X[:20], y[:20]).adapt(X[20:60])
    assert_allclose(known.predict_proba(X[100:]), expected.predict_proba(X[100:]), atol=1e-6)


def test_a_row_with_no_id_is_never_a_case_that_has_one(model, new):
    X = new[0][:1]
    named = model.adapt(X, ["ill"], ids=["a"])
    assert named.adapt(X, ["ill"]).diagnose(X).loc["new", "labels"] == 2


def test_two_tasks_may_use_one_id(model, new):
    X = new[0][:2].assign(site=["new", "s1"])
    assert model.adapt(X, new[1][:2], ids=[7, 7]).diagnose(X)["labels"].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("ids", "fault"),
    [
        (["a", "b", "a"], "'a' is repeated in rows 0, 2"),
        ([1, None, " "], "empty in rows 1, 2"),
        ([1.0, np.nan, 2.0], "empty in rows 1"),
        ([1, 2], "one id for each of the 3 rows"),
        ("case", "one id for each of the 3 rows"),
    ],
)
def test_ids_that_name_no_case(model, new, ids, fault):
    with pytest.raises(ValueError, match=fault):
        model.adapt(new[0][:3], new[1][:3], ids=ids)

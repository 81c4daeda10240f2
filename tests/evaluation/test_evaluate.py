import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

from tutelage import CMTMCClassifier, MetaGPClassifier, evaluate
from tutelage.datasets import make_toy_one

BASELINES = ["pooled GP", "pooled logistic regression", "pooled boosting"]


def quick(task="task", **options):
    return MetaGPClassifier(task=task, n_basis=24, context=False, random_state=0, **options)


def one_fold(X, *tasks):
    held_out = X["task"].isin(tasks).to_numpy()
    return [(~held_out, held_out)]


@pytest.fixture(scope="module")
def toy():
    return make_toy_one(rows_per_task=60, random_state=0)


@pytest.fixture(scope="module")
def result(toy):
    return evaluate(quick(), *toy, cv=GroupKFold(3))


@pytest.fixture
def small(toy):
    X, y = toy
    kept = X.groupby("task").head(20).index
    return X.loc[kept], y[kept]


def test_the_model_wins_where_tasks_cluster(result):
    rules = ["mixture", "batch", "pointwise", "map", "average"]
    assert list(result.summary.index) == [*rules, "each row alone", *BASELINES]
    assert result.winner == result.gating == "mixture"
    assert repr(result).startswith(
        "The model beats every method tried that ignores the tasks: on 6"
    )


@pytest.mark.parametrize(
    ("method", "model", "dropped"),
    [
        ("batch", quick(gating="batch", reading="batch"), []),
        ("each row alone", quick(), []),
        ("pooled GP", quick(task=None), ["task"]),
    ],
)
def test_scores_are_those_of_scikit_learns_cross_validation(toy, result, method, model, dropped):
    X, y = toy
    p = cross_val_predict(
        model,
        X.drop(columns=dropped),
        y,
        groups=X["task"],
        cv=GroupKFold(3),
        method="predict_proba",
    )
    np.testing.assert_allclose(result.probabilities[method].sort_index(level="row"), p, atol=1e-6)
    losses = {str(t): log_loss(y[rows], p[rows]) for t, rows in X.groupby("task").indices.items()}
    scores = result.by_task.xs(method, level="method")
    assert scores["log_loss"].to_dict() == pytest.approx(losses, abs=1e-3)
    assert result.summary.loc[method, "log_loss"] == pytest.approx(scores["log_loss"].mean())


@pytest.mark.filterwarnings("error::UserWarning")
def test_no_back_end_or_setting_of_scikit_learn_changes_the_result(small):
    cv = one_fold(small[0], 1, 4)
    serial = evaluate(quick(), *small, cv=cv)
    for backend in ("threading", "multiprocessing"):
        with parallel_config(backend=backend), config_context(transform_output="pandas"):
            parallel = evaluate(quick(), *small, cv=cv, n_jobs=2)
        pd.testing.assert_frame_equal(parallel.by_task, serial.by_task)


def test_one_fit_serves_every_rule_and_the_model_is_untouched(small, monkeypatch):
    fits, fit = [], MetaGPClassifier.fit

    def counting_fit(self, X, y):
        fits.append(list(X))
        return fit(self, X, y)

    monkeypatch.setattr(MetaGPClassifier, "fit", counting_fit)
    model = quick(gating="map")
    result = evaluate(model, *small, cv=one_fold(small[0], 1, 4))
    assert fits == [["task", "x1", "x2"], ["x1", "x2"]]
    assert result.summary.index[0] == model.gating == "map"
    assert not hasattr(model, "classes_")


def test_nothing_leaks_from_held_out_rows(small):
    X, y = small
    cv, other = one_fold(X, 1, 4), X["task"] == 4
    before = evaluate(quick(), X, y, cv=cv)
    after = evaluate(quick(), X.assign(x1=X["x1"] + 50 * other), y.mask(cv[0][1], 1 - y), cv=cv)
    for method, probabilities in before.probabilities.items():
        unmoved = after.probabilities[method].xs("1", level="task")
        np.testing.assert_allclose(unmoved, probabilities.xs("1", level="task"), atol=1e-9)


@pytest.mark.parametrize("labels", [0, 4])
def test_a_single_reading_is_that_of_one_row_at_a_time(small, labels):
    X, y = small
    cv = one_fold(X, 1, 4)
    result = evaluate(quick(), X, y, cv=cv, reading="single", labels=labels)
    (train, test), found = cv[0], result.probabilities["mixture"].droplevel(["fold", "task"])
    model = quick().fit(X[train], y[train])
    if labels:
        given = np.setdiff1d(np.flatnonzero(test), found.index)
        assert X["task"].iloc[given].value_counts().to_dict() == {1: 4, 4: 4}
        model = model.adapt(X.iloc[given], y.iloc[given])
    rows = (X.iloc[[row]] for row in found.index)
    expected = [model.predict_proba(row)[0] for row in rows]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_every_method_reads_the_given_labels_and_none_reads_a_scored_one(small):
    X, y = small
    options = {"cv": one_fold(X, 1, 4), "labels": 5, "pos_label": 1}
    options["baselines"] = {"refitted": LogisticRegression(), "score": np.full(len(X), 0.3)}
    before = evaluate(quick(), X, y, **options)
    scored = np.isin(np.arange(len(X)), before.labels.index.get_level_values("row"))
    given = np.flatnonzero((X["task"] == 1) & ~scored)
    changed = y.mask(scored | (np.arange(len(X)) == given[0]), 1 - y)
    after = evaluate(quick(), X, changed, **options)
    for method, probabilities in before.probabilities.items():
        moved = (after.probabilities[method] - probabilities)[1].abs().groupby("task").max()
        assert moved["1"] > 1e-6, method
        assert moved["4"] < 1e-6, method


def test_a_weight_is_that_many_copies_and_zero_is_none(small):
    X, y = small
    weights = np.random.default_rng(0).integers(4, size=len(X))
    copies = np.arange(len(X)).repeat(weights)
    unread = y.astype(object).mask(weights == 0, "?")
    weighted = evaluate(
        quick(), X, unread, cv=one_fold(X, 1, 4), sample_weight=weights, reading="single"
    )
    X, y = X.iloc[copies], y.iloc[copies]
    repeated = evaluate(quick(), X, y, cv=one_fold(X, 1, 4), reading="single")
    for table in ("summary", "heterogeneity"):
        np.testing.assert_allclose(
            getattr(weighted, table), getattr(repeated, table), rtol=0.01, atol=1e-3
        )


def test_the_positive_class_is_the_rarer_unless_given(small):
    X, y = small
    labels, cv = np.where((y == 1) & (X["x1"] > 2), "ill", "well"), one_fold(X, 1)
    for asked, positive in [(None, "ill"), ("well", "well")]:
        result = evaluate(quick(), X, labels, cv=cv, pos_label=asked)
        assert result.pos_label == positive
        assert f"is {positive!r}" in result.notes[0]
        given = result.probabilities["mixture"][positive]
        expected = average_precision_score(result.labels == positive, given)
        assert result.summary["average_precision"].iloc[0] == pytest.approx(expected)


def test_one_class_tasks_and_rows_with_no_id_are_counted(small):
    X, y = small
    X = X.assign(task=X["task"].mask(np.arange(len(X)) < 3))
    result = evaluate(quick(), X, y.mask(X["task"] == 4, 0), cv=one_fold(X, 1, 4))
    own = result.by_task.xs("mixture", level="method")
    assert own["rows"].to_dict() == {"1": 17, "4": 20}
    assert np.isnan(own.loc["4", "auc"])
    assert result.summary.loc["mixture", "auc"] == own.loc["1", "auc"]
    assert "negative rows: 1 here" in result.notes[1]
    assert "left out: 3" in result.notes[2]


def test_a_class_and_a_column_that_only_a_held_out_task_has(small):
    X, y = small
    own = X["task"] == 1
    labels = y.map({0: "b", 1: "c"}).mask(own & (y == 1), "a")
    X = X.assign(remark=pd.Series("seen", X.index, dtype=object).where(own, None))
    result = evaluate(quick(), X, labels, cv=one_fold(X, 1, 4))
    for probabilities in result.probabilities.values():
        assert probabilities.max().gt(0).to_dict() == {"a": False, "b": True, "c": True}
    assert result.pos_label is None
    assert np.isfinite(result.summary).all(axis=None)
    assert "can predict it: 'a'" in result.notes[1]


def test_a_task_held_out_twice_gets_the_mean_of_its_scores(small):
    X, y = small
    result = evaluate(quick(), X, y, cv=one_fold(X, 1, 4) + one_fold(X, 1, 2))
    losses = [
        log_loss(
            result.labels.loc[fold].loc["1"], result.probabilities["mixture"].loc[fold].loc["1"]
        )
        for fold in (0, 1)
    ]
    scores = result.by_task.loc["1"].loc["mixture"]
    assert (scores["rows"], scores["log_loss"]) == pytest.approx((20, np.mean(losses)))


def test_arrays_and_polars_frames_score_as_pandas_does(small):
    X, y = small
    cv = one_fold(X, 1, 4)
    expected = evaluate(quick(), X, y, cv=cv).summary
    for table, labels in [(X.to_numpy(), list(y)), (pl.from_pandas(X), pl.from_pandas(y))]:
        pd.testing.assert_frame_equal(evaluate(quick(0), table, labels, cv=cv).summary, expected)


@pytest.mark.parametrize(("gating", "first"), [("batch", []), ("joint", ["joint"])])
def test_the_published_model_runs_its_costly_rule_only_if_it_is_its_own(small, gating, first):
    model = CMTMCClassifier(task="task", gating=gating, random_state=0)
    result = evaluate(model, *small, cv=one_fold(small[0], 1, 4))
    assert list(result.summary.index) == [*first, "batch", "pointwise", "map", *BASELINES]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LogisticRegression(), {}, "not LogisticRegression"),
        (quick(task=None), {}, "must know their column"),
        (quick(task="site"), {}, "no task column 'site'"),
        (quick(gating="best"), {}, "gating must be one of"),
        (quick(), {"pos_label": "yes"}, "'yes' is not among the labels, which are 0, 1"),
        (quick(), {"reading": "alone"}, "'batch', 'single', not 'alone'"),
        (quick(), {"labels": -1}, "how many rows of a task get labels, not -1"),
        (quick(), {"labels": 20}, "no row is left to score"),
        (quick(), {"sample_weight": -np.ones(120)}, "cannot be negative"),
        (CMTMCClassifier(task="task"), {"labels": 5}, "cannot take in labels"),
        (CMTMCClassifier(task="task"), {"sample_weight": np.arange(120)}, "takes no weights"),
    ],
)
def test_bad_arguments_are_named(small, model, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(model, *small, **options)


def test_too_many_tasks_are_refused_before_any_fit():
    X = pd.DataFrame({"task": np.arange(20_001), "x": 0.0})
    with pytest.raises(ValueError, match="20,001 tasks, and the limit is 20,000"):
        evaluate(quick(), X, X["task"] % 2)

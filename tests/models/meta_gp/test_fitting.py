"""What a fit learns, on tables whose truth is known."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.metrics import log_loss

from tutelage import MetaGPClassifier
from tutelage.datasets import make_toy_one


def test_on_toy_one_new_tasks_do_as_well_as_known_ones_and_far_better_than_pooling(toy, loss):
    X, y = make_toy_one(rows_per_task=200, random_state=1)
    train, labels = make_toy_one(rows_per_task=100, random_state=0)
    pooled = MetaGPClassifier(random_state=0).fit(train[["x1", "x2"]], labels)
    new = X.assign(task=X["task"] + 100)
    unseen = loss(toy.adapt(new), new, y)
    assert unseen < loss(toy, X, y) + 0.04
    assert unseen < 0.7 * loss(pooled, X[["x1", "x2"]], y)


def test_the_task_correlation_recovers_the_clusters_of_toy_one(toy):
    correlation, together = toy.task_correlation_, np.kron(np.eye(2), np.ones((3, 3))) == 1
    assert correlation.index.tolist() == correlation.columns.tolist() == list("123456")
    values = correlation.to_numpy()
    assert values[together].min() > values[~together].max()
    assert_allclose(values, values.T)
    assert_allclose(values.diagonal(), 1)
    assert np.linalg.eigvalsh(values).min() > 0


def test_relevance_finds_the_columns_that_decide_the_label(model):
    relevance = model.feature_relevance_
    assert relevance.nlargest(2).index.tolist() == ["dose", "ward"]
    assert relevance[["dose", "ward"]].sum() > 0.9
    assert relevance.sum() == pytest.approx(1)


def test_three_classes_are_learned(graded):
    model, X, y = graded
    assert model.score(X, y) > 0.7
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.fixture(scope="module")
def lopsided():
    """Two sources of 40 rows and one of 800, centred at −1.5, 1.5 and 0."""
    rng = np.random.default_rng(0)
    centres = np.repeat([-1.5, 1.5, 0.0], [40, 40, 800])
    X = pd.DataFrame({"task": np.where(centres, np.sign(centres), 0), "x": rng.normal(centres)})
    return MetaGPClassifier("task", random_state=0).fit(X, X["x"] > rng.normal(centres))


@pytest.mark.parametrize("gating", ["mixture", "batch", "pointwise", "map"])
@pytest.mark.parametrize("source", [-1, 0, 1])
def test_a_source_twenty_times_larger_does_not_win_the_gate_by_its_size(lopsided, gating, source):
    X = pd.DataFrame({"task": "new", "x": norm.ppf(np.linspace(0.005, 0.995, 200), 1.5 * source)})
    weights = copy(lopsided).set_params(gating=gating).responsibilities(X).loc["new"]
    assert weights.idxmax() == str(source)


def shifted(tasks, rows, rng, *, relative):
    """Each task has its own level of x, and the label goes by x from that level or from zero."""
    levels = np.repeat(rng.normal(0, 3 if relative else 1, tasks), rows)
    X = pd.DataFrame(rng.normal(size=(tasks * rows, 2)), columns=["x", "noise"])
    y = X["x"] + (0 if relative else levels) > 0.2 * rng.normal(size=len(X))
    return X.assign(x=X["x"] + levels, task=np.repeat(rng.random(tasks), rows).astype(str)), y


def test_context_is_taken_up_where_the_label_is_relative_to_the_task(loss):
    rng = np.random.default_rng(0)
    train, test = shifted(10, 60, rng, relative=True), shifted(20, 60, rng, relative=True)
    auto, never, always = (
        MetaGPClassifier("task", context=context, reading="batch", random_state=0).fit(*train)
        for context in ("auto", False, True)
    )
    assert 0 == never.context_weight_ < 0.7 < auto.context_weight_ <= always.context_weight_ == 1
    assert loss(auto, *test) < 0.8 * loss(never, *test)


def test_context_costs_little_where_the_label_is_absolute(loss):
    rng = np.random.default_rng(0)
    train, test = shifted(10, 60, rng, relative=False), shifted(20, 60, rng, relative=False)
    auto, never = (
        MetaGPClassifier("task", context=context, reading="batch", random_state=0).fit(*train)
        for context in ("auto", False)
    )
    assert loss(auto, *test) < 1.1 * loss(never, *test)


def test_sharp_thresholds_among_idle_columns_are_learned_nearly_as_well_as_can_be(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 12))).assign(task=np.arange(4000) // 250)
    chances = np.where((X[3] > 0.2) & (X[8] < 0.6), 0.9, 0.1)
    y, seen = rng.random(4000) < chances, X["task"] < 8
    model = MetaGPClassifier("task", random_state=0).fit(X[seen], y[seen])
    assert loss(model, X[~seen], y[~seen]) < 1.12 * log_loss(y[~seen], chances[~seen])


def test_tasks_and_rows_beyond_the_learning_sample_get_their_own_experts(loss):
    rng = np.random.default_rng(0)
    tasks = np.repeat(np.arange(240), 50)
    X = pd.DataFrame(rng.normal(size=(len(tasks), 2))).assign(task=tasks)
    y, train = X[0] + np.where(tasks % 2, 1.5, -1.5) * X[1] > 0, rng.random(len(tasks)) < 0.6
    model = MetaGPClassifier("task", context=False, n_basis=20, random_state=0)
    model.fit(X[train], y[train])
    right = pd.Series(model.predict(X[~train]) == y[~train]).groupby(tasks[~train]).mean()
    assert right.mean() > 0.93
    assert right.min() > 0.6
    assert model.task_correlation_["0"][2::2].min() > model.task_correlation_["0"][1::2].max()


def test_a_rare_class_is_predicted_about_as_often_as_it_occurs():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    y = X.min(axis=1) > 1.85
    expected = MetaGPClassifier(n_basis=30, random_state=0).fit(X, y).predict_proba(X)[:, 1].sum()
    assert expected == pytest.approx(y.sum(), rel=0.4)


def test_the_units_of_a_column_change_nothing(small):
    (X, y), model = small, MetaGPClassifier("task", random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    X = X.assign(x1=1e-120 * X["x1"], x2=1e6 + 1e3 * X["x2"])
    assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=0.01)


def test_swapping_the_classes_swaps_the_probabilities(small):
    (X, y), model = small, MetaGPClassifier("task", random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(X, 1 - y).predict_proba(X)[:, ::-1], expected, atol=1e-3)


def test_n_basis_bounds_the_training_rows_that_the_experts_hold(small):
    model = MetaGPClassifier("task", n_basis=7, task_rank=2, random_state=0).fit(*small)
    experts = model._engine.experts
    assert len(experts.basis.inducing_points) == 7
    assert experts.posteriors[0].prior.loadings.shape == (6, 2)

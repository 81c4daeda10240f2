"""Tables on which a pooled model is hard to beat, or on which a gate is misled."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tutelage import MetaGPClassifier, MetaGPRegressor, load
from tutelage.gp.bases.linear import AdditiveBasis
from tutelage.gp.bases.trees import TreeBasis, Trees
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training import blending
from tutelage.gp.training.boosting import fit_trees
from tutelage.gp.training.sources import Sources


def table(tasks, rows, columns, seed):
    """Tasks of different seeds have different ids."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(tasks * rows, columns))).add_prefix("x")
    return X.assign(task=np.repeat(10_000 * seed + np.arange(tasks), rows)), rng


def fit(X, y, **options):
    return MetaGPClassifier("task", random_state=0, **options).fit(X, y)


def weight_of(kind, model):
    ensemble = model._engine.ensemble
    return ensemble.weights.batch.sum(axis=1) @ [
        isinstance(m.experts.basis, kind) for m in ensemble.members
    ]


def test_where_each_source_has_one_label_and_like_inputs_a_new_task_is_a_toss_up(loss):
    (X, _), (new, _) = table(10, 60, 3, 0), table(40, 60, 3, 1)
    model = fit(X, X["task"] % 2)
    assert loss(model, new, new["task"] % 2) == pytest.approx(np.log(2), abs=0.03)
    assert model.score(X, X["task"] % 2) == 1


def test_a_descriptor_of_tiny_tasks_reaches_new_ones(loss):
    def drawn(seed):
        X, rng = table(250, 6, 2, seed)
        X["kind"] = np.repeat(rng.normal(size=250), 6)
        risks = expit(2 * X["kind"] + X["x0"] + np.repeat(rng.normal(0, 0.7, 250), 6))
        return X, rng.random(len(X)) < risks

    (X, y), (new, truth) = drawn(0), drawn(1)
    pooled = LogisticRegression().fit(X.drop(columns="task"), y)
    assert loss(fit(X, y), new, truth) < 1.015 * loss(pooled, new.drop(columns="task"), truth)


def test_an_additive_truth_in_many_columns_is_learned_better_than_by_the_kernel_alone(loss):
    def drawn(seed):
        X, rng = table(16, 100, 10, seed)
        return X, rng.random(len(X)) < expit(1.5 * np.sin(2 * X.filter(like="x")).sum(axis=1))

    model, new = fit(*drawn(0), context=False), drawn(1)
    blended = loss(model, *new)
    assert weight_of(AdditiveBasis, model) > 0.3
    model._engine = replace(model._engine, ensemble=model._engine.ensemble.of_kernel())
    assert blended < 0.95 * loss(model, *new)


@pytest.fixture(scope="module")
def ruled_by_pairs():
    """Many sharp rules on pairs of columns, and sources of two levels."""

    def drawn(seed):
        X, rng = table(24, 125, 16, seed)
        above = X.filter(like="x").to_numpy() > 0.3
        risks = expit(
            (above[:, ::2] & above[:, 1::2]) @ np.resize([4.0, -4.0], 8) + 2 * (X["task"] % 2) - 1
        )
        return X, pd.Series(rng.random(len(X)) < risks)

    return fit(*drawn(0), context=False), drawn


def test_many_sharp_rules_give_the_trees_a_weight(ruled_by_pairs):
    assert weight_of(TreeBasis, ruled_by_pairs[0]) > 0.2


def test_the_trees_serve_known_tasks_labels_and_the_file(ruled_by_pairs, loss, tmp_path):
    model, drawn = ruled_by_pairs
    X, y = (part[drawn(1)[0]["task"] % 2 == 1] for part in drawn(1))
    X = X.assign(task="new")
    adapted = model.adapt(X[:100], y[:100])
    unseen = loss(model, X[100:], y[100:])
    assert loss(model, X[100:].assign(task=1), y[100:]) < 0.95 * unseen
    assert loss(adapted, X[100:], y[100:]) < 0.95 * unseen
    adapted.save(tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict_proba(X), adapted.predict_proba(X))


def test_no_label_of_a_task_shapes_the_splits_that_score_it():
    X, rng = table(6, 80, 3, 0)
    inputs, rows = X.filter(like="x").to_numpy(np.float32), TaskRows(X["task"].to_numpy(), 6)
    signs = np.sign(inputs[:, 0] + rng.normal(size=len(X)))
    reordered = np.append(signs[:80][::-1], signs[80:])

    def first_trees(signs):
        sources = Sources.of_all(inputs, rows, Observations.of(signs[None]))
        boosted = fit_trees(Probit(), sources, 6, np.ones(1), np.random.default_rng(0))
        firsts = (Trees(e.inputs[:1], e.cuts[:1], e.leaves[:1]) for e in boosted.ensembles)
        return boosted.folds[0], np.array([trees.total(inputs) for trees in firsts])

    (fold, before), (_, after) = first_trees(signs), first_trees(reordered)
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [
        k == fold for k in range(4)
    ]


def test_many_classes_are_as_sure_as_multinomial_regression_where_that_is_right():
    centres = np.random.default_rng(0).normal(0, 2, (8, 4))

    def drawn(seed):
        X, rng = table(4, 200, 4, seed)
        y = rng.integers(8, size=len(X))
        return X + np.c_[centres[y], np.zeros(len(X))], y

    (X, y), (new, truth) = drawn(0), drawn(1)
    pooled = LogisticRegression().fit(X.drop(columns="task"), y)
    best = log_loss(truth, pooled.predict_proba(new.drop(columns="task")))
    assert log_loss(truth, fit(X, y, context=False).predict_proba(new)) < 1.08 * best


def test_threads_change_no_result():
    X, rng = table(6, 400, 3, 0)
    y = X["x0"] > rng.normal(size=len(X))
    one, two = (fit(X, y, n_basis=15, n_jobs=jobs).predict_proba(X[:50]) for jobs in (1, 2))
    assert_allclose(one, two, atol=1e-12)


def test_the_trees_do_not_count_a_sources_level_twice():
    """A descriptor names each source, so the trees learn its level as its intercept also does."""
    X, rng = table(12, 150, 12, 0)
    above = X.filter(like="x").to_numpy() > 0.3
    X["kind"], levels = rng.normal(size=12)[X["task"]], rng.normal(0, 2, 12)[X["task"]]
    y = (above[:, ::2] & above[:, 1::2]) @ np.resize([4.0, -4.0], 6) + rng.normal(levels, 0.5)
    model = MetaGPRegressor("task", context=False, random_state=0).fit(X, y)
    ensemble = model._engine.ensemble
    trees = replace(ensemble, members=ensemble.members[-1:]).of_kernel()
    assert isinstance(trees.members[0].experts.basis, TreeBasis)
    model._engine = replace(model._engine, ensemble=trees)
    assert pd.Series(y - model.predict(X)).groupby(X["task"]).mean().std() < 0.6


def test_a_trend_that_a_few_sources_show_is_not_trusted_far_from_their_rows():
    X, rng = table(4, 150, 3, 0)
    model = fit(X, rng.random(len(X)) < expit(2 * X["x0"]), context=False)
    assert model.predict_proba(X[:1].assign(task="new", x0=12.0)).max() < 0.75


def test_the_trees_keep_a_say_where_the_kernel_has_fitted_its_scales_to_few_rows():
    weights = []
    for seed in range(3):
        X, rng = table(6, 60, 40, seed)
        above = X.filter(like="x").to_numpy()[:, :4] > 0.3
        model = fit(X, rng.random(len(X)) < expit(above @ [1.5, -1.5, 1.5, -1.5]), context=False)
        weights.append(model._engine.ensemble.weights.known[-1])
    assert np.mean(weights) > 0.17


def test_many_classes_are_less_underconfident_once_calibrated(monkeypatch, loss):
    """Each class has two blobs, so only the kernel can part them."""
    rng = np.random.default_rng(0)
    centres, blob = rng.normal(0, 1.3, (16, 5)), rng.integers(16, size=2400)
    X = pd.DataFrame(rng.normal(centres[blob], 0.7)).assign(task=np.arange(2400) // 100)
    y, seen = pd.Series(blob % 8), X["task"] < 6

    def held_out_loss():
        model = MetaGPClassifier("task", random_state=0).fit(X[seen], y[seen])
        return loss(model, X[~seen], y[~seen])

    calibrated = held_out_loss()
    monkeypatch.setattr(blending, "_calibrated", lambda fit, *_: fit.calibrations[0])
    assert calibrated < 0.995 * held_out_loss()

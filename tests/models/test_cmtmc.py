from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import tutelage
from tutelage import CMTMCClassifier
from tutelage.datasets import make_toy_one, make_toy_two

rules = pytest.mark.parametrize("gating", CMTMCClassifier.gating_rules)


@pytest.fixture(scope="module")
def fitted():
    return CMTMCClassifier("task", random_state=0).fit(
        *make_toy_one(rows_per_task=40, random_state=0)
    )


@pytest.fixture
def model(fitted):
    return copy(fitted)


@pytest.fixture
def batch():
    """Twelve rows of a new task, from the first cluster."""
    return make_toy_one(rows_per_task=12, random_state=1)[0].head(12).assign(task="new")


def renamed(X):
    return X.assign(task=X["task"] + 100)


def precision(model, X, y):
    """Average precision, averaged over the tasks."""
    chances = pd.Series(model.predict_proba(X[model.feature_names_in_])[:, 1])
    by_task = chances.groupby(X["task"])
    return np.mean([average_precision_score(y[rows.index], rows) for _, rows in by_task])


@parametrize_with_checks([CMTMCClassifier()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


def test_kt_and_disagreement_recover_the_clusters_of_toy_one(model):
    together = np.kron(np.eye(2), np.ones((3, 3))) == 1
    kt, disagreement = model.task_correlation_.to_numpy(), model.task_disagreement_.to_numpy()
    assert kt[together].min() > kt[~together].max() + 0.3
    assert disagreement[together].max() < disagreement[~together].min() / 2


def test_on_toy_one_batch_matches_mtl_and_beats_pointwise_and_pool(model):
    X, y = make_toy_one(rows_per_task=200, random_state=1)
    train, labels = make_toy_one(rows_per_task=40, random_state=0)
    pool = CMTMCClassifier().fit(train.drop(columns="task"), labels)
    batch = precision(model, renamed(X), y)
    assert batch > precision(model, X, y) - 0.01
    assert batch > precision(model.set_params(gating="pointwise"), renamed(X), y) + 0.03
    assert batch > precision(pool, X, y) + 0.03


def test_on_toy_two_the_gate_fails():
    model = CMTMCClassifier("task").fit(*make_toy_two(rows_per_task=50, random_state=0))
    X, y = make_toy_two(rows_per_task=200, random_state=1)
    assert precision(model, renamed(X), y) < precision(model, X, y) - 0.02


def test_unrelated_tasks_are_learned_about_as_well_as_each_alone():
    """The paper's bound ties such tasks together, and loses much of what each would learn."""
    rng = np.random.default_rng(0)
    tasks, inputs = np.tile(np.arange(6), 340), rng.normal(size=(2040, 6))
    X, y = pd.DataFrame(inputs).add_prefix("x").assign(task=tasks), inputs[range(2040), tasks] > 0
    model = CMTMCClassifier("task", kernel="rbf").fit(X[:240], y[:240])
    rows = [(inputs[tasks == task], y[tasks == task]) for task in range(6)]
    alone = np.mean([SVC().fit(a[:40], b[:40]).score(a[40:], b[40:]) for a, b in rows])
    assert model.score(X[240:], y[240:]) > alone - 0.03


def test_the_rules_weigh_the_experts_as_the_paper_defines(model, batch):
    experts = np.column_stack(
        [model.predict_proba(batch.assign(task=t))[:, 1] for t in range(1, 7)]
    )
    gate = model.responsibilities(batch.assign(task=100 + np.arange(12))).to_numpy()
    weights = {
        "pointwise": gate,
        "batch": gate.prod(axis=0) / gate.prod(axis=0).sum(),
        "map": gate == gate.max(axis=1, keepdims=True),
    }
    for gating, weight in weights.items():
        found = model.set_params(gating=gating).predict_proba(batch)[:, 1]
        np.testing.assert_allclose(found, np.sum(weight * experts, axis=1))


def test_joint_equals_pointwise_on_one_row(model, batch):
    joint = model.set_params(gating="joint").predict_proba(batch.head(1))
    np.testing.assert_allclose(
        joint, model.set_params(gating="pointwise").predict_proba(batch.head(1))
    )


def test_joint_weighs_each_source_by_how_often_it_wins_every_row(model, batch):
    few = batch.iloc[[0, 0, 1]]
    inputs = model._table.encoder(model.schema_.read(few))
    means, covariance = model._engine.posterior.gate_moments(inputs)
    noise = np.random.default_rng(0).normal(size=(300_000, 3, 6))
    winners = np.argmax(means + np.linalg.cholesky(covariance) @ noise, axis=2)
    sweeps = np.bincount(winners[np.ptp(winners, axis=1) == 0, 0], minlength=6)
    found = model.set_params(gating="joint").responsibilities(few).loc["new"]
    np.testing.assert_allclose(found, sweeps / sweeps.sum(), atol=0.02)


def test_batch_stays_finite_on_100_000_rows():
    X, y = make_toy_one(rows_per_task=100_000, random_state=0)
    train = X[X["task"].isin([1, 4])].groupby("task").head(30)
    model = CMTMCClassifier("task").fit(train, y[train.index])
    new = X[X["task"] == 5]
    np.testing.assert_allclose(
        model.predict_proba(new), model.predict_proba(new.assign(task=4)), equal_nan=False
    )


@rules
def test_a_task_depends_on_neither_row_order_nor_other_tasks(model, batch, gating):
    alone = model.set_params(gating=gating).predict_proba(batch)
    mixed = pd.concat([batch.assign(task="other", x1=0.0), batch.iloc[::-1]])
    np.testing.assert_allclose(model.predict_proba(mixed)[:11:-1], alone)


@rules
def test_rows_with_no_id_are_read_alone(model, batch, gating):
    model.set_params(gating=gating)
    one_by_one = model.predict_proba(batch.assign(task=100 + np.arange(12)))
    np.testing.assert_allclose(model.predict_proba(batch.assign(task=None)), one_by_one)


@pytest.mark.parametrize("gating", ["batch", "joint"])
def test_a_source_does_not_win_by_its_size(gating):
    rng = np.random.default_rng(0)
    small = np.arange(420) < 20
    X = pd.DataFrame({"task": np.where(small, "small", "large"), "x": rng.normal(1.5 * small)})
    model = CMTMCClassifier("task", gating=gating, random_state=0).fit(X, rng.integers(2, size=420))
    for source, centre in (("small", 1.5), ("large", 0.0)):
        new = pd.DataFrame({"task": "new", "x": rng.normal(centre, size=40)})
        assert model.responsibilities(new).loc["new", source] > 0.9


def test_only_ard_tells_a_feature_from_noise():
    X, y = make_toy_two(rows_per_task=30, random_state=0)
    X["noise"] = np.random.default_rng(0).normal(size=len(X))
    ard, rbf = (CMTMCClassifier("task", kernel=kernel).fit(X, y) for kernel in ("ard", "rbf"))
    assert ard.feature_relevance_.idxmin() == "noise"
    np.testing.assert_allclose(rbf.feature_relevance_, 1 / 3)


@pytest.mark.parametrize("priors", [True, False])
def test_awkward_tables_fit(priors):
    X, y = make_toy_one(rows_per_task=10, random_state=0)
    X = X.assign(same=1, empty=np.nan, word=np.resize(["a", "b", None], len(X)))
    X.loc[0, "task"] = 7
    X, y = pd.concat([X, X.tail(5)]), pd.concat([y.mask(X["task"] == 2, 1), 1 - y.tail(5)])
    model = CMTMCClassifier("task", priors=priors).fit(X, y)
    assert np.all(np.diff(model.bounds_) >= 0)
    assert np.all(np.abs(model.predict_proba(renamed(X)) - 0.5) < 0.5)


@rules
def test_a_saved_model_predicts_the_same(model, batch, gating, tmp_path):
    model.set_params(gating=gating).save(tmp_path / "model")
    loaded = tutelage.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_proba(batch), model.predict_proba(batch))


@rules
def test_a_version_1_file_still_predicts_as_it_did(gating):
    """The two files stay as they are for good: users hold files like this one."""
    files = Path(__file__).parents[1] / "persistence" / "files"
    model = tutelage.load(files / "cmtmc-v1.tutelage").set_params(gating=gating)
    rows = pd.read_csv(files / "cmtmc-v1.csv")
    assert list(model.classes_) == ["fail", "pass"]
    chances = model.predict_proba(rows[model.feature_names_in_])[:, 1]
    # NumPy does not promise the same draws in every release, and "joint" rests on draws.
    np.testing.assert_allclose(chances, rows[gating], atol=1e-3 if gating == "joint" else 1e-9)


def test_stopping_early_is_reported():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = CMTMCClassifier("task", max_iter=2).fit(
            *make_toy_one(rows_per_task=10, random_state=0)
        )
    assert (model.converged_, model.n_iter_) == (False, 2)


@pytest.mark.parametrize(
    ("rows", "tasks", "classes", "fault"),
    [(30, 2, 3, "3 classes"), (4001, 2, 2, "4,001 rows"), (202, 101, 2, "101 tasks")],
)
def test_problems_out_of_reach_are_sent_to_the_default_model(rows, tasks, classes, fault):
    counter = np.arange(rows)
    with pytest.raises(ValueError, match=f"{fault}.*MetaGPClassifier"):
        CMTMCClassifier(0).fit(np.column_stack([counter % tasks, counter]), counter % classes)


def test_joint_refuses_a_large_batch(model, batch):
    with pytest.raises(ValueError, match=r"1,200 rows of task 'new'.*gating='batch'"):
        model.set_params(gating="joint").predict(pd.concat(100 * [batch]))


@pytest.mark.parametrize(
    "wrong", [{"kernel": "matern"}, {"gating": "mixture"}, {"max_iter": 0}, {"priors": "no"}]
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        CMTMCClassifier("task", **wrong).fit(*make_toy_one(rows_per_task=4, random_state=0))

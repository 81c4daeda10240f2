"""Columns of many codes, against a mixed model that is solved directly."""

from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from tutelage import MetaGPClassifier, MetaGPRegressor, MetaGPSurvival, _limits, load

TASKS, ROWS, CODES = 12, 200, 120


@pytest.fixture(scope="module")
def products():
    """The rows, what their codes add, what else makes their latent values, and the new task's."""
    rng, task = np.random.default_rng(0), np.arange(TASKS).repeat(ROWS)
    code = rng.integers(CODES, size=len(task))
    X = pd.DataFrame(
        {"task": task, "x": rng.normal(size=len(task)), "code": [f"P{k}" for k in code]}
    )
    rest = X["x"].to_numpy() + rng.normal(0, 0.3, TASKS)[task]
    return X, rng.normal(size=CODES)[code], rest, task >= TASKS - 2


@pytest.fixture(scope="module")
def amounts(products):
    _, effect, rest, _ = products
    return np.random.default_rng(1).normal(effect + rest, 0.7)


@pytest.fixture(scope="module")
def model(products, amounts):
    X, *_, new = products
    return MetaGPRegressor("task", random_state=0).fit(X[~new], amounts[~new])


def test_codes_are_predicted_as_a_crossed_mixed_model_with_the_true_variances_does(
    products, amounts, model
):
    X, *_, new = products
    parts = [X[["x"]].assign(one=1.0), pd.get_dummies(X["task"]), pd.get_dummies(X["code"])]
    design = np.hstack(parts, dtype=float)
    variances = np.repeat([1e6, 0.3**2, 1.0], [part.shape[1] for part in parts])
    gram = design[~new].T @ design[~new] + np.diag(0.7**2 / variances)
    best = design[new] @ np.linalg.solve(gram, design[~new].T @ amounts[~new])
    assert root_mean_squared_error(best, model.predict(X[new])) < 0.15


def test_a_new_code_is_typical_and_less_sure(products, model):
    X, *_, new = products
    known, unseen = X[new], X[new].assign(code="never sold")
    assert model.predict(unseen).mean() == pytest.approx(model.predict(known).mean(), abs=0.15)
    deviation = np.diff(model.predict_interval(unseen)).mean() / 3.29
    assert deviation == pytest.approx(np.sqrt(1 + 0.7**2 + 0.3**2), rel=0.15)


def test_a_code_is_one_column_of_an_explanation(products, model):
    X, effect, _, new = products
    values = model.explain(X[new][:40])
    assert list(values) == ["x", "code", "task", "baseline"]
    assert values.sum(axis=1).to_numpy() == pytest.approx(model.predict(X[new][:40]), abs=1e-6)
    assert np.corrcoef(values["code"], effect[new][:40])[0, 1] > 0.9


def test_codes_survive_a_file_and_a_fixed_site(products, model, tmp_path):
    X = products[0].query("task == 3")
    model.for_task(X).save(tmp_path / "site")
    assert load(tmp_path / "site").predict(X) == pytest.approx(model.predict(X), abs=1e-5)


def test_codes_count_for_classes_and_times(products):
    X, effect, rest, new = products
    rng = np.random.default_rng(2)
    y = rng.random(len(X)) < expit(1.5 * effect + rest)
    chances = MetaGPClassifier("task", random_state=0).fit(X[~new], y[~new]).predict_proba(X[new])
    assert roc_auc_score(y[new], chances[:, 1]) > roc_auc_score(y[new], rest[new]) + 0.07

    ends = rng.exponential(np.exp(-effect - rest))
    y = pd.DataFrame({"time": np.minimum(ends, 2.0), "event": ends < 2})
    scores = MetaGPSurvival("task", random_state=0).fit(X[~new], y[~new]).predict(X[new])
    assert np.corrcoef(scores, (effect + rest)[new])[0, 1] > 0.9


@pytest.mark.parametrize("rows_per_code", [1, 6, 20])
def test_a_code_that_is_noise_does_no_harm_and_leaks_no_label(products, rows_per_code):
    X, _, rest, new = products
    rng = np.random.default_rng(rows_per_code)
    y = rng.random(len(X)) < expit(rest)
    noisy = X.assign(code=[f"id{k // rows_per_code}" for k in rng.permutation(len(X))])
    losses = []
    for rows in (X.drop(columns="code"), noisy):
        fitted = MetaGPClassifier("task", random_state=0).fit(rows[~new], y[~new])
        losses += [[log_loss(y[own], fitted.predict_proba(rows[own])) for own in (new, ~new)]]
    assert losses[1] == pytest.approx(losses[0], rel=0.01)


def test_a_code_that_only_names_the_task_adds_no_certainty():
    rng, task = np.random.default_rng(3), np.arange(100).repeat(10)
    X = pd.DataFrame({"task": task, "x": rng.normal(size=1000), "town": [f"T{k}" for k in task]})
    y = X["x"] + rng.normal(size=100)[task] + rng.normal(0, 0.5, 1000)
    fitted = MetaGPRegressor("task", random_state=0).fit(X[task < 80], y[task < 80])
    deviation = np.diff(fitted.predict_interval(X[task >= 80])).mean() / 3.29
    assert deviation == pytest.approx(np.hypot(1, 0.5), rel=0.2)


def test_a_file_does_not_name_a_code_of_under_five_rows(products, amounts, tmp_path):
    X = products[0].copy()
    X.loc[:3, "code"], X.loc[4:8, "code"] = "four rows", "five rows"
    MetaGPRegressor("task", random_state=0).fit(X, amounts).save(tmp_path / "model")
    header = ZipFile(tmp_path / "model").read("model.json").decode()
    assert "five rows" in header
    assert "four rows" not in header


def test_too_many_codes_are_refused(products, amounts, monkeypatch):
    monkeypatch.setattr(_limits, "LEVELS", 100)
    with pytest.raises(ValueError, match="120 codes of 5 or more rows in 'code'"):
        MetaGPRegressor("task").fit(products[0], amounts)


def test_codes_that_are_too_rare_to_count_get_a_note(products, amounts):
    X = products[0][::6].assign(code=[f"P{k // 3}" for k in range(400)])
    with pytest.warns(UserWarning, match="100% of the rows have a code that under 5 rows have"):
        MetaGPRegressor("task").fit(X, amounts[::6])


def visits(patients, each, seed, cuts):
    """Rows whose class is their patient's, and the true chance of the last class for a new one."""
    rng, patient = np.random.default_rng(seed), np.arange(patients).repeat(each)
    x, names = rng.normal(size=patients), [f"{seed}-{k}" for k in patient]
    X = pd.DataFrame({"task": patient % 6, "x": x[patient], "id": names})
    y = np.digitize(2 * x + rng.logistic(size=patients), cuts)[patient]
    return X.assign(pulse=rng.normal(size=len(X))), y, expit(2 * X["x"] - cuts[-1])


@pytest.mark.parametrize(("cuts", "ordered"), [([0], False), ([-1, 1], False), ([-1, 1], True)])
def test_an_id_that_settles_the_class_leaves_new_patients_their_risks(cuts, ordered):
    X, y, _ = visits(300, 6, 4, cuts)
    labels = pd.Series(pd.Categorical(y, ordered=ordered))
    fitted = MetaGPClassifier("task", random_state=0).fit(X, labels)
    new, _, chances = visits(400, 1, 5, cuts)
    for rows in (new, new.assign(id=None)):
        assert root_mean_squared_error(chances, fitted.predict_proba(rows)[:, -1]) < 0.09
    assert np.mean(fitted.predict(X) == y) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_learning_does_not_swing_where_ordered_labels_are_nearly_certain(seed):
    X, y, _ = visits(300, 6, 4, [-1, 1])
    labels = pd.Series(pd.Categorical(y, ordered=True))
    fitted = MetaGPClassifier("task", random_state=seed).fit(X, labels)
    assert fitted.n_iter_ <= 5
    assert np.mean(fitted.predict(X) == y) > 0.98

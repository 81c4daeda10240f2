"""Bad input, and problems past the limits: one clear error, before any long work."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tutelage import MetaGPClassifier
from tutelage import _limits as limits
from tutelage.gp.bases.kernel import KernelBasis


@pytest.fixture(autouse=True)
def no_long_work(fitted, monkeypatch):
    monkeypatch.setattr(KernelBasis, "__init__", lambda *_, **__: pytest.fail("Fitting has begun."))


@pytest.fixture
def table(clinics):
    X, y = clinics(["a", "b"], 30, seed=0)
    return X.set_axis(X.index + 100), y.set_axis(X.index + 100)


def spoilt(cells, value):
    """The column, with this value in row 107."""
    cells = cells.astype(float if isinstance(value, float) and cells.dtype == float else object)
    cells[107] = value
    return cells


@pytest.mark.parametrize("value", [None, np.nan, np.inf, pd.NA, "", " "], ids=repr)
@pytest.mark.parametrize("kind", [pd.Series, list])
def test_a_missing_label_is_named_by_its_row(table, value, kind):
    X, y = table
    with pytest.raises(ValueError, match=r"label is missing .* 1 of 60 rows: 107\."):
        MetaGPClassifier("site").fit(X, kind(spoilt(y, value)))


@pytest.mark.parametrize(
    ("labels", "fault"),
    [
        (60 * ["well"], "one class only, 'well'"),
        (np.linspace(0, 1, 60), "continuous"),
        (np.linspace(0, 1, 60).astype(object), "continuous"),
        (["ill", "well"], "X has 60 rows, but y has 2"),
        (np.eye(60), "1d array"),
        (None, "y is None"),
    ],
    ids=["one class", "continuous", "continuous objects", "too few", "a matrix", "none"],
)
def test_labels_that_are_no_classes(table, labels, fault):
    with pytest.raises(ValueError, match=fault):
        MetaGPClassifier("site").fit(table[0], labels)


@pytest.mark.parametrize(
    ("value", "fault"),
    [(np.inf, "infinite"), (-np.inf, "infinite"), (1.7e308, "past"), ("6o", "'6o'.*not a number")],
)
def test_a_bad_number_is_named_by_its_column_and_row(model, table, value, fault):
    X, y = table
    X = X.assign(dose=spoilt(X["dose"], value))
    with pytest.raises(ValueError, match=f"Column 'dose', row 107, .*{fault}"):
        model.predict(X)
    with pytest.raises(ValueError, match=f"Column 'dose', row 107, .*{fault}"):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("task", "change", "fault"),
    [
        ("clinic", lambda X: X, "no task column 'clinic'; it has 'dose', 'site'.*Add one"),
        ("Site", lambda X: X, "Is 'site' meant for 'Site'"),
        (6, lambda X: X, "task=6 is a position, but X has only 6 columns"),
        ("site", lambda X: X.to_numpy(), "X is an array. Give the column's position"),
        ("dose", lambda X: X, "Column 'dose', row 100.*no task id"),
        ("site", lambda X: X.assign(site=spoilt(X["site"], None)), "'site' has no task id.* 107"),
        ("site", lambda X: X[["site"]], "no feature columns"),
        ("site", lambda X: X[:0], "no rows"),
        ("site", lambda X: X[["site", "dose", "dose"]], "more than one column called 'dose'"),
        ("site", lambda X: X.assign(dose=1j), "Complex.*'dose'"),
    ],
)
def test_a_table_that_cannot_be_fitted(table, task, change, fault):
    with pytest.raises(ValueError, match=fault):
        MetaGPClassifier(task).fit(change(table[0]), table[1])


@pytest.mark.parametrize("method", ["predict", "responsibilities", "diagnose", "adapt"])
@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda X: X.drop(columns="site"), r"no task column 'site'. Add one.*X.assign"),
        (lambda X: X.drop(columns="ward"), "lacks 'ward'"),
        (lambda X: X.assign(age=1), "also has 'age'"),
        (lambda X: X.rename(columns={"dose": "Dose"}), "Is 'Dose' meant for 'dose'"),
        (lambda X: X.to_numpy()[:, :5], "5 features.*expecting 6.*Column 1 is the task id"),
        (lambda X: X.assign(site=0.5), "Column 'site', row 100.*no task id"),
        (lambda X: X.assign(seen="31/01/2024"), "Column 'seen', row 100.*not a date"),
        (lambda X: X.assign(seen=True), "Column 'seen', row 100.*not a date"),
        (lambda X: X.assign(seen=45000), "Column 'seen', row 100.*not a date"),
        (lambda X: X.assign(dose=X["seen"]), "Column 'dose', row 100.*not a number"),
    ],
)
def test_a_table_unlike_that_at_fit(model, table, method, change, fault):
    with pytest.raises(ValueError, match=fault):
        getattr(model, method)(change(table[0]))


def counted(rows, tasks=2, classes=2, features=1):
    counter = np.arange(rows)
    return np.column_stack(
        [counter % tasks, np.outer(counter, np.ones(features))]
    ), counter % classes


@pytest.mark.parametrize(
    ("size", "fault"),
    [
        ({"rows": 4, "features": limits.FEATURES + 1}, "5,001 columns, and the limit is 5,000"),
        ({"rows": 400, "classes": limits.CLASSES + 1}, "101 classes, and the limit is 100"),
        ({"rows": 30_000, "tasks": limits.TASKS + 1}, "20,001 tasks, and the limit is 20,000"),
        ({"rows": 400_000, "tasks": limits.TASKS, "classes": limits.CLASSES}, "MiB.*Merge tasks"),
    ],
)
def test_a_problem_past_a_limit(size, fault):
    with pytest.raises(ValueError, match=fault):
        MetaGPClassifier(0).fit(*counted(**size))


def test_categories_count_toward_the_limit_on_features():
    X = pd.DataFrame({column: [f"v{row % 60}" for row in range(300)] for column in range(84)})
    with pytest.raises(ValueError, match="5,040 features, counting each category"):
        MetaGPClassifier().fit(X, np.arange(300) % 2)


@pytest.mark.parametrize(("name", "limit"), [("n_basis", 2_000), ("task_rank", 16)])
def test_a_parameter_past_its_limit(name, limit):
    with pytest.raises(ValueError, match=f"{name} must be a whole number from 1 to {limit:,}"):
        MetaGPClassifier(0, **{name: limit + 1}).fit(*counted(10))


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(ValueError, match=r"lazy frame.*collect"):
        MetaGPClassifier().fit(pl.LazyFrame({"x": [0, 1]}), [0, 1])


def test_a_task_column_that_a_transformer_renamed_is_found(sources):
    scale = ColumnTransformer([("scale", StandardScaler(), ["dose"])], remainder="passthrough")
    pipeline = make_pipeline(scale.set_output(transform="pandas"), MetaGPClassifier("site"))
    with pytest.raises(ValueError, match=r"'remainder__site'.*verbose_feature_names_out=False"):
        pipeline.fit(*sources)


def test_a_wrong_argument_names_no_private_class(model, sources):
    with pytest.raises(TypeError, match=r"^(MetaGPClassifier\.)?fit\(\) got an unexpected"):
        model.fit(*sources, groups=None)

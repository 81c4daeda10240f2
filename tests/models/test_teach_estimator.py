"""Each figure is checked by fitting scikit-learn's estimator to the rows that the lesson names."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tutelage import teach_estimator
from tutelage.models import estimator_search
from tutelage.models import teach_estimator as module

X, Y = load_iris(return_X_y=True)
NEAREST = KNeighborsClassifier(1)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """End each search by its count of lessons, and not by the clock."""
    monkeypatch.setattr(estimator_search, "_RESTART_LESSONS", 3)


def error(model, rows, X=X, y=Y):
    return 1 - model.score(X[rows], y[rows])


@pytest.mark.parametrize(
    "estimator",
    [SVC(), LinearDiscriminantAnalysis(), BaggingClassifier(n_estimators=2, max_features=2)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_figures_are_those_of_a_fit_to_the_lesson(estimator):
    lesson = teach_estimator(estimator, X, Y, size=6)
    assert len(set(lesson.indices)) == 6
    assert set(lesson.indices) <= set(lesson.searched)
    assert sorted([*lesson.searched, *lesson.held_out]) == [*range(150)]
    np.testing.assert_array_equal(lesson.examples[0], X[lesson.indices])
    refit = clone(lesson.posterior).fit(*lesson.examples)
    assert lesson.loss == pytest.approx(error(refit, lesson.searched))
    assert lesson.errors["chosen"] == pytest.approx(error(lesson.posterior, lesson.held_out))
    fewer = clone(refit).fit(X[lesson.indices[:5]], Y[lesson.indices[:5]])
    assert lesson.losses[4] == pytest.approx(error(fewer, lesson.searched))
    assert lesson.curves.loc[5, "chosen"] == pytest.approx(error(fewer, lesson.held_out))
    whole = clone(refit).fit(X[lesson.searched], Y[lesson.searched])
    assert lesson.errors["all rows"] == pytest.approx(error(whole, lesson.held_out))
    assert lesson.optimal == (lesson.loss == 0)
    assert not hasattr(estimator, "classes_")


def test_the_search_never_sees_the_held_out_rows():
    lesson = teach_estimator(NEAREST, X, Y, size=3)
    spoilt = X.copy()
    spoilt[lesson.held_out] = 100
    again = teach_estimator(NEAREST, spoilt, Y, size=3)
    assert again.indices.tolist() == lesson.indices.tolist()
    assert again.errors["chosen"] > 0.6 > 0.2 > lesson.errors["chosen"]


def test_a_small_pool_gives_its_best_rows(monkeypatch):
    monkeypatch.setattr(estimator_search, "_RESTART_LESSONS", 300)
    data, y = (part[:10] for part in load_diabetes(return_X_y=True))
    fits = (Ridge(0.01).fit(data[list(s)], y[list(s)]) for s in combinations(range(10), 3))
    best = min(metrics.root_mean_squared_error(y, fit.predict(data)) for fit in fits)
    lesson = teach_estimator(Ridge(0.01), data, y, size=3, held_out=0)
    assert (lesson.loss, lesson.optimal) == (pytest.approx(best), False)
    assert lesson.errors.isna().all()


def test_the_fewest_rows_are_one_of_each_class_where_that_is_enough():
    lesson = teach_estimator(NEAREST, X, Y, max_error=0.08)
    assert (sorted(Y[lesson.indices]), lesson.optimal) == ([0, 1, 2], True)
    assert error(lesson.posterior, lesson.searched) <= 0.08
    assert teach_estimator(NEAREST, X, Y, max_error=0.4).size == 2


def test_the_fewest_rows_are_not_proved_by_a_search_that_fails():
    x = np.arange(12.0)[:, None]
    lesson = teach_estimator(NEAREST, x, np.arange(12) // 3 % 2, max_error=0, held_out=0)
    assert (lesson.size, lesson.loss, lesson.optimal) == (4, 0, False)


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ("r2", lambda y, p: 1 - metrics.r2_score(y, p)),
        ("neg_mean_absolute_error", metrics.mean_absolute_error),
        (metrics.make_scorer(metrics.max_error, greater_is_better=False), metrics.max_error),
    ],
)
def test_a_score_becomes_an_error(scoring, expected):
    data, y = X[:, :3], X[:, 3]
    lesson = teach_estimator(Ridge(), data, y, size=3, scoring=scoring)
    rows = lesson.searched
    assert lesson.loss == pytest.approx(expected(y[rows], lesson.posterior.predict(data[rows])))


def test_a_pipeline_takes_a_frame_with_text_and_any_index():
    frame = pd.DataFrame({"length": X[:, 2], "wide": np.where(X[:, 3] > 1.7, "yes", "no")})
    frame.index = labels_index = [f"r{n}" for n in range(150, 0, -1)]
    y = pd.Series(np.array(list("abc"))[Y], labels_index, dtype="category")
    columns = make_column_transformer(
        (StandardScaler(), ["length"]), (OneHotEncoder(handle_unknown="ignore"), ["wide"])
    )
    lesson = teach_estimator(make_pipeline(columns, NEAREST), frame, y, size=3, time_limit=0)
    pd.testing.assert_frame_equal(lesson.examples[0], frame.iloc[lesson.indices])
    assert lesson.loss == pytest.approx(
        1 - lesson.posterior.score(frame.iloc[lesson.searched], y.iloc[lesson.searched])
    )
    assert sorted(lesson.examples[1]) == ["a", "b", "c"]
    assert pickle.loads(pickle.dumps(lesson)).errors.equals(lesson.errors)


def test_documents_come_back_as_they_were_given():
    texts, labels = ["win cash", "cash now", "see you", "see the dog"] * 3, [1, 1, 0, 0] * 3
    lesson = teach_estimator(
        make_pipeline(CountVectorizer(), MultinomialNB()), texts, labels, size=2
    )
    assert lesson.examples[0] == [texts[row] for row in lesson.indices]
    assert lesson.posterior.predict(["cash", "see"]).tolist() == [1, 0]


def test_the_seed_decides_the_lesson_and_two_jobs_do_not():
    def rows(**options):
        tree = DecisionTreeClassifier()
        return teach_estimator(
            tree, X[::3], Y[::3], size=3, time_limit=None, **options
        ).indices.tolist()

    assert rows() == rows(n_jobs=2) != rows(random_state=1)


def test_a_large_table_is_sampled_and_keeps_its_rare_class(monkeypatch):
    monkeypatch.setattr(module, "MOST_ROWS", 20)
    y = np.append(Y[:100], 2)
    lesson = teach_estimator(NEAREST, X[:101], y, size=3)
    assert (len(lesson.searched), len(lesson.held_out)) == (20, 20)
    assert 100 in lesson.searched


def test_the_baselines_are_stratified_and_central():
    strata = np.repeat([0, 1], [30, 9])
    points = np.append(np.tile([0, 1, 2, 10, 11, 12, 20, 21, 22, 21], 3), np.arange(9))[:, None]
    baselines = estimator_search.Baselines(points * 1.0, strata, 0)
    assert strata[baselines.orders[:, :13]].sum(axis=1).tolist() == [3] * 11
    assert sorted(points[baselines.medoids(4), 0]) == [1, 4, 11, 21]


@pytest.mark.parametrize(
    ("estimator", "y", "options", "message"),
    [
        (SVC(), Y, {}, "either size, or max_error"),
        (SVC(), Y, {"size": 3, "max_error": 0.1}, "either size, or max_error"),
        (SVC(), Y, {"size": 0}, "size must be a whole number"),
        (SVC(), Y, {"size": 140}, "113 rows to choose from once 37 are held out"),
        (SVC(), Y, {"size": 3, "held_out": 25}, "held_out must be a share"),
        (SVC(), Y, {"size": 3, "scoring": "acuracy"}, "acuracy"),
        (SVC(), np.where(Y == 1, np.nan, Y), {"size": 3}, "no label at position 50"),
        (SVC, Y, {"size": 3}, "classifier or regressor"),
        (StandardScaler(), Y, {"size": 3}, "classifier or regressor"),
        (SVC(kernel="precomputed"), Y, {"size": 3}, "precomputed"),
        (LogisticRegression(C=-1), Y, {"size": 3}, "'C' parameter"),
        (KNeighborsClassifier(), Y, {"size": 3}, "any 3 rows .* n_neighbors.* larger size"),
        (DecisionTreeClassifier(max_depth=1), Y, {"max_error": 0.1}, r"The least was 0\.3"),
    ],
)
def test_the_message_says_why(estimator, y, options, message):
    with pytest.raises(ValueError, match=message):
        teach_estimator(estimator, X, y, **options)

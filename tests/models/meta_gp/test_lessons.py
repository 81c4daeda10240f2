import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.base import is_classifier

from tutelage import MetaGPClassifier, load
from tutelage.datasets import make_toy_one, make_toy_two
from tutelage.models.meta_gp.lessons import random_losses
from tutelage.teaching import Lesson

starts = pytest.mark.parametrize("start", ["blank", "population"])


@pytest.fixture(scope="module", params=[2, 3], ids="{} classes".format)
def plain(request, clinics):
    """A model of the kernel's experts alone, which are a lesson's target, and a pool."""
    X, y = clinics(list("pqrs"), 50, 2, ("a", "b", "c")[: request.param])
    model = MetaGPClassifier("site", random_state=0).fit(X, y)
    model._engine = replace(model._engine, ensemble=model._engine.ensemble.of_kernel())
    whole = X[:50].dropna().reset_index(names="row")  # a lesson takes a gap at its expected value
    return model, whole, y[whole.pop("row")].reset_index(drop=True)


def divergence(target, student, X):
    return entropy(target.predict_proba(X), student.predict_proba(X), axis=1).mean()


@starts
@pytest.mark.parametrize("site", ["p", "new"])
def test_the_losses_are_those_of_students_really_shown_the_rows(plain, site, start):
    model, X, y = plain
    X = X.assign(site=site)
    lesson = model.lesson(X, y, 4, start=start)
    target = model if site == "p" else model.adapt(X, y)
    shown = [lesson.indices[:count] for count in range(1, 5)]
    students = [model.student(X.iloc[rows], y.iloc[rows], start=start) for rows in shown]
    assert_allclose(lesson.losses, [divergence(target, s, X) for s in students], atol=1e-4)
    assert lesson.loss == lesson.losses[-1]
    assert_allclose(lesson.posterior.predict_proba(X), students[-1].predict_proba(X))


def test_a_lesson_of_two_rows_is_nearly_the_best_pair(plain):
    model, X, y = plain[0], plain[1][:8], plain[2][:8]
    pairs = [
        divergence(model, model.student(X.iloc[[*pair]], y.iloc[[*pair]]), X)
        for pair in combinations(range(8), 2)
    ]
    assert model.lesson(X, y, 2).loss <= sorted(pairs)[1] + 1e-4


@starts
def test_chosen_rows_beat_every_draw_of_random_ones(plain, start):
    model, X, y = plain
    random = random_losses(model._lesson_scorer(X, y, 6, start), 6, draws=5)
    assert random.shape == (5, 6)
    assert model.lesson(X, y, 6, start=start).loss < random[:, -1].min()


def test_twenty_chosen_rows_teach_better_than_twenty_random_ones_on_other_rows(toy, loss):
    X, y = make_toy_one(rows_per_task=600, random_state=1)
    X, y, test = X[:300].assign(task="new"), y[:300], (X[300:600], y[300:600])
    random = [loss(toy.student(X[row::15], y[row::15]), *test) for row in range(15)]
    lesson = toy.lesson(X, y)
    assert lesson.size == 20
    assert loss(lesson.posterior, *test) < 0.85 * np.mean(random)


def test_from_the_population_a_lesson_opens_with_a_row_that_the_other_tasks_get_wrong():
    X, y = make_toy_two(rows_per_task=150, random_state=0)
    model = MetaGPClassifier("task", random_state=0).fit(X, y)
    X, y = X[X["task"] == 1], y[X["task"] == 1]
    disputed = model.predict(X.assign(task=3)) != y.to_numpy()
    assert disputed.mean() < 0.35
    assert disputed[model.lesson(X, y, 4, start="population").indices[0]]


def test_indices_are_positions_and_examples_are_those_rows(model, new):
    X, y = (part.set_axis(np.arange(120)[::-1] // 2) for part in new)
    lesson = model.lesson(X, y, 5)
    assert isinstance(lesson, Lesson)
    assert (lesson.size, lesson.lower_bound, lesson.optimal) == (5, None, False)
    assert_array_equal(lesson.indices, model.lesson(*new, 5).indices)
    assert lesson.examples[0].equals(X.iloc[lesson.indices])
    assert lesson.examples[1].equals(y.iloc[lesson.indices])


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, np.asarray, lambda part: part.to_numpy().tolist()]
)
def test_examples_come_in_the_type_of_the_pool(toy, small, convert):
    X, y = (part[:20] for part in small)
    lesson, rows = toy.lesson(convert(X), convert(y), 3), toy.lesson(X, y, 3).indices
    for found, part in zip(lesson.examples, (X, y), strict=True):
        assert type(found) is type(convert(part))
        assert_array_equal(np.asarray(found), part.iloc[rows])


@pytest.mark.parametrize("rows", [[0], [0, 0, 0, 0, 0], [0, 1, 2, 3, 4, 5]], ids=str)
def test_no_row_is_chosen_twice_though_the_whole_pool_is_taken(model, new, rows):
    lesson = model.lesson(new[0].iloc[rows], new[1].iloc[rows], len(rows))
    assert sorted(lesson.indices) == list(range(len(rows)))


def test_a_large_pool_needs_no_pool_by_pool_matrix(toy):
    X, y = (part[:20_000] for part in make_toy_one(rows_per_task=20_000, random_state=1))
    tracemalloc.start()
    toy.lesson(X, y, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 2


def test_a_student_is_a_classifier_that_ignores_the_task_column(model, new, tmp_path):
    X, y = new
    student = model.student(X[:30].assign(site=np.arange(30)), y[:30])
    assert is_classifier(student)
    assert student.score(X[30:], y[30:]) > 0.75
    student.save(tmp_path / "student")
    for rows in (X.assign(site="s1"), X.assign(site=None), X.drop(columns="site")):
        assert_array_equal(load(tmp_path / "student").predict_proba(rows), student.predict_proba(X))


def test_untaught_a_blank_student_knows_nothing_and_the_other_knows_the_population(plain):
    model, X, y = plain
    assert_allclose(model.student(X[:0], y[:0]).predict_proba(X), 1 / len(model.classes_))
    assert model.student(X[:0], y[:0], start="population").score(X, y) > 0.7


@pytest.mark.parametrize(
    ("sites", "options", "fault"),
    [
        (["a", "b"], {"size": 2}, "one task, but X holds 'a', 'b'"),
        (["a"], {"size": 121}, "size is 121, but there are 120 rows"),
        (["a"], {"size": 0}, "size must be a whole number"),
        (["a"], {"size": 2.5}, "size must be a whole number"),
        (["a"], {"size": 501}, "from 1 to 500"),
        (["a"], {"start": "empty"}, "start must be one of 'blank', 'population'"),
    ],
)
def test_a_lesson_that_cannot_be_given(model, new, sites, options, fault):
    with pytest.raises(ValueError, match=fault):
        model.lesson(new[0].assign(site=pd.Series(np.resize(sites, 120))), new[1], **options)


@pytest.mark.parametrize("holder", [pd.array, pd.Categorical, pd.Index, pl.Series, list, tuple])
def test_labels_may_come_in_any_holder(plain, holder):
    model, X, y = plain
    lesson = model.lesson(X, holder(y.tolist()), size=2)
    assert list(lesson.examples[1]) == np.asarray(y)[lesson.indices].tolist()


def test_a_long_lesson_repeats_no_row_and_beats_random_ones(model, new):
    X, y = new
    lesson = model.lesson(X, y, size=len(X))
    assert sorted(lesson.indices) == list(range(len(X)))
    random = random_losses(model._lesson_scorer(X, y, 60, "blank"), 60, draws=2)
    assert lesson.losses[59] < random[:, -1].min()
    assert lesson.loss == pytest.approx(model.lesson(X[::-1], y[::-1], len(X)).loss, abs=1e-4)

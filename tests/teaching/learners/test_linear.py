"""Liu and Zhu's teaching dimensions, with scikit-learn's fits as the oracle."""

import math
from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC, LinearSVC

from tutelage.teaching import (
    Classroom,
    LogisticLearner,
    RidgeLearner,
    SVMLearner,
    random_impedances,
    teach,
)

TAU = 0.2784645427610738
KINDS = [RidgeLearner, LogisticLearner, SVMLearner]


def fitted(learner, X, y):
    C, intercept = 1 / learner.penalty, learner.fit_intercept
    if isinstance(learner, RidgeLearner):
        model = Ridge(learner.penalty, fit_intercept=intercept)
    elif isinstance(learner, LogisticLearner):
        model = LogisticRegression(C=C, fit_intercept=intercept, tol=1e-12, max_iter=10_000)
    elif intercept:
        model = SVC(kernel="linear", C=C, tol=1e-9)
    else:
        model = LinearSVC(C=C, loss="hinge", fit_intercept=False, tol=1e-10, max_iter=10**6)
    model.fit(X, y)
    return np.append(model.coef_, model.intercept_ if intercept else [])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_teaching_dimension_gives_the_target(kind, intercept, seed):
    rng = np.random.default_rng(seed)
    penalty, w, b = rng.uniform(0.5, 4), 1 + rng.normal(size=2 + seed) ** 2, rng.normal()
    learner, target = kind(penalty, fit_intercept=intercept), [*w, b][: len(w) + intercept]
    lesson, step = teach(learner, target), 1 + intercept
    held = {RidgeLearner: math.inf, LogisticLearner: TAU, SVMLearner: 1}[kind]
    assert lesson.size == step * max(math.ceil(penalty * w @ w / held / step), 1)
    assert fitted(learner, *lesson.examples) == pytest.approx(target, abs=1e-4)
    assert lesson.loss < 1e-7
    assert lesson.optimal
    if lesson.size > step:
        assert teach(learner, target, size=lesson.size - step).loss > 1e-4


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [2, 3, 31])
def test_any_size_gives_what_scikit_learn_fits(kind, intercept, size):
    learner, target = kind(fit_intercept=intercept), [1.5, -2, 0.5]
    lesson = teach(learner, target, size=size)
    theta = fitted(learner, *lesson.examples)
    assert lesson.size == size
    assert lesson.loss == pytest.approx(np.linalg.norm(theta - target), abs=1e-4)
    assert lesson.loss < 1e-7 or size < 31
    assert lesson.loss <= random_impedances(learner, target, size, draws=20).min()


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cost", [0.01, 0.11, 0.3, 5])
def test_a_cost_picks_the_best_size(kind, intercept, cost):
    learner, target = kind(fit_intercept=intercept), [1.0, -1.5, 0.5]
    sizes = [n for n in range(15) if n != 1 or not intercept or kind is RidgeLearner]
    best = min(teach(learner, target, size=n, cost=cost).impedance for n in sizes)
    assert teach(learner, target, cost=cost).impedance == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_boundary_takes_one_example_or_two(kind):
    assert teach(kind(boundary=True), [30, -40]).size == 1
    learner, target = kind(fit_intercept=True, boundary=True), np.array([30, -40, 12])
    lesson = teach(learner, target)
    theta = fitted(learner, *lesson.examples)
    assert lesson.size == 2
    assert theta / theta[0] == pytest.approx(target / target[0], abs=1e-4)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_real_rows_are_fitted_as_scikit_learn_fits_them(kind, intercept):
    rng = np.random.default_rng(0)
    X, target = rng.normal(size=(15, 3)), np.ones(3 + intercept)
    y = np.where(X.sum(axis=1) + rng.normal(size=15) > 0, 1, -1)
    learner = kind(0.3, fit_intercept=intercept)
    expected = [np.linalg.norm(fitted(learner, X[:n], y[:n]) - target) for n in (11, 15)]
    part = learner.update((X[:10], y[:10]))
    assert part.losses(target, (X[10:], y[10:]))[[0, -1]] == pytest.approx(expected, abs=1e-4)
    assert part.losses_if_added(target, (X, y))[10] == pytest.approx(expected[0], abs=1e-4)


def test_a_search_of_a_pool_finds_its_best_subset():
    rng = np.random.default_rng(1)
    X, target = rng.normal(size=(14, 2)), np.array([0.7, 0.7])
    y = rng.normal(X @ target, 0.3)
    subsets = (list(rows) for n in range(15) for rows in combinations(range(14), n))
    fits = [np.linalg.solve(X[s].T @ X[s] + 0.1 * np.eye(2), X[s].T @ y[s]) for s in subsets]
    best = np.linalg.norm(fits - target, axis=1).min()
    lesson = teach(RidgeLearner(0.1), target, pool=(X, y))
    assert (lesson.loss, lesson.optimal) == (pytest.approx(best), False)


def test_a_class_of_them_is_taught_from_a_pool():
    X, y = np.array([[1.0], [2], [3]]), np.array([1.0, 3, 3])
    room = Classroom([RidgeLearner(1), RidgeLearner(3)], goal="worst")
    lesson = teach(room, [1], pool=(X, y), size=1)
    assert (lesson.indices.tolist(), lesson.loss) == ([1], pytest.approx(0.2))


@pytest.mark.parametrize(
    ("learner", "target", "options", "message"),
    [
        (SVMLearner(), [0, 0], {}, "no boundary"),
        (SVMLearner(fit_intercept=True), [1], {}, "weights and then the intercept"),
        (SVMLearner(fit_intercept=True), [1, 1], {"size": 1}, "each class"),
        (SVMLearner(), [1], {"pool": ([[1], [2]], [0, 1])}, r"be −1 or \+1"),
        (RidgeLearner(), [1], {"pool": ([[1, 2]], [1])}, "must hold 2 numbers, not 1"),
        (LogisticLearner(), [1e9], {}, "which is the limit"),
        (RidgeLearner().update(([[1]], [1])), [1], {}, "seen examples already"),
    ],
)
def test_the_message_says_why(learner, target, options, message):
    with pytest.raises(ValueError, match=message):
        teach(learner, target, **options)

"""What holds for every learner."""

import copy
from itertools import combinations

import numpy as np
import pytest

from tutelage.teaching import Separation, checks, impedance, random_impedances, teach
from tutelage.teaching.arrays import count

CONJUGATE = ["bernoulli", "categorical", "poisson", "exponential", "normal_mean", "gaussian"]
OPTIONS = [{"cost": 0.08}, {"cost": 0.6}, {"size": 2}, {"size": 5, "cost": 0.1}]


def check(case, lesson, effort):
    assert lesson.size == count(lesson.examples)
    assert lesson.effort == pytest.approx(effort)
    assert lesson.impedance == pytest.approx(case.loss(lesson.examples) + effort, abs=1e-8)
    assert lesson.loss == pytest.approx(-lesson.posterior.log_density(case.target), abs=1e-8)
    prefixes = [case.rows(range(n + 1), lesson.examples) for n in range(min(lesson.size, 6))]
    assert lesson.losses[:6] == pytest.approx([case.loss(prefix) for prefix in prefixes], abs=1e-8)
    assert lesson.lower_bound <= lesson.impedance
    assert lesson.optimal == (lesson.lower_bound == lesson.impedance)


def effort_of(case, examples, options):
    effort = options.get("cost", 0) * count(examples)
    if case.options:
        effort += case.options["word_cost"] * examples[0].sum()
    if "effort" in options:
        effort += options["effort"].c / np.diff(np.sort(examples[0])).min()
    return effort


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_lesson_scores_what_a_replay_of_it_scores(kind, make, seed, options):
    case = make(kind, seed)
    options = options | case.options | ({"effort": Separation(0.2)} if kind == "threshold" else {})
    lesson = teach(case.learner, case.target, **options)
    check(case, lesson, effort_of(case, lesson.examples, options))
    assert lesson.size == options.pop("size", lesson.size)
    assert impedance(case.learner, case.target, lesson.examples, **options) == pytest.approx(
        lesson.impedance
    )
    words = {"words": 8} if kind == "naive_bayes" else {}
    random = random_impedances(
        case.learner, case.target, lesson.size or 1, draws=10, **options, **words
    )
    assert random.min() >= lesson.impedance - 1e-9


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", CONJUGATE)
def test_the_default_is_never_worse_than_two_steps(make, family, seed, options):
    case = make(family, seed)
    published = teach(case.learner, case.target, method="two_step", **options)
    check(case, published, effort_of(case, published.examples, options))
    exact = teach(case.learner, case.target, **options)
    assert published.lower_bound - 1e-8 <= exact.impedance <= published.impedance + 1e-8
    assert exact.optimal or family == "gaussian"


def best_subset(case, options):
    rows = count(case.pool)
    sizes = [options["size"]] if "size" in options else range(rows + 1)
    subsets = (case.rows(subset) for n in sizes for subset in combinations(range(rows), n))
    return min(case.loss(shown) + effort_of(case, shown, options) for shown in subsets)


@pytest.mark.parametrize("options", [{"cost": 0.1}, {"size": 3}], ids=str)
def test_a_small_pool_gives_its_best_subset(kind, make, options):
    case = make(kind, 5)
    lesson = teach(case.learner, case.target, pool=case.pool, **options, **case.options)
    check(case, lesson, effort_of(case, case.rows(lesson.indices), options))
    assert lesson.optimal
    assert len(set(lesson.indices)) == lesson.size
    assert lesson.impedance == pytest.approx(best_subset(case, options))


@pytest.mark.parametrize("options", [{"cost": 0.1}, {"size": 3}], ids=str)
def test_a_searched_pool_has_a_true_bound(kind, make, options, monkeypatch):
    monkeypatch.setattr(checks, "MOST_SUBSETS", 0)
    case = make(kind, 6, rows=7)
    lesson = teach(case.learner, case.target, pool=case.pool, **options, **case.options)
    best = best_subset(case, options)
    assert best - 0.5 < lesson.lower_bound <= best + 1e-8
    assert best - 1e-8 <= lesson.impedance < best + 0.2


@pytest.mark.parametrize(("family", "seed"), [("normal_mean", 14), ("regression", 17)])
def test_a_search_gets_past_a_lesson_that_no_one_swap_improves(make, family, seed, monkeypatch):
    monkeypatch.setattr(checks, "MOST_SUBSETS", 0)
    case = make(family, seed, rows=8)
    lesson = teach(case.learner, case.target, pool=case.pool, size=3)
    assert lesson.impedance == pytest.approx(best_subset(case, {"size": 3}))


@pytest.mark.parametrize("family", ["poisson", "normal_mean", "gaussian", "regression"])
def test_rows_chosen_in_a_hurry_are_no_worse_than_random_ones(make, family):
    case = make(family, 6, rows=3000)
    options = {"pool": case.pool, "size": 200}
    lesson = teach(case.learner, case.target, time_limit=0, **options)
    assert len(set(lesson.indices)) == 200
    assert lesson.loss <= random_impedances(case.learner, case.target, draws=100, **options).max()


def test_the_fast_scores_of_a_pool_are_the_true_ones(kind, make):
    case = make(kind, 7)
    learner, target = case.learner.update(case.rows([0, 1])), case.learner.check_target(case.target)
    expected = [case.loss(case.rows([0, 1, row])) for row in range(6)]
    assert learner.losses_if_added(target, case.pool) == pytest.approx(expected)


def test_the_gradient_agrees_with_central_differences(kind, make):
    case = make(kind, 8)
    learner, target = case.learner, case.learner.check_target(case.target)
    weights = np.linspace(0.2, 0.9, 6)
    gradient = learner.absorb(case.pool, weights).loss_gradient(target, case.pool)
    if kind in ("threshold", "concepts"):
        assert gradient is None
        return
    up, down = (
        np.array([learner.absorb(case.pool, weights + step).loss(target) for step in steps])
        for steps in (1e-5 * np.eye(6), -1e-5 * np.eye(6))
    )
    assert gradient == pytest.approx((up - down) / 2e-5, abs=1e-6)


def test_examples_may_come_in_any_order_and_batches(kind, make):
    case = make(kind, 9)
    before = copy.deepcopy(case.learner)
    learner = case.learner.update(case.rows([4, 2, 5])).update([]).update(case.rows([1, 0, 3]))
    assert -learner.log_density(case.target) == pytest.approx(case.loss(case.pool))
    assert case.learner.log_density(case.target) == before.log_density(case.target)


def test_a_pool_of_ties_gives_distinct_rows(kind, make):
    case = make(kind, 10)
    lesson = teach(case.learner, case.target, pool=case.rows([0] * 40), size=5)
    assert len(set(lesson.indices)) == 5
    assert lesson.loss == pytest.approx(case.loss(case.rows([0] * 5)))
    assert lesson.optimal


@pytest.mark.parametrize("rows", [0, 1])
def test_a_pool_of_one_row_or_none(kind, make, rows):
    case = make(kind, 11, rows)
    lesson = teach(case.learner, case.target, pool=case.pool, cost=0.01, **case.options)
    assert lesson.impedance == pytest.approx(best_subset(case, {"cost": 0.01}))
    with pytest.raises(ValueError, match=f"size is 2, but the pool holds only {rows}"):
        teach(case.learner, case.target, pool=case.pool, size=2)


def test_a_size_of_zero_shows_nothing(kind, make):
    case = make(kind, 12)
    lesson = teach(case.learner, case.target, size=0, **case.options)
    assert lesson.optimal
    assert lesson.impedance == pytest.approx(case.loss(case.rows([])))


def test_with_no_time_a_whole_lesson_still_comes_back(kind, make):
    case = make(kind, 13)
    options = case.options | ({"effort": Separation(0.2)} if kind == "threshold" else {})
    hurried = teach(case.learner, case.target, size=3, time_limit=0, **options)
    check(case, hurried, effort_of(case, hurried.examples, options))
    assert hurried.size == 3
    assert (
        hurried.lower_bound <= teach(case.learner, case.target, size=3, **options).impedance + 1e-8
    )

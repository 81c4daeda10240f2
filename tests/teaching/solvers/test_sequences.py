"""Learners that forget, change in place, fail on some rows or have no density."""

import threading
from itertools import combinations_with_replacement, permutations, product

import numpy as np
import pytest

from tutelage import teaching as t
from tutelage.teaching import checks
from tutelage.teaching.solvers import pool as pool_solver


def forgetful(examples, rate=0.5, m=0.0):
    for x in examples:
        m += rate * (x - m)
    return m


class Forgetful:
    def __init__(self, rate=0.5, m=0.0):
        self.rate, self.m = rate, m

    def update(self, examples):
        return Forgetful(self.rate, forgetful(examples.tolist(), self.rate, self.m))

    def log_density(self, target):
        return -abs(self.m - target)


class InPlace(Forgetful):
    def update(self, examples):
        self.m = forgetful(examples, self.rate, self.m)
        return self


class ReturnsNothing(InPlace):
    def update(self, examples):
        super().update(examples)


class Spread:
    """It has no density, and cannot take fewer than three rows."""

    exchangeable = True

    def update(self, examples):
        if len(examples) < 3:
            raise ValueError("too few rows")
        self.spread = float(np.std(examples))


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(pool_solver, "_RESTART_LESSONS", 3_000)


@pytest.mark.parametrize("kind", [Forgetful, InPlace, ReturnsNothing])
def test_the_order_is_part_of_the_lesson(kind):
    learner = kind()
    lesson = t.teach(learner, 5, pool=[0, 4, 8], size=2)
    assert (lesson.examples.tolist(), lesson.impedance, lesson.optimal) == ([4, 8], 0, True)
    assert (lesson.losses.tolist(), lesson.posterior.m, learner.m) == ([3, 0], 5, 0)


@pytest.mark.parametrize("searched", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"size": 3}, {"size": 5}, {"cost": 0.01}, {"size": 3, "repeats": True}],
    ids=str,
)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.usefixtures("brief")
def test_a_small_pool_equals_brute_force(seed, options, searched, monkeypatch):
    if searched:
        monkeypatch.setattr(checks, "MOST_SUBSETS", 0)
    rng = np.random.default_rng(seed)
    pool, target, rate = rng.uniform(0, 10, 5), rng.uniform(2, 8), rng.uniform(0.2, 0.8)
    sizes = [options["size"]] if "size" in options else range(6)
    lessons = [x for n in sizes for x in permutations(pool, n)]
    if "repeats" in options:
        lessons = product(pool, repeat=3)
    best = min(abs(forgetful(x, rate) - target) + options.get("cost", 0) * len(x) for x in lessons)
    lesson = t.teach(Forgetful(rate), target, pool=pool, **options)
    assert (lesson.impedance, lesson.optimal) == (pytest.approx(best), not searched)
    assert lesson.loss == pytest.approx(abs(forgetful(pool[lesson.indices], rate) - target))


@pytest.mark.usefixtures("brief")
def test_repeats_at_a_cost_find_the_best_length_and_claim_no_proof():
    lessons = (x for n in range(9) for x in product([1, 8], repeat=n))
    best = min(abs(forgetful(x) - 7.3) + 0.05 * len(x) for x in lessons)
    lesson = t.teach(Forgetful(), 7.3, pool=[1, 8], cost=0.05, repeats=True)
    assert (lesson.impedance, lesson.optimal) == (pytest.approx(best), False)


@pytest.mark.parametrize("subsets", [0, checks.MOST_SUBSETS])
def test_a_built_in_learner_takes_repeats(kind, make, subsets, monkeypatch):
    monkeypatch.setattr(checks, "MOST_SUBSETS", subsets)
    case = make(kind, 3, rows=3)
    best = min(case.loss(case.rows(rows)) for rows in combinations_with_replacement(range(3), 6))
    lesson = t.teach(case.learner, case.target, pool=case.pool, size=6, repeats=True)
    assert lesson.loss == pytest.approx(best)
    assert lesson.lower_bound is None or lesson.lower_bound <= best + 1e-8
    assert lesson.optimal or not subsets


def test_an_effort_of_the_examples_may_depend_on_their_order():
    def jumps(x):
        return np.abs(np.diff(x, prepend=9)).sum()

    lesson = t.teach(t.NormalMean(0, 1, 1), 1, pool=[1.0, 5, 3], size=3, effort=jumps)
    assert (lesson.examples.tolist(), lesson.optimal) == ([5, 3, 1], True)


def test_a_subclass_is_taught_by_its_own_update():
    class LastOnly(t.NormalMean):
        def update(self, examples):
            return super().update(examples[-1:])

    lesson = t.teach(LastOnly(0, 1, 1), 2, pool=[4.0, 1, 9], size=2)
    assert (lesson.examples[-1], lesson.posterior.mean) == (4, 2)


def test_a_random_learner_has_no_proof():
    rng = np.random.default_rng(0)
    lesson = t.teach(Forgetful(), None, pool=[1, 2], size=1, loss=lambda _: rng.random())
    assert not lesson.optimal


def test_restarts_get_past_the_first_local_optimum_and_follow_the_seed(monkeypatch):
    def losses(lessons):
        monkeypatch.setattr(pool_solver, "_RESTART_LESSONS", lessons)
        options = {"pool": np.random.default_rng(0).uniform(0, 10, 64), "size": 4}
        return [t.teach(Forgetful(), 5, random_state=seed, **options).loss for seed in (0, 0, 1)]

    first, restarted = losses(0), losses(3_000)
    assert first[0] == first[1] != first[2]
    assert sum(restarted) < sum(first)


def test_rows_that_a_learner_refuses_are_passed_over():
    options = {"pool": [0.0, 1, 2, 4, 9], "loss": lambda learner: abs(learner.spread**2 - 2 / 3)}
    lesson = t.teach(Spread(), None, cost=0.1, **options)
    assert sorted(lesson.examples) == [0, 1, 2]
    assert lesson.losses == pytest.approx([np.inf, np.inf, 0])
    assert t.random_impedances(Spread(), None, 2, draws=1, **options) == np.inf
    with pytest.raises(ValueError, match="too few rows"):
        t.teach(Spread(), None, size=2, **options)


@pytest.mark.parametrize(("goal", "combine"), [("mean", np.mean), ("worst", np.max)])
def test_a_class_of_ones_own_learners_equals_brute_force(goal, combine):
    pool, pupils = [0.0, 3, 4, 8], [Forgetful(0.3), InPlace(0.7), ReturnsNothing(0.5)]
    table = np.array(
        [[abs(forgetful(x, p.rate) - 4) for p in pupils] for x in permutations(pool, 2)]
    )
    room = t.Classroom(pupils, goal=goal)
    lesson = t.teach(room, 4, pool=pool, size=2)
    assert (lesson.loss, lesson.optimal) == (pytest.approx(combine(table, axis=1).min()), True)
    assert lesson.regrets == pytest.approx(lesson.pupil_losses - table.min(axis=0))
    apart = t.teach_in_groups(room, 4, 3, pool=pool, size=2)
    assert apart.impedance == pytest.approx(combine(table.min(axis=0)))
    assert [pupil.m for pupil in pupils] == [0, 0, 0]


def test_the_messages_say_what_to_give():
    with pytest.raises(ValueError, match=r"Spread has no method log_density\. Add one, or give"):
        t.teach(Spread(), 1, pool=[1, 2, 3])
    with pytest.raises(ValueError, match="no effort and no size"):
        t.teach(Forgetful(), 1, pool=[1], repeats=True)
    with pytest.raises(ValueError, match="needs a pool"):
        t.teach(t.BetaBernoulli(1, 1), 0.5, size=1, repeats=True)
    with pytest.raises(ValueError, match="cannot be copied"):
        t.teach(Forgetful(threading.Lock()), 1, pool=[1])
    with pytest.raises(ValueError, match="Give a pool"):
        t.teach(t.Classroom([Forgetful()]), 1, size=1)
    with pytest.raises(TypeError, match=r"^'siz' is not an option\. Did you mean 'size'\?$"):
        t.teach_in_groups(t.Classroom([Forgetful()]), 1, 2, siz=1)

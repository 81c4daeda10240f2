"""What holds for a class of any kind of learner."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t
from tutelage.teaching import checks
from tutelage.teaching.arrays import count

WEIGHTS = (3, 1, 2)
COIN, OTHER = t.BetaBernoulli(1, 9), t.BetaBernoulli(6, 2)


def options_for(kind, case, **options):
    return options | case.options | ({"effort": t.Separation(0.2)} if kind == "threshold" else {})


@pytest.mark.parametrize("options", [{"cost": 0.3}, {"size": 3}], ids=str)
def test_a_lesson_scores_each_pupil_as_scipy_does(kind, goal, combine, make_class, options):
    room, case, losses = make_class(kind, goal)
    lesson = t.teach(room, case.target, **options_for(kind, case, **options))
    expected = losses(lesson.examples)
    assert lesson.pupil_losses == pytest.approx(expected, abs=1e-8)
    assert lesson.loss == pytest.approx(combine(expected, WEIGHTS), abs=1e-8)
    assert [-p.log_density(case.target) for p in lesson.posterior.learners] == pytest.approx(
        expected
    )
    prefixes = [case.rows(range(n + 1), lesson.examples) for n in range(min(lesson.size, 2))]
    assert lesson.losses[:2] == pytest.approx([combine(losses(p), WEIGHTS) for p in prefixes])
    assert lesson.posterior.weights == pytest.approx(np.divide(WEIGHTS, 6))


@pytest.mark.parametrize("copies", [1, 3])
def test_a_class_of_one_or_of_equal_pupils_is_that_learner(kind, goal, make, copies):
    case = make(kind, 2)
    pupils = [case.learner.update([]) for _ in range(copies)]
    options = options_for(kind, case, size=2)
    alone = t.teach(case.learner, case.target, **options)
    lesson = t.teach(t.Classroom(pupils, goal=goal), case.target, **options)
    np.testing.assert_equal(lesson.examples, alone.examples)
    assert lesson.impedance == pytest.approx(alone.impedance)
    assert lesson.optimal == alone.optimal


@pytest.mark.parametrize("searched", [False, True])
def test_a_pool_gives_its_best_subset(kind, goal, combine, make_class, searched, monkeypatch):
    if searched:
        monkeypatch.setattr(checks, "MOST_SUBSETS", 0)
    room, case, losses = make_class(kind, goal)
    best = min(combine(losses(case.rows(rows)), WEIGHTS) for rows in combinations(range(6), 2))
    lesson = t.teach(room, case.target, pool=case.pool, size=2)
    assert len(set(lesson.indices)) == 2
    assert lesson.loss == pytest.approx(combine(losses(case.rows(lesson.indices)), WEIGHTS))
    assert lesson.loss == pytest.approx(best, abs=0.2 if searched else 1e-8)
    if kind != "concepts":
        assert best - 0.5 < lesson.lower_bound <= best + 1e-8


def test_random_sets_are_scored_for_the_class(kind, goal, combine, make_class):
    room, case, losses = make_class(kind, goal)
    scores = t.random_impedances(room, case.target, 6, pool=case.pool, draws=2)
    assert scores == pytest.approx([combine(losses(case.pool), WEIGHTS)] * 2)
    assert t.impedance(room, case.target, case.pool) == pytest.approx(scores[0])


def test_with_no_time_a_whole_lesson_still_comes_back(kind, goal, make_class):
    room, case, _ = make_class(kind, goal)
    options = options_for(kind, case, size=3)
    assert count(t.teach(room, case.target, time_limit=0, **options).examples) == 3


def test_a_pupil_of_no_weight_is_left_out_but_still_scored(goal):
    lesson = t.teach(t.Classroom([COIN, OTHER], [0, 5], goal), 0.5, size=4)
    assert lesson.examples.tolist() == [0] * 4
    assert lesson.pupil_losses == pytest.approx(-stats.beta.logpdf(0.5, [1, 6], [13, 6]))
    assert lesson.loss == pytest.approx(lesson.pupil_losses[1])
    assert lesson.regret == 0


def test_regret_is_the_distance_to_each_pupils_own_lesson(goal, combine):
    lesson = t.teach(t.Classroom([COIN, OTHER], [1, 3], goal), 0.5, cost=0.1)
    ones, zeros = np.indices((40, 40)).reshape(2, -1, 1)
    a, b = np.array([[1, 6], [9, 2]])
    every = 0.1 * (ones + zeros) - stats.beta.logpdf(0.5, a + ones, b + zeros)
    own = every.min(axis=0)
    assert [each.impedance for each in lesson.own_lessons] == pytest.approx(own)
    assert lesson.regrets == pytest.approx(lesson.pupil_losses + lesson.effort - own)
    assert lesson.regret == pytest.approx(combine(every, [1, 3]).min() - combine(own, [1, 3]))


def test_under_within_regret_counts_examples():
    lesson = t.teach(t.Classroom([COIN, OTHER], goal="worst"), 0.5, within=0.2)
    own = [t.teach(pupil, 0.5, within=0.2).size for pupil in (COIN, OTHER)]
    assert lesson.regrets.tolist() == [lesson.size - size for size in own]
    assert lesson.regret == lesson.size - max(own) > 0
    assert "The worst pupil ends with 95" in lesson.note


def test_a_pupil_who_has_ruled_the_target_out_has_no_lesson():
    pupils, options = [t.Threshold(0, 1), t.Threshold(2, 3)], {"effort": t.Separation(0.1)}
    with pytest.raises(ValueError, match=r"learners\[1\]: target must lie"):
        t.teach(t.Classroom(pupils), 0.5, **options)
    lesson = t.teach(t.Classroom(pupils, [1, 0]), 0.5, **options)
    assert lesson.own_lessons[1] is None
    assert lesson.regret == 0


def test_a_users_loss_is_given_the_class():
    def spread(posterior):
        return np.ptp([pupil.a / (pupil.a + pupil.b) for pupil in posterior.learners])

    lesson = t.teach(t.Classroom([COIN, OTHER]), None, pool=[0, 0, 1, 1], size=2, loss=spread)
    assert lesson.loss == pytest.approx(6 / 10 - 1 / 12)
    assert lesson.pupil_losses.tolist() == [0, 0]


def test_a_lesson_can_be_sent_to_another_process():
    lesson = t.teach(t.Classroom([COIN, OTHER]), 0.5, size=4)
    assert pickle.loads(pickle.dumps(lesson)).regret == lesson.regret


def test_probing_is_bayes_rule():
    room = t.Classroom([COIN, OTHER], [1, 3])
    probed = room.probed([1, 1, 0, 1])
    joint = np.array([0.25 * 0.1**3 * 0.9, 0.75 * 0.75**3 * 0.25])
    assert probed.weights == pytest.approx(joint / joint.sum())
    assert (probed.learners, probed.goal) == ((COIN, OTHER), "mean")
    assert room.probed([]).weights == pytest.approx([0.25, 0.75])


def test_guesses_are_refused_where_weights_do_not_count():
    with pytest.raises(ValueError, match="weights, which the goal 'worst' ignores"):
        t.Classroom([COIN, OTHER], goal="worst").probed([1])


def test_probing_weighs_each_guess_by_its_predictive_probability(kind, make_class):
    # By Bayes' rule, p(x) = p(x | target) p(target) / p(target | x), whatever the target.
    room, case, losses = make_class(kind, "mean")
    evidence = sum(losses(case.rows([row])) - losses(case.rows([])) for row in range(3))
    joint = WEIGHTS * np.exp(evidence)
    assert room.probed(case.rows(range(3))).weights == pytest.approx(joint / joint.sum())


def test_probing_tells_candidates_apart_by_their_noise():
    room = t.Classroom([t.NormalMean(0, 1, 1), t.NormalMean(1, 2, 7)])
    joint = stats.norm.pdf(2, [0, 1], np.sqrt([2, 9]))
    assert room.probed([2]).weights == pytest.approx(joint / joint.sum())


def test_a_weight_that_has_underflowed_can_come_back():
    room = t.Classroom([t.BetaBernoulli(1, 9), t.BetaBernoulli(9, 1)]).probed([1] * 1000)
    assert room.weights.tolist() == [0, 1]
    assert room.probed([0] * 1000).weights == pytest.approx([0.5, 0.5])


def test_guesses_that_no_candidate_could_make_are_refused():
    with pytest.raises(ValueError, match=r"guesses\[1\] is 2"):
        t.Classroom([COIN, OTHER]).probed([1, 2])
    room = t.Classroom([t.Threshold(0, 1), t.Threshold(0, 2)])
    assert room.probed(([1.5], [-1])).weights.tolist() == [0, 1]
    with pytest.raises(ValueError, match="No candidate could have made"):
        room.probed(([3], [-1]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "The class is empty"),
        ((COIN,), "must be a list of learners"),
        (([COIN, 3],), r"learners\[1\] must be a built-in learner.* not int"),
        (([t.Classroom([COIN])],), "itself a class"),
        (([COIN, t.GammaPoisson(1, 1)],), r"BetaBernoulli and learners\[1\] is GammaPoisson"),
        (([t.DirichletCategorical([1] * k) for k in (2, 3)],), "number of categories: 2 and 3"),
        (([t.NormalMean([0] * d, 1, 1) for d in (2, 3)],), "the shape of an example"),
        (([t.NormalMean(0, 1, 1), t.NormalMean(0, 1, 1, (0, 1))],), "differ in bounds"),
        (([t.BayesianRegression([0], 1, 1, r, 1) for r in (1, 2)],), "differ in max_norm"),
        (([COIN, OTHER], [1]), "a number for each learner: 2, not 1"),
        (([COIN, OTHER], [1, -1]), r"weights\[1\] is -1"),
        (([COIN, OTHER], [1, np.nan]), "be finite"),
        (([COIN, OTHER], [0, 0]), "all 0"),
        (([COIN, OTHER], "worst"), "weights must be a list of numbers"),
        (([COIN, OTHER], None, "best"), "goal must be 'mean' or 'worst'"),
    ],
)
def test_a_faulty_class_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        t.Classroom(*arguments)

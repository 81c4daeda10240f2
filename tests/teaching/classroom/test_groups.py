from itertools import product

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t
from tutelage.teaching import class_lessons

ONES, ZEROS = np.indices((30, 30)).reshape(2, -1, 1)


def beta_class(seed, pupils, goal):
    """The class, and every pupil's impedance under every lesson, at a cost of 0.2."""
    a, b, weights = np.random.default_rng(seed).uniform(0.5, 9, (3, pupils))
    scores = 0.2 * (ONES + ZEROS) - stats.beta.logpdf(0.4, a + ONES, b + ZEROS)
    return t.Classroom(map(t.BetaBernoulli, a, b), weights, goal), scores


def best_of_all_splits(room, scores, groups, combine):
    def value(labels):
        each = np.empty(len(labels))
        for members in (labels == label for label in set(labels)):
            lesson = combine(scores[:, members], room.weights[members]).argmin()
            each[members] = scores[lesson, members]
        return combine(each, room.weights)

    return min(
        value(np.array((0, *rest))) for rest in product(range(groups), repeat=len(scores.T) - 1)
    )


@pytest.mark.parametrize("groups", [1, 2, 3, 5])
def test_a_small_class_equals_brute_force(goal, combine, groups):
    room, scores = beta_class(0, 4, goal)
    result = t.teach_in_groups(room, 0.4, groups, cost=0.2)
    assert result.impedance == pytest.approx(best_of_all_splits(room, scores, groups, combine))
    assert (result.optimal, result.lower_bound) == (True, result.impedance)
    assert len(result.lessons) <= groups


def test_the_search_alone_finds_the_best_split(combine, goal, monkeypatch):
    monkeypatch.setattr(class_lessons, "_FEW_PUPILS", 0)
    room, scores = beta_class(1, 7, goal)
    result = t.teach_in_groups(room, 0.4, 2, cost=0.2)
    assert result.impedance == pytest.approx(best_of_all_splits(room, scores, 2, combine))
    assert result.lower_bound == pytest.approx(combine(scores.min(axis=0), room.weights))


def test_the_figures_are_those_of_each_pupils_own_group(goal, combine):
    room, _ = beta_class(2, 40, goal)
    result = t.teach_in_groups(room, 0.4, 3, size=6)
    ones = np.array([lesson.examples.sum() for lesson in result.lessons])[result.groups]
    a, b = np.array([(pupil.a, pupil.b) for pupil in room.learners]).T
    losses = -stats.beta.logpdf(0.4, a + ones, b + 6 - ones)
    assert result.pupil_losses == pytest.approx(losses)
    assert result.impedance == pytest.approx(combine(losses, room.weights))
    assert result.impedance < t.teach(room, 0.4, size=6).impedance
    assert list(dict.fromkeys(result.groups)) == list(range(len(result.lessons)))
    assert result.size == pytest.approx(6)


def test_clusters_are_found_in_any_kind_of_class(goal):
    centres = np.repeat([[-5, 0], [5, 0], [0, 8]], 12, axis=0)
    means = centres + np.random.default_rng(0).normal(0, 0.3, centres.shape)
    room = t.Classroom([t.NormalMean(mean, 1, 1) for mean in means], goal=goal)
    assert t.teach_in_groups(room, [0, 0], 3, size=2).groups.tolist() == sorted([0, 1, 2] * 12)


def test_equal_pupils_stay_together_and_one_of_no_weight_joins_its_like():
    pairs = [(1, 9), (9, 1), (1, 9), (8, 1)]
    room = t.Classroom([t.BetaBernoulli(*pair) for pair in pairs], [1, 1, 1, 0])
    assert t.teach_in_groups(room, 0.5, 4, size=5).groups.tolist() == [0, 1, 0, 1]


def test_groups_can_succeed_with_a_pool_that_is_too_small_for_the_class():
    pupils = [t.BetaBernoulli(1, 12), t.BetaBernoulli(12, 1)]
    room, options = t.Classroom(pupils, goal="worst"), {"within": 0.2, "pool": [0, 1] * 12}
    with pytest.raises(ValueError, match="No rows of the pool"):
        t.teach_in_groups(room, 0.5, 1, **options)
    result = t.teach_in_groups(room, 0.5, 2, **options)
    assert (result.size, result.optimal) == (t.teach(pupils[0], 0.5, **options).size, True)


def test_with_no_time_every_pupil_still_has_a_lesson():
    result = t.teach_in_groups(beta_class(3, 20, "mean")[0], 0.4, 3, size=4, time_limit=0)
    assert {result.lessons[group].size for group in result.groups} == {4}
    assert "time limit" in result.note


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (0, {"size": 2}, "at least 1"),
        (1.5, {"size": 2}, "groups must be whole"),
        (2, {}, "no best lesson"),
        (2, {"pool": [0, 1], "loss": len}, "Leave out loss"),
    ],
)
def test_faulty_options_are_refused(groups, options, message):
    with pytest.raises(ValueError, match=message):
        t.teach_in_groups(beta_class(0, 2, "mean")[0], 0.4, groups, **options)


def test_one_learner_is_refused():
    with pytest.raises(ValueError, match="must be a Classroom"):
        t.teach_in_groups(t.BetaBernoulli(1, 1), 0.4, 2, size=2)

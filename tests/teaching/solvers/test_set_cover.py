from itertools import combinations

import numpy as np
import pytest

from tutelage import teaching as t


@pytest.mark.parametrize("seed", range(6))
def test_items_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    table = np.unique(rng.random((300, 12)) < rng.uniform(0.3, 0.5), axis=0)
    learner, target = t.ConceptClass(table), len(table) // 2
    agrees = table == table[target]
    least = np.log(
        [
            min(agrees[:, list(items)].all(axis=1).sum() for items in combinations(range(12), k))
            for k in range(13)
        ]
    )
    assert t.teaching_dimension(table, target) == np.argmin(least)
    for k in (1, 2, 3, 4, 5, 12, 15):
        lesson = t.teach(learner, target, size=k)
        assert (lesson.size, lesson.optimal) == (k, True)
        assert lesson.loss == pytest.approx(least[min(k, 12)])
    for cost in (0.001, 0.5, 0.75, 0.9):
        best = min(least + cost * np.arange(13))
        assert t.teach(learner, target, cost=cost).impedance == pytest.approx(best)


def test_the_dimension_of_a_class_is_that_of_its_hardest_concept():
    table = np.unique(np.random.default_rng(0).integers(3, size=(60, 6)), axis=0)
    subsets = [list(items) for k in range(7) for items in combinations(range(6), k)]
    each = [
        next(len(s) for s in subsets if (table[:, s] == concept[s]).all(axis=1).sum() == 1)
        for concept in table
    ]
    assert t.teaching_dimension(table) == max(each)
    assert t.teaching_dimension([[0, 1]]) == 0


def test_a_cover_cut_short_is_whole_but_not_proved():
    table = np.random.default_rng(0).integers(2, size=(1000, 100))
    lesson = t.teach(t.ConceptClass(table), 0, cost=1e-4, time_limit=0)
    assert (table[:, lesson.examples[0]] == table[0, lesson.examples[0]]).all(axis=1).sum() == 1
    assert not lesson.optimal
    assert lesson.lower_bound < lesson.impedance
    assert "time limit" in lesson.note

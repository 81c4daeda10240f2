from itertools import combinations

import numpy as np
import pytest

from tutelage.teaching.solvers.pool import Search


class SubsetSum:
    """Rows whose sum should be near a goal, with estimates that may be noisy."""

    def __init__(self, values, goal, cost=0.0, noise=0.0):
        self.values, self.goal, self.cost, self.noise = np.asarray(values), goal, cost, noise
        self.rng = np.random.default_rng(0)
        self.sweeps = 0

    def objective(self, chosen):
        return abs(self.values[list(chosen)].sum() - self.goal) + self.cost * len(chosen)

    def after_adding(self, chosen):
        self.sweeps += 1
        misses = abs(self.values[list(chosen)].sum() + self.values - self.goal)
        return misses + self.noise * self.rng.normal(size=len(self.values))


def test_swaps_undo_a_greedy_mistake():
    scorer = SubsetSum([9.0, 6.0, 4.0, 3.0], goal=10)
    assert Search(scorer, max_rounds=0).choose(2) == [0, 3]
    assert sorted(Search(scorer).choose(2)) == [1, 2]


def test_misleading_estimates_never_make_a_swap_worse():
    scorer = SubsetSum(np.random.default_rng(1).normal(size=30), goal=2, noise=100)
    start = list(min(combinations(range(30), 2), key=scorer.objective))
    assert Search(scorer, shortlist=3).improve(start) == start


def test_a_free_size_stops_where_rows_no_longer_pay():
    scorer = SubsetSum(np.ones(50), goal=3, cost=0.1)
    assert Search(scorer).choose(50, or_fewer=True) == [0, 1, 2]


def test_a_free_size_finds_rows_that_pay_only_together():
    scorer = SubsetSum([5.0, -4.0], goal=1, cost=0.1)
    assert sorted(Search(scorer).choose(2, or_fewer=True)) == [0, 1]


@pytest.mark.parametrize("deadline", [np.inf, 0.0])
@pytest.mark.parametrize("size", [0, 1, 5, 8])
def test_tied_rows_are_chosen_once_each_even_when_time_is_up(size, deadline):
    assert Search(SubsetSum(np.ones(8), goal=3), deadline=deadline).choose(size) == [*range(size)]


def test_teaching_order_puts_the_most_helpful_row_first():
    scorer = SubsetSum([1.0, 10.0, 3.0, 6.0], goal=10)
    assert Search(scorer).in_teaching_order([0, 2, 3]) == [3, 2, 0]


def test_the_pool_is_swept_once_a_row_and_round():
    scorer = SubsetSum(np.random.default_rng(2).normal(size=1000), goal=40)
    Search(scorer, max_rounds=2).choose(20)
    assert scorer.sweeps <= 20 * 3

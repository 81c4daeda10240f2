"""Splitting pupils into groups that each have a lesson.

As in k-means, each pupil goes to the lesson that suits it best, and each group's lesson is then
solved again. Single pupils move while that helps. A small class has every split tried.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Protocol

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.problem import Problem, beats
from tutelage.teaching.solvers.goal import Goal

Group = frozenset[int]
Split = tuple[Group, ...]

# Up to this many pupils, every split is tried, which takes a lesson for each subset of them.
_FEW_PUPILS = 8
# The own lessons of up to this many pupils start the search.
_SEEDS = 32
_STARTS = 4
_ROUNDS = 30
# Of the moves of one pupil to another group, this many of the most promising are tried.
_MOVES = 8


@dataclass(frozen=True)
class GroupScore:
    """A group's goal under its best lesson found, and a lower bound on that."""

    value: float
    bound: float


class GroupTeacher(Protocol):
    """Both methods remember their answers."""

    def score(self, group: Group) -> GroupScore: ...

    def suitability(self, group: Group) -> Array:
        """What every pupil of the class would score under this group's lesson: lower is better."""
        ...


def best_split(
    problem: Problem, teacher: GroupTeacher, goal: Goal, most: int
) -> tuple[Split, float]:
    """Up to `most` groups, and a lower bound on the goal of any such split."""
    search, pupils = _Search(problem, teacher, goal, most), len(goal.weights)
    everyone = frozenset(range(pupils))
    best: Split = (everyone,)
    if most == 1 or pupils == 1:
        return best, teacher.score(everyone).bound
    seeds = search.seeds()
    for start in search.starts(seeds):
        if search.is_better(rival := search.improve(start), best):
            best = rival
    bound = search.total(seeds, "bound") if len(seeds) == pupils else -math.inf
    # Without proofs for the groups there is none for the split, and their lessons are slow too.
    scores = [teacher.score(group) for group in (everyone, *best)]
    provable = not any(beats(score.bound, score.value) for score in scores)
    if pupils <= _FEW_PUPILS and provable and beats(bound, search.total(best)):
        return search.try_all(best, bound)
    return best, bound


@dataclass(frozen=True)
class _Search:
    problem: Problem
    teacher: GroupTeacher
    goal: Goal
    most: int

    def total(self, split: Split, figure: str = "value") -> float:
        values, shares = self._figures(split, figure)
        return float(Goal(shares, self.goal.worst).combine(values))

    def is_better(self, split: Split, other: Split) -> bool:
        """Splits that tie, as those with the same worst group do, are ranked by their means."""
        new, old = self.total(split), self.total(other)
        if beats(new, old) or beats(old, new):
            return new < old
        return beats(np.dot(*self._figures(split)), np.dot(*self._figures(other)))

    def seeds(self) -> Split:
        """Groups of one: the pupils whom one lesson for all suits least, and others at random."""
        pupils = len(self.goal.weights)
        order = np.argsort(-self.teacher.suitability(frozenset(range(pupils))), kind="stable")
        order[_SEEDS // 4 :] = self.problem.rng().permutation(order[_SEEDS // 4 :])
        seeds: list[Group] = []
        for pupil in order[: max(_SEEDS, self.most)]:
            if seeds and self.problem.out_of_time:
                break
            seeds.append(frozenset([int(pupil)]))
            self.teacher.score(seeds[-1])
        return tuple(seeds)

    def starts(self, seeds: Split) -> Iterator[Split]:
        """From a random seed's lesson, add the one that helps the class most, and so on."""
        table = np.array([self.teacher.suitability(seed) for seed in seeds])
        for first in self.problem.rng().permutation(len(seeds))[:_STARTS]:
            chosen, scores = [first], table[first]
            for _ in range(min(self.most, len(seeds)) - 1):
                rivals = np.minimum(table, scores)
                ranked = np.lexsort([rivals @ self.goal.weights, self.goal.combine(rivals)])
                chosen.append(next(seed for seed in ranked if seed not in chosen))
                scores = rivals[chosen[-1]]
            yield _groups(table[chosen].argmin(axis=0))
            if self.problem.out_of_time:
                return

    def improve(self, split: Split) -> Split:
        for _ in range(_ROUNDS):
            rivals = (rival for rival in self._changes(split) if self.is_better(rival, split))
            if (better := next(rivals, None)) is None:
                break
            split = better
        return split

    def try_all(self, best: Split, bound: float) -> tuple[Split, float]:
        """The best of all splits and its bound or, if time runs out, those that were given."""
        everyone = frozenset(range(len(self.goal.weights)))
        for group in _subsets(everyone):
            if self.problem.out_of_time:
                return best, bound
            self.teacher.score(group)

        @cache
        def least(pupils: Group, most: int, figure: str) -> Split:
            if most == 1:
                return (pupils,)
            firsts = (g for g in _subsets(pupils) if min(pupils) in g and g != pupils)
            splits = ((first, *least(pupils - first, most - 1, figure)) for first in firsts)
            return min([(pupils,), *splits], key=lambda split: self.total(split, figure))

        rival = least(everyone, self.most, "value")
        bound = self.total(least(everyone, self.most, "bound"), "bound")
        return rival if self.is_better(rival, best) else best, bound

    def _figures(self, split: Split, figure: str = "value") -> tuple[Array, Array]:
        """Each group's figure, and its share of the weight."""
        values = [getattr(self.teacher.score(group), figure) for group in split]
        return np.array(values), np.array([self.goal.weights[list(g)].sum() for g in split])

    def _changes(self, split: Split) -> Iterator[Split]:
        """Every pupil moved to its best lesson; then one pupil moved, or given a group alone."""
        if self.problem.out_of_time:
            return
        table = np.array([self.teacher.suitability(group) for group in split])
        yield _groups(table.argmin(axis=0))
        labels, pupils = np.empty(table.shape[1], np.intp), np.arange(table.shape[1])
        for label, group in enumerate(split):
            labels[list(group)] = label
        now = table[labels, pupils]
        table[labels, pupils] = np.inf
        # The worst pupils hold their groups back. For a mean, try those with the least to lose.
        losses = -now if self.goal.worst else table.min(axis=0) - now
        for pupil in np.argsort(losses, kind="stable")[:_MOVES]:
            if self.problem.out_of_time:
                return
            other = len(split) if len(split) < self.most else table[:, pupil].argmin()
            yield _groups(np.where(pupils == pupil, other, labels))


def _groups(labels: Array) -> Split:
    return tuple(frozenset(np.flatnonzero(labels == k).tolist()) for k in np.unique(labels))


def _subsets(pupils: Group) -> Iterator[Group]:
    for size in range(1, len(pupils) + 1):
        yield from map(frozenset, combinations(sorted(pupils), size))

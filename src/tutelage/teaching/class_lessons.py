"""Teaching a class: one lesson for all, or a split into groups that each have one.

As in k-means, each pupil goes to the lesson that suits it best, and each group's lesson is then
solved again. Single pupils move while that helps. A small class has every split tried.
"""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tutelage.teaching import solvers
from tutelage.teaching.arrays import Array, count
from tutelage.teaching.learners.classroom import Classroom, distinct
from tutelage.teaching.problem import Lesson, Problem, SolverResult, beats, has_solver
from tutelage.teaching.solvers.numerics import Goal
from tutelage.teaching.solvers.within import required_loss

OwnLessons = tuple[Lesson | None, ...]
# Under `within`, a lesson that is not enough for a pupil counts as longer than any that is.
_NOT_ENOUGH = 1e9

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


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassLesson(Lesson):
    """A `Lesson` for a `Classroom`. `posterior.learners` holds each pupil's posterior.

    The pupils' own lessons are found when first read, within a fresh `time_limit` for them all.

    Attributes
    ----------
    pupil_losses : ndarray of shape (pupils,)
        Each pupil's loss. `loss` is their weighted mean, or the largest.
    own_lessons : tuple of Lesson
        The lesson for each pupil alone, under the same options; None for a pupil who has none.
    regrets : ndarray of shape (pupils,)
        How far each pupil's impedance is above that of its own lesson. Under `within`, it is how
        many more examples the pupil sees.
    regret : float
        The same for the class: how far its goal is above that of a lesson for each pupil. It is
        NaN if a pupil who counts has no lesson.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, Classroom, teach
    >>> lesson = teach(Classroom([BetaBernoulli(1, 9), BetaBernoulli(6, 2)]), 0.5, size=10)
    >>> lesson.pupil_losses.round(3), lesson.regrets.round(3)
    (array([-0.297, -0.125]), array([0.963, 1.081]))
    >>> lesson.own_lessons[0].posterior
    BetaBernoulli(a=10.0, b=10.0)
    """

    pupil_losses: Array = field(repr=False)
    _find_own: Callable[[], OwnLessons] = field(repr=False)
    _by_size: bool = field(repr=False)

    @cached_property
    def own_lessons(self) -> OwnLessons:
        return self._find_own()

    @property
    def regrets(self) -> Array:
        shared, own = self._shared_and_own()
        return np.asarray(shared - own)

    @property
    def regret(self) -> float:
        present = self.posterior.weights > 0
        goal = Goal(self.posterior.weights[present], self.posterior.worst)
        shared, own = (goal.combine(scores[present]) for scores in self._shared_and_own())
        return float(shared - own)

    def _shared_and_own(self) -> tuple[Array, Array]:
        figure = "size" if self._by_size else "impedance"
        own = np.array([getattr(lesson, figure, np.nan) for lesson in self.own_lessons], float)
        if self._by_size:
            return np.full(len(own), self.size), own
        # A pupil alone could be shown this lesson, if the search for its own found a worse one.
        shared = self.pupil_losses + self.effort
        return shared, np.minimum(own, shared)


def class_lesson(problem: Problem, solution: SolverResult) -> ClassLesson:
    """Show the examples to the class, and record what happens to each pupil."""
    lesson = problem.replay(solution)
    return ClassLesson(
        **{part.name: getattr(lesson, part.name) for part in fields(lesson) if part.init},
        pupil_losses=pupil_losses(problem, lesson.posterior),
        _find_own=partial(_own_lessons, problem),
        _by_size=problem.within is not None,
    )


@np.errstate(all="ignore")
def pupil_losses(problem: Problem, posterior: Classroom) -> Array:
    places = range(len(posterior.learners))
    return np.array([problem.loss_of(_alone(problem, posterior, place)) for place in places])


def _alone(problem: Problem, room: Classroom, place: int) -> object:
    """One pupil; as a class of one, if a user's loss expects a class."""
    return room.learners[place] if problem.loss is None else room.subset([place])


def _own_lessons(problem: Problem) -> OwnLessons:
    room, deadline = problem.learner, time.monotonic() + problem.time_limit
    firsts, which = distinct(room.learners)
    problems = (
        replace(problem, learner=_alone(problem, room, p), deadline=deadline) for p in firsts
    )
    lessons = [_lesson_if_any(own) for own in problems]
    return tuple(lessons[place] for place in which)


def _lesson_if_any(problem: Problem) -> Lesson | None:
    """A pupil of no weight may have ruled the target out, and a pool may be too small for one."""
    try:
        if has_solver(problem.learner) and problem.loss is None:
            problem.learner.check_possible(problem.target)
        return problem.replay(solvers.solve(problem))
    except ValueError:
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupLessons:
    """A class split into groups, with a lesson for each.

    A pupil's impedance is its loss plus the effort of its own group's lesson.

    Attributes
    ----------
    groups : ndarray of shape (pupils,)
        Each pupil's group: a position in `lessons`. Groups are in the order of their first pupils.
    lessons : tuple of ClassLesson
        Each group's lesson. Its pupils are in the order that they have in the class.
    pupil_losses : ndarray of shape (pupils,)
    impedance : float
        The weighted mean of the pupils' impedances, or the largest, as the class's goal says.
    size : float
        The same for the number of examples that a pupil sees. `within` makes this least.
    lower_bound : float or None
        No split into as many groups has a lower impedance. None if no bound is known.
    optimal : bool
        True only when both the split and the lessons are proved best.
    note : str
        A caution, such as that the time limit was reached; empty if there is none.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, Classroom, teach_in_groups
    >>> room = Classroom([BetaBernoulli(1, 9), BetaBernoulli(9, 1), BetaBernoulli(2, 9)])
    >>> result = teach_in_groups(room, 0.5, 2, size=8)
    >>> result.groups, result.lessons[1].examples
    (array([0, 1, 0]), array([0, 0, 0, 0, 0, 0, 0, 0]))
    """

    groups: Array
    lessons: tuple[ClassLesson, ...] = field(repr=False)
    pupil_losses: Array = field(repr=False)
    impedance: float
    size: float
    lower_bound: float | None
    optimal: bool
    note: str = ""


@np.errstate(all="ignore")
def best_groups(problem: Problem, most: int) -> GroupLessons:
    teacher = _Teacher(problem)
    split, bound = _best_split(teacher, most)
    solutions, labels = [teacher.solution(group) for group in split], teacher.labels(split)
    order = labels[np.sort(np.unique(labels, return_index=True)[1])]
    groups, losses, lessons = np.argsort(order)[labels], np.empty(len(labels)), []
    for label in order:
        members = np.flatnonzero(labels == label)
        own = replace(problem, learner=problem.learner.subset(members))
        lessons.append(class_lesson(own, solutions[label]))
        losses[members] = lessons[-1].pupil_losses
    goal = Goal(np.bincount(groups, problem.learner.weights), teacher.goal.worst)
    impedance, size = map(float, goal.combine(np.array([[x.impedance, x.size] for x in lessons]).T))
    optimal = not beats(bound, impedance if problem.within is None else size)
    known = problem.within is None and bound > -math.inf
    late = problem.out_of_time and not optimal
    return GroupLessons(
        groups=groups,
        lessons=tuple(lessons),
        pupil_losses=losses,
        impedance=impedance,
        size=size,
        lower_bound=impedance if optimal else bound if known else None,
        optimal=optimal,
        note="The time limit was reached: these are the best groups found by then." if late else "",
    )


class GroupScore(NamedTuple):
    """A group's goal under its best lesson found, and a lower bound on that."""

    value: float
    bound: float


class _Teacher:
    """Solves each group once. A group holds the numbers of sets of equal pupils."""

    def __init__(self, problem: Problem) -> None:
        room: Classroom = problem.learner
        self.problem, self.present = problem, np.flatnonzero(room.weights)
        firsts, self.sets = distinct([room.learners[place] for place in self.present])
        self.goal = Goal(np.bincount(self.sets, room.weights[self.present]), room.worst)
        self.distinct = room.subset(self.present[firsts])
        self.score, self.suitability = cache(self._score), cache(self._suitability)
        self._attempt = cache(self._solve)

    def solution(self, group: Group) -> SolverResult:
        if isinstance(found := self._attempt(group), ValueError):
            raise found
        return found

    def labels(self, split: Split) -> Array:
        """Each pupil's place in the split. One of no weight joins the lesson that suits it best."""
        room = self.problem.learner
        labels = np.zeros(len(room.learners), np.intp)
        if len(absent := np.flatnonzero(room.weights == 0)):
            table = [self._scores_of(room.subset(absent), self.solution(group)) for group in split]
            labels[absent] = np.argmin(table, axis=0)
        for label, group in enumerate(split):
            labels[self._members(group)] = label
        return labels

    def _members(self, group: Group) -> Array:
        return self.present[np.isin(self.sets, list(group))]

    def _problem(self, group: Group) -> Problem:
        return replace(self.problem, learner=self.problem.learner.subset(self._members(group)))

    def _solve(self, group: Group) -> SolverResult | ValueError:
        """A pool may hold enough for some groups and not for others, so an error is kept."""
        try:
            return solvers.solve(self._problem(group))
        except ValueError as error:
            return error

    def _score(self, group: Group) -> GroupScore:
        if isinstance(found := self._attempt(group), ValueError):
            return GroupScore(math.inf, -math.inf)
        if self.problem.within is not None:
            return GroupScore(count(found.examples), count(found.examples) if found.proved else 0)
        value = self._problem(group).impedance_of(found.examples, found.indices)
        return GroupScore(value, value if found.proved else found.bound)

    def _suitability(self, group: Group) -> Array:
        """What every pupil of the class would score under this group's lesson: lower is better."""
        if isinstance(found := self._attempt(group), ValueError):
            return np.full(len(self.goal.weights), np.inf)
        return self._scores_of(self.distinct, found)

    def _scores_of(self, room: Classroom, found: SolverResult) -> Array:
        problem, examples = replace(self.problem, learner=room), found.examples
        losses = pupil_losses(problem, problem.posterior(examples))
        if problem.within is None:
            return losses + problem.effort_of(examples, found.indices)
        return np.where(losses <= required_loss(problem), count(examples), _NOT_ENOUGH + losses)


def _best_split(teacher: _Teacher, most: int) -> tuple[Split, float]:
    """Up to `most` groups, and a lower bound on the goal of any such split."""
    search, pupils = _Search(teacher, most), len(teacher.goal.weights)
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


class _Search:
    def __init__(self, teacher: _Teacher, most: int) -> None:
        self.teacher, self.most = teacher, most
        self.problem, self.goal = teacher.problem, teacher.goal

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

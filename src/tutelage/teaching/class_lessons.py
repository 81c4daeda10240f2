"""The results of teaching a class: one lesson for all, or one for each group."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial

import numpy as np

from tutelage.teaching.arrays import Array, count
from tutelage.teaching.learners.classroom import Classroom, distinct
from tutelage.teaching.lesson import Lesson
from tutelage.teaching.problem import Problem, SolverResult, beats, has_solver
from tutelage.teaching.solvers import dispatch
from tutelage.teaching.solvers.goal import Goal
from tutelage.teaching.solvers.partitions import Group, GroupScore, Split, best_split
from tutelage.teaching.solvers.within import required_loss

OwnLessons = tuple[Lesson | None, ...]
# Under `within`, a lesson that is not enough for a pupil counts as longer than any that is.
_NOT_ENOUGH = 1e9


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
        return problem.replay(dispatch.solve(problem))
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
    split, bound = best_split(problem, teacher, teacher.goal, most)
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
            return dispatch.solve(self._problem(group))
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
        if isinstance(found := self._attempt(group), ValueError):
            return np.full(len(self.goal.weights), np.inf)
        return self._scores_of(self.distinct, found)

    def _scores_of(self, room: Classroom, found: SolverResult) -> Array:
        problem, examples = replace(self.problem, learner=room), found.examples
        losses = pupil_losses(problem, problem.posterior(examples))
        if problem.within is None:
            return losses + problem.effort_of(examples, found.indices)
        return np.where(losses <= required_loss(problem), count(examples), _NOT_ENOUGH + losses)

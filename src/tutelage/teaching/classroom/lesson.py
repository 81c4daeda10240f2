"""The result of teaching a class, pupil by pupil."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial

import numpy as np

from tutelage.teaching.arrays import Array
from tutelage.teaching.classroom import membership
from tutelage.teaching.classroom.room import Classroom
from tutelage.teaching.lesson import Lesson
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import dispatch
from tutelage.teaching.solvers.goal import Goal

OwnLessons = tuple[Lesson | None, ...]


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


def replay(problem: Problem, method: str, solution: SolverResult) -> ClassLesson:
    """Show the examples to the class, and record what happens to each pupil."""
    lesson = problem.replay(solution)
    return ClassLesson(
        **{part.name: getattr(lesson, part.name) for part in fields(lesson) if part.init},
        pupil_losses=pupil_losses(problem, lesson.posterior),
        _find_own=partial(_own_lessons, problem, method),
        _by_size=problem.within is not None,
    )


@np.errstate(all="ignore")
def pupil_losses(problem: Problem, posterior: Classroom) -> Array:
    places = range(len(posterior.learners))
    return np.array([problem.loss_of(_alone(problem, posterior, place)) for place in places])


def _alone(problem: Problem, room: Classroom, place: int) -> object:
    """One pupil; as a class of one, if a user's loss expects a class."""
    return room.learners[place] if problem.loss is None else room.subset([place])


def _own_lessons(problem: Problem, method: str) -> OwnLessons:
    room, deadline = problem.learner, time.monotonic() + problem.time_limit
    firsts, which = membership.distinct(room.learners)
    problems = (
        replace(problem, learner=_alone(problem, room, p), deadline=deadline) for p in firsts
    )
    lessons = [_lesson_if_any(own, method) for own in problems]
    return tuple(lessons[place] for place in which)


def _lesson_if_any(problem: Problem, method: str) -> Lesson | None:
    """A pupil of no weight may have ruled the target out, and a pool may be too small for one."""
    try:
        if problem.loss is None:
            problem.learner.check_possible(problem.target)
        return dispatch.best_lesson(problem, method)
    except ValueError:
        return None

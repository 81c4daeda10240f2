"""Finding a lesson, scoring any examples, and scoring random ones."""

from collections.abc import Callable
from inspect import signature
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tutelage._words import suggestion
from tutelage.teaching import arguments, checks, solvers
from tutelage.teaching.arrays import Array, count
from tutelage.teaching.class_lessons import GroupLessons, best_groups, class_lesson
from tutelage.teaching.learners.base import Learner
from tutelage.teaching.learners.classroom import Classroom
from tutelage.teaching.problem import CONFIDENCE, Lesson, Problem, has_solver

Seed = int | np.random.Generator | None

TIME_LIMIT = 60.0


def teach(
    learner: Learner,
    target: Any,
    *,
    cost: ArrayLike | None = None,
    size: int | None = None,
    effort: Callable[..., float] | None = None,
    loss: Callable[[Any], float] | None = None,
    within: float | None = None,
    confidence: float = CONFIDENCE,
    word_cost: float | None = None,
    words: int | None = None,
    pool: Any = None,
    repeats: bool = False,
    method: Literal["auto", "two_step"] = "auto",
    time_limit: float | None = TIME_LIMIT,
    random_state: Seed = 0,
) -> Lesson:
    """The examples with the least impedance: −log p(target | examples) + effort.

    Parameters
    ----------
    learner : Learner
        The prior and the likelihood, or a `Classroom` of them. It is not changed.
    target
        What the learner should come to believe, in the form that its class describes.
    cost : float, or array of shape (pool,)
        The effort of each example.
    size : int
        Exactly this many examples.
    effort : Separation or function
        Further effort. A function takes the number of examples and the sum of their statistics,
        `(n, s)`, and must allow a fractional n. With a pool it may take the examples instead.
    loss : function of the posterior
        With a pool, it replaces −log p(target | examples), and the target may be None.
    within, confidence : float
        Find the fewest examples that put `confidence` of the posterior within `within` of the
        target, in every category if there are several. The loss is then −log of that mass.
    word_cost, words : float, int
        For `NaiveBayes`: the effort of each word, or exactly this many words in all.
    pool : examples
        Choose among these. Unless the learner is exchangeable, choose their order too.
    repeats : bool
        Whether a row of the pool may be shown more than once.
    method : "auto" or "two_step"
        Solve exactly where that is possible, or relax and round as Zhu (2013) does.
    time_limit : float or None
        Seconds after which a search returns the best that it has found.
    random_state : int, Generator or None
        For the searches, and the solvers that start from random examples.

    Returns
    -------
    Lesson
        For a `Classroom` it is a `ClassLesson`, which has each pupil's figures too.

    Raises
    ------
    ValueError
        If there is no optimum, the target is impossible, or the learner does not take an option.

    Examples
    --------
    >>> from tutelage.teaching import DirichletCategorical, teach
    >>> lesson = teach(DirichletCategorical([6, 3, 1]), [0.1, 0.3, 0.6], cost=0.3)
    >>> lesson.posterior
    DirichletCategorical(alpha=[6. 5. 9.])
    >>> lesson.size, round(lesson.impedance, 4), lesson.optimal
    (10, 2.6457, True)
    """
    problem = arguments.make_problem(**locals())
    arguments.require_optimum(problem)
    solution = solvers.solve(problem)
    return (
        class_lesson(problem, solution)
        if isinstance(learner, Classroom)
        else problem.replay(solution)
    )


def teach_in_groups(classroom: Classroom, target: Any, groups: int, **options: Any) -> GroupLessons:
    """Split a class into groups, and find a lesson for each.

    A pupil's impedance is its loss plus the effort of its own group's lesson. The split makes the
    weighted mean of those least, or the largest, as the class's goal says. One group is the same
    as `teach`, and more are never worse.

    Parameters
    ----------
    classroom : Classroom
    target
        As for `teach`.
    groups : int
        The most groups. There are fewer if more would not help.
    **options
        Those of `teach`, except `loss`. They hold for each lesson, and `time_limit` for the whole.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, Classroom, teach, teach_in_groups
    >>> room = Classroom([BetaBernoulli(1, 9), BetaBernoulli(9, 1), BetaBernoulli(2, 9)])
    >>> round(teach(room, 0.5, size=8).impedance, 3)
    0.425
    >>> round(teach_in_groups(room, 0.5, 2, size=8).impedance, 3)
    -1.206
    """
    if not isinstance(classroom, Classroom):
        raise ValueError("classroom must be a Classroom. For one learner, call teach.")
    known = [name for name, p in signature(teach).parameters.items() if p.kind is p.KEYWORD_ONLY]
    for name in (name for name in options if name not in known):
        raise TypeError(f"{name!r} is not an option. {suggestion(name, known)}")
    if options.get("loss") is not None:
        raise ValueError("Groups are ranked by their pupils' own losses. Leave out loss.")
    if not (most := int(checks.wholes(groups, "groups", 0))):
        raise ValueError("groups must be at least 1.")
    problem = arguments.make_problem(classroom, target, **{"time_limit": TIME_LIMIT, **options})
    arguments.require_optimum(problem)
    return best_groups(problem, most)


def impedance(
    learner: Learner,
    target: Any,
    examples: Any,
    *,
    cost: ArrayLike | None = None,
    effort: Callable[..., float] | None = None,
    loss: Callable[[Any], float] | None = None,
    within: float | None = None,
    word_cost: float | None = None,
) -> float:
    """The loss plus the effort of any examples, in the form that the learner's class describes.

    The options are those of `teach`, with the examples as its pool: `cost` may have a number for
    each, and `effort` may be a function of them.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, impedance
    >>> round(impedance(BetaBernoulli(1, 1), 0.5, [0, 1], cost=0.1), 4)  # 0.2 − log 1.5
    -0.2055
    """
    shown = arguments.standard_examples(learner, examples, "examples")
    options = {"cost": cost, "effort": effort, "loss": loss, "word_cost": word_cost}
    problem = arguments.make_problem(learner, target, within=within, pool=shown, **options)
    arguments.require_supported(problem, scoring=True)
    with np.errstate(all="ignore"):
        return problem.impedance_of(shown, np.arange(count(shown)))


def random_impedances(
    learner: Learner,
    target: Any,
    size: int,
    *,
    draws: int = 1000,
    cost: ArrayLike | None = None,
    effort: Callable[..., float] | None = None,
    loss: Callable[[Any], float] | None = None,
    within: float | None = None,
    word_cost: float | None = None,
    words: int | None = None,
    pool: Any = None,
    repeats: bool = False,
    random_state: Seed = 0,
) -> Array:
    """The impedances of random sets of examples: the baseline that a lesson should beat.

    Each set is a sample of the target, given that it lies within the learner's bounds.

    Parameters
    ----------
    learner, target, cost, effort, loss, within, word_cost, random_state
        As for `teach`.
    size : int
        The number of examples in each set.
    draws : int
        The number of sets.
    words : int
        The number of words in each set, which `NaiveBayes` needs if there is no pool.
    pool : examples
        Draw each set from these rows instead.
    repeats : bool
        Whether those draws are with replacement.

    Returns
    -------
    ndarray of shape (draws,)

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, random_impedances, teach
    >>> learner = BetaBernoulli(2, 8)
    >>> random = random_impedances(learner, 0.5, 10, draws=200)
    >>> bool(teach(learner, 0.5, size=10).impedance < random.mean())
    True
    """
    given = {name: value for name, value in locals().items() if name != "draws"}
    problem = arguments.make_problem(**given)
    arguments.require_supported(problem, scoring=True)
    if pool is None and not has_solver(learner):
        raise ValueError(f"{type(learner).__name__} has no sampler. Give a pool to draw from.")
    draws, rng = int(checks.wholes(draws, "draws", 0, checks.MOST_DRAWS + 1)), problem.rng()
    size, problem = int(checks.wholes(size, "size", 0)), solvers.with_fastest_learner(problem)
    with np.errstate(all="ignore"):
        return np.array([_score_one_draw(problem, size, rng) for _ in range(draws)])


def _score_one_draw(problem: Problem, size: int, rng: np.random.Generator) -> float:
    if problem.pool is not None:
        return problem.impedance_of_rows(rng.choice(count(problem.pool), size, problem.repeats))
    words = {} if problem.words is None else {"words": problem.words}
    return problem.impedance_of(problem.learner.random_examples(problem.target, size, rng, **words))

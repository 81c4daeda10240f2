"""Finding a lesson or scoring examples: from a user's arguments to a `Problem`, and its answer."""

import copy
import inspect
import math
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from tutelage._words import suggestion
from tutelage.teaching import checks, solvers
from tutelage.teaching.arrays import Array, count
from tutelage.teaching.class_lessons import GroupLessons, best_groups, class_lesson
from tutelage.teaching.learners import Learner
from tutelage.teaching.learners.classroom import Classroom
from tutelage.teaching.problem import CONFIDENCE, Lesson, Problem, Separation, has_solver

Seed = int | np.random.Generator | None

TIME_LIMIT = 60.0

_SPELLING = {
    "effort": "an effort function of (n, s)",
    "effort_of_examples": "an effort function of the examples",
    "separation": "Separation",
    "two_step": "method='two_step'",
}
_WITH_A_POOL = frozenset({"effort_of_examples", "separation", "loss"})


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
    problem = _make_problem(**locals())
    _require_optimum(problem)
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
    parameters = inspect.signature(teach).parameters
    known = [name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY]
    for name in (name for name in options if name not in known):
        raise TypeError(f"{name!r} is not an option. {suggestion(name, known)}")
    if options.get("loss") is not None:
        raise ValueError("Groups are ranked by their pupils' own losses. Leave out loss.")
    if not (most := int(checks.wholes(groups, "groups", 0))):
        raise ValueError("groups must be at least 1.")
    problem = _make_problem(classroom, target, **{"time_limit": TIME_LIMIT, **options})
    _require_optimum(problem)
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
    shown = _standard_examples(learner, examples, "examples")
    options = {"cost": cost, "effort": effort, "loss": loss, "word_cost": word_cost}
    problem = _make_problem(learner, target, within=within, pool=shown, **options)
    _require_supported(problem, scoring=True)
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
    problem = _make_problem(**given)
    _require_supported(problem, scoring=True)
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


def _make_problem(
    learner: Any,
    target: Any,
    *,
    cost: Any = None,
    size: Any = None,
    effort: Any = None,
    loss: Any = None,
    within: Any = None,
    confidence: Any = CONFIDENCE,
    word_cost: Any = None,
    words: Any = None,
    pool: Any = None,
    repeats: Any = False,
    method: Any = "auto",
    time_limit: Any = None,
    random_state: Any = 0,
) -> Problem:
    """Check each argument alone. The functions below check them together."""
    _require_learner(learner, needs_density=loss is None)
    if not isinstance(repeats, bool | np.bool_) or (repeats and pool is None):
        raise ValueError("repeats must be True or False, and True needs a pool.")
    if method not in ("auto", "two_step"):
        raise ValueError(f"method must be 'auto' or 'two_step', not {method!r}.")
    for name, function in {"effort": effort, "loss": loss}.items():
        if function is not None and not callable(function):
            raise ValueError(f"{name} must be a function. For a cost per example, give cost.")
    if has_solver(learner) and (loss is None or target is not None):
        target = learner.check_target(target)
    pool = None if pool is None else _standard_examples(learner, pool, "pool")
    costs = _costs(cost, pool)
    seconds = seconds_of(time_limit)
    return Problem(
        learner=learner,
        target=target,
        size=None if size is None else _size(size, pool, bool(repeats)),
        cost=0.0 if costs.ndim else float(costs),
        row_costs=costs if costs.ndim else None,
        effort=effort,
        effort_takes_sums=effort is not None and _takes_sums(effort, pool),
        loss=loss,
        within=None if within is None else checks.positive(within, "within"),
        confidence=checks.fraction(confidence, "confidence"),
        word_cost=float(_not_negative(word_cost, "word_cost", 0)),
        words=None if words is None else _number_of("words", words, "words"),
        pool=pool,
        repeats=bool(repeats),
        method=method,
        time_limit=seconds,
        deadline=time.monotonic() + seconds,
        seed=seed_of(random_state),
    )


def _standard_examples(learner: Any, examples: Any, name: str) -> Any:
    """Examples as one array or a tuple of them."""
    if has_solver(learner):
        return learner.check_examples(examples, name)
    if not isinstance(examples, tuple):
        return _any_rows(examples)
    parts = tuple(map(_any_rows, examples))
    if len({count(part) for part in parts}) != 1:
        raise ValueError(f"The parts of {name} must be equally long.")
    return parts


def _require_learner(learner: Any, *, needs_density: bool) -> None:
    if isinstance(learner, type) or not hasattr(learner, "update"):
        raise ValueError(
            "learner must be an object with the method update, as BetaBernoulli(1, 1) is."
        )
    if has_solver(learner):
        return
    for pupil in learner.learners if isinstance(learner, Classroom) else [learner]:
        if needs_density and not hasattr(pupil, "log_density"):
            raise ValueError(
                f"{type(pupil).__name__} has no method log_density. Add one, or give loss."
            )
    try:
        copy.deepcopy(learner)
    except (TypeError, copy.Error) as error:
        raise ValueError(
            f"Each lesson is tried on a copy of the learner, which cannot be copied: {error}. "
            "Give it a __deepcopy__ method."
        ) from error


def _takes_sums(effort: Any, pool: Any) -> bool:
    """Whether the function takes (n, s), not the examples. If either would do, a pool decides."""

    def accepts(arguments: int) -> bool:
        try:
            inspect.signature(effort).bind(*range(arguments))
        except TypeError:
            return False
        except ValueError:  # a built-in function with no signature
            return True
        return True

    if not (accepts(1) or accepts(2)):
        raise ValueError("effort must be a function of (n, s) or, with a pool, of the examples.")
    return accepts(2) and (pool is None or not accepts(1))


def _any_rows(rows: Any) -> Any:
    if issparse(rows):
        return csr_array(rows)
    try:
        array = np.asarray(rows)
    except ValueError:  # rows of unequal length, such as sentences
        return np.fromiter(rows, dtype=object)
    if not array.ndim:
        raise ValueError(f"Examples must be a list or an array, not {type(rows).__name__}.")
    return array


def _not_negative(value: Any, name: str, ndim: int | None, *, infinite: bool = False) -> Array:
    array = checks.numbers(0.0 if value is None else value, name, ndim, infinite=infinite)
    checks.require(array >= 0, array, name, "not be negative")
    return array


def _costs(cost: Any, pool: Any) -> Array:
    costs = _not_negative(cost, "cost", None)
    if costs.ndim and (pool is None or costs.shape != (count(pool),)):
        raise ValueError("cost must be one number or, with a pool, one number for each row.")
    return costs


def _size(size: Any, pool: Any, repeats: bool) -> int:
    checked = _number_of("examples", size, "size")
    if pool is not None and checked > count(pool) and not (repeats and count(pool)):
        raise ValueError(
            f"size is {checked:,}, but the pool holds only {count(pool):,}. Give a smaller size "
            "or a larger pool, or allow repeats."
        )
    return checked


def _number_of(what: str, value: Any, name: str) -> int:
    checks.require_room(float(checks.numbers(value, name, 0)), what=what)
    return int(checks.wholes(value, name, 0))


def seconds_of(time_limit: Any) -> float:
    limit = math.inf if time_limit is None else time_limit
    return float(_not_negative(limit, "time_limit", 0, infinite=True))


def seed_of(random_state: Any) -> int:
    try:
        return int(np.random.default_rng(random_state).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be a whole number that is not negative, a Generator or None."
        ) from None


def _require_supported(problem: Problem, *, scoring: bool = False) -> None:
    """Refuse an option that the learner does not take. `scoring` given examples allows more."""
    learner, pooled = problem.learner, problem.pool is not None
    name = learner.kind if has_solver(learner) else type(learner).__name__
    if not (pooled or scoring or has_solver(learner)):
        raise ValueError(f"{name} has no solver of its own. Give a pool to choose from.")
    own = learner.options if has_solver(learner) else frozenset()
    taken = _WITH_A_POOL | (own & {"word_cost", "effort", "within"}) if pooled else own
    if scoring:
        taken |= _WITH_A_POOL
    for option in sorted(_options_given(problem) - taken):
        if option in _WITH_A_POOL:
            advice = "Give a pool as well, or leave it out."
        elif option in own:
            advice = "Leave out either that or the pool."
        else:
            offered = "".join(f"{_SPELLING.get(other, other)}, " for other in sorted(own))
            advice = f"It takes cost, size, {offered}and a pool with any effort of the examples."
        where = " with a pool" if pooled else ""
        raise ValueError(f"{name} does not take {_SPELLING.get(option, option)}{where}. {advice}")


def _require_optimum(problem: Problem) -> None:
    """Also refuse options that contradict each other, or under which more is always better."""
    _require_supported(problem)
    if has_solver(problem.learner) and problem.loss is None:
        problem.learner.check_possible(problem.target)
    charged = problem.cost > 0 or problem.effort is not None
    charged |= problem.row_costs is not None and bool(problem.row_costs.all())
    ends_itself = problem.learner.reaches_target if problem.pool is None else not problem.repeats
    limited = problem.size is not None or ends_itself
    if problem.within is not None:
        others = [problem.size is not None, problem.row_costs is not None, problem.loss is not None]
        if charged or any(others) or problem.repeats or problem.method != "auto":
            raise ValueError(
                "within finds the fewest examples by itself. Leave out cost, size, effort, loss, "
                "repeats and method."
            )
    elif problem.confidence != CONFIDENCE:
        raise ValueError("confidence needs within. Give that too, or leave it out.")
    elif not (charged or limited):
        raise ValueError(
            "With no effort and no size there is no best lesson, since more examples cost "
            "nothing. Give a cost above 0, a size or an effort."
        )
    if isinstance(problem.effort, Separation):
        on_offer = math.inf if problem.pool is None else count(problem.pool)
        if (on_offer if problem.size is None else problem.size) < 2:
            raise ValueError("Separation needs at least two examples, to have a gap between them.")


def _options_given(problem: Problem) -> set[str]:
    separation = isinstance(problem.effort, Separation)
    of_examples = problem.effort is not None and not (separation or problem.effort_takes_sums)
    given = {
        "effort": problem.effort_takes_sums,
        "effort_of_examples": of_examples,
        "separation": separation,
        "loss": problem.loss is not None,
        "within": problem.within is not None,
        "word_cost": problem.word_cost > 0,
        "words": problem.words is not None,
        "two_step": problem.method == "two_step",
    }
    return {option for option, is_given in given.items() if is_given}

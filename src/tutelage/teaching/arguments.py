"""From the arguments of `teach` to a `Problem`, or to an error that says what to give."""

import inspect
import math
import time
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, count
from tutelage.teaching.learner import Learner, Teachable
from tutelage.teaching.problem import CONFIDENCE, Problem


def make_problem(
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
    time_limit: Any = None,
    random_state: Any = 0,
) -> Problem:
    """Check each argument alone. `combinations` checks them together."""
    if isinstance(learner, type) or not isinstance(learner, Learner):
        raise ValueError(
            "learner must be an object with the methods update and log_density, such as "
            "BetaBernoulli(1, 1)."
        )
    for name, function in {"effort": effort, "loss": loss}.items():
        if function is not None and not callable(function):
            raise ValueError(f"{name} must be a function. For a cost per example, give cost.")
    if isinstance(learner, Teachable) and (loss is None or target is not None):
        target = learner.check_target(target)
    pool = None if pool is None else standard_examples(learner, pool, "pool")
    costs = _costs(cost, pool)
    limit = math.inf if time_limit is None else time_limit
    seconds = float(_not_negative(limit, "time_limit", 0, infinite=True))
    return Problem(
        learner=learner,
        teachable=isinstance(learner, Teachable),
        target=target,
        size=None if size is None else _size(size, pool),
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
        time_limit=seconds,
        deadline=time.monotonic() + seconds,
        seed=_seed(random_state),
    )


def standard_examples(learner: Any, examples: Any, name: str) -> Any:
    """Examples as one array or a tuple of them."""
    if isinstance(learner, Teachable):
        return learner.check_examples(examples, name)
    if not isinstance(examples, tuple):
        return _any_rows(examples)
    parts = tuple(map(_any_rows, examples))
    if len({count(part) for part in parts}) != 1:
        raise ValueError(f"The parts of {name} must be equally long.")
    return parts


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


def _size(size: Any, pool: Any) -> int:
    checked = _number_of("examples", size, "size")
    if pool is not None and checked > count(pool):
        raise ValueError(
            f"size is {checked:,}, but the pool holds only {count(pool):,}, and no row is shown "
            "twice. Give a smaller size or a larger pool."
        )
    return checked


def _number_of(what: str, value: Any, name: str) -> int:
    capacity.require_room(float(checks.numbers(value, name, 0)), what=what)
    return int(checks.wholes(value, name, 0))


def _seed(random_state: Any) -> int:
    try:
        return int(np.random.default_rng(random_state).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be a whole number that is not negative, a Generator or None."
        ) from None

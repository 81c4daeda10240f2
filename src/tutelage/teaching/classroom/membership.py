"""Which learners may share a class, with what weights, and which of them are equal."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.classroom.pupils import Pupils
from tutelage.teaching.learner import Teachable
from tutelage.teaching.learners.base.conjugate import Conjugate

# `dimensions` has shown these attributes to be equal throughout a class.
_SHARED = ("domain", "region")
_DRAWS = 5


def checked_learners(learners: Any) -> tuple[Teachable, ...]:
    if not isinstance(learners, Iterable):
        raise ValueError("learners must be a list of learners, such as [BetaBernoulli(1, 1)].")
    learners = tuple(learners)
    if not learners:
        raise ValueError("The class is empty. Give at least one learner.")
    first = learners[0]
    for place, pupil in enumerate(learners):
        if isinstance(pupil, Pupils):
            raise ValueError(f"learners[{place}] is itself a class. List its learners instead.")
        if not isinstance(pupil, Teachable):
            raise ValueError(
                f"learners[{place}] must be a built-in learner or an ExponentialFamily, such as "
                f"BetaBernoulli(1, 1), not {type(pupil).__name__}."
            )
        if type(pupil) is not type(first):
            raise ValueError(
                f"A class must be of one kind, but learners[0] is {first.kind} and "
                f"learners[{place}] is {pupil.kind}."
            )
    _require_same_dimensions(learners)
    return tuple(learners)


def log_weights(weights: Any, pupils: int) -> Array:
    if weights is None:
        return np.zeros(pupils)
    checked = checks.numbers(weights, "weights", 1)
    if len(checked) != pupils:
        raise ValueError(
            f"weights must have a number for each learner: {pupils:,}, not {len(checked):,}."
        )
    checks.require(checked >= 0, checked, "weights", "not be negative")
    if not checked.any():
        raise ValueError("The weights are all 0. Give at least one learner a weight above 0.")
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(checked))


def require_same_statistics(learners: Sequence[Any], target: Any) -> None:
    """In a user's own family, T(x) may depend on a parameter that differs between pupils."""
    first = learners[0]
    if first.stackable or not isinstance(first, Conjugate):
        return
    examples = first.domain.clip(first.sample(target, _DRAWS, np.random.default_rng(0)))
    statistics = first.features(examples)
    for place, pupil in enumerate(learners):
        if not np.array_equal(pupil.features(examples), statistics, equal_nan=True):
            raise ValueError(
                f"A class must share its statistics, but learners[0] and learners[{place}] give "
                "the same examples different ones."
            )


def distinct(learners: Sequence[Teachable]) -> tuple[Array, Array]:
    """The place of the first of each set of equal pupils, and the set that each pupil is in."""
    sets: dict[Hashable, int] = {}
    which = np.array([sets.setdefault(_state(pupil), len(sets)) for pupil in learners])
    return np.unique(which, return_index=True)[1], which


def _require_same_dimensions(learners: Sequence[Teachable]) -> None:
    shared = learners[0].dimensions()
    for place, pupil in enumerate(learners):
        for name, value in pupil.dimensions().items():
            if value != shared[name]:
                values = f": {shared[name]} and {value}"
                raise ValueError(
                    f"A class sees the same examples, but learners[0] and learners[{place}] "
                    f"differ in {name}{values if len(values) < 80 else ''}."
                )


def _state(pupil: Teachable) -> Hashable:
    return tuple((name, _key(value)) for name, value in vars(pupil).items() if name not in _SHARED)


def _key(value: Any) -> Hashable:
    """Numbers and text compare by value, and other objects by identity."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, tuple):
        return tuple(map(_key, value))
    return value if isinstance(value, float | int | str | frozenset) else id(value)

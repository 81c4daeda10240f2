"""A class of learners who all see the same lesson."""

import copy
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.learners import Teachable
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.learners.pupils import Pupils, fastest_form
from tutelage.teaching.problem import has_solver, is_exchangeable, updated

# `dimensions` has shown these attributes to be equal throughout a class.
_SHARED = ("domain", "region")
_DRAWS = 5


class Classroom(Pupils):
    """Learners of one kind, taught by one lesson. The target and the examples are theirs.

    They may be a real class, or the candidates for one pupil whose prior is unknown. `teach`
    returns a `ClassLesson`, and `teach_in_groups` gives each part of the class a lesson of its own.

    Parameters
    ----------
    learners : sequence of learners
        Of one built-in class, with the same dimensions and bounds; or any of your own.
    weights : array of shape (pupils,), optional
        How much each pupil counts, or how probable each candidate is; equal by default. They are
        scaled to sum to 1. A pupil of weight 0 is left out of either goal.
    goal : "mean" or "worst"
        The class's loss is the weighted mean of the pupils' losses, or the largest.

    Examples
    --------
    >>> from tutelage.teaching import BetaBernoulli, Classroom, teach
    >>> room = Classroom([BetaBernoulli(1, 9), BetaBernoulli(6, 2)], goal="worst")
    >>> lesson = teach(room, 0.5, size=10)
    >>> lesson.posterior.learners
    (BetaBernoulli(a=7.0, b=13.0), BetaBernoulli(a=12.0, b=6.0))
    """

    def __init__(
        self,
        learners: Iterable[Any],
        weights: ArrayLike | None = None,
        goal: Literal["mean", "worst"] = "mean",
    ) -> None:
        if not isinstance(goal, str) or goal not in ("mean", "worst"):
            raise ValueError(f"goal must be 'mean' or 'worst', not {goal!r}.")
        checked = _checked_learners(learners)
        # In logs, so that a later probe can restore a candidate whose weight has underflowed.
        self._log_weights = _checked_log_weights(weights, len(checked))
        super().__init__(checked, softmax(self._log_weights), goal == "worst")

    @property
    def goal(self) -> str:
        return "worst" if self.worst else "mean"

    @property
    def has_solver(self) -> bool:
        return has_solver(self.first)

    @property
    def exchangeable(self) -> bool:
        return all(map(is_exchangeable, self.learners))

    def update(self, examples: Any) -> Self:
        if self.has_solver:
            return super().update(examples)
        # A pupil might change the examples too.
        learners = (updated(pupil, copy.deepcopy(examples)) for pupil in self.learners)
        return self._with(learners=tuple(learners))

    def log_density(self, target: Any) -> float:
        if self.has_solver:
            return super().log_density(target)
        return -float(self._combined(lambda pupil: -pupil.log_density(target)))

    def probed(self, guesses: Any) -> Self:
        """The same candidates, reweighed by Bayes' rule after a pupil's guesses.

        Each guess is an independent draw from the pupil's predictive distribution of the next
        example. The candidates learn nothing from the guesses.

        Parameters
        ----------
        guesses : examples
            In the form that the learners take. For a regression, a threshold or a concept, the
            teacher picks each input and the pupil guesses its response or label.

        Raises
        ------
        ValueError
            If no candidate could have made the guesses, or the goal is "worst".

        Examples
        --------
        >>> from tutelage.teaching import BetaBernoulli, Classroom
        >>> Classroom([BetaBernoulli(1, 3), BetaBernoulli(3, 1)]).probed([1, 1]).weights
        array([0.1, 0.9])
        """
        if self.worst:
            raise ValueError(
                "Guesses change only the candidates' weights, which the goal 'worst' ignores. "
                "Give the goal 'mean', or leave out the guesses."
            )
        if not self.has_solver:
            raise ValueError(f"{self.kind} cannot be probed: give its weights yourself.")
        checked = self.check_examples(guesses, "guesses")
        with np.errstate(all="ignore"):
            evidence = [pupil.log_predictive(checked).sum() for pupil in self.learners]
            log_weights = self._log_weights + evidence
        if np.all(log_weights == -np.inf):
            raise ValueError(
                "No candidate could have made these guesses. Check them, or add a candidate who "
                "could."
            )
        if not np.all(log_weights < np.inf):
            raise ValueError("A candidate gives a guess no finite density. Leave that guess out.")
        return self._reweighed(self.learners, log_weights)

    def subset(self, places: Sequence[int] | Array) -> Self:
        """The class of the pupils at these places. If none has any weight, all count equally."""
        log_weights = self._log_weights[np.asarray(places)]
        if not np.isfinite(log_weights).any():
            log_weights = np.zeros(len(places))
        return self._reweighed(tuple(self.learners[place] for place in places), log_weights)

    def check_target(self, target: Any) -> Any:
        checked = super().check_target(target)
        _require_same_statistics(self.learners, checked)
        return checked

    def check_possible(self, target: Any) -> None:
        if self.first.stackable and self.for_solvers().loss(target) < np.inf:
            return  # all were scored at once
        for place in np.flatnonzero(self.weights):
            try:
                self.learners[place].check_possible(target)
            except ValueError as error:
                raise ValueError(f"For learners[{place}]: {error}") from None

    def losses(self, target: Any, examples: Any) -> Array:
        return self.for_solvers().losses(target, examples)

    def for_solvers(self) -> Teachable:
        """Without absent pupils, and with equal ones merged. One pupil is taught as itself."""
        present = np.flatnonzero(self.weights)
        firsts, which = distinct([self.learners[place] for place in present])
        learners = [self.learners[place] for place in present[firsts]]
        return fastest_form(learners, np.bincount(which, self.weights[present]), self.worst)

    def _reweighed(self, learners: tuple[Any, ...], log_weights: Array) -> Self:
        return self._with(learners=learners, _log_weights=log_weights, weights=softmax(log_weights))

    def __repr__(self) -> str:
        shown = [repr(pupil) for pupil in self.learners[:3]]
        if len(self.learners) > len(shown):
            shown.append(f"and {len(self.learners) - len(shown):,} more")
        with np.printoptions(precision=6, threshold=6):
            return f"Classroom([{', '.join(shown)}], weights={self.weights}, goal={self.goal!r})"


def _checked_learners(learners: Any) -> tuple[Teachable, ...]:
    if not isinstance(learners, Iterable):
        raise ValueError("learners must be a list of learners, such as [BetaBernoulli(1, 1)].")
    learners = tuple(learners)
    if not learners:
        raise ValueError("The class is empty. Give at least one learner.")
    first = learners[0]
    for place, pupil in enumerate(learners):
        if isinstance(pupil, Pupils):
            raise ValueError(f"learners[{place}] is itself a class. List its learners instead.")
        if isinstance(pupil, type) or not hasattr(pupil, "update"):
            raise ValueError(
                f"learners[{place}] must be a built-in learner, such as BetaBernoulli(1, 1), or "
                f"have the method update, and not {type(pupil).__name__}."
            )
        if type(pupil) is not type(first) and (has_solver(pupil) or has_solver(first)):
            raise ValueError(
                f"A class must be of one kind, but learners[0] is {type(first).__name__} and "
                f"learners[{place}] is {type(pupil).__name__}."
            )
    if has_solver(first):
        _require_same_dimensions(learners)
    return tuple(learners)


def _checked_log_weights(weights: Any, pupils: int) -> Array:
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


def _require_same_statistics(learners: Sequence[Any], target: Any) -> None:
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
    if not has_solver(pupil):
        return id(pupil)
    return tuple((name, _key(value)) for name, value in vars(pupil).items() if name not in _SHARED)


def _key(value: Any) -> Hashable:
    """Numbers and text compare by value, and other objects by identity."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, tuple):
        return tuple(map(_key, value))
    return value if isinstance(value, float | int | str | frozenset) else id(value)

"""Checks that the options suit the learner and each other."""

import math

from tutelage.teaching.arrays import count
from tutelage.teaching.efforts import Separation
from tutelage.teaching.learner import Teachable
from tutelage.teaching.problem import CONFIDENCE, Problem

_SPELLING = {
    "effort": "an effort function of (n, s)",
    "effort_of_examples": "an effort function of the examples",
    "separation": "Separation",
    "two_step": "method='two_step'",
}
_WITH_A_POOL = frozenset({"effort_of_examples", "separation", "loss"})


def require_supported(problem: Problem, method: str = "auto", *, scoring: bool = False) -> None:
    """Refuse an option that the learner does not take. `scoring` given examples allows more."""
    if method not in ("auto", "two_step"):
        raise ValueError(f"method must be 'auto' or 'two_step', not {method!r}.")
    learner, pooled = problem.learner, problem.pool is not None
    name = learner.kind if isinstance(learner, Teachable) else type(learner).__name__
    if not (pooled or scoring or isinstance(learner, Teachable)):
        raise ValueError(f"{name} has no solver of its own. Give a pool to choose from.")
    own = learner.options if isinstance(learner, Teachable) else frozenset()
    taken = _WITH_A_POOL | (own & {"word_cost", "effort", "within"}) if pooled else own
    if scoring:
        taken |= _WITH_A_POOL
    for option in sorted(_options_given(problem, method) - taken):
        if option in _WITH_A_POOL:
            advice = "Give a pool as well, or leave it out."
        elif option in own:
            advice = "Leave out either that or the pool."
        else:
            offered = "".join(f"{_SPELLING.get(other, other)}, " for other in sorted(own))
            advice = f"It takes cost, size, {offered}and a pool with any effort of the examples."
        where = " with a pool" if pooled else ""
        raise ValueError(f"{name} does not take {_SPELLING.get(option, option)}{where}. {advice}")


def require_optimum(problem: Problem, method: str) -> None:
    """Refuse options that contradict each other, or under which more is always better."""
    if isinstance(problem.learner, Teachable) and problem.loss is None:
        problem.learner.check_possible(problem.target)
    charged = problem.cost > 0 or problem.effort is not None
    if problem.within is not None:
        others = problem.size, problem.row_costs, problem.loss
        if charged or any(other is not None for other in others) or method != "auto":
            raise ValueError(
                "within finds the fewest examples by itself. Leave out cost, size, effort, loss "
                "and method."
            )
    elif problem.confidence != CONFIDENCE:
        raise ValueError("confidence needs within. Give that too, or leave it out.")
    elif not charged and problem.size is None and problem.pool is None:
        raise ValueError(
            "With no effort and no size there is no best lesson, since more examples cost "
            "nothing. Give a cost above 0, a size or an effort."
        )
    if isinstance(problem.effort, Separation):
        on_offer = math.inf if problem.pool is None else count(problem.pool)
        if (on_offer if problem.size is None else problem.size) < 2:
            raise ValueError("Separation needs at least two examples, to have a gap between them.")


def _options_given(problem: Problem, method: str) -> set[str]:
    separation = isinstance(problem.effort, Separation)
    given = {
        "effort": problem.effort_takes_sums,
        "effort_of_examples": bool(
            problem.effort and not (separation or problem.effort_takes_sums)
        ),
        "separation": separation,
        "loss": problem.loss is not None,
        "within": problem.within is not None,
        "word_cost": problem.word_cost > 0,
        "words": problem.words is not None,
        "two_step": method == "two_step",
    }
    return {option for option, is_given in given.items() if is_given}

"""What a search for the fewest examples tells the user."""

import math
from dataclasses import replace

from tutelage.teaching import checks
from tutelage.teaching.problem import Problem, SolverResult


def required_loss(problem: Problem) -> float:
    """The loss at which the posterior has just enough mass near the target."""
    return -math.log(problem.confidence)


def with_caution(
    problem: Problem, result: SolverResult, at_least: int | None = None
) -> SolverResult:
    """Add the note. `at_least` is the fewest examples that are not ruled out, if unproved."""
    mass = math.exp(-problem.loss_of(problem.posterior(result.examples)))
    note = (
        f"{problem.learner.described} ends with {_percent(mass)} of its belief within "
        f"{checks.exact(problem.within or 0)} of the target. The examples were chosen, not "
        "sampled, so their number is a best case and never a sample size."
    )
    if at_least is not None and not result.proved:
        note += f" It is proved that no lesson of fewer than {at_least:,} is enough."
    return replace(result, note=note)


def not_enough(problem: Problem, least_loss: float, *, proved: bool) -> ValueError:
    """The error for a search that reached no lesson with the required mass."""
    verdict = "No rows of the pool put" if proved else "No lesson was found that puts"
    reached = _percent(math.exp(-least_loss))
    most = f"None puts more than {reached}" if proved else f"The best found puts {reached}"
    advice = "more time" if problem.out_of_time else "a larger pool"
    return ValueError(
        f"{verdict} {_percent(problem.confidence)} of the belief within "
        f"{checks.exact(problem.within or 0)} of the target. {most} there. Give {advice}, a wider "
        "tolerance or a lower confidence."
    )


def _percent(share: float) -> str:
    """Four digits, or as many more as tell it from 100%."""
    nines = -math.log10(1 - share) if share < 1 else 0
    return f"{100 * share:.{max(4, min(math.ceil(nines) + 1, 12))}g}%"

"""The solvers that several learners share, and the choice among them for a checked problem."""

from dataclasses import replace

import numpy as np

from tutelage.teaching.problem import Problem, SolverResult, has_solver
from tutelage.teaching.solvers.pool import choose
from tutelage.teaching.solvers.two_step import published_method


@np.errstate(all="ignore")  # solvers try the edges of a family, where the loss is rightly infinite
def solve(problem: Problem) -> SolverResult:
    problem = with_fastest_learner(problem)
    result: SolverResult
    if problem.within is not None:
        result = problem.learner.fewest(problem)
    elif problem.pool is not None:
        result = choose(problem)
    elif problem.method == "two_step":
        result = published_method(problem)
    else:
        result = problem.learner.solve(problem)
    return result


def with_fastest_learner(problem: Problem) -> Problem:
    """A user's own loss must be given the learner that the user passed."""
    if not has_solver(problem.learner) or problem.loss is not None:
        return problem
    return replace(problem, learner=problem.learner.for_solvers())

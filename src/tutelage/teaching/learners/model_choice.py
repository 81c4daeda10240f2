"""A belief in each of finitely many hypotheses, and the points that favour one model most.

A grid over the bounds becomes a pool whose rows may repeat, and what is chosen from it is then
refined off the grid. Nothing can be proved of an unknown density between the grid's points, so a
bound is claimed only where the grid holds every possible example, or the models are normal.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from scipy.stats import norm, qmc

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, count, take
from tutelage.teaching.domain import Domain, draws_within
from tutelage.teaching.learners import Marginal, PointBelief, Teachable
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.numerics import DRAWS, Goal, descend_examples
from tutelage.teaching.solvers.pool import best_rows, longest

_GRID = 1_024
_QUANTILES = 128
_UNPROVED = "The points come from a grid search, which gives no proof for these densities."


class FiniteLearner(Teachable):
    """`log_weights` holds the log of the belief in each hypothesis, up to a constant."""

    parameters = ("probabilities",)
    least_loss = 0.0
    log_weights: Array

    @abstractmethod
    def log_likelihoods(self, examples: Any) -> Array:
        """Shape (examples, hypotheses)."""

    @property
    def probabilities(self) -> Array:
        """The belief in each hypothesis; all zero if the examples have ruled out every one."""
        total = np.logaddexp.reduce(self.log_weights)
        return np.asarray(np.exp(self.log_weights - (total if total > -np.inf else 0)))

    def check_target(self, target: Any) -> int:
        return int(checks.wholes(target, "target", 0, len(self.log_weights)))

    def marginals(self, target: int) -> list[Marginal]:
        wanted = 1.0 * (np.arange(len(self.log_weights)) == target)
        return [Marginal("hypothesis", wanted, PointBelief(self.probabilities))]

    def absorb(self, examples: Any, weights: Array) -> Self:
        log_weights = self.log_weights.copy()
        for block in blocks(len(weights), len(log_weights)):
            log_weights += weights[block] @ self.log_likelihoods(take(examples, block))
        return self._with(log_weights=log_weights)

    def log_predictive(self, examples: Any) -> Array:
        joint = np.log(self.probabilities) + self.log_likelihoods(examples)
        return np.asarray(np.logaddexp.reduce(joint, axis=1))

    def loss(self, target: int) -> float:
        return float(log_share_loss(self.log_weights, target))

    def losses(self, target: int, examples: Any) -> Array:
        losses, running = np.empty(count(examples)), self.log_weights[None]
        for block in blocks(len(losses), len(self.log_weights)):
            running = running[-1] + np.cumsum(self.log_likelihoods(take(examples, block)), axis=0)
            losses[block] = log_share_loss(running, target)
        return losses

    def losses_if_added(self, target: int, rows: Any) -> Array:
        losses = np.empty(count(rows))
        for block in blocks(len(losses), len(self.log_weights)):
            after = self.log_weights + self.log_likelihoods(take(rows, block))
            losses[block] = log_share_loss(after, target)
        return losses


class ModelChoice(FiniteLearner):
    """A belief in each of several models. The target is the number of one; examples are points.

    Parameters
    ----------
    models : frozen SciPy distributions
        All continuous or all discrete, over numbers or over points of the same length.
    prior : array of shape (models,), optional
        Probabilities; equal by default.
    bounds : (low, high), optional
        The box in which made-up examples must lie. A pool needs none, and is taken as it is.

    Attributes
    ----------
    models : tuple
    probabilities : ndarray of shape (models,)
        The belief in each model.

    Examples
    --------
    >>> from tutelage.teaching import ModelChoice, teach
    >>> from scipy.stats import norm
    >>> teach(ModelChoice([norm(0), norm(1)], bounds=(-2, 2)), 1, size=2).examples
    array([2., 2.])
    """

    def __init__(
        self, models: Sequence[Any], prior: ArrayLike | None = None, bounds: Any = None
    ) -> None:
        self.models = tuple(models) if isinstance(models, Iterable) else (models,)
        kinds = {_kind_of_model(model, place) for place, model in enumerate(self.models)}
        if len(self.models) < 2 or len(kinds) > 1:
            raise ValueError(
                "models must be a list of two or more, all continuous or all discrete, and with "
                "the same number of dimensions."
            )
        discrete, shape = kinds.pop()
        self.domain = Domain.of(bounds, shape, integer=discrete)
        prior = np.full(len(self.models), 1 / len(self.models)) if prior is None else prior
        self.log_weights = np.log(checks.probabilities(prior, "prior", (len(self.models),)))

    def dimensions(self) -> dict[str, Any]:
        return {
            "the number of models": len(self.models),
            "the shape of an example": self.domain.shape,
            "whether they are discrete": self.domain.integer,
            "bounds": (self.domain.low.tolist(), self.domain.high.tolist()),
        }

    def check_examples(self, examples: Any, name: str) -> Array:
        return Domain(integer=self.domain.integer, shape=self.domain.shape).check(examples, name)

    def log_likelihoods(self, examples: Array) -> Array:
        if not len(examples):
            return np.empty((0, len(self.models)))
        densities = (m.logpmf if self.domain.integer else m.logpdf for m in self.models)
        return np.column_stack([np.reshape(density(examples), -1) for density in densities])

    def loss_gradient(self, target: int, rows: Array) -> Array:
        log_likelihoods = self.log_likelihoods(rows)
        return np.asarray(log_likelihoods @ self.probabilities - log_likelihoods[:, target])

    def sample(self, target: int, size: int, rng: np.random.Generator) -> Array:
        checks.require_room(size, self.domain.width)
        return draws_within(self.models[target], self.domain, size, rng)

    def solve_for(self, problem: Problem, pupils: Sequence[Self], goal: Goal) -> SolverResult:
        """The grid is the first pupil's. Only one learner's points are refined."""
        alone = len(pupils) == 1
        gridded = replace(problem, pool=_grid(replace(problem, learner=self)), repeats=True)
        whole = self.domain.cardinality <= checks.MOST_SUBSETS
        slack = 0.0 if whole else _slack(self, gridded.pool) if alone else math.inf
        if alone and len(self.models) == 2:
            return _with_what_is_known(problem, _against_one(gridded), slack)
        rows, bound, proved = best_rows(gridded, may_enumerate=whole)
        checks.require_room(len(rows), self.domain.width)
        points = take(gridded.pool, rows)
        if slack:
            bound -= longest(gridded, gridded.impedance_of(points)) * slack
        if alone:
            points = _refine(problem, points, partial(_loss_and_gradient, problem))
        return _with_what_is_known(problem, SolverResult(points, bound, proved), slack)


def _kind_of_model(model: Any, place: int) -> tuple[bool, tuple[int, ...]]:
    """Whether a model is discrete, and the shape of one draw."""
    discrete = hasattr(model, "logpmf")
    try:
        draw = model.rvs(size=2, random_state=0)
        density = model.logpmf if discrete else model.logpdf
        if callable(model) or np.size(density(draw[0])) != 1:
            raise TypeError("it is not frozen, or it is an array of distributions")
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"models[{place}] must be one frozen SciPy distribution with valid parameters, such "
            "as scipy.stats.norm(0, 1)."
        ) from error
    return discrete, np.shape(draw)[1:]


def _with_what_is_known(problem: Problem, solution: SolverResult, slack: float) -> SolverResult:
    """If nothing is known off the grid, the only bound is that the loss is never negative."""
    least = min(problem.learner.loss(problem.target), problem.cost)
    bound = least if problem.size is None else problem.cost * problem.size
    if slack < math.inf:
        return replace(solution, bound=max(bound, solution.bound))
    proved = problem.size == 0 or not beats(bound, problem.impedance_of(solution.examples))
    return SolverResult(solution.examples, bound, proved, note="" if proved else _UNPROVED)


def _against_one(problem: Problem) -> SolverResult:
    """Copies of the point with the best likelihood ratio: n of them score log(1 + exp(a + n b))."""
    learner, target = problem.learner, problem.target
    gradient = np.where(np.arange(2) == target, -1.0, 1.0)
    point = problem.pool[[np.argmin(_log_odds(learner.log_likelihoods(problem.pool), target))]]
    point = _refine(problem, point, lambda evidence: (_log_odds(evidence, target), gradient))
    a = _log_odds(learner.log_weights, target)
    b = _log_odds(learner.log_likelihoods(point)[0], target)
    n = _best_copies(a, b, problem.cost) if problem.size is None else problem.size
    checks.require_room(n, learner.domain.width)
    return SolverResult(np.repeat(point, n, axis=0), proved=not problem.out_of_time)


def _best_copies(a: float, b: float, cost: float) -> int:
    sizes = [0, 1]
    if -math.inf < b < -cost:
        # The slope b / (1 + exp(−a − n b)) + cost is zero here.
        real = max(0, (np.log(-b / cost - 1) + a) / -b)
        checks.require_room(real)
        sizes += [math.floor(real), math.ceil(real)]
    return min(sizes, key=lambda n: np.logaddexp(0, a + (n * b if n else 0)) + cost * n)


def _loss_and_gradient(problem: Problem, evidence: Array) -> tuple[float, Array]:
    log_weights = problem.learner.log_weights + evidence
    gradient = softmax(log_weights) - (np.arange(len(evidence)) == problem.target)
    return float(log_share_loss(log_weights, problem.target)), gradient


def _log_odds(log_weights: Array, target: int) -> Any:
    """Of the other model against the target."""
    return log_weights[..., 1 - target] - log_weights[..., target]


def _refine(
    problem: Problem, points: Array, score: Callable[[Array], tuple[float, Array]]
) -> Array:
    """Descend on `score`, a function of each model's total log likelihood, with its gradient."""
    learner, domain = problem.learner, problem.learner.domain
    if domain.integer or not len(points):
        return points
    distinct, places, copies = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    draws = _near_model(problem, problem.target, DRAWS)
    moved = descend_examples(problem, distinct, copies, draws, learner.log_likelihoods, score)
    return np.asarray(min(points, moved[places.ravel()], key=problem.impedance_of))


def _grid(problem: Problem) -> Array:
    """Points that the target allows: all over the bounds, and more where each model has mass."""
    learner, domain = problem.learner, problem.learner.domain
    if not np.isfinite([domain.low, domain.high]).all():
        raise ValueError(
            "Without bounds there may be no best lesson, since points further out can teach "
            "more at the same cost. Give the learner finite bounds, or give a pool."
        )
    if domain.cardinality <= checks.MOST_SUBSETS:
        points = domain.values()
    else:
        draws = [_near_model(problem, m, _QUANTILES) for m in range(len(learner.models))]
        even = qmc.Sobol(domain.width, scramble=False).random(_GRID).reshape(_GRID, *domain.shape)
        spread = domain.low + even * (domain.high - domain.low)
        points = np.unique(domain.clip(np.concatenate([spread, [domain.high], *draws])), axis=0)
    log_likelihoods = learner.log_likelihoods(points)
    usable = (log_likelihoods < np.inf).all(axis=1) & (log_likelihoods[:, problem.target] > -np.inf)
    if not usable.any():
        raise ValueError(
            "The target model gives no point within the bounds any density. Widen them."
        )
    return np.asarray(points[usable])


def _near_model(problem: Problem, model: int, size: int) -> Array:
    """Draws clipped to the bounds, where the model may have no mass at all."""
    learner = problem.learner
    points = learner.models[model].rvs(size=size, random_state=problem.rng())
    return np.asarray(learner.domain.clip(np.reshape(points, (size, *learner.domain.shape))))


def _slack(learner: Any, grid: Array) -> float:
    """The most that an example off the grid could gain over a mixture of its neighbours."""
    if not all(isinstance(getattr(m, "dist", None), type(norm)) for m in learner.models):
        return math.inf
    # A parabola of curvature q lies at most q h² / 8 below a chord of length h.
    curvature = np.ptp([1 / model.var() for model in learner.models])
    return float(curvature * np.diff(grid).max() ** 2 / 8)


def log_share_loss(log_weights: Array, target: int) -> Array:
    """−log of the target's share of the weights, along the last axis."""
    own = log_weights[..., target, None]
    possible = np.isfinite(own)
    odds = np.logaddexp.reduce(log_weights - np.where(possible, own, 0), axis=-1)
    return np.where(possible[..., 0], odds, np.inf)

"""Which of several known distributions is the true one."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners.base import truncation
from tutelage.teaching.learners.base.finite import FiniteLearner
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers import model_points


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
        kinds = {_kind(model, place) for place, model in enumerate(self.models)}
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
        capacity.require_room(size, self.domain.width)
        return truncation.frozen(self.models[target], self.domain, size, rng)

    def solve(self, problem: Problem) -> SolverResult:
        return model_points.best_points(problem)


def _kind(model: Any, place: int) -> tuple[bool, tuple[int, ...]]:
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

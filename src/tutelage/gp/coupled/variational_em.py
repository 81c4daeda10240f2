"""Variational EM: L-BFGS optimises the hyperparameters, around a warm-started E-step."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from tutelage.gp.arrays import Array
from tutelage.gp.coupled.bound import Bound, SignedRows, converged_bound
from tutelage.gp.coupled.hyperparameters import Space
from tutelage.gp.coupled.posterior import CoupledPosterior

_TOLERANCE = 1e-6  # the relative gain of a step at which it stops
_LOG_LIMIT = 10.0  # Without priors, a useless feature's length scale would grow for ever.


class History(NamedTuple):
    """The bound plus the log prior after each step, and whether it stopped rising."""

    bounds: Array
    converged: bool


class Objective:
    """Minus the bound and log prior, with its gradient. Each E-step starts where the last ended."""

    def __init__(self, sources: SignedRows, space: Space) -> None:
        self.sources, self.space = sources, space
        self.last: Bound | None = None

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.last = bound = converged_bound(self.sources, self.space.unpack(vector), self.last)
        log_prior, gradient = self.space.log_prior(vector)
        return -bound.value - log_prior, -self.space.pull_back(vector, bound.gradient) - gradient


def learn(sources: SignedRows, space: Space, max_steps: int) -> tuple[CoupledPosterior, History]:
    order = np.argsort(sources.tasks, kind="stable")
    sources = SignedRows(sources.inputs[order], sources.tasks[order], sources.signs[order])
    objective, start, bounds = Objective(sources, space), space.start(), []

    def record(intermediate_result: OptimizeResult) -> None:
        bounds.append(-intermediate_result.fun)

    limits = np.where(np.arange(len(start)) < space.n_logs, _LOG_LIMIT, np.inf)
    result = minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([-limits, limits]),
        callback=record,
        options={"maxiter": max_steps, "ftol": _TOLERANCE, "maxcor": 30},
    )
    hyper = space.unpack(result.x)
    bound = converged_bound(sources, hyper, objective.last)
    posterior = CoupledPosterior(
        sources.inputs, sources.tasks, *hyper, bound.experts.weights[:, 0], bound.gate.weights
    )
    return posterior, History(np.array(bounds), bool(result.success))

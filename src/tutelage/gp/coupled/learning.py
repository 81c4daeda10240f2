"""Variational EM: L-BFGS climbs the hyperparameters, around a warm-started E-step."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from tutelage.gp.arrays import Array
from tutelage.gp.coupled.bound import Bound, Sources, settled_bound
from tutelage.gp.coupled.hyperparameters import Space
from tutelage.gp.coupled.posterior import CoupledPosterior

_TOLERANCE = 1e-6  # the relative gain of a step at which climbing stops
_LOG_LIMIT = 10.0  # Without priors, a useless feature's length scale would grow for ever.


class Climb(NamedTuple):
    """The bound plus the log prior after each step, and whether it stopped rising."""

    bounds: Array
    converged: bool


class Objective:
    """Minus the bound and log prior, with its gradient. Each E-step starts where the last ended."""

    def __init__(self, sources: Sources, space: Space) -> None:
        self.sources, self.space = sources, space
        self.last: Bound | None = None

    def __call__(self, vector: Array) -> tuple[float, Array]:
        self.last = bound = settled_bound(self.sources, self.space.unpack(vector), self.last)
        log_prior, slope = self.space.log_prior(vector)
        return -bound.value - log_prior, -self.space.pull_back(vector, bound.gradient) - slope


def learn(sources: Sources, space: Space, max_steps: int) -> tuple[CoupledPosterior, Climb]:
    order = np.argsort(sources.tasks, kind="stable")
    sources = Sources(sources.inputs[order], sources.tasks[order], sources.signs[order])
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
    bound = settled_bound(sources, hyper, objective.last)
    posterior = CoupledPosterior(
        sources.inputs, sources.tasks, *hyper, bound.experts.weights[:, 0], bound.gate.weights
    )
    return posterior, Climb(np.array(bounds), bool(result.success))

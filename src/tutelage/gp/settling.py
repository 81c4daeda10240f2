"""Expectation propagation over all rows, to its fixed point, once the kernel is learned."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.basis import Features
from tutelage.gp.hyperpriors import TaskParameters
from tutelage.gp.posterior import Posterior, solve
from tutelage.gp.probit import Sites, positive_share, probability
from tutelage.gp.propagation import DAMPING, Layout, gather, marginals, match
from tutelage.gp.task_prior import TaskPrior

# On a sweep's root-mean-square change to the probabilities, over the labels' standard deviation.
TOLERANCE = 6e-3


@dataclass(frozen=True)
class Settled:
    posterior: Posterior
    sweeps: int
    converged: bool


def settle(
    features: Features,
    layout: Layout,
    signs: Array,
    prior: TaskPrior,
    sites: Sites,
    most_sweeps: int,
    tolerance: float = TOLERANCE,
) -> Settled:
    before: Array | float = np.inf
    share = positive_share(signs)
    for sweeps in range(1, most_sweeps + 1):
        posterior = solve(prior, gather(features.phi, layout, sites)).posterior
        rows = marginals(features, layout, posterior)
        chances = probability(rows.mean, rows.variance + rows.noise)
        if np.mean((chances - before) ** 2) < tolerance**2 * share * (1 - share):
            return Settled(posterior, sweeps, converged=True)
        before, sites = chances, sites.toward(match(signs, rows, sites).sites, DAMPING)
    return Settled(posterior, most_sweeps, converged=False)


def place_tasks(
    features: Features, layout: Layout, signs: Array, parameters: TaskParameters, sweeps: int
) -> tuple[TaskParameters, Sites]:
    """Sites for every row and loadings for every task, where the climb saw only a sample."""
    sites = Sites.at_base_rate(signs)
    for done in range(sweeps):
        solution = solve(parameters.prior(), gather(features.phi, layout, sites))
        matched = match(signs, marginals(features, layout, solution.posterior), sites)
        sites = sites.toward(matched.sites, DAMPING if done else 1.0)
        parameters = parameters.with_best_loadings(
            solution.loadings_slope, solution.loadings_curvature
        )
    return parameters, sites

"""EP over all rows, to its fixed point, once the hyperparameters are learned."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import propagate
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.posterior import Posterior, Solution
from tutelage.gp.inference.sites import Marginals, Sites
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations, TaskRows
from tutelage.gp.prior.basis import Basis, Features
from tutelage.gp.prior.hyperpriors import TaskParameters
from tutelage.gp.prior.task_covariance import TaskCovariance
from tutelage.gp.training.optimiser import Optimiser
from tutelage.gp.training.sources import Sources

# On a sweep's root-mean-square change to the predictions, over the labels' standard deviation.
TOLERANCE = 6e-3
LOADING_SWEEPS = 3


@dataclass(frozen=True)
class Convergence:
    converged: bool
    iterations: int

    @classmethod
    def of_all(cls, parts: "list[Convergence]") -> "Convergence":
        return cls(all(part.converged for part in parts), max(part.iterations for part in parts))


def fit_experts(
    fit: Optimiser[Any], basis: Basis, sources: Sources, sampled: Indices, most_sweeps: int
) -> tuple[Experts, Convergence]:
    """Every source's expert in this basis, from a fit to a sample of the tasks `sampled`."""
    likelihood, rows, observations = fit.likelihood, sources.rows, sources.observations
    blocks = likelihood.blocks(len(fit.latents))
    dispersions = fit.dispersions.widened(sampled, rows.count)
    saw_all = len(fit.inputs) == len(sources.inputs)
    if saw_all and all(state.posterior for state in fit.latents):
        starts = [(fit.priors[block], fit.sites.for_latents(block)) for block in blocks]
    else:
        rough = fit.basis.features(sources.inputs)
        parameters = [state.parameters.widened(sampled, rows.count) for state in fit.latents]
        starts = [
            fit_loadings(
                likelihood,
                observations.for_latents(block),
                rough,
                rows,
                parameters[block],
                dispersions,
            )
            for block in blocks
        ]
        del rough
    features = basis.features(sources.inputs)
    results = [
        converge(
            likelihood,
            observations.for_latents(block),
            features,
            rows,
            priors,
            dispersions,
            sites,
            most_sweeps,
        )
        for block, (priors, sites) in zip(blocks, starts, strict=True)
    ]
    posteriors = tuple(posterior for block, _ in results for posterior in block)
    convergence = Convergence.of_all([outcome for _, outcome in results])
    return Experts(basis, likelihood, posteriors, dispersions), convergence


def converge(
    likelihood: Likelihood,
    observations: Observations,
    features: Features,
    rows: TaskRows,
    priors: list[TaskCovariance],
    dispersions: Dispersions,
    sites: Sites,
    most_sweeps: int,
    tolerance: float = TOLERANCE,
) -> tuple[list[Posterior], Convergence]:
    model = partial(joint_posterior, features, rows, priors, dispersions)
    before: Array | float = np.inf
    share = (np.count_nonzero(observations.targets > 0) + 1) / (len(observations) + 2)
    for count, sweep in enumerate(propagate(likelihood, observations, sites, model), 1):
        at = sweep.marginals
        now = likelihood.expectation(at.mean, at.variance + at.noise)
        converged = bool(np.mean((now - before) ** 2) < tolerance**2 * share * (1 - share))
        if converged or count == most_sweeps:
            break
        before = now
    return [solution.posterior for solution in sweep.posterior], Convergence(converged, count)


def fit_loadings(
    likelihood: Likelihood,
    observations: Observations,
    features: Features,
    rows: TaskRows,
    parameters: list[TaskParameters],
    dispersions: Dispersions,
) -> tuple[list[TaskCovariance], Sites]:
    """Sites for every row and loadings for every task, where the optimiser saw only a sample."""

    def model(sites: Sites) -> tuple[list[Solution], Marginals]:
        return joint_posterior(features, rows, [p.prior() for p in parameters], dispersions, sites)

    sites = Sites.at_baseline(likelihood, observations, dispersions.values[rows.tasks])
    for sweep in islice(propagate(likelihood, observations, sites, model, 1.0), LOADING_SWEEPS):
        parameters = [
            old.with_best_loadings(solution.loadings_gradient, solution.loadings_curvature)
            for old, solution in zip(parameters, sweep.posterior, strict=True)
        ]
    return [p.prior() for p in parameters], sweep.next_sites

"""EP over all rows, to its fixed point, once the hyperparameters are learned."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import propagate
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.population import FreshTask
from tutelage.gp.inference.posterior import Solution
from tutelage.gp.inference.sites import Marginals, Sites
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations, TaskRows
from tutelage.gp.prior.basis import Basis, Features
from tutelage.gp.prior.hyperpriors import TaskParameters
from tutelage.gp.prior.task_covariance import TaskCovariance
from tutelage.gp.training.optimiser import Optimiser
from tutelage.gp.training.sources import Sources

# On a sweep's root-mean-square change to the latent values, in units of one label's noise.
TOLERANCE = 5e-3
STEADY_SWEEPS = 8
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
) -> tuple[Experts, FreshTask, Convergence]:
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
    solutions = [solution for block, _ in results for solution in block]
    posteriors = tuple(solution.posterior for solution in solutions)
    fresh = FreshTask.of([p.prior for p in posteriors], [s.shared for s in solutions])
    convergence = Convergence.of_all([outcome for _, outcome in results])
    return Experts(basis, likelihood, posteriors, dispersions), fresh, convergence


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
) -> tuple[list[Solution], Convergence]:
    model = partial(joint_posterior, features, rows, priors, dispersions)
    before: Array | float = 0.0
    shares = observations.weights / observations.weights.sum()
    # Parallel updates can swing for ever where labels are nearly certain. Shorter steps end that.
    steps = (likelihood.damping / (1 + k // STEADY_SWEEPS) for k in range(most_sweeps))
    for count, sweep in enumerate(propagate(likelihood, observations, sites, model, steps), 1):
        now = sweep.marginals.mean
        changes = ((now - before) * likelihood.damping / sweep.step) ** 2 * sweep.sites.precision
        converged = count > 1 and bool(changes.mean(axis=0) @ shares < tolerance**2)
        if converged or count == most_sweeps:
            break
        before = now
    return sweep.posterior, Convergence(converged, count)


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
    for sweep in islice(propagate(likelihood, observations, sites, model, [1.0]), LOADING_SWEEPS):
        parameters = [
            old.with_best_loadings(solution.loadings_gradient, solution.loadings_curvature)
            for old, solution in zip(parameters, sweep.posterior, strict=True)
        ]
    return [p.prior() for p in parameters], sweep.next_sites

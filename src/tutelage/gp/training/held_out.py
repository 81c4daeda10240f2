"""Two choices made on source tasks held out in turn: how far to trust the gate, and the context.

Holding tasks out needs no refit: drop their sites and their columns of the gate, and solve again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import sum_sites
from tutelage.gp.inference.posterior import SiteSums, solve
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.gating import read_batch, weigh_rows
from tutelage.gp.mixture.selection import active_experts
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.training.kernel_fit import KernelFit

FOLDS = 4
MOST_TASKS = 48  # that are scored
MOST_ROWS = 100  # of each
PRIOR_ROWS = np.array([1.0, 8.0, 64.0, 512.0, 4096.0])
WEIGHTS = np.linspace(0.0, 1.0, 11)
RESAMPLES = 200
PRIOR_TASKS = 1.0  # the context's weight is shrunk toward a half as if by this many tasks
LEAST_WEIGHT = 0.05  # below this, context does not repay its cost


@dataclass(frozen=True)
class Choice:
    prior_rows: float  # of the mixture rule
    context_weight: float


@dataclass(frozen=True)
class HeldOutExperts:
    """One set of experts, ready to be solved again without some tasks."""

    fit: KernelFit
    sums: list[SiteSums]

    @classmethod
    def of(cls, fit: KernelFit) -> "HeldOutExperts":
        phi, weights = fit.basis.features(fit.inputs).phi, fit.observations.weights
        return cls(fit, [sum_sites(phi, fit.rows, s.sites.weighted(weights)) for s in fit.latents])

    def densities(self, sources: Indices, rows: Indices) -> Array:
        """Of each row's label by each source's expert, had no other task been seen."""
        fit, pairs = self.fit, zip(self.fit.priors, self.sums, strict=True)
        posteriors = tuple(solve(prior[sources], sums[sources]).posterior for prior, sums in pairs)
        experts = Experts(fit.basis, fit.likelihood, posteriors, fit.dispersions[sources])
        even = np.full(len(sources), -np.log(len(sources)))
        _, gaussians = active_experts(experts, even, PredictionSettings())
        moments = gaussians.at(fit.basis.features(fit.inputs[rows]))
        targets = fit.observations[rows].for_components().targets
        dispersions = gaussians.dispersions[:, None]
        return np.exp(fit.likelihood.log_density(targets, *moments, dispersions)).T


def choose(fits: list[KernelFit], gate: Gate, rng: np.random.Generator) -> Choice:
    """`fits` holds the one without context and then, if there is one, the one with it."""
    losses = np.array(list(_task_losses(fits, gate, rng)))
    # The best choice on a few tasks is mostly noise, so average it over resamples of the tasks.
    shares = rng.dirichlet(np.ones(len(losses)), RESAMPLES)
    best = (shares @ losses.reshape(len(losses), -1)).argmin(axis=1)
    priors, weights = np.unravel_index(best, losses.shape[1:])
    weight = np.average([WEIGHTS[weights].mean(), 0.5], weights=[len(losses), PRIOR_TASKS])
    return Choice(
        float(np.exp(np.log(PRIOR_ROWS[priors]).mean())),
        float(weight) if len(fits) > 1 and weight >= LEAST_WEIGHT else 0.0,
    )


def _task_losses(fits: list[KernelFit], gate: Gate, rng: np.random.Generator) -> Iterator[Array]:
    """Each held-out task's log loss, of shape (prior rows, weights)."""
    sets, task_rows = [HeldOutExperts.of(fit) for fit in fits], fits[0].rows
    positions, tasks = task_rows.positions(), rng.permutation(task_rows.count)
    for held_out in np.array_split(tasks[:MOST_TASKS], min(FOLDS, task_rows.count)):
        sources = np.setdiff1d(tasks, held_out)
        rows = np.concatenate([rng.permutation(positions[task])[:MOST_ROWS] for task in held_out])
        log_ratios = gate[sources].log_ratios(fits[0].inputs[rows])
        densities = np.array([experts.densities(sources, rows) for experts in sets])
        for task in held_out:
            own = task_rows.tasks[rows] == task
            yield np.array([_losses(densities[:, own], log_ratios[own], n) for n in PRIOR_ROWS])


def _losses(densities: Array, log_ratios: Array, prior_rows: float) -> Array:
    weights = weigh_rows("mixture", read_batch("mixture", log_ratios, prior_rows), log_ratios)
    gated = (densities * weights).sum(axis=2)
    blends = np.outer(1 - WEIGHTS, gated[0]) + np.outer(WEIGHTS, gated[-1])
    losses: Array = -np.log(blends).mean(axis=1)
    return losses

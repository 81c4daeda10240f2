"""One member as fitted to the sample, which can predict rows and tasks that it has seen, honestly.

A row is held out by its cavity. Tasks are held out by dropping their sites and solving again.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.ep import propagate
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import joint_posterior, sum_sites
from tutelage.gp.inference.population import FreshTask
from tutelage.gp.inference.posterior import SiteSums, solve
from tutelage.gp.inference.sites import Match, Sites
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations
from tutelage.gp.prior.basis import Features
from tutelage.gp.prior.task_covariance import TaskCovariance
from tutelage.gp.training.final_ep import fit_loadings
from tutelage.gp.training.optimiser import Optimiser


@dataclass(frozen=True)
class SampleFit:
    optimiser: Optimiser[Any]
    features: Features
    priors: list[TaskCovariance]
    sums: list[SiteSums]
    cavities: Match

    @classmethod
    def of(cls, fit: Optimiser[Any]) -> "SampleFit":
        features, priors, sites = fit.basis.features(fit.inputs), fit.priors, fit.sites
        for latent, state in enumerate(fit.latents):
            if state.posterior is None:
                own = slice(latent, latent + 1)
                observations = fit.observations.for_latents(own)
                priors[own], found = fit_loadings(
                    fit.likelihood,
                    observations,
                    features,
                    fit.rows,
                    [state.parameters],
                    fit.dispersions,
                )
                sites.precision[own], sites.shift[own] = found.precision, found.shift
        model = partial(joint_posterior, features, fit.rows, priors, fit.dispersions)
        cavities = next(propagate(fit.likelihood, fit.observations, sites, model)).match
        weighted: Sites = sites.weighted(fit.observations.weights)
        sums = [
            sum_sites(features.phi, fit.rows, weighted.for_latents(k)) for k in range(len(priors))
        ]
        return cls(fit, features, priors, sums, cavities)

    @property
    def calibrations(self) -> list[Likelihood]:
        return self.optimiser.likelihood.calibrations(len(self.priors))

    def at(self, rows: Indices) -> Observations:
        """The labels of these rows, to be scored by several components."""
        return self.optimiser.observations[rows].for_components()

    def left_out(self, likelihood: Likelihood, rows: Indices) -> Array:
        """The log density of each of these rows' labels, given all the others."""
        fit, cavities = self.optimiser, self.cavities
        moments = cavities.cavity_mean[:, rows], cavities.cavity_variance[:, rows]
        dispersions = fit.dispersions.values[fit.rows.tasks[rows]]
        return likelihood.log_density(fit.observations[rows].targets, *moments, dispersions)

    def given(self, sources: Indices) -> tuple[Experts, FreshTask]:
        """The experts and the population, had no other task been seen."""
        fit, priors = self.optimiser, [prior[sources] for prior in self.priors]
        solved = [
            solve(prior, sums[sources]) for prior, sums in zip(priors, self.sums, strict=True)
        ]
        posteriors = tuple(solution.posterior for solution in solved)
        experts = Experts(fit.basis, fit.likelihood, posteriors, fit.dispersions[sources])
        return experts, FreshTask.of(priors, [solution.shared for solution in solved])

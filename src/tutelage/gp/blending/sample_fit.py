"""One member as fitted to the sample, which can predict rows and tasks that it has seen, honestly.

A row is held out by its cavity. Tasks are held out by dropping their sites and solving again.
"""

from dataclasses import dataclass
from typing import Any

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import TaskSystem
from tutelage.gp.inference.population import FreshTask
from tutelage.gp.inference.shared import SharedWeights
from tutelage.gp.inference.sites import Match
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.observations import Observations
from tutelage.gp.prior.basis import Features
from tutelage.gp.training.optimiser import Optimiser


@dataclass(frozen=True)
class SampleFit:
    optimiser: Optimiser[Any]
    features: Features
    systems: list[TaskSystem]
    cavities: Match

    @classmethod
    def of(cls, fit: Optimiser[Any]) -> "SampleFit":
        features = fit.basis.features(fit.inputs)
        sweep = fit.finish(features)
        return cls(fit, features, [joint.system for joint in sweep.posterior], sweep.match)

    @property
    def calibrations(self) -> list[Likelihood]:
        return self.optimiser.likelihood.calibrations(len(self.systems))

    def at(self, rows: Indices) -> Observations:
        """The labels of these rows, to be scored by several components."""
        return self.optimiser.observations[rows].for_components()

    def left_out(self, likelihood: Likelihood, rows: Indices) -> Array:
        """The log density of each of these rows' labels, given all the others."""
        fit, cavities = self.optimiser, self.cavities
        moments = cavities.cavity_mean[:, rows], cavities.cavity_variance[:, rows]
        dispersions = fit.dispersions.values[fit.rows.tasks[rows]]
        return likelihood.log_density(fit.observations[rows].targets, *moments, dispersions)

    def shared_by(self, sources: Mask) -> list[SharedWeights]:
        """Each latent's shared weights, had no other task been seen."""
        return [system.sums(self.features.phi, sources).solve() for system in self.systems]

    def fresh(self, sources: Mask, shared: list[SharedWeights]) -> FreshTask:
        return FreshTask.of([system.prior[sources] for system in self.systems], shared)

    def experts(self, shared: list[SharedWeights]) -> Experts:
        fit, pairs = self.optimiser, zip(self.systems, shared, strict=True)
        posteriors = tuple(system.posterior(self.features.phi, own) for system, own in pairs)
        return Experts(fit.basis, fit.likelihood, posteriors, fit.dispersions)

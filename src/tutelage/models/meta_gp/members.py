"""The kinds of member: what each sees of the rows, and how it is learned on the sample."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.inference.experts import Experts
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.likelihoods.softmax import Softmax
from tutelage.gp.mixture.context import Context
from tutelage.gp.mixture.members import Member
from tutelage.gp.prior.additive_basis import AdditiveBasis
from tutelage.gp.prior.linear_basis import LinearBasis, ScoreBasis
from tutelage.gp.prior.tree_basis import TreeBasis, Trees
from tutelage.gp.training.additive_fit import fit_additive_basis
from tutelage.gp.training.kernel_fit import KernelFit
from tutelage.gp.training.optimiser import Optimiser
from tutelage.gp.training.relevance import input_relevance
from tutelage.gp.training.sources import Sample, Sources
from tutelage.models.meta_gp.boosting import Boosted, fit_trees

SWEEPS = 10  # of the optimiser, for a member whose features are fixed
FIRST_PRIVATE = 0.2  # √d
LOGIT_SCALE = 1.7  # of a logit over a probit


class Learned(Protocol):
    """A member whose hyperparameters are learned, and whose experts have yet to see all rows."""

    @property
    def fit(self) -> Optimiser[Any]: ...

    def seen(self, sources: Sources) -> Array:
        """The inputs of the fit's basis, for each row."""

    def member(self, experts: Experts, sources: Sources) -> Member:
        """From experts in that basis, a member that takes the model's own inputs."""


@dataclass(frozen=True)
class KernelMember:
    fit: KernelFit
    context: Context | None = None

    def seen(self, sources: Sources) -> Array:
        if self.context is None:
            return sources.inputs
        return self.context.extend(sources.inputs, self.context.centres[sources.rows.tasks])

    def member(self, experts: Experts, sources: Sources) -> Member:
        return Member(experts, self.context)


@dataclass(frozen=True)
class AdditiveMember:
    fit: Optimiser[LinearBasis]
    additive: AdditiveBasis

    @classmethod
    def learn(
        cls, kernel: KernelFit, measured: Indices, rng: np.random.Generator
    ) -> "AdditiveMember":
        sites = kernel.sites.weighted(kernel.observations.weights)
        given = kernel.inputs, kernel.rows, sites, measured, input_relevance(kernel)
        additive, amplitude = fit_additive_basis(*given)
        if isinstance(_likelihood(kernel), Softmax):
            amplitude *= LOGIT_SCALE
        inputs = additive.projected(kernel.inputs)
        return cls(_optimised(kernel, inputs, LinearBasis(), amplitude, rng), additive)

    def seen(self, sources: Sources) -> Array:
        return self.additive.projected(sources.inputs)

    def member(self, experts: Experts, sources: Sources) -> Member:
        basis = replace(self.additive, intercept_scale=self.fit.basis.intercept_scale)
        return Member(replace(experts, basis=basis))


@dataclass(frozen=True)
class BoostedMember:
    """Its experts learn on held-out scores, on which trees are as good as at a new task."""

    fit: Optimiser[ScoreBasis]
    boosted: Boosted
    sample: Sample

    @classmethod
    def learn(
        cls, kernel: KernelFit, sample: Sample, sources: int, rng: np.random.Generator
    ) -> "BoostedMember":
        dispersion = np.exp([kernel.dispersions.centre])
        boosted = fit_trees(_likelihood(kernel), sample, sources, dispersion, rng)
        return cls(_optimised(kernel, boosted.scores, ScoreBasis(), 1.0, rng), boosted, sample)

    def seen(self, sources: Sources) -> Array:
        return self.boosted.held_out_scores(sources, self.sample)

    def member(self, experts: Experts, sources: Sources) -> Member:
        """It predicts by the mean of the ensembles, and most of them have seen a source's level.

        So that this does not count twice, it is taken from the source's intercept.
        """
        basis = TreeBasis(Trees.mean(self.boosted.ensembles), self.fit.basis.intercept_scale)
        gaps = self.boosted.memorised(sources) / basis.intercept_scale
        posteriors = []
        for posterior, gap in zip(experts.posteriors, gaps.T, strict=True):
            means = posterior.means.copy()
            means[:, -1] -= gap
            posteriors.append(replace(posterior, means=means))
        return Member(replace(experts, basis=basis, posteriors=tuple(posteriors)))


def _likelihood(kernel: KernelFit) -> Likelihood:
    """Many classes are far from additive one against the rest, and often additive together."""
    return Softmax() if len(kernel.latents) > 1 else kernel.likelihood


def _optimised(
    kernel: KernelFit, inputs: Array, basis: Any, amplitude: float, rng: np.random.Generator
) -> Optimiser[Any]:
    fit = Optimiser.start(
        _likelihood(kernel), inputs, kernel.rows, kernel.observations, basis, 1, rng
    )
    for state, learned in zip(fit.latents, kernel.latents, strict=True):
        state.parameters = state.parameters.with_common(np.log([amplitude, FIRST_PRIVATE]))
        if fit.likelihood is kernel.likelihood:
            state.sites = learned.sites
    fit.dispersions = kernel.dispersions
    fit.run(SWEEPS, slowing=True)
    return fit

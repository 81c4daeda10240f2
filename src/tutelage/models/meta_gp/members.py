"""The kinds of member: what each sees of the rows, and how it is learned on the sample."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.base import Basis, Features
from tutelage.gp.bases.linear import AdditiveBasis, LinearBasis, ScoreBasis
from tutelage.gp.bases.trees import TreeBasis
from tutelage.gp.inference.ep import Sites
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.likelihoods.base import Likelihood, NumericLikelihood
from tutelage.gp.likelihoods.classes import Softmax
from tutelage.gp.mixture.members import Context, Member
from tutelage.gp.training.additive_fit import fit_additive_basis
from tutelage.gp.training.blending import Candidate
from tutelage.gp.training.boosting import Boosted, Booster, fit_trees
from tutelage.gp.training.final_ep import FeatureMap
from tutelage.gp.training.held_out import SampleFit
from tutelage.gp.training.kernel_fit import (
    KernelFit,
    final_basis,
    input_relevance,
    learn_with_context,
)
from tutelage.gp.training.optimiser import Optimiser
from tutelage.gp.training.sources import Sources

SWEEPS = 10  # at most, for a member whose features are fixed
# Numbers tell far more than classes do, and so the task prior may have far to go.
NUMERIC_SWEEPS, NUMERIC_RATE = 14, 0.5
FIRST_PRIVATE = 0.2  # √d
JOINT_SCALE = 1.5  # of a softmax's latents, over those of one class against the rest

Final = tuple[Basis, tuple[FeatureMap, FeatureMap]]


@dataclass(frozen=True)
class Points:
    """How many inducing points a kernel's final experts get."""

    most: int
    tolerance: float  # on the evidence that the basis costs the sample


class Learned(Protocol):
    """A member whose hyperparameters are learned, and whose experts have yet to see all rows."""

    @property
    def fit(self) -> Optimiser[Any]: ...

    def candidate(self) -> Candidate: ...

    def final(self, points: Points, rng: np.random.Generator) -> Final:
        """The basis of its experts, and the maps to rough features and to those of that basis."""

    def member(self, experts: Experts, sources: Sources) -> Member: ...


@dataclass(frozen=True)
class KernelMember:
    fit: KernelFit
    context: Context | None = None

    def with_context(
        self, context: Context, sample: Sources, points: int, rng: np.random.Generator
    ) -> "KernelMember":
        inputs = _seen(context, sample)
        fit = learn_with_context(self.fit, inputs, context.measured, points, rng)
        return KernelMember(fit, context)

    def relevance(self) -> Array:
        """An input seen in context counts toward the input itself."""
        shares = input_relevance(self.fit)
        if self.context is None:
            return shares
        measured = self.context.measured
        owners = np.append(np.arange(len(shares) - len(measured)), measured)
        return np.bincount(owners, shares).astype(float)

    def candidate(self) -> Candidate:
        return Candidate(SampleFit.of(self.fit), has_kernel=True, has_context=bool(self.context))

    def final(self, points: Points, rng: np.random.Generator) -> Final:
        basis = final_basis(self.fit, points.most, rng, points.tolerance)
        rough, final = (partial(_features, own, self.context) for own in (self.fit.basis, basis))
        return basis, (rough, final)

    def member(self, experts: Experts, sources: Sources) -> Member:
        return Member(experts, self.context)


@dataclass(frozen=True)
class AdditiveMember:
    fit: Optimiser[LinearBasis]
    additive: AdditiveBasis

    @classmethod
    def learn(
        cls, plain: SampleFit, measured: Indices, rng: np.random.Generator
    ) -> "AdditiveMember":
        """It is given up once the labels prove far from additive, and then weighed as it stands."""
        kernel = plain.optimiser
        fitted = partial(cls._fitted, kernel, plain.left_out_total(), rng)
        if not kernel.has_classes:
            return fitted(_pooled_sites(kernel), measured)
        # One class against the rest looks curved even where the classes together are linear. So
        # the steps are judged by the sites of a linear softmax.
        linear = fitted(kernel.sites, measured[:0]).fit
        return fitted(linear.sites, measured, linear)

    @classmethod
    def _fitted(
        cls,
        kernel: KernelFit,
        rival: float,
        rng: np.random.Generator,
        sites: Sites,
        measured: Indices,
        earlier: Optimiser[Any] | None = None,
    ) -> "AdditiveMember":
        sites = sites.weighted(kernel.observations.weights)
        given = kernel.inputs, kernel.rows, sites, measured, input_relevance(kernel)
        additive, amplitude = fit_additive_basis(*given)
        if earlier is None and kernel.has_classes:
            amplitude *= JOINT_SCALE
        inputs = additive.projected(kernel.inputs)
        fit = _optimised(earlier or kernel, inputs, LinearBasis(), amplitude, rng, rival)
        return cls(fit, additive)

    def candidate(self) -> Candidate:
        return Candidate(SampleFit.of(self.fit))

    def final(self, points: Points, rng: np.random.Generator) -> Final:
        basis = replace(self.additive, intercept_scale=self.fit.basis.intercept_scale)
        feature_map = partial(_features, basis, None)
        return basis, (feature_map, feature_map)

    def member(self, experts: Experts, sources: Sources) -> Member:
        return Member(experts)


@dataclass(frozen=True)
class BoostedMember:
    """Its experts learn on held-out scores, on which trees are only as good as at a new task."""

    fit: Optimiser[ScoreBasis]
    boosted: Boosted
    sample: Sources

    @classmethod
    def learn(
        cls,
        kernel: KernelFit,
        sample: Sources,
        sources: int,
        repeats: Repeats | None,
        rng: np.random.Generator,
    ) -> "BoostedMember | None":
        dispersion = np.exp([kernel.dispersions.centre])
        boosted = fit_trees(_likelihood(kernel), sample, sources, dispersion, rng, repeats)
        if boosted is None:
            return None
        scores = boosted.held_out_scores(sample)
        return cls(_optimised(kernel, scores, ScoreBasis(), 1.0, rng), boosted, sample)

    def candidate(self) -> Candidate:
        return Candidate(SampleFit.of(self.fit), has_trees=True)

    def final(self, points: Points, rng: np.random.Generator) -> Final:
        feature_map = partial(_held_out_features, self.fit.basis, self.boosted)
        rows, dispersion = np.arange(len(self.fit.inputs)), np.exp([self.fit.dispersions.centre])
        whole = Booster(
            self.fit.likelihood, dispersion, self.sample, self.boosted.binned, rows, rng
        )
        basis = TreeBasis(self.boosted.final(whole), self.fit.basis.intercept_scale)
        return basis, (feature_map, feature_map)

    def member(self, experts: Experts, sources: Sources) -> Member:
        """Most of the trees that it predicts with have seen a source's level.

        So that this does not count twice, it is taken from the source's intercept.
        """
        assert isinstance(experts.basis, TreeBasis)
        return Member(experts.raised(-self.boosted.memorised(experts.basis.trees, sources).T))


def _seen(context: Context | None, sources: Sources) -> Array:
    if context is None:
        return sources.inputs
    return context.extend(sources.inputs, context.centres[sources.row_sources])


def _features(basis: Basis, context: Context | None, sources: Sources) -> Features:
    return basis.features(_seen(context, sources))


def _held_out_features(basis: ScoreBasis, boosted: Boosted, sources: Sources) -> Features:
    return basis.features(boosted.held_out_scores(sources))


def _pooled_sites(kernel: KernelFit) -> Sites:
    """What the labels say of one function for all tasks, to which a task's own part is noise.

    Beside a class's noise that part is slight. A number may have next to no other.
    """
    sites = kernel.sites
    if not isinstance(kernel.likelihood, NumericLikelihood):
        return sites
    own = np.array([[p.private.mean() + p.loadings.var(axis=0).sum()] for p in kernel.priors])
    return sites.weighted(1 / (1 + own * sites.precision))


def _likelihood(kernel: Optimiser[Any]) -> Likelihood:
    """Many classes are far from additive one against the rest, and often additive together."""
    return Softmax() if kernel.has_classes else kernel.likelihood


def _optimised(
    kernel: Optimiser[Any],
    inputs: Array,
    basis: Any,
    amplitude: float,
    rng: np.random.Generator,
    rival: float = -np.inf,
) -> Optimiser[Any]:
    fit = Optimiser.start(
        _likelihood(kernel), inputs, kernel.rows, kernel.observations, basis, 1, rng
    )
    for state, learned in zip(fit.latents, kernel.latents, strict=True):
        state.parameters = state.parameters.with_amplitudes(np.log([amplitude, FIRST_PRIVATE]))
        if fit.likelihood == kernel.likelihood:
            state.sites = learned.sites
    fit.dispersions = kernel.dispersions
    if isinstance(fit.likelihood, NumericLikelihood):
        fit.run(NUMERIC_SWEEPS, slowing=True, first_rate=NUMERIC_RATE, rival=rival)
    else:
        fit.run(SWEEPS, slowing=True, rival=rival)
    return fit

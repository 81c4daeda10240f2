"""EP over all rows, to its fixed point, once the hyperparameters are learned.

The sweeps are sharded by task. A shard keeps its rows and sites, sends the sums of the shared
system, and gets that system's solution back.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from operator import add, attrgetter, methodcaller
from typing import Any, TypeVar

import numpy as np

from tutelage.gp.arrays import Array, Indices, row_dots
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.condensing import Information, Shape, coarse, condensed
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.elimination import SharedSums, SharedWeights
from tutelage.gp.inference.ep import Sites, Sweep
from tutelage.gp.inference.experts import Covariances, Posterior
from tutelage.gp.inference.gaussians import FreshTask
from tutelage.gp.inference.multi_task import Solution, TaskSystem, marginals
from tutelage.gp.inference.task_covariance import TaskCovariance, TaskParameters
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.summaries import COARSENESS, rounded
from tutelage.gp.training.optimiser import Optimiser
from tutelage.gp.training.sources import Shards, Sources

# The mean square change that is still to come in the latent values must fall below the first of
# these times one label's noise, plus the second times the posterior's own variance.
TOLERANCES = 1e-4, 2e-3
# Parallel updates can swing for ever where labels are nearly certain. Shorter steps end that.
STEADY_SWEEPS = 8
LEARNING_SWEEPS, WHOLE_SWEEPS = 2, 2
FEATURE_BYTES = 2**27  # if the features of all rows take more, each sweep computes them anew

T = TypeVar("T", SharedSums, Information)
FeatureMap = Callable[[Sources], Features]


@dataclass(frozen=True)
class Convergence:
    converged: bool
    iterations: int

    @classmethod
    def of_all(cls, parts: "list[Convergence]") -> "Convergence":
        return cls(all(part.converged for part in parts), max(part.iterations for part in parts))


@dataclass(frozen=True)
class Start:
    """What was learned on the sample, for all the sources."""

    likelihood: Likelihood
    parameters: list[TaskParameters]  # for each latent
    shared: list[Array]  # likewise: the means of the shared weights
    dispersions: Dispersions
    typical: Observations  # the sample's
    sites: Sites | None = None  # if the sample holds every row

    @classmethod
    def of(cls, fit: Optimiser[Any], sampled: Indices, tasks: int, rows: int) -> "Start":
        """From a finished fit to the tasks `sampled`, of `tasks` and `rows` in all."""
        return cls(
            fit.likelihood,
            [state.parameters.widened(sampled, tasks) for state in fit.latents],
            [state.shared for state in fit.latents if state.shared is not None],
            fit.dispersions.widened(sampled, tasks),
            fit.observations,
            fit.sites if len(fit.inputs) == rows else None,
        )

    @property
    def step(self) -> float:
        """On many rows EP is close to Newton's method, so its first steps can be whole ones."""
        return self.likelihood.damping if self.sites or self.likelihood.coupled else 1.0


@dataclass(frozen=True)
class Fitted:
    posteriors: tuple[Posterior, ...]
    dispersions: Dispersions
    fresh: FreshTask
    convergence: Convergence


@dataclass(frozen=True)
class Kept:
    """What a model keeps of a shard's tasks. Lists and first axes are by latent."""

    tasks: Indices
    priors: list[TaskCovariance]
    means: Array
    amounts: Array  # of information
    log_dispersions: Array


@dataclass(frozen=True)
class Step:
    """An update of the sites. First axes are by latent, and second ones by task."""

    length: float  # as a share of the whole step
    means: Array  # of the weights, before it
    pulls: Array  # on those, by the change in the sites
    freedom: Array  # Σ τ Var f, over the task's rows

    @classmethod
    def of(cls, sweep: Sweep[list[Solution]], phi: Array, rows: TaskRows) -> "Step":
        weights, at = sweep.observations.weights, sweep.marginals
        old, new = sweep.sites.weighted(weights), sweep.next_sites.weighted(weights)
        pulls = new.shift - old.shift - (new.precision - old.precision) * at.mean
        return cls(
            sweep.step,
            np.array([solution.means for solution in sweep.posterior]),
            np.array([rows.weighted_sums(phi, own) for own in pulls]),
            np.array([rows.totals(own) for own in old.precision * at.variance]),
        )

    def excess(self, means: Array, sizes: Array) -> float:
        """Of what is still to come over the tolerance, summed over rows, now that it gave `means`.

        Newton's decrement measures the whole step. What is left is the part not taken, a term of
        second order, and the share of the labels that EP's cavities take out.
        """
        whole = np.abs(row_dots(self.pulls, means - self.means)) / self.length**2
        left = np.minimum((1 - self.length) ** 2 + (whole / 2 + self.freedom) / sizes, 1.0)
        in_noise, in_variance = TOLERANCES
        return float(np.sum(left * whole - in_noise * sizes - in_variance * self.freedom))


@dataclass(frozen=True)
class Shard:
    """Some sources, with their private weights integrated out under the current sites."""

    sources: Sources
    likelihood: Likelihood
    parameters: list[TaskParameters]
    dispersions: Dispersions
    sites: Sites
    feature_map: FeatureMap
    features: Features | None = None  # if they are small enough to keep
    systems: tuple[TaskSystem, ...] = ()
    sums: tuple[SharedSums, ...] = ()
    last: Step | None = None

    @classmethod
    def of(
        cls, sources: Sources, start: Start, maps: tuple[FeatureMap, FeatureMap], all_rows: int
    ) -> "Shard":
        """In the basis of the second map.

        Where the sample left rows out, each task's own parameters and first sites are found in
        the sample's basis, which is cheaper, given the sample's shared weights.
        """
        likelihood, dispersions = start.likelihood, start.dispersions[sources.tasks]
        parameters, (rough, final) = [own[sources.tasks] for own in start.parameters], maps
        if start.sites is None:
            of_rows = dispersions.values[sources.rows.tasks]
            sites = Sites.at_baseline(likelihood, sources.observations, of_rows, start.typical)
        else:
            sites = start.sites.at(sources.positions)
        shard = cls(sources, likelihood, parameters, dispersions, sites, final)
        features = (final if start.sites else rough)(sources)
        if start.sites is None:
            known = [SharedWeights.known(means) for means in start.shared]
            for _ in range(LEARNING_SWEEPS):
                shard = shard._learned(features, known, start.step)
            features = features if final is rough else final(sources)
        kept = features if features.phi[0].nbytes * all_rows <= FEATURE_BYTES else None
        return replace(shard, features=kept)._eliminated(features)

    def swept(self, shared: list[SharedWeights], step: float) -> "Shard":
        """After one update of the sites."""
        features = self._features()
        sweep = self._sweep(features, self.systems, shared, step, learning=False)
        last = Step.of(sweep, features.phi, self.sources.rows)
        return replace(self, sites=sweep.next_sites, last=last)._eliminated(features)

    def excess(self, shared: list[SharedWeights]) -> float:
        """Below zero once the sweeps have converged."""
        assert self.last is not None
        phi, pairs = self._phi_if_needed(), zip(self.systems, shared, strict=True)
        sizes = self.sources.rows.totals(self.sources.observations.weights)
        return self.last.excess(np.array([system.means(phi, own) for system, own in pairs]), sizes)

    def information(self) -> tuple[Information, ...]:
        phi, sites = self._phi_if_needed(), self.sites.weighted(self.sources.observations.weights)
        pairs = zip(self.systems, sites.precision, strict=True)
        return tuple(Information.of(system, phi, own) for system, own in pairs)

    def result(
        self, shared: list[SharedWeights], shapes: list[Shape], kept: list[Array], sizes: Array
    ) -> "Kept":
        """`kept` are the shared means as they are kept, and `sizes` the rows of every source."""
        tasks, rows, phi = self.sources.tasks, self.sources.rows, self._phi_if_needed()
        precisions = self.sites.weighted(self.sources.observations.weights).precision
        priors, means = [coarse(own).prior() for own in self.parameters], []
        amounts = np.array([rows.totals(own) for own in precisions])
        for k, (system, prior) in enumerate(zip(self.systems, priors, strict=True)):
            common = prior.loadings @ kept[k]
            exact = system.means(phi, shared[k]) - common
            own, misses = shapes[k].own_parts(system, phi, exact, prior.private, sizes[tasks])
            means.append(common + own)
            amounts[k] = shapes[k].discounted(amounts[k], prior.private, misses)
        amounts = rounded(amounts, COARSENESS * amounts)
        logs, centre = self.dispersions.logs, self.dispersions.centre
        logs = centre + rounded(logs - centre, COARSENESS / np.sqrt(sizes[tasks] + 1))
        return Kept(tasks, priors, np.array(means), amounts, logs)

    def _phi_if_needed(self) -> Array:
        return self._features().phi if self.systems[0].needs_rows else np.empty((0, 0))

    def _features(self) -> Features:
        return self.feature_map(self.sources) if self.features is None else self.features

    def _systems(self, phi: Array) -> tuple[TaskSystem, ...]:
        sites, rows = self.sites.weighted(self.sources.observations.weights), self.sources.rows
        return tuple(
            TaskSystem.of(phi, rows, own.prior(), sites.for_latents(latent))
            for latent, own in enumerate(self.parameters)
        )

    def _eliminated(self, features: Features) -> "Shard":
        systems = self._systems(features.phi)
        return replace(self, systems=systems, sums=tuple(s.sums(features.phi) for s in systems))

    def _sweep(
        self,
        features: Features,
        systems: tuple[TaskSystem, ...],
        shared: list[SharedWeights],
        step: float,
        *,
        learning: bool,
    ) -> Sweep[list[Solution]]:
        pairs, priors = zip(systems, shared, strict=True), [system.prior for system in systems]
        solutions = [system.solution(features.phi, own, learning=learning) for system, own in pairs]
        at = marginals(features, self.sources.rows, priors, self.dispersions, solutions)
        return Sweep(self.likelihood, self.sources.observations, self.sites, solutions, at, step)

    def _learned(self, features: Features, shared: list[SharedWeights], step: float) -> "Shard":
        """After one update of the sites, and of each task's own parameters."""
        sweep = self._sweep(features, self._systems(features.phi), shared, step, learning=True)
        parameters = [
            own.updated(found.loadings_gradient, found.loadings_curvature)
            for own, found in zip(self.parameters, sweep.posterior, strict=True)
        ]
        dispersions = self.dispersions.improved(sweep, self.sources.rows, prior_fixed=True)
        return replace(self, parameters=parameters, dispersions=dispersions, sites=sweep.next_sites)


def fit_experts(
    sources: Shards[Sources],
    start: Start,
    feature_maps: tuple[FeatureMap, FeatureMap],
    rows: int,
    most_sweeps: int,
    sizes: Array,
) -> Fitted:
    """Every source's expert, in the basis of the second map. The first is the sample's.

    `sizes` says for how many rows each source's summaries stand.
    """
    shards = sources.map(partial(Shard.of, start=start, maps=feature_maps, all_rows=rows))
    shared, count, converged = _solved(shards), 1, False  # that was the first pass over the rows
    while count < most_sweeps and not converged:
        damped = start.likelihood.damping / (1 + (count - 1) // STEADY_SWEEPS)
        step = start.step if count <= WHOLE_SWEEPS else damped
        shards = shards.advance(methodcaller("swept", shared, step))
        shared, count = _solved(shards), count + 1
        converged = sum(shards.collect(methodcaller("excess", shared))) < 0
    return _kept(shards, shared, start, sizes, Convergence(converged, count))


def _kept(
    shards: Shards[Shard],
    exact: list[SharedWeights],
    start: Start,
    sizes: Array,
    convergence: Convergence,
) -> Fitted:
    shared = [condensed(own, sizes.sum()) for own in exact]
    information: tuple[Information, ...] = shards.reduce(Shard.information, _added)
    totals = zip(information, start.parameters, strict=True)
    shapes = [total.shape(np.exp(2 * own.logs[1]), sizes.sum()) for total, own in totals]
    parts = list(
        shards.collect(methodcaller("result", exact, shapes, [u for u, _ in shared], sizes))
    )
    order = np.argsort(np.concatenate([part.tasks for part in parts]))
    means, amounts = (
        np.concatenate([getattr(part, name) for part in parts], axis=1)[:, order]
        for name in ("means", "amounts")
    )
    posteriors = tuple(
        Posterior(
            TaskCovariance.joined([part.priors[k] for part in parts])[order],
            means[k],
            Covariances.of_one_factor(shape.factor, amounts[k], *shared[k]),
        )
        for k, shape in enumerate(shapes)
    )
    logs = np.concatenate([part.log_dispersions for part in parts])[order]
    # Not each posterior's own `shared`, which it would hold in memory for the rest of the fit.
    fresh = FreshTask.of([p.prior for p in posteriors], starmap(SharedWeights.from_factor, shared))
    return Fitted(posteriors, replace(start.dispersions, logs=logs), fresh, convergence)


def _solved(shards: Shards[Shard]) -> list[SharedWeights]:
    return [total.solve() for total in shards.reduce(attrgetter("sums"), _added)]


def _added(ours: tuple[T, ...], theirs: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(map(add, ours, theirs))

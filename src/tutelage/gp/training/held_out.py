"""What is chosen on held-out sources: the gate's trust, each population's spread, and the weights.

Every member predicts the same rows of tasks that it has not seen, as it would a new task's.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask, add_to_diagonal, row_dots
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.elimination import SharedWeights
from tutelage.gp.inference.ep import Match
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import FreshTask
from tutelage.gp.inference.multi_task import TaskSystem
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.gate import Gate, blend_proportions
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training.optimiser import Optimiser

RESAMPLES = 32
TYPICAL_ROWS = 10.0  # a task of this many rows counts half as much as a large one
NEWTON_STEPS, TOLERANCE = 25, 2e-3
LEAST_DENSITY = 1e-6  # relative to the best member's at the row

FOLDS = 4
# About this many rows are scored, within these bounds for each task.
SCORED_ROWS, LEAST_ROWS, MOST_ROWS = 6_000, 24, 200
MOST_GATED = 48  # sources that stand for all in a fold
TEMPERATURES, PRIOR_ROWS = np.array([1.0, 0.5, 0.25, 0.0]), np.array([1.0, 32.0, 1024.0])
LEAST_TEMPERATURE = 0.02  # so that the gate still ranks the sources
WIDENINGS = np.array([0.5, 1.0, 2.0, 4.0])


@dataclass(frozen=True)
class Resamples:
    """The best choice on a few tasks is mostly noise, so it is averaged by Bayesian bootstrap."""

    weights: Array  # (resamples, rows): each sums to the number of rows
    groups: int

    @classmethod
    def draw(cls, groups: Indices, weights: Array, rng: np.random.Generator) -> "Resamples":
        """Whole groups are resampled. Users judge task by task, so large ones count alike."""
        groups = np.unique(groups, return_inverse=True)[1]
        sizes = np.bincount(groups)
        scales = sizes / (sizes + TYPICAL_ROWS) / np.bincount(groups, weights)
        drawn = (rng.exponential(size=(RESAMPLES, len(sizes))) * scales)[:, groups] * weights
        return cls(drawn * len(groups) / drawn.sum(axis=1, keepdims=True), len(sizes))

    def average_best(self, log_densities: Array, options: Array) -> Array:
        """The mean of the best option in each resample. `log_densities` is (options, rows)."""
        mean: Array = options[(self.weights @ log_densities.T).argmax(axis=1)].mean(axis=0)
        return mean

    def stack(self, log_densities: Array, favoured: Mask, counts: Array) -> Array:
        """The weights π that maximise Σ_i log Σ_k π_k p_k(y_i), for densities (members, rows).

        The prior is some imagined rows: `counts[s]` that only the members `favoured[:, s]` predict.
        Half a row more for each member keeps π positive. This is Newton's method on the
        Lagrangian, which is concave.
        """
        densities = np.column_stack([np.exp(log_densities - log_densities.max(axis=0)), favoured])
        densities, members = np.maximum(densities, LEAST_DENSITY), len(densities)
        weights = np.hstack([self.weights, np.tile(counts, (RESAMPLES, 1))])
        pairs = (densities[:, None] * densities).reshape(members**2, -1)
        shares, total = np.full((RESAMPLES, members), 1 / members), weights[0].sum() + members / 2
        for _ in range(NEWTON_STEPS):
            inverse = 1 / (shares @ densities)
            pulls = weights * inverse
            gradient = pulls @ densities.T + 0.5 / shares - total
            hessian = ((pulls * inverse) @ pairs.T).reshape(-1, members, members)
            # The second term lets a weight that is bound for zero shrink without passing it.
            add_to_diagonal(hessian, (0.5 / shares + np.maximum(-gradient, 0.0)) / shares)
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            shares = np.maximum(shares + step, 0.1 * shares)
            shares /= shares.sum(axis=1, keepdims=True)
            if np.abs(step).max() < TOLERANCE:
                break
        mean: Array = shares.mean(axis=0)
        return mean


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

    def left_out_total(self) -> float:
        fit = self.optimiser
        logs = self.left_out(fit.likelihood, np.arange(len(fit.inputs)))
        return float(logs @ fit.observations.weights)

    def shared_by(self, sources: Mask) -> list[SharedWeights]:
        """Each latent's shared weights, had no other task been seen."""
        return [system.sums(self.features.phi, sources).solve() for system in self.systems]

    def fresh(self, sources: Mask, shared: list[SharedWeights]) -> FreshTask:
        return FreshTask.of([system.prior[sources] for system in self.systems], shared)

    def experts(self, shared: list[SharedWeights], tasks: Indices) -> Experts:
        fit, pairs = self.optimiser, zip(self.systems, shared, strict=True)
        posteriors = tuple(system.posterior(self.features.phi, own, tasks) for system, own in pairs)
        return Experts(fit.basis, fit.likelihood, posteriors, fit.dispersions[tasks])


@dataclass(frozen=True)
class Fold:
    sources: Mask  # the tasks that are not held out
    gated: Indices  # those of them whose experts are scored
    rows: Indices  # those scored, task by task
    present: Mask  # (tasks, most rows): where they lie when each task has a line of its own


def draw_folds(task_rows: TaskRows, rng: np.random.Generator) -> list[Fold]:
    positions, tasks = task_rows.positions(), rng.permutation(task_rows.count)
    each = int(np.clip(SCORED_ROWS // task_rows.count, LEAST_ROWS, MOST_ROWS))
    sizes = np.minimum(task_rows.sizes, each)
    scored = tasks[np.cumsum(sizes[tasks]) <= SCORED_ROWS]
    folds = []
    for held_out in np.array_split(scored, min(FOLDS, len(scored))):
        sources = np.isin(np.arange(len(tasks)), held_out, invert=True)
        gated = np.sort(rng.permutation(np.flatnonzero(sources))[:MOST_GATED])
        rows = np.concatenate([rng.permutation(positions[task])[:each] for task in held_out])
        present = np.arange(sizes[held_out].max()) < sizes[held_out, None]
        folds.append(Fold(sources, gated, rows, present))
    return folds


@dataclass(frozen=True)
class HeldOutMember:
    fit: SampleFit
    folds: list[Fold]
    shared: list[list[SharedWeights]]  # for each fold, without its tasks
    fresh: list[FreshTask]

    @classmethod
    def of(cls, fit: SampleFit, folds: list[Fold]) -> "HeldOutMember":
        shared = [fit.shared_by(fold.sources) for fold in folds]
        fresh = [fit.fresh(fold.sources, own) for fold, own in zip(folds, shared, strict=True)]
        return cls(fit, folds, shared, fresh)

    def population_densities(self, likelihoods: list[Likelihood], widenings: Array) -> Array:
        """The log density of each scored label, of shape (likelihoods, widenings, rows)."""
        results = []
        for fold, fresh in zip(self.folds, self.fresh, strict=True):
            features, observations = self.fit.features[fold.rows], self.fit.at(fold.rows)
            population = fresh.population(self.fit.optimiser.dispersions, 0.0)
            means, doubts = population.gaussians.at(features)
            spreads = row_dots(features.phi @ fresh.spreads, features.phi)[:, None]
            levels = population.gaussians.dispersions[:, None]
            logs = [
                likelihood.log_density(
                    observations.targets, means + observations.offsets, doubts + k * spreads, levels
                )
                for likelihood, k in product(likelihoods, widenings)
            ]
            results.append(np.logaddexp.reduce(logs + population.log_weights[:, None], axis=1))
        return np.hstack(results).reshape(len(likelihoods), len(widenings), -1)

    def expert_densities(self, likelihood: Likelihood) -> list[Array]:
        """For each fold, each label's density by each gated source's expert: (rows, sources)."""
        results = []
        for fold, shared in zip(self.folds, self.shared, strict=True):
            gaussians = self.fit.experts(shared, fold.gated).with_mean_covariance()
            means, variances = gaussians.at(self.fit.features[fold.rows])
            observations = self.fit.at(fold.rows)
            moments = means + observations.offsets, variances, gaussians.dispersions[:, None]
            results.append(np.exp(likelihood.log_density(observations.targets, *moments)).T)
        return results


@dataclass(frozen=True)
class HeldOutGate:
    folds: list[Fold]
    log_ratios: list[Array]  # for each fold, (rows, sources)

    @classmethod
    def of(cls, gate: Gate, inputs: Array, folds: list[Fold]) -> "HeldOutGate":
        ratios = [gate[fold.gated].log_ratios(inputs[fold.rows]) for fold in folds]
        return cls(folds, [ratio.astype(np.float32) for ratio in ratios])

    def tuned(self, gate: Gate, densities: list[Array], resamples: Resamples) -> Gate:
        """With the temperature and the prior under which these experts predict best."""
        logs = [self.gated(densities, temperature, PRIOR_ROWS) for temperature in TEMPERATURES]
        options = np.array(list(product(TEMPERATURES, np.log(PRIOR_ROWS))))
        temperature, log_rows = resamples.average_best(np.vstack(logs), options).tolist()
        temperature = max(temperature, LEAST_TEMPERATURE)
        return replace(gate, temperature=temperature, prior_rows=float(np.exp(log_rows)))

    def gated(self, densities: list[Array], temperature: float, prior_rows: Array | None) -> Array:
        """Log densities by the mixture rule, of shape (..., priors, rows).

        With no priors, each row is read alone.
        """
        results = []
        for fold, log_ratios, own in zip(self.folds, self.log_ratios, densities, strict=True):
            tempered = temperature * log_ratios
            weights = np.exp(tempered - tempered.max(axis=1, keepdims=True))[None]
            if prior_rows is not None:
                lines = np.zeros((*fold.present.shape, own.shape[-1]), np.float32)
                lines[fold.present] = tempered
                proportions = blend_proportions(lines, prior_rows[:, None], present=fold.present)
                weights = weights * proportions[:, np.nonzero(fold.present)[0]]
            results.append(row_dots(weights, own) / weights.sum(axis=-1))
        logs: Array = np.log(np.concatenate(results, axis=-1) + np.finfo(float).tiny)
        return logs

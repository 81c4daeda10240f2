"""What is chosen on held-out sources: the gate's trust, each population's spread, and the weights.

Every member predicts the same rows of tasks that it has not seen, as it would a new task's.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.ep import Match
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.multi_task import TaskSystem
from tutelage.gp.inference.population import FreshTask
from tutelage.gp.inference.shared import SharedWeights
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.linalg import row_dots
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.gating import blend_proportions
from tutelage.gp.observations import Observations
from tutelage.gp.task_rows import TaskRows
from tutelage.gp.training.optimiser import Optimiser
from tutelage.gp.training.stacking import Resamples

FOLDS = 4
# About this many rows are scored, within these bounds for each task.
SCORED_ROWS, LEAST_ROWS, MOST_ROWS = 6_000, 24, 200
MOST_GATED = 48  # sources that stand for all in a fold
TEMPERATURES, PRIOR_ROWS = np.array([1.0, 0.5, 0.25, 0.0]), np.array([1.0, 32.0, 1024.0])
LEAST_TEMPERATURE = 0.02  # so that the gate still ranks the sources
WIDENINGS = np.array([0.5, 1.0, 2.0, 4.0])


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
            # They keep their own means, and share a typical covariance.
            every = np.arange(len(fold.gated))
            gaussians = self.fit.experts(shared, fold.gated).gaussians(every, 0 * every, [every])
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

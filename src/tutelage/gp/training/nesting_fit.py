"""Learning the parents' effects, with a mixed model: one function for all, and nested intercepts.

The members then learn what is left once those effects are taken out, as offsets.
"""

from dataclasses import replace

import numpy as np

from tutelage.gp.arrays import Array, row_dots
from tutelage.gp.bases.base import Basis, Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Marginals, Sites, Sweep
from tutelage.gp.inference.nesting import Nesting, Owners, infer
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import TaskRows
from tutelage.gp.summaries import COARSENESS, rounded
from tutelage.gp.training.sources import Sources

MOST_SWEEPS, TOLERANCE = 40, 0.01  # on the change in the log of any variance
FIRST_VARIANCE = 0.25
RATE = 2.0  # of the Gamma(2) prior on each deviation, which keeps it off zero where groups are few


def fit_nesting(likelihood: Likelihood, basis: Basis, sources: Sources, owners: Owners) -> Nesting:
    """By EP, with a step on the variances and the dispersion after each sweep."""
    features, observations = basis.features(sources.inputs), sources.observations
    models = [_MixedModel(features, sources.rows, owners) for _ in range(observations.shape[0])]
    pooled = TaskRows(np.zeros(len(features), np.intp), 1)
    dispersions = Dispersions.initial(1, likelihood.first_log_dispersion(observations))
    sites = Sites.at_baseline(likelihood, observations, dispersions.values)
    for _ in range(MOST_SWEEPS):
        before = np.append([np.log(model.variances) for model in models], dispersions.logs)
        weighted = sites.weighted(observations.weights)
        found = [model.step(weighted.for_latents(k)) for k, model in enumerate(models)]
        mean, variance, noise = np.swapaxes(found, 0, 1)
        marginals = Marginals(mean, variance, noise, dispersions.values)
        sweep = Sweep(likelihood, observations, sites, None, marginals, likelihood.damping)
        sites, dispersions = sweep.next_sites, dispersions.improved(sweep, pooled)
        after = np.append([np.log(model.variances) for model in models], dispersions.logs)
        if np.abs(after - before).max() < TOLERANCE:
            break
    precisions, shifts = np.swapaxes([model.said for model in models], 0, 1)
    exact = Nesting(np.array([model.variances[:-1] for model in models]), precisions, shifts)
    return _coarse(exact, exact.groups(owners)[0].level.mean)


def _coarse(nesting: Nesting, common: Array) -> Nesting:
    """About the level common to all, and rounded, so that no row can be looked up."""
    precisions = rounded(nesting.precisions, COARSENESS * nesting.precisions)
    levels = nesting.shifts / np.maximum(nesting.precisions, 1e-12) - common
    shifts = rounded(precisions * levels, COARSENESS * np.sqrt(precisions))
    return replace(nesting, precisions=precisions, shifts=shifts)


class _MixedModel:
    """One latent function, φᵀβ + ℓ_j. `variances` are those of the levels and, last, of β."""

    def __init__(self, features: Features, rows: TaskRows, owners: Owners) -> None:
        self.phi, self.unexplained = features.phi[:, :-1].astype(float), features.unexplained
        self.rows, self.owners = rows, owners
        self.variances = np.append(np.full(len(owners), FIRST_VARIANCE), 1.0)
        self.said = np.zeros((2, rows.count))  # the precision and shift of each task's level

    def step(self, sites: Sites) -> tuple[Array, Array, Array]:
        """Each row's mean, variance and noise under weighted sites. The variances then move."""
        phi, rows, amplitude = self.phi, self.rows, self.variances[-1]
        # Given β, a task's shift is Σ ν − (Σ τ φ)ᵀβ. So the tree is solved for each of those sums.
        terms = np.column_stack([sites.shift, sites.precision[:, None] * phi])
        sums = rows.weighted_sums(terms, np.ones(len(terms)))
        precisions = rows.totals(sites.precision)
        levels = infer(self.owners, self.variances[None, :-1], precisions[None], sums.T[:, None])
        smoothed, doubts = levels[-1].level.mean[:, 0].T, levels[-1].level.variance[0]
        system = phi.T @ terms - sums[:, 1:].T @ smoothed
        covariance = np.linalg.inv(system[:, 1:] + np.eye(len(system)) / amplitude)
        beta = covariance @ system[:, 0]
        self.said = np.array([precisions, sums[:, 0] - sums[:, 1:] @ beta])

        # MacKay's update: a variance is its effects' squares over their effective number.
        squares, numbers = [], []
        for groups, variance in zip(levels[1:], self.variances, strict=False):
            effects, slopes = np.split(groups.effect.mean[:, 0].T, [1], axis=1)
            doubt = groups.effect.variance[0] + row_dots(slopes @ covariance, slopes)
            squares.append(np.sum((effects[:, 0] - slopes @ beta) ** 2))
            numbers.append(np.sum(1 - doubt / variance))
        squares.append(beta @ beta)
        numbers.append(len(beta) - np.trace(covariance) / amplitude)
        self.variances = (squares + self.variances) / (numbers + RATE * np.sqrt(self.variances))

        within = phi - smoothed[rows.tasks, 1:]
        variance = doubts[rows.tasks] + row_dots(within @ covariance, within)
        return smoothed[rows.tasks, 0] + within @ beta, variance, amplitude * self.unexplained

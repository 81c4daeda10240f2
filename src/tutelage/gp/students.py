"""A Gaussian process as the student of a lesson, scored for the search over a pool of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np
from scipy.special import rel_entr

from tutelage.gp.arrays import Array, Indices, add_to_diagonal, row_dots
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.conditioning import Update, condition
from tutelage.gp.inference.ep import Sites
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.likelihoods.base import Likelihood, Tilt
from tutelage.gp.mixture.predictive import MergedMixture, PredictiveMixture
from tutelage.gp.rows import Observations

FINALISTS = 96  # rows whose rank-one update is scored in full, of all that an expansion screened
# Past this many rows, one more changes little. So EP starts from the sites of the rows before it,
# and the expansion, even with one variance for all the pool, leaves few finalists.
SETTLED_ROWS, LATE_FINALISTS = 32, 16
KEPT_UPDATES = 2


def blank_start(experts: Experts) -> Gaussians:
    """The prior of a typical task."""
    amplitudes, size = experts.amplitudes.mean(axis=1), experts.basis.size
    covariances = amplitudes[:, None, None] * np.eye(size)
    return _typical(experts, np.zeros((len(amplitudes), size)), covariances)


def population_start(experts: Experts) -> Gaussians:
    """A new task's prior given the sources: the Gaussian nearest to their experts' even blend."""
    means, covariances = [], []
    for posterior in experts.posteriors:
        apart = posterior.means - posterior.means.mean(axis=0)
        covariance = posterior.mean_covariance() + apart.T @ apart / len(apart)
        add_to_diagonal(covariance, float(posterior.prior.private.mean()) / len(apart))
        means.append(posterior.means.mean(axis=0))
        covariances.append(covariance)
    return _typical(experts, np.array(means), np.array(covariances))


def _typical(experts: Experts, means: Array, covariances: Array) -> Gaussians:
    amplitudes = experts.amplitudes.mean(axis=1, keepdims=True)
    dispersion = experts.dispersions.values.mean(keepdims=True)
    group = np.zeros(1, dtype=np.intp)
    return Gaussians(means[:, None], covariances[:, None], group, amplitudes, dispersion)


class Target(Protocol):
    """What the student should predict. Latents are the first axis, and rows the last."""

    def __getitem__(self, rows: Indices) -> Self: ...

    def divergence(self, means: Array, variances: Array) -> Array:
        """The KL divergence from the target to the student's prediction, at each row."""

    def derivatives(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """Minus the first derivative of that in each latent mean, and the second."""


@dataclass(frozen=True)
class ClassTarget:
    likelihood: Likelihood
    probabilities: Array  # (classes, rows)

    def __getitem__(self, rows: Indices) -> "ClassTarget":
        return replace(self, probabilities=self.probabilities[:, rows])

    def divergence(self, means: Array, variances: Array) -> Array:
        believed = np.moveaxis(self.likelihood.expectation(means, variances), 0, -2)
        total: Array = rel_entr(self.probabilities, believed).sum(axis=-2)
        return total

    def derivatives(self, means: Array, variances: Array) -> tuple[Array, Array]:
        """Those of each latent's own cross-entropy."""
        wanted, unused = self.probabilities[-len(means) :], np.ones(1)
        up, down = (self.likelihood.tilt(np.array(y), means, variances, unused) for y in (1, -1))
        return (
            wanted * up.gradient + (1 - wanted) * down.gradient,
            wanted * up.curvature + (1 - wanted) * down.curvature,
        )


@dataclass(frozen=True)
class NumberTarget:
    """Predictions as normals on the latent scale, where a count's noise is that of its log."""

    means: Array  # (latents, rows), without the offsets
    variances: Array  # with the noise
    student_noise: Array

    @classmethod
    def of(
        cls, mixtures: Iterable[PredictiveMixture], offsets: Array, dispersions: Array
    ) -> "NumberTarget":
        """The normals with these mixtures' moments, for a student with these dispersions."""
        moments, rows = [], slice(0, 0)
        for mixture in mixtures:
            rows = slice(rows.stop, rows.stop + len(mixture))
            own = []
            for latent in range(len(mixture.parts[0].means)):
                merged = MergedMixture.of(mixture.of_latent(latent).shifted(offsets[rows]))
                noise = partial(merged.likelihood.noise, mean := merged.average(merged.means))
                spread = merged.average(merged.variances + merged.means**2) - mean**2
                variance = np.maximum(spread, 0.0) + noise(merged.average(merged.dispersions))
                own.append([mean - offsets[rows], variance, noise(dispersions[rows])])
            moments.append(np.stack(own, axis=1))
        return cls(*np.concatenate(moments, axis=-1))

    def __getitem__(self, rows: Indices) -> "NumberTarget":
        return NumberTarget(*(a[:, rows] for a in (self.means, self.variances, self.student_noise)))

    def divergence(self, means: Array, variances: Array) -> Array:
        means, believed = (
            np.moveaxis(means, 0, -2),
            np.moveaxis(variances, 0, -2) + self.student_noise,
        )
        ratio = self.variances / believed
        each = 0.5 * ((means - self.means) ** 2 / believed + ratio - 1 - np.log(ratio))
        total: Array = each.sum(axis=-2)
        return total

    def derivatives(self, means: Array, variances: Array) -> tuple[Array, Array]:
        precisions = 1 / (variances + self.student_noise)
        return (self.means - means) * precisions, precisions


@dataclass(frozen=True)
class StudentRows:
    """Rows as the student sees them."""

    start: Gaussians
    features: Features

    def marginals(self, update: Update) -> tuple[Array, Array]:
        """Latent means and variances after an update, each of shape (latents, rows)."""
        if 2 * update.gains.shape[-1] > update.gains.shape[-2]:  # the covariance is then quicker
            return self.linked(update)[1:]
        reach = self.features.phi @ update.gains[:, 0]
        fall = row_dots(reach @ update.shrinkage[:, 0], reach)
        return update.means[:, 0] @ self.features.phi.T, np.maximum(self._variances - fall, 0.0)

    def linked(self, update: Update) -> tuple[Array, Array, Array]:
        """V φ, of shape (latents, rows, basis), and then the marginals."""
        phi, after = self.features.phi, update.after
        links = phi @ after.covariances[:, 0]
        variances = np.maximum(row_dots(links, phi), 0.0)
        variances += after.amplitudes * self.features.unexplained
        return links, after.means[:, 0] @ phi.T, variances

    @cached_property
    def _variances(self) -> Array:
        return self.start.at(self.features)[1][:, 0]


@dataclass(frozen=True)
class LessonScorer:
    """The loss is the mean KL divergence from the target to the student over the scored rows.

    Rows are shortlisted by the exact posterior, and scored by the student as it is kept.
    """

    likelihood: Likelihood
    kept: Callable[[Update, list[int]], Gaussians]  # the student who was shown these rows
    pool: StudentRows
    observations: Observations  # of the pool
    scored: StudentRows
    target: Target
    # Of the lessons tried so far. Copies share them, since they do not depend on the scored rows.
    sites: dict[tuple[int, ...], Sites] = field(default_factory=dict)
    latest: dict[tuple[int, ...], Update] = field(default_factory=dict)

    def scored_on(self, rows: Indices) -> "LessonScorer":
        scored = StudentRows(self.scored.start, self.scored.features[rows])
        return replace(self, scored=scored, target=self.target[rows])

    def losses(self, chosen: Sequence[int]) -> Array:
        """The loss after each of the rows in turn."""
        return np.array([self.objective(chosen[: shown + 1]) for shown in range(len(chosen))])

    def objective(self, chosen: Sequence[int]) -> float:
        means, variances = self.kept(self._taught(chosen), list(chosen)).at(self.scored.features)
        return float(self._loss(means[:, 0], variances[:, 0]))

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """A row moves the mean by g1 V φ and the covariance by −g2 V φ φᵀV."""
        update, pool = self._taught(chosen), self.pool.features
        links, means, variances = self.scored.linked(update)
        pool_means, settled = update.means[:, 0] @ pool.phi.T, len(chosen) > SETTLED_ROWS
        rough = variances.mean(axis=1, keepdims=True) if settled else self.pool.marginals(update)[1]
        steps = self._tilt(slice(None), pool_means, rough).gradient
        screened = self._expansion(links, means, variances, steps)
        screened[list(chosen)] = np.inf
        rows = np.argsort(screened, kind="stable")[: LATE_FINALISTS if settled else FINALISTS]

        tilt = self._tilt(rows, *StudentRows(self.pool.start, pool[rows]).linked(update)[1:])
        k, estimates = pool.phi[rows] @ links.mT, np.full(len(pool), np.inf)
        estimates[rows] = self._loss(
            means[:, None] + tilt.gradient[..., None] * k,
            np.maximum(variances[:, None] - tilt.curvature[..., None] * k * k, 0.0),
        )
        return estimates

    def _tilt(self, rows: slice | Indices, means: Array, variances: Array) -> Tilt:
        """Of these rows of the pool. Its gradient is g1, and its curvature g2."""
        labels, dispersions = self.observations[rows], self.pool.start.dispersions
        return self.likelihood.tilt(labels.targets, means + labels.offsets, variances, dispersions)

    def _expansion(self, links: Array, means: Array, variances: Array, g1: Array) -> Array:
        """The change in the loss that each row of the pool would make, to second order."""
        gradients, curvatures = self.target.derivatives(means, variances)
        phi = self.pool.features.phi
        change = np.zeros(len(phi))
        for link, gradient, curvature, step in zip(links, gradients, curvatures, g1, strict=True):
            hessian = (link.T * curvature) @ link
            change += step * (0.5 * step * row_dots(phi @ hessian, phi) - phi @ (gradient @ link))
        return change

    def _taught(self, chosen: Sequence[int]) -> Update:
        key, rows = tuple(chosen), np.array(chosen, dtype=np.intp)
        if key not in self.latest:
            given = self.pool.start, self.pool.features[rows], self.observations[rows]
            known = self.sites.get(key) or self.sites.get(key[:-1])
            self.latest[key] = update = condition(self.likelihood, *given, known=known)
            if len(key) >= SETTLED_ROWS:
                self.sites[key] = update.sites
            for old in list(self.latest)[:-KEPT_UPDATES]:
                del self.latest[old]
        return self.latest[key]

    def _loss(self, means: Array, variances: Array) -> Array:
        loss: Array = np.maximum(self.target.divergence(means, variances).mean(axis=-1), 0.0)
        return loss

"""A Gaussian process as the learner of a lesson, scored for the search over a pool of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import rel_entr

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.basis import Features
from tutelage.gp.conditioning import Beliefs, Update, condition
from tutelage.gp.experts import Experts, class_probabilities
from tutelage.gp.linalg import add_to_diagonal, row_dots
from tutelage.gp.probit import probability, tilt

FINALISTS = 96  # rows whose rank-one update is scored in full, of all that an expansion screened


def blank_start(experts: Experts) -> Beliefs:
    """The prior of a typical task, for each latent."""
    amplitudes, size = experts.amplitudes.mean(axis=1), experts.basis.size
    covariances = amplitudes[:, None, None] * np.eye(size)
    return Beliefs(np.zeros((len(amplitudes), size)), covariances, amplitudes)


def population_start(experts: Experts) -> Beliefs:
    """A new task's prior given the sources: the Gaussian nearest to their experts' even blend."""
    means, covariances = [], []
    for posterior in experts.posteriors:
        apart = posterior.means - posterior.means.mean(axis=0)
        covariance = posterior.covariances.mean(axis=0, dtype=float) + apart.T @ apart / len(apart)
        add_to_diagonal(covariance, float(posterior.prior.private.mean()) / len(apart))
        means.append(posterior.means.mean(axis=0))
        covariances.append(covariance)
    return Beliefs(np.array(means), np.array(covariances), experts.amplitudes.mean(axis=1))


@dataclass(frozen=True)
class Outlook:
    """Rows as the student sees them before the lesson."""

    start: Beliefs
    features: Features

    def marginals(self, update: Update) -> tuple[Array, Array]:
        """Latent means and variances after an update, each of shape (latents, rows)."""
        reach = self.features.phi @ update.gains
        fall = row_dots(reach @ update.shrinkage, reach)
        return update.means @ self.features.phi.T, np.maximum(self._variances - fall, 0.0)

    @cached_property
    def _variances(self) -> Array:
        phi, noise = self.features.phi, np.outer(self.start.amplitudes, self.features.unexplained)
        return np.array([row_dots(phi @ V, phi) for V in self.start.covariances]) + noise


@dataclass(frozen=True)
class Classroom:
    """The loss is the mean KL divergence from the target to the student over the exam's rows."""

    pool: Outlook
    signs: Array  # (latents, pool)
    exam: Outlook
    target: Array  # (classes, exam)

    @classmethod
    def of(cls, start: Beliefs, features: Features, signs: Array, target: Array) -> "Classroom":
        """Examined on the whole pool, where the target has the shape (pool, classes)."""
        pool = Outlook(start, features)
        return cls(pool, signs, pool, target.T)

    def examined_on(self, rows: Indices) -> "Classroom":
        exam = Outlook(self.exam.start, self.exam.features[rows])
        return Classroom(self.pool, self.signs, exam, self.target[:, rows])

    def losses(self, chosen: Sequence[int]) -> Array:
        """The loss after each of the rows in turn."""
        return np.array([self.objective(chosen[: shown + 1]) for shown in range(len(chosen))])

    def objective(self, chosen: Sequence[int]) -> float:
        return float(self._loss(*self.exam.marginals(self._taught(chosen))))

    def after_adding(self, chosen: Sequence[int]) -> Array:
        """A row moves the mean by g1 V φ and the covariance by −g2 V φ φᵀV."""
        update, phi = self._taught(chosen), self.pool.features.phi
        means, variances = self.exam.marginals(update)
        tilted = tilt(self.signs, *self.pool.marginals(update))
        g1, g2 = tilted.slope, tilted.curvature
        links = self.exam.features.phi @ update.after.covariances  # (latents, exam, basis)

        screened = self._expansion(links, means, variances, g1)
        screened[list(chosen)] = np.inf
        rows = np.argsort(screened, kind="stable")[:FINALISTS]
        k = phi[rows] @ links.mT
        estimates = np.full(len(phi), np.inf)
        estimates[rows] = self._loss(
            means[:, None] + g1[:, rows, None] * k,
            np.maximum(variances[:, None] - g2[:, rows, None] * k * k, 0.0),
        )
        return estimates

    def _expansion(self, links: Array, means: Array, variances: Array, g1: Array) -> Array:
        """The change in each latent's own cross-entropy, summed, to second order in the move."""
        wanted = self.target[-len(means) :]
        above, below = (tilt(np.array(sign), means, variances) for sign in (1.0, -1.0))
        slopes = wanted * above.slope + (1 - wanted) * below.slope
        curvatures = wanted * above.curvature + (1 - wanted) * below.curvature
        phi = self.pool.features.phi
        change = np.zeros(len(phi))
        for link, slope, curvature, step in zip(links, slopes, curvatures, g1, strict=True):
            stiffness = (link.T * curvature) @ link
            change += 0.5 * step**2 * row_dots(phi @ stiffness, phi) - step * (phi @ (slope @ link))
        return change

    def _taught(self, chosen: Sequence[int]) -> Update:
        rows = np.array(chosen, dtype=np.intp)
        return condition(self.pool.start, self.pool.features[rows], self.signs[:, rows])

    def _loss(self, means: Array, variances: Array) -> Array:
        """Latents run along the first axis, and the exam's rows along the last."""
        believed = np.moveaxis(class_probabilities(probability(means, variances)), 0, -2)
        loss: Array = rel_entr(self.target, believed).sum(axis=-2).mean(axis=-1)
        return np.maximum(loss, 0.0)

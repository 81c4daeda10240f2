"""A linear mixed model of a transformed outcome, at its mode: h(y) = xᵀβ + u_task + unit noise.

h is linear in the widths of its pieces, so the log posterior is concave but for their prior, and
Newton's method finds them together with β and u. The prior variances follow MacKay's updates.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tutelage.gp.arrays import Array, Indices, invert_in_place
from tutelage.gp.inference.dispersion import Noise, NoisyRows
from tutelage.gp.likelihoods.interval import (
    FARTHEST,
    NARROWEST,
    Interval,
    interval_targets,
    truncated,
)
from tutelage.gp.rows import Observations

MOST_STEPS, TOLERANCE = 40, 0.05  # on the gain in the log posterior that a step promises
MOST_FALL, MOST_RISE = 0.7, 2.0  # of a width in one step, as a share of it
MOST_FLATTENING = 0.95
VARIANCE_RANGE = 1e-4, 1e6
TERM_COST = 6.0  # in log evidence, of each term of the noise's model


@dataclass(frozen=True)
class Rows:
    inputs: Array
    features: Array
    groups: Indices  # (features,): those of a group share a prior variance
    offsets: Array  # one more feature, whose weight is wanted
    tasks: Indices
    weights: Array


@dataclass(frozen=True)
class Design:
    """How each label's interval of scores follows from the widths. Arrays are (rows, pieces)."""

    lower: Array  # a row is −inf throughout if the interval is open there
    upper: Array
    slopes: Array  # of h, for a label that is a point; zero for any other
    start: Array  # (pieces,)
    centre: Array  # of the normal prior on the log widths
    prior: Array  # its precision


@dataclass(frozen=True)
class MixedFit:
    widths: Array
    slope: float  # of the scores, in the offset
    centre: float  # the mean and the deviation of the scores, at an offset of zero
    spread: float
    log_evidence: float

    def standardised(self, scores: Array) -> Array:
        return (scores - self.centre) / self.spread


def fit_mixed(rows: Rows, design: Design) -> MixedFit:
    """With normal noise."""
    return MixedModel(rows, design).under(Interval()).finished()


class MixedModel:
    def __init__(self, rows: Rows, design: Design) -> None:
        self.rows, self.design, count = rows, design, len(rows.weights)
        self.open = np.isinf(design.lower[:, 0]), np.isinf(design.upper[:, 0])
        self.lower, self.upper = (
            np.where(np.isinf(e), 0.0, e) for e in (design.lower, design.upper)
        )
        self.features = np.column_stack([rows.features, np.ones(count), rows.offsets])
        self.by_task = sparse.csr_array((np.ones(count), (rows.tasks, np.arange(count))))
        self.widths, self.scales = design.start.copy(), np.ones(count)
        self.weights, self.levels = np.zeros(self.features.shape[1]), np.zeros(rows.tasks.max() + 1)
        self.weights[-2] = np.average(
            (self.lower + self.upper) @ self.widths / 2, weights=rows.weights
        )
        self.variances, self.task_variance = np.full(rows.groups.max() + 1, 0.1), 0.3
        self.likelihood = Interval()
        self.log_evidence = -np.inf

    def under(self, likelihood: Interval) -> "MixedModel":
        """A copy that has gone on from here to its mode under this noise."""
        model = copy(self)
        model.likelihood = likelihood
        for _ in range(MOST_STEPS):
            before = model.log_evidence
            if model._step() < TOLERANCE > abs(model.log_evidence - before):
                break
        return model

    def finished(self) -> MixedFit:
        """From its mode, once the noise may depend on the row."""
        rows, model = self.rows, self
        observations = Observations(self.targets(), rows.weights, np.zeros(len(rows.weights)))
        belief = self.means[None], np.zeros(1), np.ones(1)
        noisy = NoisyRows(self.likelihood, observations, rows.inputs, belief)
        if noise := Noise.even().learned(noisy):
            model = copy(self)
            model.scales = self.scales * noise(rows.inputs)
            model = model.under(self.likelihood)
        slope = float(model.weights[-1])
        usual = model.means - slope * rows.offsets
        centre = float(np.average(usual, weights=rows.weights))
        variance = np.average((usual - centre) ** 2 + model.scales, weights=rows.weights)
        log_evidence = model.log_evidence - TERM_COST * len(noise)
        return MixedFit(model.widths, slope, centre, float(np.sqrt(variance)), log_evidence)

    @property
    def means(self) -> Array:
        means: Array = self.features @ self.weights + self.levels[self.rows.tasks]
        return means

    def targets(self) -> Array:
        lower = np.where(self.open[0], -np.inf, self.lower @ self.widths)
        targets = interval_targets(lower, np.where(self.open[1], np.inf, self.upper @ self.widths))
        targets[-1] = self.scales
        return targets

    def _derivatives(self) -> tuple[Array, Array]:
        """Of each row's log likelihood in its two ends: the gradients, and minus the Hessian."""
        (lower, upper, _), deviations = self.targets()[:, 0], np.sqrt(self.scales)
        a, b = ((end - self.means) / deviations for end in (lower, upper))
        trust = self.rows.weights / np.maximum((np.clip(0.0, a, b) / self.likelihood.tail) ** 2, 1)
        is_point, distance = self.design.slopes.any(axis=1), a
        priors, centres, spreads = np.transpose(self.likelihood.components)[..., None]
        a = np.clip((a - centres) / spreads, -2 * FARTHEST, FARTHEST)
        b = np.clip(np.maximum((b - centres) / spreads, -FARTHEST), a + NARROWEST, 2 * FARTHEST)
        log_masses, at_a, at_b = truncated(a, b)
        shares = softmax(np.log(priors) + log_masses, axis=0)
        gradients = np.sum(shares / spreads * [-at_a, at_b], axis=1)
        bends = [at_a * (at_a - a), -at_a * at_b, at_b * (at_b + b)]
        hessians = np.sum(shares / spreads**2 * bends, axis=1)
        # Doubt about a row's component flattens it in the mean. It is never left quite flat.
        doubts = np.sum(shares * ((at_b - at_a) / spreads - gradients.sum(axis=0)) ** 2, axis=0)
        crossed = hessians[:2] + hessians[1:]
        curvatures = np.maximum(crossed.sum(axis=0), np.maximum(doubts / MOST_FLATTENING, 1e-30))
        hessians -= doubts / curvatures**2 * crossed[[0, 0, 1]] * crossed[[0, 1, 1]]
        gradients[:, is_point], hessians[:, is_point] = 0.0, 0.0
        gradients[0, is_point], hessians[0, is_point] = -distance[is_point], 1.0
        return gradients * trust / deviations, hessians * trust / self.scales

    def _step(self) -> float:
        """One step of Newton's method, with the tasks' levels eliminated. Returns its promise."""
        rows, design, widths, X = self.rows, self.design, self.widths, self.features
        (in_lower, in_upper), (aa, ab, bb) = self._derivatives()
        L, U, size = self.lower, self.upper, X.shape[1]
        curvature = np.maximum(aa + 2 * ab + bb, 0.0)
        cross = -(L * (aa + ab)[:, None] + U * (ab + bb)[:, None])
        precisions = np.append(1 / self.variances[rows.groups], [1 / VARIANCE_RANGE[1], 1.0])
        points, apart = rows.weights @ (design.slopes > 0), np.log(widths) - design.centre

        own = L.T @ (L * aa[:, None] + U * ab[:, None]) + U.T @ (L * ab[:, None] + U * bb[:, None])
        own += (design.prior + np.diag(points + 1e-3)) / np.outer(widths, widths)
        weighted, links = X * np.sqrt(curvature)[:, None], X.T @ cross
        hessian = np.block([[weighted.T @ weighted + np.diag(precisions), links], [links.T, own]])
        pulls = -(in_lower + in_upper)
        gradient = np.append(
            pulls @ X - precisions * self.weights,
            in_lower @ L + in_upper @ U + (points - design.prior @ apart) / widths,
        )
        ties = self.by_task @ np.hstack([X * curvature[:, None], cross])
        task_precisions = self.by_task @ curvature + 1 / self.task_variance
        in_levels = self.by_task @ pulls - self.levels / self.task_variance
        covariance = (hessian - (ties.T / task_precisions) @ ties)[None]
        log_determinant = invert_in_place(covariance)[0] + np.log(task_precisions).sum()
        step = covariance[0] @ (gradient - (in_levels / task_precisions) @ ties)
        level_step = (in_levels - ties @ step) / task_precisions

        # Laplace's approximation, in the log widths.
        fit = self.likelihood.at_point(self.targets(), self.means[None], np.ones(1))
        slopes = design.slopes @ widths
        spectrum = np.linalg.eigvalsh(design.prior)
        penalty = precisions @ self.weights**2 + self.levels @ self.levels / self.task_variance
        volume = np.log(precisions[:-2]).sum() - len(self.levels) * np.log(self.task_variance)
        volume += np.log(spectrum[spectrum > 1e-9]).sum() - 2 * np.log(widths).sum()
        self.log_evidence = float(
            rows.weights @ (fit.log_normaliser[0] + np.log(np.where(slopes > 0, slopes, 1.0)))
            - 0.5 * (penalty + apart @ design.prior @ apart + log_determinant - volume)
        )

        changes = step[size:] / widths
        length = 1 / max(1.0, -changes.min() / MOST_FALL, changes.max() / MOST_RISE)
        self.weights, self.widths = (
            self.weights + length * step[:size],
            widths + length * step[size:],
        )
        self.levels = self.levels + length * level_step
        learned = (1 - covariance[0].diagonal()[:size] * precisions)[:-2]
        squares = np.bincount(rows.groups, self.weights[:-2] ** 2)
        self.variances = np.clip(
            squares / (np.bincount(rows.groups, learned) + 1e-6), *VARIANCE_RANGE
        )
        learned = np.sum(1 - 1 / (task_precisions * self.task_variance))
        self.task_variance = np.clip(self.levels @ self.levels / (learned + 1e-6), *VARIANCE_RANGE)
        return float(gradient @ step + in_levels @ level_step) / 2

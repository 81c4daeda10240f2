"""How tasks resemble each other, Kt = B Bᵀ + diag(d), and the parameters that it is learned by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes, row_dots, times

LEAST_VARIANCE = 1e-30  # its inverse must be finite, in single precision too
# The log-normal priors on a, on √d, and on the scale s of each further column of B.
SHARED, PRIVATE, LOADING, LOG_SD = np.log(1.5), np.log(0.5), np.log(0.4), 1.0
OWN_SD = 0.4  # of the log of one task's √d, about the common one


@dataclass(frozen=True)
class TaskCovariance:
    """Task j's weights are w_j = Σ_k B_jk u_k + √d_j e_j, with every u_k and e_j drawn N(0, I).

    A task's few labels cannot fix its loadings, so each B_j is a Gaussian.
    """

    loadings: Array  # B's mean, (tasks, rank); the first column is constant, what all tasks share
    doubts: Array  # (tasks, rank, rank): the covariance of each B_j
    private: Array  # d, (tasks,)

    def __post_init__(self) -> None:
        require_shapes(
            (self.loadings, "tasks rank"), (self.doubts, "tasks rank rank"), (self.private, "tasks")
        )
        require(np.all(self.private > LEAST_VARIANCE), "a task's variance is not positive")

    @classmethod
    def certain(cls, loadings: Array, private: Array) -> "TaskCovariance":
        return cls(loadings, np.zeros((*loadings.shape, loadings.shape[1])), private)

    @classmethod
    def joined(cls, parts: "Sequence[TaskCovariance]") -> "TaskCovariance":
        fields = zip(*((part.loadings, part.doubts, part.private) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))

    def __getitem__(self, tasks: Indices | Mask) -> "TaskCovariance":
        return TaskCovariance(self.loadings[tasks], self.doubts[tasks], self.private[tasks])

    @cached_property
    def pairs(self) -> Array:
        """E B_j B_jᵀ, of shape (tasks, rank, rank)."""
        return self.loadings[:, :, None] * self.loadings[:, None, :] + self.doubts

    @property
    def variances(self) -> Array:
        """The diagonal of Kt."""
        doubt: Array = np.einsum("jkk->j", self.doubts)
        return row_dots(self.loadings, self.loadings) + doubt + self.private

    def correlation(self) -> Array:
        scaled = self.loadings / np.sqrt(self.variances)[:, None]
        correlation: Array = scaled @ scaled.T
        np.fill_diagonal(correlation, 1.0)
        return correlation


@dataclass(frozen=True)
class TaskParameters:
    """B_j = (a, s β_j), where each β_j is drawn N(0, I) and has a Gaussian posterior.

    Integrating β out makes a column pay for one parameter a task. One that the tasks together do
    not support keeps a mean of zero, where a point estimate would fit each small task's noise.
    """

    logs: Array  # of a, of the common √d, and of each s
    own: Array  # (tasks,): the log of each √d_j over the common one
    means: Array  # of β, (tasks, rank − 1)
    doubts: Array  # its covariances

    @classmethod
    def initial(cls, tasks: int, rank: int, rng: np.random.Generator) -> "TaskParameters":
        # At β = 0 the evidence has a saddle, so the loadings start from a draw.
        means = rng.normal(size=(tasks, rank - 1))
        return cls(_centres(rank), np.zeros(tasks), means, np.zeros((tasks, rank - 1, rank - 1)))

    @property
    def scales(self) -> Array:
        return np.exp(self.logs[2:])

    def with_amplitudes(self, logs: Array) -> "TaskParameters":
        """With these logs of a and √d."""
        return replace(self, logs=np.append(logs, self.logs[2:]))

    def prior(self) -> TaskCovariance:
        ones, scales = np.ones(len(self.means)), self.scales
        doubts = np.zeros((len(ones), len(scales) + 1, len(scales) + 1))
        doubts[:, 1:, 1:] = self.doubts * np.outer(scales, scales)
        loadings = np.column_stack([np.exp(self.logs[0]) * ones, self.means * scales])
        return TaskCovariance(loadings, doubts, np.exp(2 * (self.logs[1] + self.own)))

    def __getitem__(self, tasks: Indices) -> "TaskParameters":
        return TaskParameters(self.logs, self.own[tasks], self.means[tasks], self.doubts[tasks])

    def widened(self, positions: Indices, tasks: int) -> "TaskParameters":
        """For more tasks, of which ours are at these positions. The others start at the prior."""
        columns = self.means.shape[1]
        means, doubts = np.zeros((tasks, columns)), np.tile(np.eye(columns), (tasks, 1, 1))
        own = np.zeros(tasks)
        own[positions], means[positions], doubts[positions] = self.own, self.means, self.doubts
        return TaskParameters(self.logs, own, means, doubts)

    def updated(self, gradient: Array, curvature: Array) -> "TaskParameters":
        """A step of variational Bayes. Given the shared weights, the bound is quadratic in B_j.

        It has this gradient at B's mean, and this curvature.
        """
        scales = self.scales
        information = curvature[:, 1:, 1:] * np.outer(scales, scales)
        doubts = np.linalg.inv(information + np.eye(len(scales)))
        means = times(doubts, scales * gradient[:, 1:] + times(information, self.means))
        return replace(self, means=means, doubts=doubts)

    def moved(self, step: Array) -> "TaskParameters":
        """By a step in `logs` followed by `own`."""
        in_logs, in_own = np.split(step, [len(self.logs)])
        return replace(self, logs=self.logs + in_logs, own=self.own + in_own)

    def gradient(self, loadings: Array, private: Array, variances: Array) -> Array:
        """Of the bound plus the log prior, in `logs` followed by `own`, just after an update.

        The arguments are the bound's gradients in B, in d, and in Kt's diagonal as noise.
        """
        squares = self.means**2 + np.einsum("jkk->jk", self.doubts)
        a = np.exp(self.logs[0])
        in_a = a * loadings[:, 0].sum() + 2 * a**2 * variances.sum()
        in_own = 2 * np.exp(2 * (self.logs[1] + self.own)) * (private + variances)
        # Where q(β) is the best, scaling β changes the bound's fit by as much as its KL term.
        in_scales = (squares - 1).sum(axis=0) + 2 * self.scales**2 * (variances @ squares)
        centres = _centres(len(self.logs) - 1)
        in_logs = np.append([in_a, in_own.sum()], in_scales) - (self.logs - centres) / LOG_SD**2
        return np.append(in_logs, in_own - self.own / OWN_SD**2)


def _centres(rank: int) -> Array:
    return np.array([SHARED, PRIVATE, *[LOADING] * (rank - 1)])

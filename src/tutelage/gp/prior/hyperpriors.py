"""The free parameters of the kernel and of the task prior, and the priors that hold them.

Each set is one flat vector, so that the optimiser needs to know nothing of its parts.
"""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.prior.task_covariance import TaskCovariance

LOG_SCALE_LIMIT = 12.0

# Centres and standard deviations, of logarithms unless said otherwise.
INTERCEPT, INTERCEPT_SD = np.log(0.5), 0.7
COMMON_SCALE_SD = 1.0
# One length scale about their mean follows Student's t: most stay close, and a few may go far.
SCALE_SD, SCALE_FREEDOM = 0.5, 8.0
SHARED, SHARED_SD = np.log(1.5), 1.0  # B's first column
PRIVATE, PRIVATE_SD = np.log(0.5), 1.0  # √d
TASK_PRIVATE_SD = 0.4  # of one task's √d about the common value
# β itself, not its logarithm. Each column follows a joint Student's t: it is held close to zero,
# unless the tasks together show a real division. Were β a multiple of a, the optimiser would
# inflate a to escape this prior, and opposite tasks would seem alike.
LOADING_SD = 0.4


def initial_log_scale(inputs: Array) -> float:
    """The length at which two typical rows have a covariance of 1 / e."""
    return 0.5 * float(np.log(max(float(inputs.var(axis=0).sum()), 1.0)))


def kernel_log_prior(vector: Array, centre: float) -> tuple[float, Array]:
    """The log prior of the log length scales and, last, log c; and its gradient."""
    scales, log_intercept = vector[:-1], vector[-1]
    apart = (scales - scales.mean()) / SCALE_SD
    common = (scales.mean() - centre) / COMMON_SCALE_SD
    intercept = (log_intercept - INTERCEPT) / INTERCEPT_SD
    scores = (SCALE_FREEDOM + 1) * apart / (SCALE_FREEDOM + apart**2) / SCALE_SD
    gradient = scores.mean() - scores - common / (COMMON_SCALE_SD * len(scales))
    spread = (SCALE_FREEDOM + 1) * np.log1p(apart**2 / SCALE_FREEDOM).sum()
    value = -0.5 * (spread + common**2 + intercept**2)
    return float(value), np.append(gradient, -intercept / INTERCEPT_SD)


@dataclass(frozen=True)
class TaskParameters:
    """B_j = (a, β_j) and √d_j = exp(δ + ε_j): the vector holds log a, δ and each (ε_j, β_j)."""

    vector: Array
    rank: int

    @classmethod
    def initial(cls, tasks: int, rank: int, rng: np.random.Generator) -> "TaskParameters":
        # At β = 0 the evidence has a saddle, so the loadings start a little off it.
        own = rng.normal(0.0, LOADING_SD, (tasks, rank))
        own[:, 0] = 0.0
        return cls(np.append([SHARED, PRIVATE], own), rank)

    @property
    def common(self) -> Array:
        return self.vector[:2]

    def with_common(self, common: Array) -> "TaskParameters":
        return TaskParameters(np.append(common, self.own), self.rank)

    @property
    def own(self) -> Array:
        return self.vector[2:].reshape(-1, self.rank)

    def prior(self) -> TaskCovariance:
        loadings = self.own.copy()
        loadings[:, 0] = np.exp(self.vector[0])
        return TaskCovariance(loadings, np.exp(2 * (self.vector[1] + self.own[:, 0])))

    def pull_back(self, loadings_gradient: Array, private_gradient: Array) -> Array:
        """Turn gradients in B and d into one in the vector."""
        own = loadings_gradient.copy()
        own[:, 0] = 2 * self.prior().private * private_gradient
        shared = np.exp(self.vector[0]) * loadings_gradient[:, 0].sum()
        return np.append([shared, own[:, 0].sum()], own)

    def log_prior(self) -> tuple[float, Array]:
        sds = np.array([SHARED_SD, PRIVATE_SD])
        common = (self.common - [SHARED, PRIVATE]) / sds
        apart, variances = self.own[:, 0] / TASK_PRIVATE_SD, self.loading_variances
        value = -0.5 * (common @ common + apart @ apart) - len(apart) * np.log(variances).sum()
        own_gradient = -self.own / np.append(TASK_PRIVATE_SD**2, variances)
        return float(value), np.append(-common / sds, own_gradient)

    def __getitem__(self, tasks: Indices) -> "TaskParameters":
        return TaskParameters(np.append(self.common, self.own[tasks]), self.rank)

    def widened(self, positions: Indices, tasks: int) -> "TaskParameters":
        """For more tasks, of which ours are at these positions. The others start as typical."""
        own = np.zeros((tasks, self.rank))
        own[positions] = self.own
        return TaskParameters(np.append(self.common, own), self.rank)

    def with_best_loadings(
        self, gradient: Array, curvature: Array, variances: Array
    ) -> "TaskParameters":
        """One EM step: given the shared weights' posterior, each β_j has a quadratic objective.

        `variances` are those of the prior on each column.
        """
        own = self.own.copy()
        total = gradient[:, 1:] - own[:, 1:] / variances
        hessian = curvature[:, 1:, 1:] + np.diag(1 / variances)
        own[:, 1:] += np.linalg.solve(hessian, total[..., None])[..., 0]
        return TaskParameters(np.append(self.common, own), self.rank)

    @property
    def loading_variances(self) -> Array:
        """Of the normal prior whose gradient in each column is now that of the Student's t."""
        variances: Array = 0.5 * (LOADING_SD**2 + np.mean(self.own[:, 1:] ** 2, axis=0))
        return variances

"""How tasks resemble each other: Kt = B Bᵀ + diag(d)."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask, require, require_shapes
from tutelage.gp.linalg import row_dots

LEAST_VARIANCE = 1e-30  # its inverse must be finite, in single precision too


@dataclass(frozen=True)
class TaskCovariance:
    """Task j's weights are w_j = Σ_k B_jk u_k + √d_j e_j, with every u_k and e_j drawn N(0, I)."""

    loadings: Array  # B, (tasks, rank); the first column is constant, what all tasks share
    private: Array  # d, (tasks,)

    def __post_init__(self) -> None:
        require_shapes((self.loadings, "tasks rank"), (self.private, "tasks"))
        require(np.all(self.private > LEAST_VARIANCE), "a task's variance is not positive")

    def __getitem__(self, tasks: Indices | Mask) -> "TaskCovariance":
        return TaskCovariance(self.loadings[tasks], self.private[tasks])

    @property
    def variances(self) -> Array:
        """The diagonal of Kt."""
        return row_dots(self.loadings, self.loadings) + self.private

    def correlation(self) -> Array:
        scaled = self.loadings / np.sqrt(self.variances)[:, None]
        correlation: Array = scaled @ scaled.T
        np.fill_diagonal(correlation, 1.0)
        return correlation

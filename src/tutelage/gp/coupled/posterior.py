"""The fitted model, and what it says of new rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.kernel import squared_exponential
from tutelage.gp.coupled.evidence import noisy_precision
from tutelage.gp.coupled.multinomial import log_chances
from tutelage.gp.likelihoods.classes import probability

_ROUNDING = 1e-9


@dataclass(frozen=True)
class CoupledPosterior:
    """The source rows, sorted by task, with the covariance and the weights learned from them."""

    inputs: Array
    tasks: Indices
    amplitude: float
    gate_amplitude: float
    length_scales: Array
    correlation: Array
    expert_weights: Array  # (I + K)⁻¹ h̃
    gate_weights: Array  # (I + Kx)⁻¹ H̃

    def __post_init__(self) -> None:
        require_shapes(
            (self.inputs, "row feature"),
            (self.tasks, "row"),
            (self.length_scales, "feature"),
            (self.correlation, "task task"),
            (self.expert_weights, "row"),
            (self.gate_weights, "row task"),
        )
        scales = np.append(self.length_scales, [self.amplitude, self.gate_amplitude])
        require(np.all(scales > _ROUNDING), "a scale is not positive")
        every_task = np.array_equal(np.unique(self.tasks), np.arange(len(self.correlation)))
        require(every_task and np.all(np.diff(self.tasks) >= 0), "the rows are not sorted by task")
        kt = self.correlation
        require(
            np.allclose(kt, kt.T)
            and np.allclose(kt.diagonal(), 1)
            and np.linalg.eigvalsh(kt)[0] > -_ROUNDING,
            "Kt is not a correlation matrix",
        )

    def expert_chances(self, inputs: Array) -> Array:
        """Each expert's probability of the positive class (9), of shape (row, task)."""
        k, kt = self.amplitude * self._kernel(inputs, self.inputs), self.correlation
        # k_jᵀ A k_j = Σ_st Kt[s, j] Kt[t, j] k_sᵀ A_st k_t: one pass over A serves every expert.
        explained = np.zeros((len(inputs), len(kt)))
        for s, (first, last) in enumerate(pairwise(self._edges)):
            products = k[:, first:last] @ self._expert_precision[first:last]
            products *= k
            explained += kt[s] * (np.add.reduceat(products, self._edges[:-1], axis=1) @ kt)
        return probability(self._means(k), np.maximum(self.amplitude - explained, 0.0))

    def log_responsibilities(self, inputs: Array) -> Array:
        """log r(x) (11), of shape (row, task)."""
        k = self.gate_amplitude * self._kernel(inputs, self.inputs)
        explained = np.sum(k @ self._gate_precision * k, axis=1, keepdims=True)
        variance = 1 + np.maximum(self.gate_amplitude - explained, 0.0)
        return log_chances(k @ self.gate_weights / np.sqrt(variance))

    def gate_moments(self, inputs: Array) -> tuple[Array, Array]:
        """The noisy scores of a batch (12): means (row, task), and each task's covariance."""
        k = self.gate_amplitude * self._kernel(inputs, self.inputs)
        prior = self.gate_amplitude * self._kernel(inputs, inputs) + np.eye(len(inputs))
        return k @ self.gate_weights, prior - k @ self._gate_precision @ k.T

    def disagreement(self) -> Array:
        """λ[s, t] = Σ |f_s(x) − f_t(x)| over the rows of s and of t."""
        means = self._means(self.amplitude * self._kernel(self.inputs, self.inputs))
        own = np.take_along_axis(means, self.tasks[:, None], axis=1)
        one_way: Array = np.add.reduceat(np.abs(means - own), self._edges[:-1])
        return one_way + one_way.T

    @property
    def log_shares(self) -> Array:
        """The log of each task's share of the source rows."""
        return np.log(np.diff(self._edges) / len(self.tasks))

    @cached_property
    def _edges(self) -> Indices:
        return np.searchsorted(self.tasks, np.arange(len(self.correlation) + 1))

    @cached_property
    def _expert_precision(self) -> Array:
        kt = self.amplitude * self.correlation[self.tasks][:, self.tasks]
        return noisy_precision(kt * self._kernel(self.inputs, self.inputs))[0]

    @cached_property
    def _gate_precision(self) -> Array:
        return noisy_precision(self.gate_amplitude * self._kernel(self.inputs, self.inputs))[0]

    def _means(self, k: Array) -> Array:
        """Each task's latent function at the rows whose covariance with the sources is k."""
        return k @ (self.expert_weights[:, None] * self.correlation[self.tasks])

    def _kernel(self, these: Array, those: Array) -> Array:
        return squared_exponential(these / self.length_scales, those / self.length_scales)

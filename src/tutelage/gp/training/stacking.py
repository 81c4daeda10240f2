"""Choices made from held-out densities: the best of some options, and the best blend of members.

The best choice on a few tasks is mostly noise, so each is averaged over Bayesian bootstrap
resamples of the tasks.
"""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.linalg import add_to_diagonal

RESAMPLES = 32
TYPICAL_ROWS = 10.0  # a task of this many rows counts half as much as a large one
NEWTON_STEPS, TOLERANCE = 25, 2e-3
LEAST_DENSITY = 1e-6  # relative to the best member's at the row


@dataclass(frozen=True)
class Resamples:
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

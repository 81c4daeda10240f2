"""Sharp thresholds, which a smooth kernel can only blur, as extra inputs that are 0 or 1."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.basis import Basis
from tutelage.gp.linalg import add_to_diagonal, row_dots
from tutelage.gp.posterior import Posterior

HEIGHT = 2.0
# A step must score this many standard deviations. The best of thousands of idle cuts scores 4.
LEAST_SCORE = 4.2
LEAST_INFORMATION = 1.0  # a step on a handful of rows scores wildly, so every variance gains this
MOST_CANDIDATES = 12


@dataclass(frozen=True)
class Steps:
    inputs: Indices
    cuts: Array

    def __post_init__(self) -> None:
        require_shapes((self.inputs, "steps"), (self.cuts, "steps"))

    @classmethod
    def none(cls) -> "Steps":
        return cls(np.empty(0, dtype=np.intp), np.empty(0))

    def __len__(self) -> int:
        return len(self.cuts)

    def __add__(self, other: "Steps") -> "Steps":
        return Steps(np.append(self.inputs, other.inputs), np.append(self.cuts, other.cuts))

    def extend(self, inputs: Array) -> Array:
        """The inputs, followed by a column for each step."""
        if not len(self):
            return inputs
        above = (inputs[:, self.inputs] > self.cuts).astype(inputs.dtype)
        return np.hstack([inputs, HEIGHT * (above - 0.5)])


def find_steps(
    inputs: Array,
    candidates: Indices,
    basis: Basis,
    classes: list[tuple[Posterior, Array, Array]],
) -> Steps:
    """The best cut of each candidate input, where it explains what the smooth fit left over.

    Each class comes as its posterior, its rows' residuals α and their site precisions τ.
    """
    candidates = candidates[np.argsort(basis.log_scales[candidates])[:MOST_CANDIDATES]]
    kernel = basis.kernel(inputs)
    phi = basis.whiten(kernel).phi
    best: dict[int, tuple[float, float]] = {}
    for posterior, residuals, precisions in classes:
        known = _known_directions(phi, precisions, float(posterior.prior.variances.mean()))
        slopes = basis.input_slopes(inputs, kernel, posterior.means.mean(axis=0))
        for index in candidates.tolist():
            # A step may add to the whole fit, or sharpen it just where it already climbs.
            climb = slopes[:, index] / (np.abs(slopes[:, index]).max() + 1e-30)
            for height in (np.ones_like(climb), 2 * climb):
                cut = _best_cut(inputs[:, index], height, residuals, precisions, known)
                best[index] = max(best.get(index, cut), cut)
    chosen = {index: cut for index, (score, cut) in best.items() if score > LEAST_SCORE}
    return Steps(np.array(list(chosen), dtype=np.intp), np.array(list(chosen.values())))


def _known_directions(phi: Array, precisions: Array, variance: float) -> Array:
    """U, such that a pooled fit already explains |Uᵀs|² of a new feature's information sᵀ T s."""
    weighted = phi * precisions[:, None]
    information = phi.T @ weighted
    add_to_diagonal(information, 1 / variance)
    known: Array = weighted @ np.linalg.inv(np.linalg.cholesky(information)).T
    return known.astype(phi.dtype)


def _best_cut(
    values: Array, height: Array, residuals: Array, precisions: Array, known: Array
) -> tuple[float, float]:
    """The score test of the feature s = height × [value ≤ cut], at every cut by running sums."""
    order = np.argsort(values)
    values, height = values[order], height[order]
    cuts = np.flatnonzero(values[:-1] < values[1:])
    if not cuts.size:
        return 0.0, 0.0
    explained = np.cumsum(known[order] * height[:, None], axis=0)[cuts]
    information = np.cumsum(precisions[order] * height**2)[cuts] - row_dots(explained, explained)
    gain = np.abs(np.cumsum(residuals[order] * height)[cuts])
    scores = gain / np.sqrt(np.maximum(information, 0.0) + LEAST_INFORMATION)
    best = cuts[scores.argmax()]
    return float(scores.max()), (float(values[best]) + float(values[best + 1])) / 2

"""Finding thresholds: a score test of every cut, against what the smooth fit left unexplained."""

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.kernel import KernelBasis, Thresholds
from tutelage.gp.linalg import add_to_diagonal, row_dots, times
from tutelage.gp.training.optimiser import Optimiser

# A cut must score this many standard deviations. The best of thousands of idle cuts scores 4.
LEAST_SCORE = 4.2
LEAST_INFORMATION = 1.0  # a cut on a handful of rows scores wildly, so every variance gains this
MOST_CANDIDATES = 12
RUNS = 800


def find_thresholds(fit: Optimiser[KernelBasis], candidates: Indices) -> Thresholds:
    """The best cut of each of the most relevant candidate inputs, where it scores enough."""
    basis, inputs, weights = fit.basis, fit.inputs, fit.observations.weights
    candidates = candidates[np.argsort(basis.log_scales[candidates])[:MOST_CANDIDATES]]
    phi = basis.features(inputs).phi
    best: dict[int, tuple[float, float]] = {}
    for state in (fit.latents[latent] for latent in fit.next_latents()):
        if state.means is None or state.residuals is None:
            continue
        residuals, precisions = weights * state.residuals, weights * state.sites.precision
        variance = float(state.parameters.prior().variances.mean())
        directions = _known_directions(phi, precisions, variance)
        known = directions * precisions[:, None].astype(phi.dtype)
        # The fit has not settled, and what its next step would explain is no sign of a threshold.
        residuals = residuals - known @ (residuals.astype(phi.dtype) @ directions)
        gradients = basis.input_gradients(inputs, state.means.mean(axis=0))
        for index in candidates.tolist():
            # A threshold may add to the whole fit, or sharpen it just where it is already steep.
            steepness = gradients[:, index] / (np.abs(gradients[:, index]).max() + 1e-30)
            heights = np.array([np.ones_like(steepness), 2 * steepness])
            cut = _best_cut(inputs[:, index], heights, residuals, precisions, known)
            best[index] = max(best.get(index, cut), cut)
    chosen = {index: cut for index, (score, cut) in best.items() if score > LEAST_SCORE}
    return Thresholds(np.array(list(chosen), dtype=np.intp), np.array(list(chosen.values())))


def _known_directions(phi: Array, precisions: Array, variance: float) -> Array:
    """U, such that a pooled fit already explains |UᵀT s|² of a new feature's information sᵀT s."""
    weighted = phi * np.sqrt(precisions)[:, None]
    information = weighted.T @ weighted
    add_to_diagonal(information, 1 / variance)
    directions: Array = phi @ np.linalg.inv(np.linalg.cholesky(information)).T.astype(phi.dtype)
    return directions


def _best_cut(
    values: Array, heights: Array, residuals: Array, precisions: Array, known: Array
) -> tuple[float, float]:
    """The score test of the feature s = height × [value ≤ cut], at every cut by running sums."""
    order = np.argsort(values)
    values, heights = values[order], heights[:, order]
    cuts = np.flatnonzero(values[:-1] < values[1:])
    if not cuts.size:
        return 0.0, 0.0
    # The information changes slowly, so it is found after each run of rows and interpolated.
    run = 1 + len(order) // RUNS
    runs = order[: len(order) // run * run].reshape(-1, run)
    tall = heights[:, : runs.size].reshape(len(heights), -1, run).swapaxes(0, 1)
    explained = np.cumsum(tall.astype(known.dtype) @ known[runs], axis=0)
    left = np.cumsum(times(tall**2, precisions[runs]), axis=0) - row_dots(explained, explained)
    ends = np.arange(run - 1, runs.size, run)
    information = np.array([np.interp(cuts, ends, own) for own in left.T])
    gains = np.abs(np.cumsum(residuals[order] * heights, axis=1)[:, cuts])
    scores = (gains / np.sqrt(np.maximum(information, 0.0) + LEAST_INFORMATION)).max(axis=0)
    best = cuts[scores.argmax()]
    return float(scores.max()), (float(values[best]) + float(values[best + 1])) / 2

"""Learning the kernel, by sweeps, new inducing points and thresholds; and what it then uses."""

from dataclasses import replace

import numpy as np

from tutelage.gp.arrays import Array, Indices, add_to_diagonal, row_dots, times
from tutelage.gp.bases.kernel import (
    INTERCEPT,
    LOG_SCALE_LIMIT,
    KernelBasis,
    Thresholds,
    choose_inducing_points,
    initial_log_scale,
)
from tutelage.gp.inference.dispersion import Noise, NoisyRows
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.sampling import even_sample
from tutelage.gp.training.optimiser import Adam, Optimiser

MOST_POINTS = 63  # inducing points while the kernel is learned
# The most sweeps with the first points, with those for the learned scales, and with thresholds.
ROUGH_SWEEPS, SMOOTH_SWEEPS, SHARP_SWEEPS = 8, 7, 9
# Where labels follow rules, more thresholds are sought. On smooth data they carry about 0.01.
MOST_SEARCHES, LEAST_THRESHOLD_RELEVANCE = 4, 0.04
# The experts with context go on from there: sweeps before their own search, and after.
SMOOTH_CONTEXT_SWEEPS, SHARP_CONTEXT_SWEEPS = 6, 7
LAST_SWEEPS = 5  # in place of either's last, where no threshold was found
NOISE_SWEEPS = 3, 2  # after each time that the noise is learned
# Early sweeps see only FEW_ROWS, or FEW_OF_TASK of each task. Before a search, some see them all.
FEW_ROWS, FEW_OF_TASK, WHOLE_SWEEPS = 3_000, 80, 2
FLAT_WEIGHT = 0.2  # so that rows far from the boundary still get some inducing points
THRESHOLD_LOG_SCALE = 0.5  # a new threshold's length scale starts no shorter than this
RELAXATION = 0.7  # how much longer an input's log length scale starts once it has a threshold

KernelFit = Optimiser[KernelBasis]

RELEVANCE_ROWS = 1_000  # on which the gradients are taken

# A cut must score this many standard deviations. The best of thousands of idle cuts scores 4.
LEAST_SCORE = 4.2
LEAST_INFORMATION = 1.0  # a cut on a handful of rows scores wildly, so every variance gains this
MOST_CANDIDATES = 12
RUNS = 800


def first_basis(inputs: Array, points: int, rng: np.random.Generator) -> KernelBasis:
    scales = np.full(inputs.shape[1], initial_log_scale(inputs))
    inducing = choose_inducing_points(inputs, scales, min(points, MOST_POINTS), rng)
    return KernelBasis(inducing, scales, float(np.exp(INTERCEPT)))


def learn_kernel(
    likelihood: Likelihood,
    inputs: Array,
    rows: TaskRows,
    observations: Observations,
    *,
    measured: Indices,
    rank: int,
    points: int,
    rng: np.random.Generator,
) -> KernelFit:
    points = min(points, MOST_POINTS)
    basis = first_basis(inputs, points, rng)
    fit = Optimiser.start(likelihood, inputs, rows, observations, basis, rank, rng)
    few = _few_rows(rows, rng)
    _run(fit, few, ROUGH_SWEEPS, 0)
    fit.basis = redraw_basis(fit, points, rng)
    _run(fit, few, SMOOTH_SWEEPS, WHOLE_SWEEPS)
    for _ in range(MOST_SEARCHES):
        found = _add_thresholds(fit, measured, points, rng)
        fit.run(SHARP_SWEEPS if found or fit.takes_turns else LAST_SWEEPS, slowing=True)
        if not found or threshold_relevance(fit) < LEAST_THRESHOLD_RELEVANCE:
            break
    return fit


def go_on_under(fit: KernelFit, offsets: Array) -> None:
    """Go on with other offsets, of shape (latents, rows)."""
    for state, change in zip(fit.latents, offsets - fit.observations.offsets, strict=True):
        state.sites = replace(state.sites, shift=state.sites.shift - state.sites.precision * change)
    fit.observations = replace(fit.observations, offsets=offsets)
    fit.run(LAST_SWEEPS, slowing=True)


def learn_noise(fit: KernelFit) -> Noise:
    """How the noise depends on the row, from the cavities. The fit then goes on under it.

    Under even noise the quiet rows' cavities are far too wide, so its terms are fitted twice.
    """
    noise = Noise.even()
    for sweeps in NOISE_SWEEPS if fit.likelihood.dispersion_range else ():
        cavities = fit.finish(fit.basis.features(fit.inputs)).match
        dispersions = fit.dispersions.values[fit.rows.tasks]
        belief = cavities.cavity_mean, cavities.cavity_variance, dispersions
        rows = NoisyRows(fit.likelihood, fit.observations, fit.inputs, belief)
        if not (noise := noise.learned(rows)):
            break
        fit.observations = noise.scaled(fit.observations, fit.inputs)
        fit.run(sweeps, slowing=True)
    return noise


def learn_with_context(
    plain: KernelFit, inputs: Array, measured: Indices, points: int, rng: np.random.Generator
) -> KernelFit:
    """Go on from the plain fit, with inputs that end in a centred copy of each measured one."""
    points, first_copy = min(points, MOST_POINTS), plain.inputs.shape[1]
    # An input and its copy each carry half of the squared distance.
    scales = plain.basis.log_scales.copy()
    scales[measured] = np.minimum(scales[measured] + 0.5 * np.log(2), LOG_SCALE_LIMIT)
    fit = plain.restarted(inputs)
    fit.basis = redraw_basis(fit, points, rng, np.insert(scales, first_copy, scales[measured]))
    _run(fit, _few_rows(fit.rows, rng), SMOOTH_CONTEXT_SWEEPS, 1)
    found = _add_thresholds(fit, np.arange(first_copy, inputs.shape[1]), points, rng)
    fit.run(SHARP_CONTEXT_SWEEPS if found or fit.takes_turns else LAST_SWEEPS, slowing=True)
    return fit


def redraw_basis(
    fit: KernelFit,
    points: int,
    rng: np.random.Generator,
    log_scales: Array | None = None,
    thresholds: Thresholds | None = None,
    tolerance: float = 0.0,
) -> KernelBasis:
    """A basis with inducing points drawn where unexplained variance costs the most evidence."""
    log_scales = fit.basis.log_scales if log_scales is None else log_scales
    thresholds = thresholds or fit.basis.thresholds
    amplitudes = np.array([prior.variances[fit.rows.tasks] for prior in fit.priors])
    costs = fit.observations.weights * np.mean(fit.sites.precision * amplitudes, axis=0)
    costs += FLAT_WEIGHT * costs.mean()
    extended = thresholds.extend(fit.inputs)
    inducing = choose_inducing_points(extended, log_scales, points, rng, costs, tolerance)
    return KernelBasis(inducing, log_scales, fit.basis.intercept_scale, thresholds)


def final_basis(
    fit: KernelFit, points: int, rng: np.random.Generator, tolerance: float
) -> KernelBasis:
    """One whose inducing points are nobody's row."""
    basis = redraw_basis(fit, points, rng, tolerance=tolerance)
    return basis.moved_off(basis.thresholds.extend(fit.inputs), rng)


def _few_rows(rows: TaskRows, rng: np.random.Generator) -> Indices:
    return even_sample(rows.tasks, max(FEW_ROWS, FEW_OF_TASK * rows.count), rng)


def _run(fit: KernelFit, few: Indices, sweeps: int, whole: int) -> None:
    """At most `sweeps` sweeps, of which only the last `whole` need see every row."""
    if len(few) > 0.7 * len(fit.inputs):
        fit.run(sweeps)
    else:
        fit.run_on(few, sweeps - whole)
        fit.run(whole)


def _add_thresholds(
    fit: KernelFit, candidates: Indices, points: int, rng: np.random.Generator
) -> int:
    """Add thresholds where these inputs need them, and redraw the basis. Returns how many."""
    found = find_thresholds(fit, candidates)
    scales = fit.basis.log_scales
    scales = np.append(scales, np.maximum(scales[found.inputs], THRESHOLD_LOG_SCALE))
    scales[found.inputs] = np.minimum(scales[found.inputs] + RELAXATION, LOG_SCALE_LIMIT)
    if len(found):
        fit.adam = Adam()
    fit.basis = redraw_basis(fit, points, rng, scales, fit.basis.thresholds + found)
    return len(found)


def input_relevance(fit: KernelFit) -> Array:
    """Shares that sum to one, where a threshold counts toward the input that it cuts."""
    owners = np.append(np.arange(fit.inputs.shape[1]), fit.basis.thresholds.inputs)
    return np.bincount(owners, _shares(fit)).astype(float)


def threshold_relevance(fit: KernelFit) -> float:
    """The share of all the thresholds together."""
    return float(_shares(fit)[fit.inputs.shape[1] :].sum())


def _shares(fit: KernelFit) -> Array:
    """Of the latent values' mean squared gradient, per standard deviation of each input.

    A length scale alone would overrate an input that the evidence has merely not ruled out.
    """
    rows = slice(None, None, 1 + len(fit.inputs) // RELEVANCE_ROWS)
    inputs, tasks = fit.inputs[rows].astype(float), fit.rows.tasks[rows]
    squares = np.zeros(len(fit.basis.log_scales))
    for state in fit.latents:
        if state.means is not None:
            gradients = fit.basis.input_gradients(inputs, state.means[tasks])
            squares += np.mean(gradients**2, axis=0)
    squares *= fit.basis.thresholds.extend(inputs).var(axis=0)
    shares: Array = squares / max(squares.sum(), np.finfo(float).tiny)
    return shares


def find_thresholds(fit: Optimiser[KernelBasis], candidates: Indices) -> Thresholds:
    """The best cut of each of the most relevant candidate inputs, where it scores enough.

    The score test is against what the smooth fit left unexplained.
    """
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

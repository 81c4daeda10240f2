"""Finding the units that rows repeat, by record linkage, and how far their labels agree."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from tutelage.gp.arrays import Array, Indices, times
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.rows import TaskRows
from tutelage.gp.training.kernel_fit import KernelFit
from tutelage.gp.training.sources import Sources

PROBES, NEAREST = 96, 16  # rows whose fellows are sought, and the candidates that each keeps
LINKING_STEPS = 8
LEAST_CARRIED = 0.9  # the chance that a unit's rows share an input, if it is to count as fixed
MOST_BY_LUCK = 0.1  # of the pairs of rows that agree in all the fixed inputs
# What will be met again is worth learning by heart: what is as few as a category's levels, or
# recurs among the tasks, as hours and products do.
LEAST_UNITS, LEAST_OWN_SHARE = 65, 0.9
ROUNDS = 2
LEAST_CORRELATION = 0.05  # once two standard errors are taken off


def fit_repeats(
    sample: Sources, candidates: Indices, kernel_of: Callable[[Sources], KernelFit]
) -> Repeats | None:
    """None if the candidate inputs show no units, or if a unit's labels are independent.

    At first a unit weighs as one row, so that the kernel gains nothing by learning it. A kernel
    that sees so little misses signal, which then looks like correlation, and so it learns again.
    """
    if (repeats := _linked(sample, candidates)) is None:
        return None
    units = repeats.units(sample.inputs, sample.rows.tasks)
    for _ in range(ROUNDS):
        fit = kernel_of(sample.discounted(repeats))
        residuals = fit.finish(fit.basis.features(fit.inputs)).match.tilt.gradient
        correlation, error = _correlation(residuals, sample.observations.weights, units)
        if correlation - 2 * error < LEAST_CORRELATION:
            return None
        repeats = Repeats(repeats.fixed, min(correlation, 1.0))
    return repeats


def _linked(sample: Sources, candidates: Indices) -> Repeats | None:
    rows, inputs = sample.rows, sample.inputs[:, candidates]
    probes = np.unique(np.linspace(0, len(inputs) - 1, PROBES).astype(np.intp))
    nearest = (_nearest(inputs, rows, probe) for probe in probes.tolist())
    ties, chances = map(np.array, zip(*nearest, strict=True))
    sizes = rows.sizes[rows.tasks[probes]]
    is_fixed = _carried_over(ties, chances, sizes) > LEAST_CARRIED

    repeats = Repeats(candidates[is_fixed], 1.0)
    units = repeats.units(sample.inputs, rows.tasks)
    counts, by_luck = np.bincount(units), (sizes - 1) @ chances[:, is_fixed].prod(axis=1)
    are_real = by_luck < MOST_BY_LUCK * np.sum(counts[units[probes]] - 1)
    are_many = len(counts) >= max(LEAST_UNITS, counts.mean())
    are_own = len(np.unique(repeats.prints(sample.inputs))) > LEAST_OWN_SHARE * len(counts)
    return repeats if are_real and are_many and are_own else None


def _nearest(inputs: Array, rows: TaskRows, probe: int) -> tuple[Array, Array]:
    """In which inputs the likeliest rows of its task agree with a probe, and the chance of each."""
    start, stop = rows.starts[rows.tasks[probe] :][:2]
    ties = inputs[start:stop] == inputs[probe]
    chances = ties.mean(axis=0)
    ties[probe - start] = False
    best = np.argsort(ties @ np.log(chances, dtype=np.float32), kind="stable")[:NEAREST]
    kept = np.zeros((NEAREST, inputs.shape[1]), np.float32)
    kept[: len(best)] = ties[best]
    return kept, chances


def _carried_over(ties: Array, chances: Array, sizes: Indices) -> Array:
    """For each input, the chance that two rows of a unit share it other than by luck.

    This is Fellegi and Sunter's model, fitted by EM. A probe is linked to one row or to none.
    """
    carried: Array = 0.5 * (ties.any(axis=(0, 1)) & (chances.min(axis=0) < 1))
    for _ in range(LINKING_STEPS):
        agreeing = carried + (1 - carried) * chances
        odds = times(ties, np.log(agreeing / chances / (1 - carried))) + np.log1p(-carried).sum()
        links = softmax(np.column_stack([odds, np.log(sizes)]), axis=1)[:, :-1]
        carried = np.sum(times(ties.mT, links) * carried / agreeing, axis=0) / (links.sum() + 1)
    return carried


def _correlation(residuals: Array, weights: Array, units: Indices) -> tuple[float, float]:
    """Between two rows of a unit, over all latents; and its standard error, were it zero."""
    with_itself, squares = weights * np.minimum(weights, 1.0), np.sum(residuals**2, axis=0)
    totals = np.array([np.bincount(units, weights * own) for own in residuals])
    pairs = np.sum(np.bincount(units, weights) ** 2) - with_itself.sum()
    covariance = (np.sum(totals**2) - with_itself @ squares) / pairs
    return float(covariance / np.average(squares, weights=weights)), float(np.sqrt(2 / pairs))

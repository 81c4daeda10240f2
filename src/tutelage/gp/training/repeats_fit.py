"""Finding the units that rows repeat, by record linkage, and how far their labels agree."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from tutelage.gp.arrays import Array, Indices, times
from tutelage.gp.inference.repeats import Repeats, with_gaps
from tutelage.gp.rows import TaskRows
from tutelage.gp.training.kernel_fit import KernelFit
from tutelage.gp.training.sources import Sources

PROBES, NEAREST = 96, 16  # rows whose fellows are sought, and the candidates that each keeps
LINKING_STEPS = 8
LEAST_CARRIED = 0.9  # the chance that a unit's rows share an input, if it is to count as fixed
MOST_BY_LUCK = 0.1  # of the pairs of rows that agree in all the fixed inputs
# What will be met again is worth learning by heart: units that are few, or have many rows, as
# stores do, or that recur among the tasks, as hours and products do.
LEAST_UNITS, MOST_ROWS, LEAST_OWN_SHARE = 30, 12, 0.9
ROUNDS = 2
LEAST_CORRELATION = 0.05  # once two standard errors are taken off


def find_units(
    sample: Sources, sizes: Indices, measured: Indices, indicators: Indices
) -> Repeats | None:
    """Those that these inputs show, if any. `sizes` counts all the rows of each source."""
    rows = sample.rows
    inputs = np.hstack([with_gaps(sample.inputs[:, measured]), sample.inputs[:, indicators]])
    probes = np.unique(np.linspace(0, len(inputs) - 1, PROBES).astype(np.intp))
    nearest = (_nearest(inputs, rows, probe) for probe in probes.tolist())
    ties, compared, chances = map(np.array, zip(*nearest, strict=True))
    sampled = rows.sizes[rows.tasks]  # of each row's task
    is_fixed = _carried_over(ties, compared, chances, sampled[probes]) > LEAST_CARRIED
    of_measured, of_indicators = np.split(is_fixed, [len(measured)])
    if not of_measured.any():
        return None

    repeats = Repeats(measured[of_measured], indicators[of_indicators], 1.0)
    units = repeats.units(sample.inputs, rows.tasks)
    fellows = np.bincount(units)[units] - 1
    by_luck = (sampled[probes] - 1) @ chances[:, is_fixed].prod(axis=1)
    are_real = by_luck < MOST_BY_LUCK * fellows[probes].sum()
    are_small = 1 + np.mean(fellows * sizes[sample.row_sources] / sampled) <= MOST_ROWS
    firsts = np.unique(units, return_index=True)[1]
    prints = repeats.prints(sample.inputs[firsts[fellows[firsts] > 0]])
    are_own = len(np.unique(prints)) >= max(LEAST_UNITS, LEAST_OWN_SHARE * len(prints))
    return repeats if are_real and are_small and are_own else None


def fit_correlation(
    sample: Sources, repeats: Repeats, kernel_of: Callable[[Sources], KernelFit]
) -> Repeats | None:
    """None if a unit's labels are independent.

    At first a unit weighs as one row, so that the kernel gains nothing by learning it. A kernel
    that sees so little misses signal, which then looks like correlation, and so it learns again.
    """
    units = repeats.units(sample.inputs, sample.rows.tasks)
    for _ in range(ROUNDS):
        fit = kernel_of(sample.discounted(repeats))
        residuals = fit.finish(fit.basis.features(fit.inputs)).match.tilt.gradient
        correlation, error = _correlation(residuals, sample.observations.weights, units)
        if correlation - 2 * error < LEAST_CORRELATION:
            return None
        repeats = replace(repeats, correlation=min(correlation, 1.0))
    return repeats


def _nearest(inputs: Array, rows: TaskRows, probe: int) -> tuple[Array, Array, Array]:
    """Where the likeliest rows of its task agree with a probe, and where neither has a gap.

    Also, for each input, the chance that any row of the task agrees.
    """
    start, stop = rows.starts[rows.tasks[probe] :][:2]
    own = inputs[start:stop]
    ties = own == inputs[probe]
    chances = np.maximum(ties.mean(axis=0), 1 / len(own))
    best = np.argsort(ties @ np.log(chances, dtype=np.float32), kind="stable")[:NEAREST]
    best = best[best != probe - start]
    kept = np.zeros((2, NEAREST, inputs.shape[1]), np.float32)
    kept[:, : len(best)] = ties[best], ~np.isnan(own[best] - inputs[probe])
    return kept[0], kept[1], chances


def _carried_over(ties: Array, compared: Array, chances: Array, sizes: Indices) -> Array:
    """For each input, the chance that two rows of a unit share it other than by luck.

    This is Fellegi and Sunter's model, fitted by EM. A probe is linked to one row or to none.
    """
    carried: Array = 0.5 * (ties.any(axis=(0, 1)) & (chances.min(axis=0) < 1))
    for _ in range(LINKING_STEPS):
        agreeing = carried + (1 - carried) * chances
        odds = times(ties, np.log(agreeing / chances / (1 - carried)))
        odds += compared @ np.log1p(-carried)
        links = softmax(np.column_stack([odds, np.log(sizes)]), axis=1)[:, :-1]
        shared = np.sum(times(ties.mT, links) * carried / agreeing, axis=0)
        carried = shared / (times(compared.mT, links).sum(axis=0) + 1)
    return carried


def _correlation(residuals: Array, weights: Array, units: Indices) -> tuple[float, float]:
    """Between two rows of a unit, over all latents; and its standard error, were it zero."""
    with_itself, squares = weights * np.minimum(weights, 1.0), np.sum(residuals**2, axis=0)
    totals = np.array([np.bincount(units, weights * own) for own in residuals])
    pairs = np.sum(np.bincount(units, weights) ** 2) - with_itself.sum()
    covariance = (np.sum(totals**2) - with_itself @ squares) / pairs
    return float(covariance / np.average(squares, weights=weights)), float(np.sqrt(2 / pairs))

"""Choosing an additive basis: its terms, and the prior scale of each, from the evidence.

The kernel's sites stand in for the labels, which makes this a ridge regression on one Gram matrix.
"""

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask, add_to_diagonal, invert_in_place
from tutelage.gp.bases.linear import AdditiveBasis, AdditiveTerms
from tutelage.gp.inference.ep import Sites
from tutelage.gp.rows import TaskRows
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import rounded

STEPS = 8  # in each measured input
LEAST_VALUES = 4  # that an input must take to have steps
MOST_LINEAR, MOST_STEPPED = 240, 30  # inputs; the most relevant are taken
MOST_FEATURES = 47
ITERATIONS = 8
FIRST_VARIANCES = np.array([0.1, 0.01])  # of a linear term's weight, and of a step's
# An input's own variance is shrunk toward that of all inputs, as if by this number of weights.
PRIOR_WEIGHTS = np.array([1.0, 0.5])
LEAST_VARIANCE, LEAST_AMPLITUDE = 1e-7, 0.2
INTERCEPT_VARIANCE = 0.1  # of a task, while the scales are learned


def fit_additive_basis(
    inputs: Array, rows: TaskRows, sites: Sites, measured: Indices, relevance: Array
) -> tuple[AdditiveBasis, float]:
    """The basis, and the prior deviation of the function.

    `sites` are weighted, and `relevance` ranks the inputs where there are too many.
    """
    terms = _choose_terms(inputs, measured, relevance)
    values = terms(inputs)
    means = values.mean(axis=0, dtype=float)
    values -= means.astype(values.dtype)
    sums = [_sums(values, rows, sites.for_latents(k)) for k in range(len(sites.shift))]
    grams, shifts = np.array([gram for gram, _ in sums]), np.array([shift for _, shift in sums])
    is_step = np.arange(len(means)) >= len(terms.linear)
    groups = np.unique(2 * terms.inputs + is_step, return_inverse=True)[1]
    scales = np.sqrt(_prior_variances(grams, shifts, groups, is_step))

    # The prior is isotropic in the scaled terms, so a rotation of them changes nothing.
    scaled = values[:: 1 + len(values) // 4_000] * scales
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    projection = scales[:, None] * axes[:, ::-1][:, :MOST_FEATURES]
    # Like the kernel's, the features have unit variance, and the task covariance scales them.
    amplitude = float(np.sqrt(variances.sum() + LEAST_VARIANCE))
    return AdditiveBasis(terms, means, projection / amplitude, 1.0), max(amplitude, LEAST_AMPLITUDE)


def _choose_terms(inputs: Array, measured: Indices, relevance: Array) -> AdditiveTerms:
    ranked = np.argsort(-relevance, kind="stable")
    stepped, knots, widths = [], [], []
    for index in ranked[np.isin(ranked, measured)][:MOST_STEPPED]:
        levels = np.linspace(0.01, 0.99, STEPS + 1)
        edges = np.quantile(inputs[:, index], levels, method="inverted_cdf")
        edges = np.unique(rounded(edges, np.diff(np.unique(edges)).min(initial=1.0) / 8))
        if len(edges) >= LEAST_VALUES:
            stepped += [index] * (len(edges) - 1)
            knots += list((edges[1:] + edges[:-1]) / 2)
            widths += list(np.maximum(np.diff(edges) / 2, 1e-6))
    linear = np.sort(ranked[:MOST_LINEAR])
    return AdditiveTerms(
        linear, np.array(stepped, dtype=np.intp), np.array(knots, float), np.array(widths, float)
    )


def _sums(values: Array, rows: TaskRows, sites: Sites) -> tuple[Array, Array]:
    """The precision and shift of the terms' weights, with the intercepts integrated out."""
    size = values.shape[1] + 1
    gram, by_task = np.zeros((size, size)), np.zeros((rows.count, size))
    roots = np.sqrt(sites.precision)[:, None]
    for part in chunks(len(values), size):
        weighted = np.column_stack([values[part] * roots[part], roots[part]])
        gram += weighted.T @ weighted
        present, starts = np.unique(rows.tasks[part], return_index=True)
        by_task[present] += np.add.reduceat(weighted * roots[part], starts)
    shift = np.append(sites.shift @ values, sites.shift.sum())
    gains = by_task.T / (by_task[:, -1] + 1 / INTERCEPT_VARIANCE)
    gram, shift = gram - gains @ by_task, shift - gains @ rows.totals(sites.shift)
    # The common intercept, which is last, has a nearly flat prior.
    gain = gram[:-1, -1] / (gram[-1, -1] + 0.01)
    return gram[:-1, :-1] - np.outer(gain, gram[-1, :-1]), shift[:-1] - gain * shift[-1]


def _prior_variances(grams: Array, shifts: Array, groups: Indices, is_step: Mask) -> Array:
    """MacKay's updates: a group's variance is its weights' squares over their effective number."""
    kinds = np.zeros(groups.max() + 1, dtype=np.intp)
    kinds[groups] = is_step
    variances = FIRST_VARIANCES[kinds]
    for _ in range(ITERATIONS):
        scales = np.sqrt(variances[groups])
        covariances = grams * np.outer(scales, scales)
        add_to_diagonal(covariances, 1.0)
        invert_in_place(covariances)
        weights = scales * np.einsum("kab,kb->ka", covariances, scales * shifts)
        squares = np.bincount(groups, (weights**2).sum(axis=0))
        numbers = np.bincount(groups, (1 - np.einsum("kaa->ka", covariances)).sum(axis=0))
        # The geometric mean, so that one strong input does not loosen all the others.
        logs = np.log(
            (squares + PRIOR_WEIGHTS[kinds] * variances) / (numbers + PRIOR_WEIGHTS[kinds])
        )
        common = np.exp(np.bincount(kinds, logs) / np.maximum(np.bincount(kinds), 1))[kinds]
        variances = (squares + PRIOR_WEIGHTS[kinds] * common) / (numbers + PRIOR_WEIGHTS[kinds])
        variances = np.maximum(variances, LEAST_VARIANCE)
    chosen: Array = variances[groups]
    return chosen

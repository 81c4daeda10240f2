"""Choosing the transform of a measured outcome.

What should be normal is the noise, not the outcome: a skewed effect of a column needs no transform.
So each candidate is scored by the evidence, Jacobian included, of a quick linear mixed model. The
candidates are set by the outcome's own quantiles, and so its units and offset do not matter.
"""

from dataclasses import replace

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.sampling import fingerprints
from tutelage.preprocessing.outcomes.numbers import Numbers
from tutelage.preprocessing.weights import spaced_copies

SAMPLE_ROWS = 2_000
WILD_SHARE = 0.01  # of the rows at each end, which have no say
LEAST_ROWS = 20  # with fewer, none is set aside and nothing is unskewed
POWERS = (0.0, 0.25, 0.5, 0.75)
# A candidate is linear up to this quantile of the distances from the outcome's short end.
LINEAR_SHARES = np.array([0.005, 0.03, 0.15, 0.5, 0.9])
MOST_INPUTS, BUMPS = 32, 48  # of the mixed model's features
TASK_VARIANCES = (0.0, 0.3, 3.0, 30.0)  # over the noise's
FEATURE_VARIANCES = 10.0 ** np.arange(-4, 5)  # likewise


def learn_numbers(values: Array, inputs: Array, tasks: Indices, weights: Array) -> Numbers:
    if values.min() == values.max():
        return Numbers(float(values[0]), 0.0)
    order = np.argsort(values, kind="stable")
    sample = order[spaced_copies(weights[order], SAMPLE_ROWS)]
    wild = int(np.ceil(WILD_SHARE * len(sample))) if len(sample) >= LEAST_ROWS else 0
    rows = sample[wild : len(sample) - wild]
    if values[rows[0]] == values[rows[-1]]:  # nearly all are equal, and the others set the scale
        return _standardised(Numbers(float(values[rows[0]]), float(np.ptp(values))), values)

    usual = values[rows]
    candidates = [Numbers(float(np.median(usual)), float(np.ptp(usual)))]
    if wild:
        candidates += _for_a_long_tail(usual, values, 1)
        candidates += _for_a_long_tail(usual, values, -1)
    candidates = [_standardised(candidate, usual) for candidate in candidates]
    encoded = np.column_stack([candidate.encode(usual) for candidate in candidates])
    scores = _log_evidence(encoded, _features(inputs[rows].astype(float)), tasks[rows])
    scores += [_log_jacobian(candidate, usual) for candidate in candidates]
    # Schwarz's penalty for the power and the spread.
    scores[1:] -= np.log(len(rows))
    return candidates[int(np.argmax(scores))]


def _for_a_long_tail(usual: Array, values: Array, side: int) -> list[Numbers]:
    """Shifted powers that draw in the upper tail, or with a `side` of −1 the lower one."""
    facing = side * usual
    fence = 2 * facing.min() - np.median(facing)
    end = np.min(side * values, where=side * values >= fence, initial=np.inf)  # of all but the wild
    distances = facing[facing > end] - end
    # Many equal values at the end would reward a slope there without limit.
    shares = LINEAR_SHARES[np.mean(facing <= end) / 2 <= LINEAR_SHARES]
    spreads = np.quantile(distances, shares)
    if len(shares) == len(LINEAR_SHARES):
        spreads = np.append(spreads[0] / 4, spreads)
    return [
        Numbers(float(side * end), float(spread), 1 + side * (power - 1))
        for spread in np.unique(spreads)
        for power in POWERS
    ]


def _standardised(candidate: Numbers, usual: Array) -> Numbers:
    encoded = candidate.encode(usual)
    return replace(candidate, mean=float(encoded.mean()), deviation=float(encoded.std()))


def _log_jacobian(candidate: Numbers, usual: Array) -> float:
    z = (usual - candidate.centre) / candidate.spread
    slopes = (candidate.power - 1) * np.sign(z) * np.log1p(np.abs(z))
    return float(np.sum(slopes - np.log(candidate.spread) - np.log(candidate.deviation)))


def _features(inputs: Array) -> Array:
    """The inputs, their bends, and bumps about some of the rows for what is left."""
    centred = inputs - inputs.mean(axis=0)
    if centred.shape[1] > MOST_INPUTS:
        centred = centred @ np.linalg.svd(centred[::4], full_matrices=False)[2][:MOST_INPUTS].T
    order = np.argsort(fingerprints(centred))
    centres = centred[order[:: len(order) // BUMPS + 1]]
    squares = (centred**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * centred @ centres.T
    bumps = np.exp(-squares / max(squares.mean() / 2, 1e-12))
    features = np.hstack([centred, np.abs(centred), centred**2, bumps])
    features -= features.mean(axis=0)
    return features


def _log_evidence(outcomes: Array, features: Array, tasks: Indices) -> Array:
    """Of ridge regression with task intercepts, at its best variances, for each outcome column."""
    _, tasks, sizes = np.unique(tasks, return_inverse=True, return_counts=True)
    both, width = np.hstack([features, outcomes]), features.shape[1]
    sums = np.zeros((len(sizes), both.shape[1]))
    np.add.at(sums, tasks, both)
    products, scores = both.T @ both, []
    for task_variance in TASK_VARIANCES:
        # (I + t 11ᵀ)⁻¹ = I − 11ᵀ t / (1 + t n), within each task.
        gram = products - (sums.T * (task_variance / (1 + task_variance * sizes))) @ sums
        spectrum, axes = np.linalg.eigh(gram[:width, :width])
        gains = 1 + FEATURE_VARIANCES[:, None] * np.maximum(spectrum, 0.0)
        explained = (FEATURE_VARIANCES[:, None] / gains) @ (axes.T @ gram[:width, width:]) ** 2
        residual = np.maximum(np.diag(gram)[width:] - explained, 1e-9)
        log_determinant = np.log(gains).sum(axis=1) + np.log1p(task_variance * sizes).sum()
        scores.append(-0.5 * (len(tasks) * np.log(residual) + log_determinant[:, None]))
    best: Array = np.max(scores, axis=(0, 1))
    return best

"""The reference sample: a few source rows that stand for all of them."""

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.linalg import row_dots

ROWS = 16
CANDIDATES = 2_048
MOST_INPUTS = 64  # the most relevant are matched, and the rest are left to chance
ORDERS = np.arange(1, 5)  # of the cosines of each input's rank
SWAP_ROUNDS = 2


def reference_rows(inputs: Array, weights: Array, relevance: Array) -> Array:
    """Rows in which each input is distributed nearly as in all, and the relevant ones most nearly.

    They are chosen by herding: each place in turn takes the row that brings the sum of the
    centred embeddings nearest to zero.
    """
    step = len(inputs) // CANDIDATES + 1
    inputs, weights = inputs[::step].astype(float), weights[::step]
    matched = np.argsort(-relevance, kind="stable")[:MOST_INPUTS]
    shares = relevance[matched] + 0.25 * relevance.mean() + 1e-12
    parts = (
        np.sqrt(s) * _embedded(inputs[:, k], weights) for k, s in zip(matched, shares, strict=True)
    )
    embedded = np.hstack(list(parts))
    embedded -= np.average(embedded, axis=0, weights=weights)
    halves = 0.5 * row_dots(embedded, embedded)
    chosen, terms = np.zeros(ROWS, dtype=np.intp), np.zeros((ROWS, embedded.shape[1]))
    for place in np.tile(np.arange(ROWS), 1 + SWAP_ROUNDS):
        others = terms.sum(axis=0) - terms[place]
        chosen[place] = np.argmin(embedded @ others + halves)
        terms[place] = embedded[chosen[place]]
    return inputs[chosen]


def _embedded(values: Array, weights: Array) -> Array:
    """The value and its square, and the terms in which Cramér and von Mises's distance expands."""
    _, codes = np.unique(values, return_inverse=True)
    masses = np.bincount(codes, weights) / weights.sum()
    ranks = (np.cumsum(masses) - masses / 2)[codes]
    return np.column_stack(
        [values, values**2 / 4, np.cos(np.pi * ORDERS * ranks[:, None]) / ORDERS]
    )

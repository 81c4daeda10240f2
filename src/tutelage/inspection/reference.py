"""The reference sample: a few made-up rows that stand for all the sources'."""

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.linalg import row_dots
from tutelage.gp.summaries import LEAST_ROWS, nearest

ROWS = 16
CANDIDATES = 2_048
MOST_INPUTS = 64  # the most relevant are matched, and the rest are left to chance
ORDERS = np.arange(1, 5)  # of the cosines of each input's rank
SWAP_ROUNDS = 2


def made_up_rows(inputs: Array, weights: Array, relevance: Array, owners: Indices) -> Array:
    """Typical rows that are nobody's: each column comes from another neighbour of a typical row.

    `owners` holds each input's column. A value that few rows have becomes the mean of five.
    """
    step = len(inputs) // CANDIDATES + 1
    inputs, weights = inputs[::step].astype(float), weights[::step]
    near = nearest(typical_rows(inputs, weights, relevance), inputs)
    turns = (np.arange(ROWS)[:, None] + owners) % near.shape[1]
    rows = inputs[np.take_along_axis(near, turns, axis=1), np.arange(len(owners))]
    width = min(LEAST_ROWS, len(inputs))
    for cells, values in zip(rows.T, np.sort(inputs, axis=0).T, strict=True):
        first, after = (np.searchsorted(values, cells, side) for side in ("left", "right"))
        around = np.clip(first - width // 2, 0, len(values) - width)[:, None] + np.arange(width)
        cells[:] = np.where(after - first < width, values[around].mean(axis=1), cells)
    return rows


def typical_rows(inputs: Array, weights: Array, relevance: Array) -> Array:
    """Rows in which each input is distributed nearly as in all, and the relevant ones most nearly.

    They are chosen by herding: each place in turn takes the row that brings the sum of the
    centred embeddings nearest to zero.
    """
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

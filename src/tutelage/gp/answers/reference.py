"""The reference sample: a few source rows that stand for all of them."""

import numpy as np

from tutelage.gp.arrays import Array
from tutelage.gp.linalg import row_dots
from tutelage.gp.prior.basis import Basis

ROWS = 16
CANDIDATES = 2_048
SWAP_ROUNDS = 2


def reference_rows(basis: Basis, inputs: Array, weights: Array) -> Array:
    """Rows whose mean input and mean kernel feature are nearly those of all, by herding."""
    step = len(inputs) // CANDIDATES + 1
    inputs, weights = inputs[::step].astype(float), weights[::step]
    embedded = np.hstack([inputs / np.sqrt(inputs.shape[1]), basis.features(inputs).phi[:, :-1]])
    embedded -= np.average(embedded, axis=0, weights=weights)
    halves = 0.5 * row_dots(embedded, embedded)
    chosen, parts = np.zeros(ROWS, dtype=np.intp), np.zeros((ROWS, embedded.shape[1]))
    # Each place in turn takes the row that brings the sum of the centred rows nearest to zero.
    for place in np.tile(np.arange(ROWS), 1 + SWAP_ROUNDS):
        others = parts.sum(axis=0) - parts[place]
        chosen[place] = np.argmin(embedded @ others + halves)
        parts[place] = embedded[chosen[place]]
    return inputs[chosen]

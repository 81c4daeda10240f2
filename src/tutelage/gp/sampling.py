"""Bounded pieces of unbounded data: chunks and samples of rows."""

from collections.abc import Iterator

import numpy as np

from tutelage.gp.arrays import Array, Indices

# Cells in the widest working array of one chunk: small enough to stay in the processor's cache.
CHUNK_CELLS = 2**18


def chunks(rows: int, width: int, least: int = 64) -> Iterator[slice]:
    """Slices that cover the rows, for work that takes `width` numbers a row."""
    step = max(least, CHUNK_CELLS // max(width, 1))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def fingerprints(inputs: Array) -> Array:
    """A number for each row, equal for equal rows and almost surely for no others."""
    direction = np.sin(np.arange(1.0, inputs.shape[1] + 1))
    prints: Array = np.einsum("id,d->i", np.ascontiguousarray(inputs), direction)
    return prints


def spread_sample(inputs: Array, size: int) -> Array:
    """At most `size` typical rows, which are the same whatever order the rows come in."""
    return inputs[spread_positions(inputs, size)]


def spread_positions(inputs: Array, size: int) -> Indices:
    count = min(size, len(inputs))
    places = ((np.arange(count) + 0.5) * len(inputs) / max(count, 1)).astype(np.intp)
    positions: Indices = np.argsort(fingerprints(inputs))[places]
    return positions


def spaced_rows(sizes: Indices, counts: Indices) -> Indices:
    """Evenly spaced positions: `counts` in each of the runs of rows that have these sizes."""
    runs = np.repeat(np.arange(len(sizes)), counts)
    turns = np.arange(len(runs)) - (np.cumsum(counts) - counts)[runs]
    within = (2 * turns + 1) * sizes[runs] // (2 * counts[runs])
    rows: Indices = (np.cumsum(sizes) - sizes)[runs] + within
    return rows


def add_by_run(sums: Array, runs: Indices, values: Array) -> None:
    """Add each row of values to the row of sums that `runs`, which ascends, names."""
    present, starts = np.unique(runs, return_index=True)
    sums[present] += np.add.reduceat(values, starts)


def even_sample(groups: Indices, size: int, rng: np.random.Generator) -> Indices:
    """Sorted positions of at most `size` random rows, shared evenly among the groups."""
    if len(groups) <= size:
        return np.arange(len(groups))
    shuffled = rng.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    # Every group gives one row before any gives two; the fraction breaks ties by lot.
    return np.sort(order[np.argpartition(turn + rng.random(len(order)), size)[:size]])

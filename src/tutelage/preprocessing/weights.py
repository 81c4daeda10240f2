"""Sample weights. A weight of k means k copies of the row, and 0 means that the row is absent."""

from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices
from tutelage.outcomes.base import label_cells
from tutelage.parsing.values import refuse_cells, required_numbers

# Outside these, sums over rows would overflow or vanish in single precision.
LIGHTEST, HEAVIEST = 1e-12, 1e9


def read_weights(sample_weight: Any, rows: pd.Index) -> Array:
    """One finite weight from zero up for each of the rows. None gives each a weight of one."""
    if sample_weight is None:
        return np.ones(len(rows))
    given = np.asarray(sample_weight)
    require(
        given.ndim == 1,
        f"sample_weight must hold one number for each row, but its shape is {given.shape}.",
    )
    require(len(given) == len(rows), f"X has {len(rows)} rows, but there are {len(given)} weights.")
    cells = pd.Series(given, rows, name=getattr(sample_weight, "name", None) or "sample_weight")
    weights = checked_weights(cells)
    require(weights.any(), f"Every weight in {cells.name!r} is zero, which leaves no rows.")
    return weights


def checked_weights(cells: pd.Series) -> Array:
    weights = required_numbers(cells, "a weight")
    refuse_cells(cells, weights < 0, "but a weight cannot be negative")
    refuse_cells(cells, weights > HEAVIEST, f"but a weight counts copies, {HEAVIEST:g} at most")
    weights[weights < LIGHTEST] = 0.0
    return weights


def weighted_rows(
    frame: pd.DataFrame, y: Any, sample_weight: Any
) -> tuple[pd.DataFrame, pd.Series, Array]:
    """The rows that have any weight, with their labels, as yet unchecked, and their weights."""
    labels, weights = label_cells(y, frame.index), read_weights(sample_weight, frame.index)
    if (present := weights > 0).all():
        return frame, labels, weights
    return frame[present], labels[present], weights[present]


def count_copies(weights: Array) -> int:
    """How many rows these stand for, but never fewer than there are."""
    return max(round(float(weights.sum())), len(weights))


def people(weights: Array) -> Array:
    """How many each row stands for, where it counts who could be recognised.

    A whole weight is that many copies. Any other is one person's, as in a survey.
    """
    return np.where(weights == np.floor(weights), weights, 1.0)


def rows_of_copies(weights: Array, copies: Indices | Array) -> Indices:
    """The row behind each of these positions in the table that repeats each row by its weight."""
    ends = np.cumsum(weights)
    places = (copies + 0.5) * (ends[-1] / count_copies(weights))
    rows: Indices = np.searchsorted(ends[:-1], places, "right")
    return rows


def spaced_copies(weights: Array, size: int) -> Indices:
    """The rows behind at most `size` evenly spaced copies."""
    count = count_copies(weights)
    size = min(size, count)
    return rows_of_copies(weights, np.floor((np.arange(size) + 0.5) * count / size))


def spaced_copies_by_task(weights: Array, starts: Indices, size: int) -> tuple[Indices, Indices]:
    """`spaced_copies` of the tasks whose rows lie between `starts`, and how many each gives."""
    sizes, totals = np.diff(starts), np.add.reduceat(weights, starts[:-1])
    counts = np.minimum(np.maximum(np.round(totals), sizes), size).astype(np.intp)
    tasks = np.repeat(np.arange(len(counts)), counts)
    turns = np.arange(len(tasks)) - (np.cumsum(counts) - counts)[tasks]
    # Each task's shares sum to one, so that heavy tasks cost light ones no precision.
    ends = np.cumsum(weights / np.repeat(totals, sizes))
    rows = np.searchsorted(ends, tasks + (turns + 0.5) / counts[tasks])
    return rows, counts


def random_copies(weights: Array, size: int, rng: np.random.Generator) -> Indices:
    """The rows behind at most `size` copies, drawn without replacement and in random order."""
    count = count_copies(weights)
    return rows_of_copies(weights, rng.choice(count, min(size, count), replace=False))

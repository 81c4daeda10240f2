"""Examples as arrays: one array, or a pair of them, with a row for each example."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Work over many rows goes in blocks of about this many numbers.
_BLOCK = 2**18


def count(examples: Any) -> int:
    """The number of examples."""
    return int((examples[0] if isinstance(examples, tuple) else examples).shape[0])


def take(examples: Any, rows: Sequence[int] | Array | slice) -> Any:
    """The examples at these positions."""
    if isinstance(examples, tuple):
        return tuple(take(part, rows) for part in examples)
    return examples[rows if isinstance(rows, slice) else np.asarray(rows, dtype=np.intp)]


def blocks(rows: int, width: int) -> Iterator[slice]:
    """Slices that cover the rows in bounded memory, where each row needs `width` numbers."""
    step = max(1, _BLOCK // width)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def earlier_totals(groups: Array, amounts: Array) -> Array:
    """For each entry, the sum of the amounts that come before it in its own group."""
    order = np.argsort(groups, kind="stable")
    before = np.cumsum(amounts[order]) - amounts[order]
    ordered = groups[order]
    totals: Array = np.empty_like(before)
    totals[order] = before - before[np.searchsorted(ordered, ordered)]
    return totals


def whole_counts(real: Array) -> Array:
    """Rounded so that every running total is as near as can be."""
    return np.asarray(np.diff(np.rint(np.cumsum(real)), prepend=0), dtype=np.intp)


def interleaved(counts: Array) -> Array:
    """Category numbers, of which every prefix is in about the proportions of the whole."""
    places = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in counts])
    return np.repeat(np.arange(len(counts)), counts)[np.argsort(places, kind="stable")]

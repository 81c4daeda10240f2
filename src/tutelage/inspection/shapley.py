"""Shapley values of a function of rows, against reference rows.

A coalition of columns is worth the function's mean over the reference rows, with those columns
set to the row's own values. A column may span several inputs, as a category does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import comb

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.sampling import chunks

MOST_ENUMERATED = 7  # columns; up to here every coalition is visited
LEAST_CHUNK = 1_024  # rows of one call to the function

Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Shapley:
    """A row's values depend on that row alone, and sum to its distance from `base`."""

    function: Function  # from (rows, inputs) to (rows,)
    quick: Function  # a close stand-in, for the many made-up rows of sampled orders
    reference: Array  # (reference rows, inputs)
    owners: Indices  # (inputs,): the column of each, numbered from zero without gaps

    @property
    def columns(self) -> int:
        return int(self.owners.max()) + 1

    @property
    def cost(self) -> int:
        """The most rows that are made up to explain one."""
        exact = self.columns <= MOST_ENUMERATED
        return len(self.reference) * int(2**self.columns if exact else 2 * self.columns)

    @cached_property
    def base(self) -> float:
        return float(self.function(self.reference).mean())

    def values(self, rows: Array) -> Array:
        """Of shape (rows, columns)."""
        # A column in which a row equals a reference row changes nothing there, and is skipped.
        unequal = rows[:, None] != self.reference
        order = np.argsort(self.owners, kind="stable")
        firsts = np.searchsorted(self.owners[order], np.arange(self.columns))
        differs = np.logical_or.reduceat(unequal[..., order], firsts, axis=-1)
        if self.columns <= MOST_ENUMERATED:
            return self._enumerated(rows, differs)
        values = self._sampled(rows, differs)
        # What the stand-in misses of the whole is shared out in proportion to the values' sizes.
        sizes, missed = np.abs(values), self.function(rows) - self.base - values.sum(axis=1)
        values += sizes * (missed / np.maximum(sizes.sum(axis=1), 1e-300))[:, None]
        return values

    def _enumerated(self, rows: Array, differs: Mask) -> Array:
        count = self.columns
        codes, bits = np.arange(2**count), 1 << np.arange(count)
        members = (codes[:, None] & bits) > 0
        effective: Indices = codes & (differs * bits).sum(axis=-1, keepdims=True)
        row, reference, code = np.nonzero(effective == codes)
        worths = np.empty(effective.shape)
        worths[row, reference, code] = self._at(
            self.function, rows, row, reference, lambda part: members[code[part]]
        )
        worth = np.take_along_axis(worths, effective, axis=-1).mean(axis=1)
        # A column's value is its mean gain on joining a coalition, with every size equally likely.
        without = np.array([codes[~member] for member in members.T])
        shares = 1 / (count * comb(count - 1, members.sum(axis=1)[without]))
        values: Array = (shares * (worth[:, without + bits[:, None]] - worth[:, without])).sum(-1)
        return values

    def _sampled(self, rows: Array, differs: Mask) -> Array:
        """From each reference row, the columns change in one order, and again in its reverse.

        Such a pair is exact for a function whose columns interact at most in twos.
        """
        starts = np.tile(np.arange(len(self.reference)), 2)
        orders = self._orders
        turns = np.argsort(orders, axis=1)
        row, path, turn = np.nonzero(differs[:, starts[:, None], orders])
        after = self._at(
            self.quick, rows, row, starts[path], lambda part: turns[path[part]] <= turn[part, None]
        )
        first = np.diff(row * len(orders) + path, prepend=-1) > 0
        before = np.where(first, self._quick_bases[starts[path]], np.roll(after, 1))
        cells = row * self.columns + orders[path, turn]
        totals = np.bincount(cells, after - before, len(rows) * self.columns)
        return totals.reshape(len(rows), self.columns) / len(orders)

    def _at(
        self,
        function: Function,
        rows: Array,
        row: Indices,
        reference: Indices,
        coalitions: Callable[[slice], Mask],
    ) -> Array:
        """At made-up rows: a coalition's columns from a row, and the rest from a reference row."""
        found = np.empty(len(row))
        for part in chunks(len(row), len(self.owners), LEAST_CHUNK):
            own = coalitions(part)[:, self.owners]
            found[part] = function(np.where(own, rows[row[part]], self.reference[reference[part]]))
        return found

    @cached_property
    def _orders(self) -> Indices:
        ascending = np.tile(np.arange(self.columns), (len(self.reference), 1))
        orders = np.random.default_rng(0).permuted(ascending, axis=1)
        return np.vstack([orders, orders[:, ::-1]])

    @cached_property
    def _quick_bases(self) -> Array:
        return self.quick(self.reference)

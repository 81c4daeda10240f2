"""Explanations: Shapley values against a few made-up rows that stand for all the sources'.

A coalition of columns is worth the function's mean over the reference rows, with those columns
set to the row's own values. A column may span several inputs, as a category does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import comb

from tutelage._progress import track
from tutelage.gp.arrays import Array, Indices, Mask, row_dots
from tutelage.gp.mixture.draws import AHEAD
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.reading import Reading
from tutelage.gp.mixture.simplified import rough
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import LEAST_ROWS, nearest
from tutelage.preprocessing.gaps import Gaps
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch

LOST_WEIGHT = 0.01  # by the stand-in for made-up rows, at any reference row
STEP_COST = 16  # with this, a step of the progress bar is some 16,000 made-up rows
MOST_ENUMERATED = 7  # columns; up to here every coalition is visited
LEAST_CHUNK = 1_024  # rows of one call to the function

ROWS = 16  # of the reference
PILE = 0.05  # a measurement that this share of the rows have is kept as it is
CANDIDATES = 2_048
MOST_INPUTS = 64  # the most relevant are matched, and the rest are left to chance
ORDERS = np.arange(1, 5)  # of the cosines of each input's rank
SWAP_ROUNDS = 2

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


def made_up_rows(inputs: Array, weights: Array, relevance: Array, owners: Indices) -> Array:
    """Typical rows that are nobody's: each column comes from another neighbour of a typical row.

    `owners` holds each input's column. A value that few rows have is averaged with the five
    nearest, so that a row is not made up again by chance.
    """
    step = len(inputs) // CANDIDATES + 1
    inputs, weights = inputs[::step].astype(float), weights[::step]
    near = nearest(typical_rows(inputs, weights, relevance), inputs)
    turns = (np.arange(ROWS)[:, None] + owners) % near.shape[1]
    rows = inputs[np.take_along_axis(near, turns, axis=1), np.arange(len(owners))]
    for cells, values in zip(rows.T, np.sort(inputs, axis=0).T, strict=True):
        first, after = (np.searchsorted(values, cells, side) for side in ("left", "right"))
        is_measured = np.count_nonzero(np.diff(values)) > 1
        for k in np.flatnonzero(after - first < max(LEAST_ROWS, is_measured * PILE * len(values))):
            start = max(min(first[k] - LEAST_ROWS // 2, len(values) - LEAST_ROWS), 0)
            cells[k] = values[start : start + after[k] - first[k] + LEAST_ROWS].mean()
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


@dataclass(frozen=True)
class Explainer:
    table: TableEncoder
    ensemble: Ensemble
    reference: Array
    gaps: Gaps

    def explain(
        self, index: pd.Index, tasks: Iterable[tuple[Indices, Batch, Reading, Array]], label: Any
    ) -> pd.DataFrame:
        """`tasks` gives each one's positions among the rows, those rows, its reading and baselines.

        Those are what the typical source gives the reference rows, and would in each parent.
        """
        table, levels = self.table, 1 + len(self.table.schema.parents)
        outputs = table.outcome.outputs(label, index)
        used, owners = np.unique(table.encoder.columns, return_inverse=True)
        values = np.zeros((len(index), len(table.schema.columns) + levels + 1))
        for rows, batch, reading, baselines in tasks:
            stand_in = rough(self.ensemble, reading, self.reference, LOST_WEIGHT)
            marked = self.gaps.draws(batch.marked, reading.unmeasured).inputs
            for output in np.unique(outputs[rows]).tolist():
                own = np.flatnonzero(outputs[rows] == output)
                exact = partial(self._predicted, reading, float, output)
                quick = partial(self._predicted, stand_in, np.float32, output)
                shapley = Shapley(exact, quick, self.reference, owners)
                steps = list(chunks(len(own), STEP_COST * shapley.cost, least=1))
                for part in track(steps, "Explaining rows"):
                    values[rows[own[part], None], used] = self._values(shapley, marked[own[part]])
                steps_down = np.diff(baselines[:, output], append=shapley.base)
                values[rows[own], -levels - 1 :] = *steps_down, baselines[0, output]
            values[rows] *= np.exp(batch.offsets)[:, None]  # a mean is a rate times an exposure
        names = [*(column.name for column in table.schema.columns), *table.schema.parents]
        added = [_unused(name, names) for name in ("task", "baseline")]
        return pd.DataFrame(values, index, [*names, *added])

    def _values(self, shapley: Shapley, marked: Array) -> Array:
        """An input in doubt is taken at its expected value, and its column gets what is left."""
        filled = self.gaps.draws(marked).filled()
        values = shapley.values(filled)
        if (rows := np.flatnonzero((marked >= AHEAD).any(axis=1))).size:
            columns = shapley.owners[:, None] == np.arange(shapley.columns)
            unknown = (marked[rows] >= AHEAD) @ columns
            added = shapley.function(marked[rows]) - shapley.function(filled[rows])
            values[rows] += unknown * (added / unknown.sum(axis=1))[:, None]
        return values

    def _predicted(self, reading: Reading, dtype: type, output: int, inputs: Array) -> Array:
        draws = self.gaps.draws(inputs.astype(dtype, copy=False))
        mixtures = draws.mixtures(partial(self.ensemble.predict, reading))
        return np.concatenate([self.table.outcome.explained(one)[:, output] for one in mixtures])


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name

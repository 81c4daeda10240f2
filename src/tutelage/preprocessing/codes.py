"""A column of many codes as inputs: each level's effect on the outcome, shrunk by its rows.

A training row gets the effect that was found without its fold, so it never sees its own label.
Where a code all but settles a class, as a patient's id may, rows with an effect say nothing of what
the other columns do. So one row of each code is shown as new, and the members learn from those.

Whatever is done to the rows takes a run of whole tasks, so a cluster's workers can do it too.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._words import quoted
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.sampling import fingerprints
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.gp.training.crossed import FOLDS, NO_FOLD, CodedRows, Intercepts, fit_crossed
from tutelage.gp.training.sources import DISTINCT_SHARE, LocalShards, Shards
from tutelage.preprocessing.columns import GAP, OTHER, Column
from tutelage.preprocessing.encoding import AS_IT_IS, TELLING_ROWS, Effects, Input
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.training import Training

SAMPLE_ROWS = 20_000  # on which the other columns' effects are learned
COMMON_SHARE = 1 / 32  # of the rows, from which a code also has an indicator
LEAST_EVIDENCE = 2.0  # in logs, that the levels differ
LEAST_KEPT = 0.1  # of the effects' deviation, once each task's own level is taken back


def with_codes(training: Training) -> Training:
    """A merged table, with inputs for its coded columns."""
    if not training.codes.size:
        return training
    return Coder.learn(training, LocalShards((training,))).rescaled(training)(training)


@dataclass(frozen=True)
class Dealer:
    """Deals rows into folds.

    Where rows often tie, equal rows are different cases, and each copy is dealt by itself: leaving
    them out together would tell their label. Elsewhere a row's copies are one case.
    """

    copies_are_cases: bool
    mean_weight: float

    @classmethod
    def learn(cls, sample: Training, runs: Shards[Training]) -> "Dealer":
        rows, weight, alone = runs.reduce(_ties, add)
        labels_recur = 2 * len(np.unique(sample.labels)) <= len(sample.labels)
        return cls(bool(labels_recur and alone < DISTINCT_SHARE * weight), weight / rows)

    def cases(self, run: Training) -> Array:
        """How many each row stands for."""
        return np.maximum(run.weights, 1.0) if self.copies_are_cases else np.ones(len(run.weights))

    def __call__(self, run: Training) -> tuple[Training, Indices]:
        """The rows, of which some may be cut into a piece for each fold; and their folds."""
        if not self.copies_are_cases:
            return run, (_hashes(run, run.labels) % FOLDS).astype(np.intp)
        copies = self.cases(run).astype(np.int64)
        dealt = np.random.default_rng(run.tasks[0]).multinomial(copies, np.full(FOLDS, 1 / FOLDS))
        rows, folds = np.nonzero(dealt)
        return replace(
            run.at(rows), weights=dealt[rows, folds] * (run.weights / copies)[rows]
        ), folds

    def coded(self, merges: dict[int, Indices], run: Training) -> CodedRows:
        run, folds = self(run)
        weights = run.weights / (1.0 if self.copies_are_cases else max(self.mean_weight, 1.0))
        observations = run.table.outcome.observations(run.labels, run.offsets, weights)
        levels = np.array([merge[run.codes[:, k]] for k, merge in merges.items()])
        return CodedRows(run.inputs, run.tasks - run.tasks[0], levels, folds, observations)


def _hashes(run: Training, *more: Array | Indices) -> Indices:
    """Equal for rows of one task with equal features, wherever they lie."""
    table = np.column_stack([fingerprints(run.inputs.astype(float)), run.tasks, run.codes, *more])
    hashes: Indices = pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()
    return hashes


def _ties(run: Training) -> Array:
    """The rows, their weight, and the weight of those whose features no other row has."""
    groups = pd.factorize(_hashes(run, run.offsets))[0]
    alone = np.bincount(groups)[groups] == 1
    return np.array([len(groups), run.weights.sum(), run.weights @ alone])


@dataclass(frozen=True)
class _Levels:
    """Those of one column, as the mixed model has them: the named ones, a gap, and the rest."""

    named: Indices  # their positions among the column's levels as they were read
    merge: Indices  # the level here of each code that was read
    shares: Array  # of the rows

    @classmethod
    def of(cls, column: Column, cases: Array, weights: Array) -> "_Levels":
        named = np.flatnonzero(cases[:GAP] >= LEAST_ROWS)
        what = f"codes of {LEAST_ROWS} or more rows in {quoted(column.name)}"
        limits.require_at_most(len(named), limits.LEVELS, what, "Merge them, or drop the column.")
        merge = np.full(len(cases), len(named) + 1)
        merge[named], merge[GAP] = np.arange(len(named)), len(named)
        return cls(named, merge, np.bincount(merge, weights) / weights.sum())

    @property
    def common(self) -> Indices:
        return np.flatnonzero(self.shares[:GAP] >= COMMON_SHARE)


@dataclass(frozen=True)
class _Inputs:
    """One coded column's: an indicator of each common level, and an effect on some latents."""

    levels: _Levels
    means: Array  # (folds + 1, effects, levels), standardised
    shifts: Array  # (folds + 1, effects, tasks), in the same unit
    firsts: Indices | None = None  # (levels,): the hash of each one's row that is shown as new

    @classmethod
    def of(cls, levels: _Levels, found: Intercepts, tasks: Indices, of_row: Indices) -> "_Inputs":
        """With the effects that count, to judge by rows of these tasks and levels."""
        whole = found.means[NO_FOLD][:, of_row]
        deviations, left = (x.std(axis=1) for x in (whole, whole + found.shifts[NO_FOLD][:, tasks]))
        kept = (found.log_evidence > LEAST_EVIDENCE) & (left > LEAST_KEPT * deviations + 1e-9)
        means = (found.means - whole.mean(axis=1, keepdims=True))[:, kept]
        means[..., GAP] = 0.0
        units = np.maximum(deviations, left)[kept, None]
        return cls(levels, means / units, found.shifts[:, kept] / units)

    @classmethod
    def without_effects(cls, levels: _Levels, tasks: int) -> "_Inputs":
        means, shifts = (np.empty((FOLDS + 1, 0, n)) for n in (len(levels.shares), tasks))
        return cls(levels, means, shifts)

    @property
    def has_effects(self) -> bool:
        return bool(self.means.size)

    @property
    def indicated(self) -> Indices:
        has_rest = self.firsts is not None or self.levels.shares[OTHER] >= COMMON_SHARE
        return np.append(self.levels.common, np.full(int(self.has_effects and has_rest), OTHER))

    def showing_new(self, firsts: Indices) -> "_Inputs":
        """A gap is then a new code too."""
        means = self.means.copy()
        means[..., OTHER] = 0.0
        return replace(self, means=means, firsts=firsts)

    def column(self, as_read: Column) -> Column:
        """With no name that the model has no use for."""
        named = self.levels.named if self.has_effects else self.levels.named[self.levels.common]
        is_whole = len(named) == len(as_read.levels)
        levels = tuple(as_read.levels[k] for k in named.tolist())
        return replace(as_read, levels=levels, closed=as_read.closed and is_whole)

    def inputs(self, position: int, is_large: Mask, doubts_gap: bool) -> list[Input]:
        """Only a task that `is_large` may have a figure of its own in a file."""
        places = self.indicated.tolist() if self.has_effects else range(len(self.indicated))
        means = np.delete(self.means[NO_FOLD], GAP, axis=1).astype(np.float32)
        shifts = (self.shifts[NO_FOLD] * is_large).astype(np.float32)
        shows_new = self.firsts is not None
        plain = Input(position, doubts_gap=doubts_gap and not shows_new)
        effect = replace(plain, scaling=AS_IT_IS, doubts_other=OTHER not in places)
        return [
            *(replace(plain, level=k, at_gap=float(shows_new and k == OTHER)) for k in places),
            *(replace(effect, derived=own) for own in map(Effects, means, shifts)),
        ]

    def __call__(self, run: Training, column: int, folds: Indices) -> Array:
        codes, count = run.codes[:, column], len(self.levels.shares)
        levels = self.levels.merge[codes]
        if self.firsts is not None:
            levels[(codes == GAP) | (_hashes(run, folds) == self.firsts[levels])] = count + OTHER
        effects = self.means[folds, :, levels] + self.shifts[folds, :, run.tasks]
        return np.hstack([levels[:, None] == self.indicated % count, effects])


@dataclass(frozen=True)
class Coder:
    """Gives a merged run of tasks the inputs of its coded columns, and the table that has them."""

    table: TableEncoder
    dealer: Dealer
    columns: tuple[_Inputs, ...]

    @classmethod
    def learn(cls, sample: Training, runs: Shards[Training]) -> "Coder":
        """`runs` hold all the rows, and the sample some of every task. Both are merged."""
        table, dealer = sample.table, Dealer.learn(sample, runs)
        schema, inputs = table.schema, [one for one in table.encoder.inputs if one.height]
        sizes, *counts = runs.reduce(partial(_counts, dealer), _added)
        levels = [
            _Levels.of(schema.columns[position], *own)
            for position, own in zip(schema.coded, counts, strict=True)
        ]
        found = _fitted(sample, runs, dealer, levels)
        columns = list(schema.columns)
        for position, own, (cases, _) in zip(schema.coded, found, counts, strict=True):
            columns[position] = own.column(columns[position])
            inputs += own.inputs(position, sizes >= LEAST_ROWS, bool(cases[GAP] < TELLING_ROWS))
        encoder = replace(table.encoder, inputs=tuple(inputs) or table.encoder.inputs)
        schema = replace(schema, columns=tuple(columns))
        return cls(replace(table, schema=schema, encoder=encoder), dealer, tuple(found))

    def rescaled(self, sample: Training) -> "Coder":
        """With an outcome that has learned its scale again, now that the codes explain some."""
        if not any(own.has_effects for own in self.columns):
            return self
        rows = self(sample)
        rows = replace(rows, offsets=rows.offsets - self.table.outcome.log_rate)
        return replace(self, table=rows.learned().table)

    def __call__(self, run: Training) -> Training:
        dealt = any(own.has_effects for own in self.columns)
        run, folds = self.dealer(run) if dealt else (run, np.zeros(len(run.tasks), np.intp))
        added = [own(run, k, folds) for k, own in enumerate(self.columns)]
        # The blank input of a table with no other comes first, and goes once there is one.
        inputs = np.hstack([run.inputs, *added], dtype=run.inputs.dtype, casting="same_kind")
        inputs = inputs[:, -len(self.table.encoder.inputs) :]
        return replace(run, table=self.table, inputs=inputs, codes=run.codes[:, :0]).merged()


def _counts(dealer: Dealer, run: Training) -> list[Array]:
    """The cases of each task; and for each column, the cases and the weight of each code."""
    schema, cases = run.table.schema, dealer.cases(run)
    counts = [np.bincount(run.tasks, cases, len(run.table.tasks)).astype(float)]
    for position, codes in zip(schema.coded, run.codes.T, strict=True):
        width = len(schema.columns[position].levels) - GAP
        counts += [np.array([np.bincount(codes % width, w, width) for w in (cases, run.weights)])]
    return counts


def _firsts(dealer: Dealer, column: int, levels: _Levels, run: Training) -> Indices:
    """The least hash among each level's rows."""
    run, folds = dealer(run)
    hashes = _hashes(run, folds)
    firsts = np.full(len(levels.shares), np.iinfo(hashes.dtype).max, hashes.dtype)
    np.minimum.at(firsts, levels.merge[run.codes[:, column]], hashes)
    return firsts


def _added(some: list[Array], more: list[Array]) -> list[Array]:
    return list(map(add, some, more))


def _fitted(
    sample: Training, runs: Shards[Training], dealer: Dealer, levels: list[_Levels]
) -> list[_Inputs]:
    inputs = [_Inputs.without_effects(own, len(sample.table.tasks)) for own in levels]
    # A coarse column goes first, and so takes what it shares with a fine one.
    order = [k for k in np.argsort([len(own.named) for own in levels]) if len(levels[k].named)]
    if order:
        coded = partial(dealer.coded, {k: levels[k].merge for k in order})
        few = sample.at(np.arange(0, len(sample.tasks), 1 + len(sample.tasks) // SAMPLE_ROWS))
        counts = [len(levels[k].shares) for k in order]
        found = fit_crossed(sample.table.outcome.likelihood, coded(few), runs.map(coded), counts)
        for k, own in zip(order, found, strict=True):
            inputs[k] = _Inputs.of(
                levels[k], own, sample.tasks, levels[k].merge[sample.codes[:, k]]
            )
            # A number's noise would differ too much between the rows for the members to follow.
            is_class = sample.table.outcome.is_categorical
            if is_class and own.outweigh_noise and inputs[k].has_effects:
                firsts = runs.collect(partial(_firsts, dealer, k, levels[k]))
                inputs[k] = inputs[k].showing_new(reduce(np.minimum, firsts))
    return inputs
